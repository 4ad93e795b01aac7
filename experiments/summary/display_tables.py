"""The tables that people read, built once for every format."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
import pandas as pd

from mixexp.diagnostics.convergence import RHAT_LIMIT
from mixexp.experiments.storage.results import ARM
from mixexp.experiments.summary.formats import DisplayTable, with_error
from mixexp.experiments.summary.groups import Family, Group
from mixexp.experiments.summary.performance import MEASURES, is_chosen, is_squared_error, of_estimand
from mixexp.experiments.summary.statistics import Mean
from mixexp.experiments.summary.study import DEFAULT_PRECISION, Study

ERRORS_NOTE = "Monte Carlo standard errors are in parentheses."


Wanted = tuple[str, ...]
Row = dict[str, str]
"""Texts by column."""


def performance_tables(study: Study, wanted: Wanted = ()) -> Iterator[DisplayTable]:
    for family in study.families:
        for estimand in family.estimands:
            measures = [name for name in MEASURES if is_chosen(of_estimand(name, estimand), wanted)]
            rows = {
                (group, label): _counts(study, family, group, label)
                | _performance(group, estimand, label, measures)
                for group in family.groups
                for label in group.estimates.get(estimand, {})
            }
            title, truths = (
                f"Performance for {estimand}: {family.place}",
                {row["truth"] for row in rows.values()},
            )
            if len(truths) == 1 and "" not in truths:
                title += f", true value {truths.pop()}"
                rows = {key: row | {"truth": ""} for key, row in rows.items()}
            if measures:
                note = f"Coverage and length are of 90% intervals. {_mean_note(study, family.groups)}"
                yield _stacked(family, title + _extent(study, family.groups), rows, note)


def _performance(group: Group, estimand: str, label: str, measures: Sequence[str]) -> Row:
    found, measured = group.estimates[estimand][label], group.performance[estimand][label]
    states = found.truth.shape[1]
    truth = np.fmax.reduce(found.truth[:, 0]) if states == 1 else math.nan
    return {
        "truth": "" if math.isnan(truth) else f"{truth:.5g}",
        "states": str(states) * (states > 1),
        "undefined": str(found.undefined or ""),
        "no interval": str(found.without_interval or ""),
        **{name: with_error(*measured[name][:2]) for name in measures},
    }


def mean_tables(study: Study, wanted: Wanted = ()) -> Iterator[DisplayTable]:
    for family in _by_table(study):
        names = dict.fromkeys(metric for group in family.groups for metric in group.errors)
        # The tables of performance show squared errors, as the RMSE.
        shown = [name for name in names if name in wanted or not (wanted or is_squared_error(name))]
        shown += [name for name in names if is_squared_error(name) and "squared_error" in wanted]
        arms = [(group, label) for group in family.groups for label in group.arms]
        if shown or not family.estimands:
            rows = {
                (group, label): _counts(study, family, group, label)
                | {metric: _mean(group, metric, label) for metric in shown}
                for group, label in arms
            }
            title = f"Mean errors: {family.place}{_extent(study, family.groups)}"
            yield _stacked(family, title, rows, _mean_note(study, family.groups))
        if precision := study.precision:
            rows = {
                (group, label): {
                    metric: _count(precision.replicates(mean.sd, mean.mean))
                    for metric, means in group.means.items()
                    if is_chosen(metric, wanted) and (mean := means.get(label))
                }
                for group, label in arms
            }
            title = f"Replicates needed for a standard error of {precision.describe('the mean')}"
            yield _stacked(family, f"{title}: {family.place}", rows)


def comparison_tables(study: Study, wanted: Wanted = ()) -> Iterator[DisplayTable]:
    precision = (study.precision or DEFAULT_PRECISION).describe("the baseline's mean")
    note = (
        "On the replicates that both have. Won: those with a smaller error than the baseline's. Needed: "
        f"the replicates that bring the difference's standard error to {precision}. {ERRORS_NOTE}"
    )
    for family in _by_table(study):
        for metric, pairs in _rows_of(family, study.comparisons, wanted).groupby("metric", sort=False):
            rows = {
                (pair["group"], pair["estimator"]): {
                    "difference": with_error(pair["difference"], pair["difference_mcse"], "+"),
                    "ratio": with_error(pair["ratio"], pair["ratio_mcse"]),
                    "won": _won(pair["share_won"], pair["pairs"]),
                    "needed": _count(pair["pairs_needed"]),
                }
                for pair in pairs.to_dict("records")
            }
            yield _stacked(family, f"Paired {metric} against {study.baseline}: {family.place}", rows, note)


def slope_tables(study: Study, wanted: Wanted = ()) -> Iterator[DisplayTable]:
    for family in study.families:
        firsts = list({group.population: group for group in reversed(family.groups)}.values())[::-1]
        whole = replace(family, groups=firsts)
        slopes = _rows_of(whole, study.slopes.assign(n=firsts[0].n), wanted)
        rows: dict[tuple[Group, str], Row] = {}
        for fitted in slopes.to_dict("records"):
            row = rows.setdefault((fitted["group"], fitted["estimator"]), {})
            # An error that n does not move has a slope of rounding alone.
            row[fitted["metric"]] = with_error(round(fitted["slope"], 10), round(fitted["mcse"], 10), "+")
        if not rows:
            continue
        note, theory = ERRORS_NOTE, slopes[slopes["sizes"] == slopes["sizes"].max()]["minimax_slope"]
        if theory.nunique() == 1:
            note = f"The minimax rate of l1 has slope {theory.max():z.3f} over these sample sizes. {note}"
        if slopes["sizes"].min() < len(family.sizes):
            note += " Some slopes rest on only a part of the sample sizes (see slopes.csv)."
        yield _stacked(whole, f"Slope of log mean error on log n: {family.name}", rows, note)


def side_by_side_tables(studies: Sequence[Study], wanted: Wanted = ()) -> Iterator[DisplayTable]:
    """A table for each metric and sample size, with a column for each run and population."""
    found: dict[tuple[int, str], dict[str, dict[str, str]]] = {}
    for study, run in zip(studies, run_names(studies), strict=True):
        several = len({group.population for group in study.groups}) > 1
        for group in study.groups:
            for metric in group.errors:
                if is_chosen(metric, wanted):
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
        rows = [[label, *(texts.get(label, "") for texts in by_run.values())] for label in labels]
        yield DisplayTable(f"Mean {metric} by run: n = {n}", ["estimator", *by_run], rows, note)


def run_names(studies: Sequence[Study]) -> list[str]:
    """The folders' names, or their paths if those repeat."""
    names = [study.path.resolve().name for study in studies]
    return names if len(set(names)) == len(names) else [str(study.path) for study in studies]


def diagnostic_tables(study: Study) -> Iterator[DisplayTable]:
    note = (
        "Means over the fits, but the least effective sample size (ESS) and the largest R-hat of any fit. "
        "The prob columns are for the probabilities of rows, which ignore the labels of components."
    )
    for family in _by_table(study):
        table = _rows_of(family, study.tables.diagnostics).dropna(axis=1, how="all")
        names = list(table.columns.difference([*ARM, "replicate", "file", "group"], sort=False))
        rows = {}
        for _, fits in table.groupby(ARM, sort=False) if len(table) else ():
            worst = fits[[name for name in names if name.endswith("_rhat")]].max(axis=1).dropna()
            row = {f"fits with R-hat ≥ {RHAT_LIMIT}": str((worst >= RHAT_LIMIT).sum()) if len(worst) else ""}
            for name in names:
                pooled = fits[name].agg(
                    "min" if name.endswith("_ess") else "max" if name.endswith("_rhat") else "mean"
                )
                row[name] = _figure(pooled, 4 if name.endswith("_rhat") else 3)
            rows[fits["group"].iloc[0], fits["estimator"].iloc[0]] = row
        if rows:
            yield _stacked(family, f"CPU seconds and convergence: {family.place}", rows, note)


def _by_table(study: Study) -> Iterator[Family]:
    """A grid has one table. Any other population has one for each sample size."""
    for family in study.families:
        yield from (
            [family] if family.options else (replace(family, groups=[group]) for group in family.groups)
        )


def _rows_of(family: Family, table: pd.DataFrame, wanted: Wanted = ()) -> pd.DataFrame:
    """With each row's `group`."""
    groups = pd.DataFrame([(g.population, g.n, g) for g in family.groups], columns=[*ARM[:2], "group"])
    own = table.astype({"n": int}).merge(groups, on=ARM[:2])
    return own[[is_chosen(metric, wanted) for metric in own["metric"]]] if wanted and len(own) else own


def _stacked(
    family: Family, title: str, rows: Mapping[tuple[Group, str], Row], note: str = ""
) -> DisplayTable:
    """A row for each estimator in each group. Columns that are empty throughout are left out."""
    names = [
        name for name in dict.fromkeys(chain(*rows.values())) if any(row.get(name) for row in rows.values())
    ]
    texts = [
        [*family.key(group), label, *(row.get(name, "") for name in names)]
        for (group, label), row in rows.items()
    ]
    return DisplayTable(title, [*family.keys, "estimator", *names], texts, note, len(family.keys) + 1)


def _is_whole(study: Study, groups: Sequence[Group]) -> bool:
    return all(done == study.tables.replicates for group in groups for done in group.done.values())


def _extent(study: Study, groups: Sequence[Group]) -> str:
    planned = study.tables.replicates
    return f", {planned:,} replicate{'s' * (planned > 1)}" if _is_whole(study, groups) else " (partial)"


def _counts(study: Study, family: Family, group: Group, label: str) -> Row:
    if _is_whole(study, family.groups):
        return {}
    has_failures = any(any(each.failed.values()) for each in family.groups)
    return {
        "replicates": f"{group.done[label]} of {study.tables.replicates}",
        "failed": str(group.failed[label]) * has_failures,
    }


def _mean(group: Group, metric: str, label: str) -> str:
    mean: Mean | None = group.means.get(metric, {}).get(label)
    return with_error(mean.mean, mean.mcse) if mean else ""


def _won(share: float, pairs: int) -> str:
    return f"{share:.0%} ({share * pairs:.0f} of {pairs})" if pairs else "no pairs"


def _count(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.0f}" if abs(value) < 1e9 else f"{value:.3g}"


def _figure(value: float, digits: int) -> str:
    return _count(value) if not abs(value) < 100 else f"{value:.{digits}g}"


def _shortfall(group: Group, label: str, planned: int) -> str:
    failed = f", {group.failed[label]} failed" if group.failed[label] else ""
    return f" [{group.done[label]}{failed}]" if group.done[label] < planned else ""


def _mean_note(study: Study, groups: Sequence[Group]) -> str:
    has_errors = any(done > 1 for group in groups for done in group.done.values())
    notes = [ERRORS_NOTE if has_errors else "A standard error needs two replicates."]
    if not _is_whole(study, groups):
        notes.append(
            "Each mean is over that estimator's own finished replicates. "
            "Paired comparisons (--baseline) use those that both have."
        )
    if simulation_error := max(group.simulation_error for group in groups):
        notes.append(
            "The metrics are themselves simulated, with a standard error of at most "
            f"{100 * simulation_error:.2g}% of a fit's value."
        )
    return " ".join(notes)
