"""`errors.csv`, `diagnostics.csv` and `failures.csv`, rebuilt from the records in a fixed order."""

import csv
import io
import itertools
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mixexp.experiments.config.grids import spell
from mixexp.experiments.storage.journal import Record, Store, fit_name
from mixexp.experiments.storage.manifest import Arm, Manifest
from mixexp.support.files import spreadsheet_text, write_whole

FIT = ("population", "n", "replicate", "estimator")
# The paper's options always have a column, which is empty for an estimator without them.
FIXED_OPTIONS = {"m": "m", "prior.a": "a", "prior.gamma": "gamma"}
TABLES = ("errors", "diagnostics", "failures")

Row = list[Any]


def replay_command(folder: Path, key: str, replicate: int) -> str:
    config = folder.absolute() / "config.yaml"
    return shlex.join(["mixexp", "run", str(config), "--replay", fit_name(key, replicate)])


class TableRows:
    """The header of each table, and their rows one at a time. An empty field is None."""

    def __init__(self, manifest: Manifest, store: Store) -> None:
        self._manifest, self._store = manifest, store
        self.metrics, self._statistics = self._figure_names()
        taken = {*FIT, "kind", *FIXED_OPTIONS.values(), *self.metrics}
        options = FIXED_OPTIONS | _varying_options(manifest.arms, taken)
        self._options = {
            arm.estimator: [_spelt(arm.options.get(name)) for name in options] for arm in manifest.arms
        }
        self.headers = {
            "errors": [*FIT, "kind", *options.values(), *self.metrics],
            "diagnostics": [*FIT, "seconds", *self._statistics, "file"],
            "failures": [*FIT, "cause", "replay"],
        }

    def __iter__(self) -> Iterator[tuple[str, Row]]:
        for arm, replicate, record in self._records():
            fit = [arm.population, arm.n, replicate, arm.estimator]
            if record.cause is not None:
                yield (
                    "failures",
                    [*fit, record.cause, replay_command(self._store.folder, arm.key, replicate)],
                )
            elif record.metrics is not None:
                metrics = map(record.metrics.get, self.metrics)
                statistics = map((record.statistics or {}).get, self._statistics)
                file = record.file and f"draws/{fit_name(arm.key, replicate)}.h5"
                yield "errors", [*fit, arm.kind, *self._options[arm.estimator], *metrics]
                yield "diagnostics", [*fit, round(record.seconds, 6), *statistics, file]

    def _records(self) -> Iterator[tuple[Arm, int, Record]]:
        for _, group in itertools.groupby(self._manifest.arms, lambda arm: (arm.population, arm.n)):
            for replicate, arm in itertools.product(range(1, self._manifest.replicates + 1), list(group)):
                record = self._store.record(arm.key, replicate)
                if record and (record.cause is not None or record.scoring == self._manifest.scoring):
                    yield arm, replicate, record

    def _figure_names(self) -> tuple[list[str], list[str]]:
        seen = dict.fromkeys(
            (tuple(record.metrics or ()), tuple(record.statistics or ())) for _, _, record in self._records()
        )
        return _merged([names for names, _ in seen]), _merged([names for _, names in seen])


def _merged(lists: list[tuple[str, ...]]) -> list[str]:
    """All the names, in the order of the longest list as far as it goes."""
    return list(dict.fromkeys(itertools.chain(*sorted(lists, key=len, reverse=True))))


def _spelt(value: Any) -> str | None:
    return None if value is None else spell(value)


def _varying_options(arms: list[Arm], taken: set[str]) -> dict[str, str]:
    """A column name for each option that differs between estimators of one kind: its last word if free."""
    values: dict[tuple[str, str], set[str]] = defaultdict(set)
    for arm in {arm.estimator: arm for arm in arms}.values():
        for name, value in arm.options.items():
            values[arm.kind, name].add(spell(value))
    names = dict.fromkeys(name for (_, name), seen in values.items() if len(seen) > 1)
    last = {name: name.rpartition(".")[2] for name in names if name not in FIXED_OPTIONS}
    uses = Counter([*taken, *last.values()])
    return {name: word if uses[word] == 1 else f"option.{name}" for name, word in last.items()}


def write_tables(rows: TableRows, folder: Path) -> None:
    """Call it inside the gate, so that an older view of the records never replaces a newer one."""
    texts = {name: io.StringIO() for name in TABLES}
    writers = {name: csv.writer(text, lineterminator="\n") for name, text in texts.items()}
    counts: Counter[str] = Counter()
    for name, row in itertools.chain(rows.headers.items(), rows):
        writers[name].writerow([_field(value) for value in row])
        counts[name] += 1
    for name, text in texts.items():
        if name == "failures" and counts[name] == 1:
            (folder / "failures.csv").unlink(missing_ok=True)
        else:
            write_whole(folder / f"{name}.csv", text.getvalue().encode())


def _field(value: Any) -> Any:
    if isinstance(value, str):
        return spreadsheet_text(value)
    return value if value == value else None
