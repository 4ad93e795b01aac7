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
    """The header of each table, and their rows one at a time. An empty field is None.

    The files keep a result until it is withdrawn, even while its fit is being scored or tried again. With
    `only_current`, such results are left out.
    """

    def __init__(self, manifest: Manifest, store: Store, only_current: bool = False) -> None:
        self._manifest, self._store, self._only_current = manifest, store, only_current
        shapes = dict.fromkeys(
            (tuple(record.metrics or ()), tuple(record.statistics or ()))
            for _, _, record in self._records()
            if self._has_result(record)
        )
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
            if self._has_result(record):
                metrics = map((record.metrics or {}).get, self.metrics)
                statistics = map((record.statistics or {}).get, self._statistics)
                file = record.file and f"draws/{fit_name(arm.key, replicate)}.h5"
                yield "errors", [*fit, arm.kind, *self._options[arm.estimator], *metrics]
                yield "diagnostics", [*fit, round(record.seconds, 6), *statistics, file]

    def _records(self) -> Iterator[tuple[Arm, int, Record]]:
        for _, group in itertools.groupby(self._manifest.arms, lambda arm: (arm.population, arm.n)):
            for replicate, arm in itertools.product(range(1, self._manifest.replicates + 1), list(group)):
                if record := self._store.record(arm.key, replicate):
                    yield arm, replicate, record

    def _has_result(self, record: Record) -> bool:
        if self._only_current:
            return record.cause is None and record.scoring == self._manifest.scoring
        return record.metrics is not None and record.scorer == self._manifest.scorer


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
    kept = {name for name in FINISHED if not may_drop and unrecorded_rows(manifest, store, name)}
    has_failures = counts["failures"] > 1
    for name, text in texts.items():
        if name not in kept and (name in FINISHED or has_failures):
            write_whole(store.folder / f"{name}.csv", text.getvalue().encode())
    if not (kept or has_failures):
        (store.folder / "failures.csv").unlink(missing_ok=True)
    return not kept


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
