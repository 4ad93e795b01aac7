"""`errors.csv`, `diagnostics.csv`, `estimates.csv` and `failures.csv`, rebuilt from the records in a fixed order."""

import csv
import io
import itertools
import shlex
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mixexp.experiments.scoring.names import BESIDE_METRICS, ESTIMATE, FIT, FIXED_OPTIONS, is_metric_name
from mixexp.experiments.storage.journal import Record, Store, fit_name
from mixexp.experiments.storage.manifest import Arm, Manifest
from mixexp.experiments.storage.option_columns import option_columns, population_columns
from mixexp.support.errors import MixexpError
from mixexp.support.files import spreadsheet_text, write_whole

FINISHED = ("errors", "diagnostics")
TABLES = (*FINISHED, "estimates", "failures")

Row = list[Any]


def replay_command(folder: Path, key: str, replicate: int) -> str:
    config = folder.absolute() / "config.yaml"
    return shlex.join(["mixexp", "run", str(config), "--replay", fit_name(key, replicate)])


class TableRows:
    """The header of each table, and their rows one at a time. An empty field is None.

    The files keep a result until it is withdrawn, even while its fit is being scored or tried again. With
    `only_current`, such results are left out. Estimates and users' metrics always are, since a label may have
    changed its meaning.
    """

    def __init__(self, manifest: Manifest, store: Store, only_current: bool = False) -> None:
        self._manifest, self._store, self._only_current = manifest, store, only_current
        shapes = dict.fromkeys(
            (tuple(self._metrics(record)), tuple(record.statistics or ()))
            for _, _, record in self._records()
            if self._has_result(record)
        )
        self.metrics, self._statistics = (_merged([shape[k] for shape in shapes]) for k in (0, 1))
        estimators = {arm.estimator: arm for arm in manifest.arms}
        self._options = option_columns(estimators, [*BESIDE_METRICS, *self.metrics], FIXED_OPTIONS)
        self._populations = population_columns(manifest.populations)
        self.headers = {
            "errors": [*FIT, "kind", *self._options.names, *self.metrics],
            "diagnostics": [*FIT, "seconds", *self._statistics, "file"],
            "estimates": [*FIT, *ESTIMATE, *self._populations.names],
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
            if self._has_result(record):
                metrics = map(self._metrics(record).get, self.metrics)
                statistics = map((record.statistics or {}).get, self._statistics)
                file = record.file and f"draws/{fit_name(arm.key, replicate)}.h5"
                yield "errors", [*fit, arm.kind, *self._options.texts[arm.estimator], *metrics]
                yield "diagnostics", [*fit, round(record.seconds, 6), *statistics, file]
                for name, numbers in record.estimates.items() if self._is_current(record) else ():
                    yield "estimates", [*fit, name, *numbers, *self._populations.texts[arm.population]]

    def _records(self) -> Iterator[tuple[Arm, int, Record]]:
        for _, group in itertools.groupby(self._manifest.arms, lambda arm: (arm.population, arm.n)):
            for replicate, arm in itertools.product(range(1, self._manifest.replicates + 1), list(group)):
                if record := self._store.record(arm.key, replicate):
                    yield arm, replicate, record

    def _is_current(self, record: Record) -> bool:
        return record.scoring == self._manifest.scoring

    def _has_result(self, record: Record) -> bool:
        if self._only_current:
            return record.cause is None and self._is_current(record)
        return record.metrics is not None and record.scorer == self._manifest.scorer

    def _metrics(self, record: Record) -> dict[str, float]:
        metrics = record.metrics or {}
        return (
            metrics if self._is_current(record) else {k: v for k, v in metrics.items() if is_metric_name(k)}
        )


def _merged(lists: list[tuple[str, ...]]) -> list[str]:
    """All the names, in the order of the longest list as far as it goes."""
    return list(dict.fromkeys(itertools.chain(*sorted(lists, key=len, reverse=True))))


def write_tables(manifest: Manifest, store: Store, may_drop: bool = False) -> bool:
    """Unless it `may_drop` rows, a table with any that the records lack stays as it is. False if one did.

    Call it inside the gate, so that an older view of the records never replaces a newer one.
    """
    rows, texts = TableRows(manifest, store), {name: io.StringIO() for name in TABLES}
    writers = {name: csv.writer(text, lineterminator="\n") for name, text in texts.items()}
    counts: Counter[str] = Counter()
    for name, row in itertools.chain(rows.headers.items(), rows):
        writers[name].writerow(map(_field, row))
        counts[name] += 1
    contents = {name: text.getvalue().encode() for name, text in texts.items()}
    changed = [name for name in TABLES if not _holds(store.folder / f"{name}.csv", contents[name])]
    kept = {
        name
        for name in FINISHED
        if name in changed and not may_drop and unrecorded_rows(manifest, store, name)
    }
    for name in TABLES:
        # Without its records, a table of estimates stays with the errors.
        if name in kept or (name == "estimates" and "errors" in kept):
            continue
        if name not in FINISHED and counts[name] == 1:
            if not kept:
                (store.folder / f"{name}.csv").unlink(missing_ok=True)
        elif name in changed:
            write_whole(store.folder / f"{name}.csv", contents[name])
    return not kept


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content


def unrecorded_rows(manifest: Manifest, store: Store, table: str = "errors") -> int:
    """How many rows of the table's file the records neither hold nor have withdrawn."""
    keys = {tuple(map(_field, (arm.population, str(arm.n), arm.estimator))): arm.key for arm in manifest.arms}

    def is_recorded(population: str, n: str, replicate: str, estimator: str) -> bool:
        key = keys.get((population, n, estimator))
        if not (key and replicate.isdecimal() and int(replicate) <= manifest.replicates):
            return False
        record = store.record(key, int(replicate))
        return record is not None and (record.is_withdrawal or record.metrics is not None)

    return sum(not is_recorded(*fit) for fit in listed_fits(store.folder, table))


def listed_fits(folder: Path, table: str) -> Iterator[list[str]]:
    """The fields that name each row's fit, also if a spreadsheet has saved the file since."""
    path = folder / f"{table}.csv"
    try:
        with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
            header = file.readline()
            rows = csv.DictReader(itertools.chain([header], file), delimiter=max(",;\t", key=header.count))
            yield from ([row.get(name) or "" for name in FIT] for row in rows if any(row.values()))
    except (FileNotFoundError, NotADirectoryError):
        return
    except (OSError, csv.Error) as error:
        raise MixexpError(f"Cannot read {path}: {error}. Mend it, or move it away.") from None


def _field(value: Any) -> Any:
    if isinstance(value, str):
        return spreadsheet_text(value)
    return value if value == value else None
