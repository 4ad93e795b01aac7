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
from mixexp.support.errors import MixexpError
from mixexp.support.files import spreadsheet_text, write_whole

FIT = ("population", "n", "replicate", "estimator")
# The paper's options always have a column, which is empty for an estimator without them.
FIXED_OPTIONS = {"m": "m", "prior.a": "a", "prior.gamma": "gamma"}
FINISHED = ("errors", "diagnostics")
TABLES = (*FINISHED, "failures")

Row = list[Any]


def replay_command(folder: Path, key: str, replicate: int) -> str:
    config = folder.absolute() / "config.yaml"
    return shlex.join(["mixexp", "run", str(config), "--replay", fit_name(key, replicate)])


class TableRows:
    """The header of each table, and their rows one at a time. An empty field is None."""

    def __init__(self, manifest: Manifest, store: Store) -> None:
        self._manifest, self._store = manifest, store
        shapes = Counter(
            (tuple(record.metrics), tuple(record.statistics or ()))
            for _, _, record in self._records()
            if record.metrics is not None
        )
        self.finished = shapes.total()
        self.metrics, self._statistics = (_merged([shape[k] for shape in shapes]) for k in (0, 1))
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


def write_tables(rows: TableRows, folder: Path, may_drop: bool = False) -> bool:
    """Unless it `may_drop` rows, a table that is ahead of the records stays. False if one did.

    Call it inside the gate, so that an older view of the records never replaces a newer one.
    """
    texts = {name: io.StringIO() for name in TABLES}
    writers = {name: csv.writer(text, lineterminator="\n") for name, text in texts.items()}
    counts: Counter[str] = Counter()
    for name, header in rows.headers.items():
        writers[name].writerow(map(_field, header))
    for name, row in rows:
        writers[name].writerow(map(_field, row))
        counts[name] += 1
    ahead = {name for name in FINISHED if not may_drop and rows_in(folder, name) > counts[name]}
    for name, text in texts.items():
        if name not in ahead and (name in FINISHED or counts[name]):
            write_whole(folder / f"{name}.csv", text.getvalue().encode())
    if not (ahead or counts["failures"]):
        (folder / "failures.csv").unlink(missing_ok=True)
    return not ahead


def rows_in(folder: Path, table: str) -> int:
    """However its file was saved since."""
    try:
        with (folder / f"{table}.csv").open(encoding="latin-1", newline="") as file:
            return max(sum(any(field.strip(" ;\t\0") for field in row) for row in csv.reader(file)) - 1, 0)
    except FileNotFoundError:
        return 0
    except (OSError, csv.Error) as error:
        raise MixexpError(f"Cannot read {folder / table}.csv: {error}. Mend it, or move it away.") from None


def _field(value: Any) -> Any:
    if isinstance(value, str):
        return spreadsheet_text(value)
    return value if value == value else None
