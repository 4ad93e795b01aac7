"""The tables that people read, built once for every format."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from mixexp.diagnostics.convergence import RHAT_LIMIT
from mixexp.experiments.storage.results import ARM
from mixexp.experiments.summary.formats import DisplayTable, with_error
from mixexp.experiments.summary.statistics import Mean
from mixexp.experiments.summary.study import DEFAULT_PRECISION, Group, Study

ERRORS_NOTE = "Monte Carlo standard errors are in parentheses."


def mean_tables(study: Study, metrics: Sequence[str] = ()) -> Iterator[DisplayTable]:
    for group in study.groups:
        shown = [metric for metric in group.errors if not metrics or metric in metrics]
        columns = {metric: [_mean(group, metric, label) for label in group.arms] for metric in shown}
        title = f"Mean errors: {_place(group.population, group.n)}"
        planned = study.tables.replicates
        if all(done == planned for done in group.done.values()):
            title += f", {planned} replicate{'s' * (planned > 1)}"
        else:
            counts = {"replicates": [f"{done} of {planned}" for done in group.done.values()]}
            if any(group.failed.values()):
                counts["failed"] = [str(failed) for failed in group.failed.values()]
            columns = counts | columns
            title += " (partial)"
        yield _table(title, list(group.arms), columns, _mean_note(group, planned))
        if precision := study.precision:
            needed = {
                metric: [
                    _count(precision.replicates(mean.sd, mean.mean)) if mean else ""
                    for mean in map(group.means[metric].get, group.arms)
                ]
                for metric in shown
            }
            title = f"Replicates needed for a standard error of {precision.describe('the mean')}"
            yield _table(f"{title}: {_place(group.population, group.n)}", list(group.arms), needed)


def comparison_tables(study: Study, metrics: Sequence[str] = ()) -> Iterator[DisplayTable]:
    precision = (study.precision or DEFAULT_PRECISION).describe("the baseline's mean")
    note = (
        "On the replicates that both have. Won: those with a smaller error than the baseline's. Needed: "
        f"the replicates that bring the difference's standard error to {precision}. {ERRORS_NOTE}"
    )
    table = _chosen(study.comparisons, metrics)
    for (population, n, metric), rows in table.groupby(["population", "n", "metric"], sort=False):
        columns = {
            "difference": _with_errors(rows, "difference", "difference_mcse", sign="+"),
            "ratio": _with_errors(rows, "ratio", "ratio_mcse"),
            "won": list(map(_won, rows["share_won"], rows["pairs"])),
            "needed": list(map(_count, rows["pairs_needed"])),
        }
        title = f"Paired {metric} against {study.baseline}: {_place(population, n)}"
        yield _table(title, rows["estimator"].tolist(), columns, note)


def slope_tables(study: Study, metrics: Sequence[str] = ()) -> Iterator[DisplayTable]:
    for population, rows in _chosen(study.slopes, metrics).groupby("population", sort=False):
        labels = list(rows["estimator"].unique())
        columns = {}
        for metric, fitted in rows.groupby("metric", sort=False):
            texts = dict(zip(fitted["estimator"], _with_errors(fitted, "slope", "mcse", "+"), strict=True))
            columns[str(metric)] = [texts.get(label, "") for label in labels]
        note, theory = ERRORS_NOTE, rows["minimax_slope"].iloc[rows["sizes"].argmax()]
        if not math.isnan(theory):
            note = f"The minimax rate of l1 has slope {theory:.3f} over these sample sizes. {note}"
        if rows["sizes"].min() < sum(group.population == population for group in study.groups):
            note += " Some slopes rest on only a part of the sample sizes (see slopes.csv)."
        yield _table(f"Slope of log mean error on log n: {population}", labels, columns, note)


def side_by_side_tables(studies: Sequence[Study], metrics: Sequence[str] = ()) -> Iterator[DisplayTable]:
    """A table for each metric and sample size, with a column for each run and population."""
    found: dict[tuple[int, str], dict[str, dict[str, str]]] = {}
    for study, run in zip(studies, run_names(studies), strict=True):
        several = len({group.population for group in study.groups}) > 1
        for group in study.groups:
            for metric in group.errors:
                if not metrics or metric in metrics:
                    name = f"{run}: {group.population}" if several else run
                    found.setdefault((group.n, metric), {})[name] = {
                        label: _mean(group, metric, label) + _shortfall(group, label, study.tables.replicates)
                        for label in group.arms
                    }
    runs = (
        f"{run}, {study.tables.replicates}" for study, run in zip(studies, run_names(studies), strict=True)
    )
    note = f"{ERRORS_NOTE} Replicates, unless in brackets: {'; '.join(runs)}."
    for (n, metric), by_run in found.items():
        labels = list(dict.fromkeys(label for texts in by_run.values() for label in texts))
        columns = {name: [texts.get(label, "") for label in labels] for name, texts in by_run.items()}
        yield _table(f"Mean {metric} by run: n = {n}", labels, columns, note)


def run_names(studies: Sequence[Study]) -> list[str]:
    """The folders' names, or their paths if those repeat."""
    names = [study.path.resolve().name for study in studies]
    return names if len(set(names)) == len(names) else [str(study.path) for study in studies]


def diagnostic_tables(study: Study) -> Iterator[DisplayTable]:
    note = (
        "Means over the fits, but the least effective sample size (ESS) and the largest R-hat of any fit. "
        "The prob columns are for the probabilities of rows, which ignore the labels of components."
    )
    for (population, n), rows in study.tables.diagnostics.groupby(ARM[:2], sort=False):
        rows = rows.dropna(axis=1, how="all")
        fits = rows.groupby("estimator", sort=False)
        columns = {}
        for name in rows.columns.difference([*ARM, "replicate", "file"], sort=False):
            pooled = fits[name].agg(
                "min" if name.endswith("_ess") else "max" if name.endswith("_rhat") else "mean"
            )
            columns[name] = [_figure(value, 4 if name.endswith("_rhat") else 3) for value in pooled]
        if rhats := [name for name in rows.columns if name.endswith("_rhat")]:
            worst = rows[rhats].max(axis=1)
            apart = (
                (worst >= RHAT_LIMIT)
                .where(worst.notna())
                .astype(float)
                .groupby(rows["estimator"], sort=False)
            )
            counts = list(map(_count, apart.sum(min_count=1)))
            columns = {f"fits with R-hat ≥ {RHAT_LIMIT}": counts} | columns
        yield _table(
            f"CPU seconds and convergence: {_place(population, n)}",
            list(rows["estimator"].unique()),
            columns,
            note,
        )


def _table(title: str, labels: list[str], columns: dict[str, list[str]], note: str = "") -> DisplayTable:
    return DisplayTable(
        title, ["estimator", *columns], list(zip(labels, *columns.values(), strict=True)), note
    )


def _place(population: Any, n: Any) -> str:
    return f"{population}, n = {n}"


def _chosen(table: pd.DataFrame, metrics: Sequence[str]) -> pd.DataFrame:
    return table[table["metric"].isin(metrics)] if metrics else table


def _mean(group: Group, metric: str, label: str) -> str:
    mean: Mean | None = group.means[metric].get(label)
    return with_error(mean.mean, mean.mcse) if mean else ""


def _with_errors(rows: pd.DataFrame, value: str, error: str, sign: str = "") -> list[str]:
    return [with_error(*pair, sign) for pair in zip(rows[value], rows[error], strict=True)]


def _won(share: float, pairs: int) -> str:
    return f"{share:.0%} ({share * pairs:.0f} of {pairs})" if pairs else "no pairs"


def _count(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.0f}"


def _figure(value: float, digits: int) -> str:
    return _count(value) if not abs(value) < 100 else f"{value:.{digits}g}"


def _shortfall(group: Group, label: str, planned: int) -> str:
    failed = f", {group.failed[label]} failed" if group.failed[label] else ""
    return f" [{group.done[label]}{failed}]" if group.done[label] < planned else ""


def _mean_note(group: Group, planned: int) -> str:
    notes = [ERRORS_NOTE if max(group.done.values()) > 1 else "A standard error needs two replicates."]
    if min(group.done.values()) < planned:
        notes.append(
            "Each mean is over that estimator's own finished replicates. "
            "Paired comparisons (--baseline) use those that both have."
        )
    if group.simulation_error:
        notes.append(
            "The metrics are themselves simulated, with a standard error of at most "
            f"{100 * group.simulation_error:.2g}% of a fit's value."
        )
    return " ".join(notes)
