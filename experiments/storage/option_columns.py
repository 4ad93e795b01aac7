"""Columns for the options that vary between a run's estimators, or between its populations."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from typing import NamedTuple

from mixexp.experiments.scoring.names import BESIDE_POPULATIONS
from mixexp.experiments.storage.manifest import Arm, Described
from mixexp.options.grids import spell


class OptionColumns(NamedTuple):
    names: list[str]
    texts: dict[str, list[str | None]]
    """By label. None where an entry lacks the option."""


def option_columns(
    entries: Mapping[str, Arm | Described], taken: Collection[str], fixed: Mapping[str, str] = {}
) -> OptionColumns:
    """For each option that differs between entries of one kind. It is named by its last word if that is free."""
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for entry in entries.values():
        for name, value in entry.options.items():
            values[entry.kind, name].add(spell(value))
    varying = dict.fromkeys(name for (_, name), seen in values.items() if len(seen) > 1)
    last = {name: name.rpartition(".")[2] for name in varying if name not in fixed}
    uses = Counter([*set(taken), *last.values()])
    names = {**fixed, **{name: word if uses[word] == 1 else f"option.{name}" for name, word in last.items()}}
    texts = {
        label: [None if (value := entry.options.get(name)) is None else spell(value) for name in names]
        for label, entry in entries.items()
    }
    return OptionColumns(list(names.values()), texts)


def population_columns(populations: Mapping[str, Described]) -> OptionColumns:
    return option_columns(populations, BESIDE_POPULATIONS)
