"""`--set KEY=VALUE` on a config: a dotted path, in which an estimator or a population goes by its label."""

import re

from mixexp.experiments.config.entries import Choice, Entry, Source, choices
from mixexp.options.validation import parse_setting, replaced
from mixexp.support.errors import MixexpError, suggest


def override(entries: list[Entry], text: str, source: Source) -> list[Entry]:
    """Apply `LABEL.KEY=VALUE`. A label comes before a point of a grid, and that before a whole kind."""
    rest = text.partition(".")[2]
    points = choices(entries, source)
    namings = [
        (entries, [str(entry.written.get("label", "")) for entry in entries]),
        (list(map(_as_entry, points)), [choice.label for choice in points]),
        (entries, [str(entry.written["kind"]) for entry in entries]),
    ]
    for candidates, names in namings:
        if matches := [name for name in names if name and rest.startswith(f"{name}.")]:
            name = max(matches, key=len)
            return [
                _set(entry, rest.removeprefix(f"{name}."), text, source) if own == name else entry
                for entry, own in zip(candidates, names, strict=True)
            ]
    if len(entries) == 1 and entries[0].keys[0] == "population":
        return [_set(entries[0], rest, text, source)]
    known = dict.fromkeys(name for _, names in reversed(namings) for name in names if name)
    raise MixexpError(
        f"--set {text}: write {entries[0].keys[0]}.LABEL.OPTION=VALUE with a label or kind of {source.path}. "
        + suggest(re.split(r"\.(?!\d)", rest)[0], known)
    )


def _as_entry(choice: Choice) -> Entry:
    label = {"label": choice.label} if "label" in choice.entry.written else {}
    return Entry(choice.entry.keys, {"kind": choice.kind, **label, **choice.options})


def _set(entry: Entry, setting: str, text: str, source: Source) -> Entry:
    keys, value = parse_setting(setting)
    source.settings[*entry.keys, *keys] = text
    return Entry(entry.keys, replaced(entry.written, keys, value))
