"""A run's results as frames: from its records, or from its tables where those hold more."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixexp.experiments.scoring.names import ESTIMATE, FIT, FIXED_OPTIONS, is_metric_name
from mixexp.experiments.storage.csv_tables import TABLES, Row, TableRows, listed_fits, unrecorded_rows
from mixexp.experiments.storage.folder import RunFolder
from mixexp.experiments.storage.manifest import Arm, Described, read_manifest
from mixexp.support.errors import MixexpError
from mixexp.support.files import spreadsheet_text
from mixexp.tables.raw_column import RawColumn, find_column
from mixexp.tables.read import read_blocks

ARM = ["population", "n", "estimator"]


@dataclass(frozen=True)
class Results:
    """A failed fit has a row in `failures` alone."""

    errors: pd.DataFrame
    diagnostics: pd.DataFrame
    estimates: pd.DataFrame
    failures: pd.DataFrame
    metrics: list[str]
    """The columns of `errors` that are metrics."""
    arms: list[Arm]
    populations: dict[str, Described]
    replicates: int
    run: RunFolder | None
    """None if no manifest describes these tables."""
    from_records: bool

    @property
    def planned(self) -> int:
        return len(self.arms) * self.replicates

    @property
    def partial(self) -> bool:
        """Whether some fits have neither finished nor failed."""
        return len(self.errors) + len(self.failures) < self.planned


def read_results(folder: str | PathLike[str]) -> Results:
    """As they stand now. The tables' files are brought up to date too, where the folder can be written."""
    path = Path(folder)
    if not any(listed_fits(path, "errors")):
        if read_manifest(path) and not (path / "records").is_dir():
            raise MixexpError(
                f"{path} has neither records/ nor rows in errors.csv. Ask for the run's errors.csv."
            )
    elif read_manifest(path) is None:
        return _from_tables(path, None)
    run = RunFolder(path)
    try:
        is_rebuilt = run.rebuild()
    except (OSError, MixexpError):  # a folder that this user may only read
        is_rebuilt = False
    if not is_rebuilt and unrecorded_rows(run.plan, run.store):
        return _from_tables(path, run)
    source = TableRows(run.plan, run.store, only_current=True)
    rows: dict[str, list[Row]] = {name: [] for name in TABLES}
    for name, row in source:
        rows[name].append(row)
    errors, diagnostics, estimates, failures = (
        pd.DataFrame(rows[name], columns=source.headers[name]) for name in TABLES
    )
    plan = run.plan
    return Results(
        errors,
        diagnostics,
        estimates,
        failures,
        source.metrics,
        plan.arms,
        plan.populations,
        plan.replicates,
        run,
        True,
    )


def _from_tables(path: Path, run: RunFolder | None) -> Results:
    errors, diagnostics, estimates, failures = (_read(path, name) for name in TABLES)
    others = errors.columns.difference([*FIT, "kind"], sort=False)
    # Unlike an option, a user's metric differs between replicates.
    is_metric = [is_metric_name(name) or errors.groupby(ARM)[name].nunique().max() > 1 for name in others]
    if not (any(is_metric) or len(estimates)):
        raise MixexpError(
            f"{path / 'errors.csv'} has no metric, such as l1. Give the table that a run wrote, and its estimates.csv."
        )
    first = [*is_metric, True].index(True)
    options, metrics = list(others[:first]), list(others[first:])
    errors, estimates = _with_numbers(errors, metrics), _with_numbers(estimates, list(ESTIMATE[1:]))
    diagnostics = _with_numbers(diagnostics, list(diagnostics.columns.difference([*FIT, "file"], sort=False)))
    # A fit may have failed since the table was written.
    failures = failures[~failures.set_index(list(FIT)).index.isin(errors.set_index(list(FIT)).index)]
    fits = pd.concat([errors, failures[list(FIT)]] if len(failures) else [errors], ignore_index=True)
    # The fullest replicate best shows the config's order, whose first estimator is the default baseline.
    fullness = fits.groupby(["population", "n", "replicate"])[[*metrics, "estimator"][0]].transform("count")
    places = fits.groupby(["population", "n"], sort=False).ngroup()
    fits = fits.iloc[np.lexsort([-fullness.to_numpy(), places.to_numpy()])]
    arms = [_arm(row, options) for row in fits.drop_duplicates(ARM).to_dict("records")]
    replicates = int(fits["replicate"].max())
    shown = estimates.drop_duplicates("population").set_index("population")
    populations = {
        str(label): Described(
            kind="", options={str(name): text for name, text in row.items() if isinstance(text, str)}
        )
        for label, row in shown[shown.columns.difference([*FIT, *ESTIMATE], sort=False)].iterrows()
    }
    if run and replicates <= run.plan.replicates and _names(arms) <= _names(run.plan.arms):
        arms, populations, replicates = run.plan.arms, run.plan.populations, run.plan.replicates
    else:
        run = None
    return Results(
        errors, diagnostics, estimates, failures, metrics, arms, populations, replicates, run, False
    )


def _read(folder: Path, table: str) -> pd.DataFrame:
    """With n and the replicate as numbers, and all else as text."""
    if not any(listed_fits(folder, table)):
        return pd.DataFrame(columns=[*FIT, *(ESTIMATE if table == "estimates" else ["seconds"])])
    frame = pd.concat(read_blocks(folder / f"{table}.csv", 1_000_000))
    own = ESTIMATE if table == "estimates" else ()
    frame = frame.rename(columns={find_column(frame, name).name: name for name in (*FIT, *own)})
    frame = _with_numbers(frame, ["n", "replicate"])
    numbers = frame[["n", "replicate"]]
    bad = frame[list(FIT)].isna().any(axis=1) | ((numbers % 1 != 0) | (numbers < 1)).any(axis=1)
    if (bad := bad | frame.duplicated([*FIT, *own[:1]])).any():
        raise MixexpError(
            f"{folder / table}.csv, line {bad.idxmax()} repeats a fit, or does not name one by its "
            f"{', '.join(FIT)}. Mend or delete that row."
        )
    labels = {name: frame[name].map(_unguarded) for name in ("population", "estimator", *own[:1])}
    return frame.assign(**labels).astype({"n": int, "replicate": int})


def _with_numbers(frame: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    columns = [RawColumn(frame, name) for name in names]
    return frame.assign(
        **{
            raw.name: raw.spread(
                raw.numbers if raw.name.endswith(("_rhat", "lower", "upper")) else raw.finite_numbers()
            )
            for raw in columns
        }
    )


def _unguarded(text: str) -> str:
    return text[1:] if text == spreadsheet_text(text[1:]) else text


def _arm(row: dict[Any, Any], options: list[str]) -> Arm:
    """From what a row shows of it."""
    paths = {name: option for option, name in FIXED_OPTIONS.items()}
    shown = {paths.get(name, name): text for name in options if isinstance(text := row[name], str)}
    values = {name: int(text) if text.isdecimal() else text for name, text in shown.items()}
    kind = row["kind"] if isinstance(row.get("kind"), str) else ""
    return Arm(**{name: row[name] for name in ARM}, kind=kind, options=values, key="")


def _names(arms: list[Arm]) -> set[tuple[str, int, str]]:
    return {(arm.population, arm.n, arm.estimator) for arm in arms}
