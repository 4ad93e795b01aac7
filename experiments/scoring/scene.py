"""One population at one sample size: its samples, and all by which a fit to one of them is judged."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mixexp.data import Data
from mixexp.density import Conditional
from mixexp.estimands.base import Estimand
from mixexp.estimands.evaluation import evaluate
from mixexp.estimands.subject import Subject
from mixexp.experiments.populations.base import Population, Truth
from mixexp.experiments.populations.direct import DirectPopulation
from mixexp.experiments.scoring.metrics import Scorer
from mixexp.experiments.scoring.own_metric import Metric
from mixexp.experiments.scoring.sketcher import Sketcher
from mixexp.fit import Estimator, Fit, as_taken

if TYPE_CHECKING:
    import pandas as pd


Estimates = dict[str, tuple[float, float, float, float]]
"""By name: the estimate, the ends of its interval, and the true value."""


@dataclass(frozen=True)
class Scene:
    population: Population
    n: int
    distances: bool
    conditionals: Sequence[Conditional]
    metrics: Mapping[str, Metric]
    estimands: Mapping[str, Estimand]

    @cached_property
    def truth(self) -> Truth | None:
        return None if isinstance(self.population, DirectPopulation) else self.population.truth(self.n)

    @cached_property
    def scorer(self) -> Scorer | None:
        return Scorer(self.truth, self.conditionals, self.distances) if self.truth else None

    @cached_property
    def sketcher(self) -> Sketcher | None:
        return Sketcher(self.scorer.integrator) if self.scorer else None

    @cached_property
    def informed(self) -> dict[str, Estimand]:
        return {label: estimand.for_population(self.population) for label, estimand in self.estimands.items()}

    @cached_property
    def true_values(self) -> dict[str, float]:
        stated = {str(name): float(value) for name, value in self.population.true_values(self.n).items()}
        if not (
            self.scorer
            and (asked := {label: each for label, each in self.informed.items() if label not in stated})
        ):
            return stated
        from mixexp.experiments.scoring.true_values import true_values

        return true_values(asked, self.scorer.integrator) | stated

    def aimed(self, estimator: Estimator) -> Estimator:
        """An estimator of one conditional takes the population's own, unless the config names another."""
        if not (self.truth and self.truth.implied):
            return estimator
        return estimator.aimed_at(self.truth.implied, only_if_needed=not self.truth.only)

    def data(self, estimator: Estimator, rng: np.random.Generator) -> Data:
        if self.truth:
            return self.truth.draw_data(self.n, rng)
        from mixexp.tables.to_data import to_data

        own = self.population
        assert isinstance(own, DirectPopulation)
        data = to_data(self.table(rng), own.columns, cluster=own.cluster or False, weights=own.weights)
        return as_taken(data, [estimator])

    def table(self, rng: np.random.Generator) -> pd.DataFrame:
        """The same sample as `data` gives, in users' values."""
        if isinstance(self.population, DirectPopulation):
            return self.population.draw_table(self.n, rng)
        from mixexp.tables.encoding import decode_rows

        assert self.truth
        if (table := self.truth.draw_table(self.n, rng)) is not None:
            return table
        data = self.truth.draw_data(self.n, rng)
        records = data.records
        order = rng.permutation(np.arange(len(records.row)).repeat(records.count))
        table = decode_rows(data.columns, data.rows[records.row[order]], range(len(data.columns)))
        if records.cluster is not None:
            table["cluster"] = records.cluster[order]
        return table.assign(weight=records.weight[order]) if data.is_weighted else table

    def errors(self, fit: Fit) -> dict[str, float]:
        if self.scorer is None:
            return {}
        density, found = fit.density, self.scorer.score(fit.density, fit.data)
        for label, metric in self.metrics.items():
            takes = density.only is None or metric.takes(density.only)
            if takes and (score := metric.score(density, self.scorer.truth, fit.data)) is not None:
                found[label] = score
        if undefined := [name for name, value in found.items() if not math.isfinite(value)]:
            raise FloatingPointError(f"the estimate gives NaN or infinity in {', '.join(undefined)}")
        return {name: float(value) for name, value in found.items()}

    def estimates(self, fit: Fit) -> Estimates:
        scorer = self.scorer
        subject = Subject(
            fit.density, fit.data, fit.seed, (lambda: scorer.integrator.sample) if scorer else None
        )
        found = evaluate(self.informed, subject, is_inferred=scorer is None)
        return self.beside_truth({name: each[:3] for name, each in found.items()})

    def beside_truth(self, numbers: Mapping[str, Sequence[float]]) -> Estimates:
        return {
            name: (estimate, lower, upper, self.true_values.get(name, math.nan))
            for name, (estimate, lower, upper) in numbers.items()
        }
