"""A run's results by population and sample size, and the populations that form a grid."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from mixexp.estimands.base import STATE
from mixexp.experiments.scoring.names import ESTIMATE, SIMULATION_ERROR
from mixexp.experiments.storage.manifest import Arm, Described
from mixexp.experiments.storage.option_columns import population_columns
from mixexp.experiments.storage.results import ARM, Results
from mixexp.experiments.summary.performance import Measure, Replicates, of_estimand, over_states, performance
from mixexp.experiments.summary.statistics import Mean, mean_of
from mixexp.options.grids import spell
from mixexp.support.arrays import Floats


@dataclass(frozen=True, eq=False)
class Group:
    """The fits of one population and sample size. They share their samples, so they can be paired."""

    population: str
    n: int
    arms: dict[str, Arm]
    """By estimator, in the config's order."""

    errors: dict[str, dict[str, Floats]]
    """By metric and estimator: a number for each replicate, NaN where that fit is absent.

    The squared error of each estimand is a metric too.
    """

    estimates: dict[str, dict[str, Replicates]]
    """By estimand and estimator."""

    done: dict[str, int]
    failed: dict[str, int]
    simulation_error: float

    @cached_property
    def means(self) -> dict[str, dict[str, Mean]]:
        return {
            metric: {estimator: mean_of(values) for estimator, values in by_estimator.items()}
            for metric, by_estimator in self.errors.items()
        }

    @cached_property
    def performance(self) -> dict[str, dict[str, dict[str, Measure]]]:
        """By estimand, estimator and measure."""
        return {
            estimand: {estimator: performance(found) for estimator, found in by_estimator.items()}
            for estimand, by_estimator in self.estimates.items()
        }


@dataclass(frozen=True)
class Family:
    """One population, or those of a grid, at every sample size."""

    name: str
    groups: list[Group]
    options: list[str]
    """Those that the grid runs over."""
    points: dict[str, list[str]]
    """Their values, by population."""

    @property
    def sizes(self) -> list[int]:
        return list(dict.fromkeys(group.n for group in self.groups))

    @property
    def estimands(self) -> list[str]:
        return list(dict.fromkeys(estimand for group in self.groups for estimand in group.estimates))

    @property
    def keys(self) -> list[str]:
        """The names of what tells its groups apart."""
        return [*self.options, *["n"] * (len(self.sizes) > 1)]

    def key(self, group: Group) -> list[str]:
        return [*self.points[group.population], str(group.n)][: len(self.keys)]

    @property
    def place(self) -> str:
        return self.name if "n" in self.keys else f"{self.name}, n = {self.sizes[0]}"


def groups_of(tables: Results) -> list[Group]:
    planned: dict[tuple[str, int], dict[str, Arm]] = {}
    for arm in tables.arms:
        planned.setdefault((arm.population, arm.n), {})[arm.estimator] = arm
    parts = [
        (table, table.groupby(ARM[:2]).indices)
        for table in (tables.errors, tables.estimates, tables.failures)
    ]
    return [
        _group(*key, arms, tables.metrics, *(table.iloc[rows.get(key, [])] for table, rows in parts))
        for key, arms in planned.items()
    ]


def _group(
    population: str,
    n: int,
    arms: dict[str, Arm],
    metrics: Sequence[str],
    rows: pd.DataFrame,
    estimated: pd.DataFrame,
    failures: pd.DataFrame,
) -> Group:
    errors, replicates = {}, np.union1d(rows["replicate"], estimated["replicate"])
    for metric in metrics:
        wide = (
            rows.pivot(index="replicate", columns="estimator", values=metric)
            .dropna(axis=1, how="all")
            .reindex(replicates)
        )
        if found := {label: wide[label].to_numpy(float) for label in arms if label in wide}:
            errors[metric] = found
    estimates = {}
    done, failed = (
        {label: int(counts.get(label, 0)) for label in arms}
        for counts in (rows["estimator"].value_counts(), failures["estimator"].value_counts())
    )
    stems = {name: str(name).partition(f" {STATE}")[0] for name in estimated["estimand"].unique()}
    for estimand, own in estimated.groupby(estimated["estimand"].map(stems), sort=False):
        parts = dict(list(own.groupby("estimator")))
        estimates[str(estimand)] = by_estimator = {
            label: _replicates(parts[label], replicates, done[label]) for label in arms if label in parts
        }
        if found := {
            label: over_states(each.errors**2)
            for label, each in by_estimator.items()
            if np.isfinite(each.errors).any()
        }:
            errors[of_estimand("squared_error", str(estimand))] = found
    simulated = [np.nanmax(values) for values in errors.pop(SIMULATION_ERROR, {}).values()]
    return Group(population, n, arms, errors, estimates, done, failed, float(max(simulated, default=0)))


def _replicates(rows: pd.DataFrame, replicates: Floats, done: int) -> Replicates:
    state, names = pd.factorize(rows["estimand"])
    numbers = np.full((4, len(replicates), len(names)), np.nan)
    numbers[:, replicates.searchsorted(rows["replicate"]), state] = rows[list(ESTIMATE[1:])].to_numpy(float).T
    estimate, lower, upper, truth = numbers
    return Replicates(estimate, lower, upper, truth, done)


def families_of(groups: Sequence[Group], populations: Mapping[str, Described]) -> list[Family]:
    """Populations of one kind form a grid if their labels differ only in the values of options."""
    members: dict[tuple[str, str], list[Group]] = {}
    for group in groups:
        own = populations.get(group.population, Described(kind=group.population, options={}))
        stem = f"{group.population} "
        for name, value in own.options.items():
            stem = re.sub(
                rf" {re.escape(name.rpartition('.')[2])}=(\S*/)?{re.escape(spell(value))} ", " ", stem
            )
        members.setdefault((own.kind, stem.strip()), []).append(group)
    families = []
    for (_, stem), own_groups in members.items():
        labels = dict.fromkeys(group.population for group in own_groups)
        options, texts = population_columns(
            {label: populations[label] for label in labels if label in populations}
        )
        points = {label: [text or "" for text in texts.get(label, [])] for label in labels}
        if len({tuple(point) for point in points.values()}) == len(labels) > 1:
            families.append(Family(shared_words(labels) or stem, own_groups, options, points))
        else:
            families += [
                Family(label, [g for g in own_groups if g.population == label], [], {label: []})
                for label in labels
            ]
    return families


def shared_words(labels: Iterable[str]) -> str:
    first, *others = (label.split() for label in labels)
    return " ".join(word for word in first if all(word in other for other in others))
