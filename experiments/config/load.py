"""An experiment's config: read, changed by `--set`, validated, and written out with every default."""

import os
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from mixexp.density import Conditional
from mixexp.estimands.base import Estimand
from mixexp.experiments.config.entries import SECTIONS, Source, allow_imports, build_section, entries_of
from mixexp.experiments.config.overrides import override
from mixexp.experiments.populations.base import Population
from mixexp.experiments.scoring.names import BESIDE_METRICS, is_metric_name
from mixexp.experiments.scoring.own_metric import Metric
from mixexp.fit import Estimator
from mixexp.options import yaml_text
from mixexp.options.base import Options, require_imported
from mixexp.options.validation import build, parse_setting, replaced
from mixexp.support.errors import MixexpError

MAX_BYTES = 1_000_000
MAX_FITS = 2_000_000
MAX_ARMS = 20_000
MAX_N = 10_000_000


Entered = Population | Estimator | Estimand | Metric


class TopLevel(Options):
    """The keys at the top of a config, but for its sections of entries."""

    name: str
    seed: int = Field(default=0, ge=0)
    replicates: int = Field(default=50, ge=1, le=MAX_FITS)
    sample_sizes: tuple[Annotated[int, Field(ge=1, le=MAX_N)], ...] = Field(min_length=1)
    store_draws: Literal["all", "none"] | Annotated[int, Field(ge=0)] = "all"
    distances: bool = True
    conditionals: tuple[Conditional, ...] = ()
    import_path: Path = Path()

    @field_validator("name")
    @classmethod
    def _is_one_folder(cls, name: str) -> str:
        if (
            name in ("", ".", "..")
            or "/" in name
            or "\\" in name
            or not name.isprintable()
            or len(name) > 100
        ):
            raise ValueError(
                "should be a short folder name without slashes. Use --output to put a run elsewhere"
            )
        return name

    @field_validator("sample_sizes", "conditionals", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, int | float | dict) else value

    @field_validator("sample_sizes", "conditionals")
    @classmethod
    def _has_no_repeats(cls, values: tuple[Any, ...]) -> tuple[Any, ...]:
        if len(set(values)) < len(values):
            raise ValueError("lists the same thing twice. Keep one")
        return values

    @property
    def stored_replicates(self) -> int:
        """How many replicates, from the first, keep their fits' files."""
        if isinstance(self.store_draws, int):
            return self.store_draws
        return self.replicates if self.store_draws == "all" else 0


class Config(TopLevel):
    """A validated experiment, with its grids expanded and its entries by label."""

    path: Path
    populations: dict[str, Population]
    estimators: dict[str, Estimator]
    estimands: dict[str, Estimand]
    metrics: dict[str, Metric]

    @property
    def sections(self) -> dict[str, Mapping[str, Entered]]:
        return dict(
            zip(SECTIONS, (self.populations, self.estimators, self.estimands, self.metrics), strict=True)
        )

    def as_yaml(self, folder: Path) -> str:
        """A config for `folder` of the same fits under the same labels, with every default filled in."""
        top = self.model_dump(mode="json", include=set(TopLevel.model_fields))
        top["import_path"] = _from(folder, self.import_path)
        return yaml_text.dump(
            top | {name: _written(items, folder) for name, items in self.sections.items() if items}
        )


def _written(section: Mapping[str, Entered], folder: Path) -> list[dict[str, Any]]:
    def portable(value: Any, dumped: Any) -> Any:
        if isinstance(value, dict) and isinstance(dumped, dict):
            values = dict(zip(map(str, value), value.values(), strict=True))
            return {key: portable(values.get(key), item) for key, item in dumped.items()}
        if isinstance(value, list | tuple) and isinstance(dumped, list):
            return list(map(portable, value, dumped))
        return _from(folder, value) if isinstance(value, Path) else dumped

    return [
        {"kind": item.kind, "label": label, **portable(item.model_dump(), item.stated_options())}
        for label, item in section.items()
    ]


def _from(folder: Path, path: Path) -> str:
    """Relative, so that a project can move, unless the two share no folder but the root."""
    folder = folder.resolve()
    return os.path.relpath(path, folder) if folder.parts[:2] == path.parts[:2] else str(path)


def load_config(path: str | PathLike[str], settings: Sequence[str] = (), may_import: bool = True) -> Config:
    """Read a config and apply `--set KEY=VALUE` texts. Any mistake is a MixexpError that gives its place."""
    written, source = _read(Path(path))
    for_entries = []
    for text in settings:
        head, dot, _ = text.partition(".")
        if dot and head in SECTIONS:
            for_entries.append(text)
        else:
            keys, value = parse_setting(text)
            if len(keys) > 1:
                raise MixexpError(f"--set {text}: a dotted key starts with 'estimators.' or another section.")
            written, source.settings[keys[:1]] = replaced(written, keys, value), text

    top = {"name": source.path.stem} | {key: value for key, value in written.items() if key not in SECTIONS}
    top_level = build(TopLevel, top, source.place, beside=list(SECTIONS))
    import_path = source.locate(top_level.import_path)
    sections = {name: entries_of(name, written.get(name), source) for name in SECTIONS}
    kinds = [str(entry.written.get("kind")) for entries in sections.values() for entry in entries]
    if may_import:
        allow_imports(import_path, kinds)
    else:
        for kind in kinds:
            require_imported(kind, path)
    for text in for_entries:
        if not sections[name := text.partition(".")[0]]:
            raise MixexpError(
                f"--set {text}: {source.path} has no {name}. Give them whole, as in --set '{name}=[...]'."
            )
        sections[name] = override(sections[name], text, source)

    config = Config(
        **dict(top_level) | {"import_path": import_path},
        path=source.path,
        populations=build_section(sections["population"], source),
        estimators=build_section(sections["estimators"], source),
        estimands=build_section(sections["estimands"], source),
        metrics=build_section(sections["metrics"], source),
    )
    _check_size(config)
    if taken := [label for label in config.metrics if is_metric_name(label) or label in BESIDE_METRICS]:
        raise MixexpError(
            f"{source.place(('metrics',))}: errors.csv has its own '{taken[0]}'. Give another `label`."
        )
    return config


def _read(path: Path) -> tuple[dict[str, Any], Source]:
    try:
        with path.open("rb") as file:
            text = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise MixexpError(
            f"Cannot read the config {path}: {error.strerror}. Give a YAML file; `mixexp init` writes one."
        ) from None
    if len(text) > MAX_BYTES:
        raise MixexpError(f"{path} is over {MAX_BYTES:,} bytes, too large for a config.")
    written, lines = yaml_text.parse(text, str(path))
    if not isinstance(written, dict):
        raise MixexpError(f"{path} should hold lines of `key: value`. `mixexp init quick` writes an example.")
    return written, Source(path, lines)


def _check_size(config: Config) -> None:
    each = len(config.populations) * len(config.sample_sizes) * len(config.estimators)
    if each > MAX_ARMS or each * config.replicates > MAX_FITS:
        raise MixexpError(
            f"{config.path} asks for {each * config.replicates:,} fits, {each:,} a replicate. The limits are "
            f"{MAX_FITS:,} and {MAX_ARMS:,}: lower `replicates`, or split it over several configs."
        )
