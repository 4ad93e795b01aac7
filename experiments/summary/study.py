"""A run's errors, arranged for comparison, and the tables of numbers that follow from them."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from mixexp.experiments.scoring.metrics import SIMULATION_ERROR
from mixexp.experiments.storage.manifest import Arm
from mixexp.experiments.storage.results import ARM, read_results
from mixexp.experiments.summary.statistics import Mean, Paired, Precision, mean_of, paired, slopes
from mixexp.experiments.summary.stored_sketches import StoredSketches
from mixexp.support.arrays import Floats
from mixexp.support.errors import MixexpError, suggest

DEFAULT_PRECISION = Precision(0.01, relative=True)


@dataclass(frozen=True, eq=False)
class Group:
    """The fits of one population and sample size. They share their samples, so they can be paired."""

    population: str
    n: int
    arms: dict[str, Arm]
    """By estimator, in the config's order."""

    errors: dict[str, dict[str, Floats]]
    """By metric and estimator: a number for each replicate, NaN where that fit is absent."""

    done: dict[str, int]
    failed: dict[str, int]
    simulation_error: float

    @cached_property
    def means(self) -> dict[str, dict[str, Mean]]:
        return {
            metric: {estimator: mean_of(values) for estimator, values in by_estimator.items()}
            for metric, by_estimator in self.errors.items()
        }


class Study:
    """One run. It may be partial, or still going."""

    def __init__(
        self, path: str | PathLike[str], baseline: str | None = None, precision: str | float | None = None
    ) -> None:
        self.precision = None if precision is None else Precision.parse(precision)
        self.path, self.tables = Path(path), read_results(path)
        self.sketches = StoredSketches(self.path, self.tables.run)
        self.baseline = self._find_baseline(baseline)
        self.groups = self._groups()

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
        return table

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
        return found

    def _find_baseline(self, wanted: str | None) -> str:
        """A whole label, or words that only one label has, such as `m=variable`. By default the first."""
        labels = list(dict.fromkeys(arm.estimator for arm in self.tables.arms))
        if wanted is None or wanted in labels:
            return wanted or labels[0]
        matches = [label for label in labels if set(wanted.split()) <= set(label.split())]
        if len(matches) == 1:
            return matches[0]
        remedy = f"Choose from: {', '.join(matches)}." if matches else suggest(wanted, labels)
        raise MixexpError(f"The baseline '{wanted}' is not one estimator of {self.path}. {remedy}")

    def _groups(self) -> list[Group]:
        planned: dict[tuple[str, int], dict[str, Arm]] = {}
        for arm in self.tables.arms:
            planned.setdefault((arm.population, arm.n), {})[arm.estimator] = arm
        errors, failures = (
            table.groupby(ARM[:2]).indices for table in (self.tables.errors, self.tables.failures)
        )
        return [
            self._group(
                *key,
                arms,
                self.tables.errors.iloc[errors.get(key, [])],
                self.tables.failures.iloc[failures.get(key, [])],
            )
            for key, arms in planned.items()
        ]

    def _group(
        self, population: str, n: int, arms: dict[str, Arm], rows: pd.DataFrame, failures: pd.DataFrame
    ) -> Group:
        errors = {}
        for metric in self.tables.metrics:
            wide = rows.pivot(index="replicate", columns="estimator", values=metric).dropna(axis=1, how="all")
            if found := {label: wide[label].to_numpy(float) for label in arms if label in wide}:
                errors[metric] = found
        simulated = [np.nanmax(values) for values in errors.pop(SIMULATION_ERROR, {}).values()]
        done, failed = (
            {label: int(counts.get(label, 0)) for label in arms}
            for counts in (rows["estimator"].value_counts(), failures["estimator"].value_counts())
        )
        return Group(population, n, arms, errors, done, failed, float(max(simulated, default=0)))
