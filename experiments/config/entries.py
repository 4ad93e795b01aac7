"""The entries of a config, from the mappings that were written to labelled objects."""

import importlib
import os
import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import ConfigDict, Field, PydanticUserError

from mixexp.estimands.base import Estimand
from mixexp.estimands.registry import ESTIMANDS
from mixexp.experiments.populations.base import Population
from mixexp.experiments.populations.registry import POPULATIONS
from mixexp.experiments.scoring.own_metric import Metric
from mixexp.fit import Estimator
from mixexp.options import grids
from mixexp.options.base import Kind, Options, find_class
from mixexp.options.validation import build, dotted, inner, members
from mixexp.options.yaml_text import Keys
from mixexp.registry import ESTIMATORS
from mixexp.support.errors import MixexpError

SECTIONS: dict[str, tuple[Mapping[str, str], Any]] = {
    "population": (POPULATIONS, Population),
    "estimators": (ESTIMATORS, Estimator),
    "estimands": (ESTIMANDS, Estimand),
    "metrics": ({}, Metric),
}
OPTIONAL = ("estimands", "metrics")


class Heading(Options):
    """The keys of an entry that are not options of its kind."""

    model_config = ConfigDict(str_strip_whitespace=True)

    kind: str
    label: Annotated[str, Field(min_length=1, max_length=400)] | None = None


@dataclass
class Source:
    """A config file, for messages that say where something was written."""

    path: Path
    lines: dict[Keys, int]
    settings: dict[Keys, str] = field(default_factory=dict)

    def locate(self, path: str | Path) -> Path:
        """From the config's folder. Links on the way are kept, since they move with a project."""
        joined = self.path.parent.resolve() / Path(path).expanduser()
        plain = Path(os.path.normpath(joined))
        return plain if plain.resolve() == joined.resolve() else joined.resolve()

    def place(self, keys: Keys) -> str:
        for length in range(len(keys), 0, -1):
            if keys[:length] in self.settings:
                return f"--set {self.settings[keys[:length]]}"
        for length in range(len(keys), 0, -1):
            if keys[:length] in self.lines:
                return f"{self.path}, line {self.lines[keys[:length]]}, {dotted(keys)}"
        return f"{self.path}, {dotted(keys)}".removesuffix(", ")


class Entry(NamedTuple):
    """One item of a section such as `estimators`, and the keys at which the file has it."""

    keys: Keys
    written: dict[str, Any]

    def place(self, source: Source, keys: Keys = ()) -> str:
        return source.place((*self.keys, *keys))


class Choice(NamedTuple):
    """One point of an entry's grid."""

    entry: Entry
    label: str
    model: type[Kind]
    kind: str
    options: dict[str, Any]


def entries_of(section: str, written: Any, source: Source) -> list[Entry]:
    """A section holds one entry or a list of them, and an entry without options may be its bare kind."""
    if not written and section in OPTIONAL:
        return []
    if not written:
        raise MixexpError(f"{source.place((section,))}: is missing or empty. Give at least one `kind: ...`.")
    listed = isinstance(written, list)
    return [
        Entry((section, index) if listed else (section,), item if isinstance(item, dict) else {"kind": item})
        for index, item in enumerate(written if listed else [written])
    ]


def choices(entries: Sequence[Entry], source: Source) -> list[Choice]:
    """Every point of a section. A label names an input file by as little of its path as tells it apart."""
    points: list[tuple[Entry, Heading, type[Kind], grids.Point]] = []
    paths: set[str] = set()
    for entry in entries:
        heading, model, grid = _grid(entry, source)
        for point in grid:
            points.append((entry, heading, model, point))
            # The labels of estimands and metrics are part of what a stored score stands for, so they stay whole.
            if entry.keys[0] not in OPTIONAL:
                _with_paths(model, point.value, paths.add)
        if len(points) > grids.MAX_POINTS:
            raise MixexpError(f"{entry.place(source)}: a config holds at most {grids.MAX_POINTS:,} of these.")
    names, found = _shortest_names(paths), []
    for entry, heading, model, point in points:
        shown = point._replace(value=_with_paths(model, point.value, lambda path: names.get(path, path)))
        label = grids.label(model, heading.kind, heading.label, shown)
        found.append(Choice(entry, label, model, heading.kind, point.value))
    return found


def _grid(entry: Entry, source: Source) -> tuple[Heading, type[Kind], list[grids.Point]]:
    # Without a kind, every key goes to the heading, which then names the misspelt one.
    options = {key: value for key, value in entry.written.items() if key not in Heading.model_fields}
    rest = {key: value for key, value in entry.written.items() if key not in options}
    heading = build(Heading, rest if "kind" in rest else entry.written, lambda at: entry.place(source, at))
    try:
        model = find_class(heading.kind, *SECTIONS[str(entry.keys[0])])
        return heading, model, grids.expand(model, options)
    except grids.GridError as error:
        raise MixexpError(f"{entry.place(source, error.keys)}: {error}") from None
    except MixexpError as error:
        raise MixexpError(f"{entry.place(source, ('kind',))}: {error}") from None


def _with_paths(annotation: Any, value: Any, change: Callable[[str], object]) -> Any:
    """The value with each of the paths in it changed."""
    if isinstance(value, dict):
        return {key: _with_paths(inner(annotation, key), item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_paths(inner(annotation, i), item, change) for i, item in enumerate(value)]
    return change(value) if isinstance(value, str) and Path in members(annotation) else value


def _shortest_names(paths: Collection[str]) -> dict[str, str]:
    endings = {path: [path.split("/", cuts)[-1] for cuts in range(path.count("/"), -1, -1)] for path in paths}
    uses = Counter(ending for own in endings.values() for ending in own)
    return {path: next((end for end in own if end and uses[end] == 1), path) for path, own in endings.items()}


def build_section(entries: list[Entry], source: Source) -> dict[str, Any]:
    """Every point of every entry, validated, by its label."""
    built: dict[str, Kind] = {}
    for choice in choices(entries, source):
        if choice.label in built:
            raise MixexpError(
                f"{choice.entry.place(source)}: '{choice.label}' is there twice. Remove or relabel one."
            )
        built[choice.label] = _build(choice, source)
    return built


def _build(choice: Choice, source: Source) -> Kind:
    place = partial(choice.entry.place, source)
    with blaming(place()):
        options = _with_paths(choice.model, choice.options, source.locate)
    try:
        return build(choice.model, options, place, beside=["label"])
    except (TypeError, PydanticUserError) as error:  # a user's class that lacks a method, say
        raise MixexpError(f"{place()}: cannot make a '{choice.kind}': {error}") from error


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Turn any error into a message about this part of a config."""
    try:
        yield
    except MixexpError as error:
        raise MixexpError(f"{place}: {error}") from error
    except Exception as error:  # a user's class can fail in any way
        raise MixexpError(f"{place}: {type(error).__name__}: {error}") from error


def allow_imports(folder: Path, kinds: list[str]) -> None:
    """Let users' modules be found in `folder`, and read afresh: a notebook may hold an older version."""
    for module in {kind.partition(":")[0] for kind in kinds if ":" in kind}:
        sys.path[:] = [str(folder), *(entry for entry in sys.path if entry != str(folder))]
        if folder.joinpath(*module.split(".")).with_suffix(".py").is_file():
            sys.modules.pop(module, None)
        importlib.invalidate_caches()
