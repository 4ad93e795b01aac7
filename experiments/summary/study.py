"""A run's errors, arranged for comparison, and the tables of numbers that follow from them."""

from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from mixexp.experiments.storage.option_columns import population_columns
from mixexp.experiments.storage.results import ARM, read_results
from mixexp.experiments.summary.groups import families_of, groups_of
from mixexp.experiments.summary.performance import Measure
from mixexp.experiments.summary.statistics import Mean, Paired, Precision, mean_of, paired, slopes
from mixexp.experiments.summary.stored_sketches import StoredSketches
from mixexp.support.errors import MixexpError, listed, suggest

DEFAULT_PRECISION = Precision(0.01, relative=True)


class Study:
    """One run. It may be partial, or still going."""

    def __init__(
        self, path: str | PathLike[str], baseline: str | None = None, precision: str | float | None = None
    ) -> None:
        self.precision = None if precision is None else Precision.parse(precision)
        self.path, self.tables = Path(path), read_results(path)
        self.sketches = StoredSketches(self.path, self.tables.run)
        self.baseline = self._find_baseline(baseline)
        self.groups = groups_of(self.tables)
        self.families = families_of(self.groups, self.tables.populations)

    @cached_property
    def means(self) -> pd.DataFrame:
        """`summary.csv`. An estimator with no finished fit has rows too, so that its failures are counted."""
        rows = []
        for group in self.groups:
            for estimator, arm in group.arms.items():
                head = (group.population, group.n, estimator, arm.kind, str(arm.options.get("m", "")))
                for metric in group.errors or ["l1"]:
                    mean = group.means.get(metric, {}).get(estimator, mean_of(np.empty(0)))
                    if mean.replicates or not group.done[estimator]:
                        rows.append((*head, metric, *mean, group.failed[estimator]))
        table = pd.DataFrame(rows, columns=[*ARM, "kind", "m", "metric", *Mean._fields, "failed"])
        if self.precision:
            needed = map(self.precision.replicates, table["sd"], table["mean"])
            table["replicates_needed"] = list(needed)
        return self._with_options(table)

    @cached_property
    def performance(self) -> pd.DataFrame:
        """`performance.csv`. A measure that no replicate has, such as a point estimate's coverage, is empty."""
        rows = [
            (group.population, group.n, estimator, estimand, name, *measure)
            for group in self.groups
            for estimator in group.arms
            for estimand, by_estimator in group.performance.items()
            for name, measure in by_estimator.get(estimator, {}).items()
        ]
        return self._with_options(pd.DataFrame(rows, columns=[*ARM, "estimand", "measure", *Measure._fields]))

    def _with_options(self, table: pd.DataFrame) -> pd.DataFrame:
        names, texts = population_columns(self.tables.populations)
        options = pd.DataFrame(list(texts.values()), index=list(texts), columns=names)
        return table.join(options.apply(_as_numbers), on="population") if names else table

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """`comparisons.csv`: every other estimator against the baseline."""
        rows, precision = [], self.precision or DEFAULT_PRECISION
        for group in self.groups:
            for estimator in group.arms:
                for metric, errors in group.errors.items():
                    if estimator != self.baseline and estimator in errors and self.baseline in errors:
                        pair = paired(errors[estimator], errors[self.baseline], precision)
                        rows.append((group.population, group.n, estimator, self.baseline, metric, *pair))
        return pd.DataFrame(rows, columns=[*ARM, "baseline", "metric", *Paired._fields])

    @cached_property
    def slopes(self) -> pd.DataFrame:
        """`slopes.csv`. Empty with one sample size."""
        several = len({group.n for group in self.groups}) > 1
        return slopes(self.means, self.minimax_rates if several else {})

    @cached_property
    def minimax_rates(self) -> dict[tuple[str, int], float]:
        """By population and sample size, where the population knows its smoothness."""
        return {
            (group.population, group.n): truth.minimax_rate
            for group in self.groups
            if (truth := self.sketches.truth(group.arms.values(), "any minimax slope")) and truth.minimax_rate
        }

    def warnings(self) -> list[str]:
        done, failed, planned = len(self.tables.errors), len(self.tables.failures), self.tables.planned
        found = []
        if not self.tables.from_records:
            found.append(
                "The records are absent or lack some fits of errors.csv, so that table is summarised."
            )
        if self.tables.partial:
            going = " and still going" if self.tables.run and self.tables.run.running else ""
            found.append(f"The run is partial{going}: {done:,} of {planned:,} fits are done.")
        if failed:
            found.append(
                f"{failed:,} of {planned:,} fits failed (see failures.csv). The means leave them out, "
                "which flatters an estimator that fails on the hard samples."
            )
        if any(population.kind == "fit" for population in self.tables.populations.values()):
            found.append("A saved fit is the truth here, which favours the estimator that made it.")
        estimated = [
            (name, each)
            for group in self.groups
            for name, own in group.estimates.items()
            for each in own.values()
        ]
        undefined, bare = (
            sum(getattr(each, count) for _, each in estimated) for count in ("undefined", "without_interval")
        )
        if undefined or bare:
            found.append(
                f"{undefined:,} estimates are undefined, and {bare:,} more lack an interval. The measures leave "
                "them out, which flatters an estimator that fails on the hard samples."
            )
        if unknown := [name for name, each in estimated if np.isnan(each.truth).all()]:
            found.append(
                f"'{unknown[0]}' has no true value, and so no bias or coverage. Give it the name of an estimand, "
                "or one of the population's `true_values`."
            )
        return found

    def _find_baseline(self, wanted: str | None) -> str:
        """A whole label, or words that only one label has, such as `m=variable`. By default the first."""
        labels = list(dict.fromkeys(arm.estimator for arm in self.tables.arms))
        if wanted is None or wanted in labels:
            return wanted or labels[0]
        matches = [label for label in labels if set(wanted.split()) <= set(label.split())]
        if len(matches) == 1:
            return matches[0]
        remedy = f"Choose from: {listed(matches)}." if matches else suggest(wanted, labels)
        raise MixexpError(f"The baseline '{wanted}' is not one estimator of {self.path}. {remedy}")


def _as_numbers(texts: pd.Series) -> pd.Series:
    """If all of an option's values are numbers."""
    numbers = pd.to_numeric(texts, errors="coerce")
    return numbers if numbers.count() == texts.count() else texts
