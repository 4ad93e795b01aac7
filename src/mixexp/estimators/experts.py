"""A mixture of experts (Norets and Pati, 2017): regressions whose weights depend on the given columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from mixexp.columns import Column
from mixexp.core_cython.mixture.spec import Gamma, Moves
from mixexp.data import Data
from mixexp.estimate import Estimate, Variable
from mixexp.estimators.conditional import ConditionalEstimator
from mixexp.estimators.latent.aimed_scales import AimedScales
from mixexp.estimators.latent.chain import LatentChain, LatentModel, leading_stages
from mixexp.estimators.latent.coordinates import (
    Coordinate,
    from_parameters,
    to_parameters,
    with_ordered_pairs,
)
from mixexp.estimators.latent.density import LatentDensity
from mixexp.estimators.latent.estimator import MAX_OBSERVATIONS_LISTED, Positive
from mixexp.estimators.latent.last_column import LastColumn
from mixexp.estimators.regression_mixture import MAX_COLUMNS, RegressionMixture, RegressionPrior
from mixexp.estimators.sampled import DEFAULT_BUDGET, Iterations, SampledEstimator
from mixexp.support.errors import MixexpError

MOVES = Moves(split_merges=1, birth_deaths=1, gate_steps=3)
FIRST_M = 6
# Of a gate's ν, and of an unordered gate's κ, which is large where that gate is idle.
GATE_NU, GATE_KAPPA = Gamma(10, 10), Gamma(1, 0.2)


class ExpertsPrior(RegressionPrior):
    """The experts have the prior of a regression mixture's last column."""

    a: Positive = 10.0
    root_h_mode: Positive = 2.0
    root_h_variance: Positive = 4.0

    gate_shape: Positive = 0.5
    gate_mean: Positive = 1.0
    """A gate's √h is Gamma with this shape and mean, on a standardised column. Near zero, the gate is idle."""


class Experts(SampledEstimator, ConditionalEstimator):
    """A mixture of regressions of a target of any kind, weighted by normal kernels in the given columns.

    Parameters
    ----------
    target : str
    given : sequence of str, optional
        The columns to condition on. By default all others.
    m : int or "variable", default "variable"
        The number of experts.
    degree : int, default 3
        The highest power of each regressor.
    prior : dict, optional
        Hyperparameters, such as `{"gamma": 1}`. docs/config.md lists them.
    iterations, max_iterations, burn_in, keep, chains, constraints
        As for `mixexp.estimators.sampled.SampledEstimator`, with 4,000 iterations in an experiment.

    Examples
    --------
    >>> fit = mixexp.Experts(target="y", iterations=500).fit(mixexp.simulate("two_regimes", 200, seed=1), seed=1)
    >>> fit.predict(pd.DataFrame({"x": [0.1, 0.9]}), target="y", mean=True)["estimate"].is_monotonic_increasing
    True
    """

    m: Annotated[int, Field(ge=1, le=1000)] | Literal["variable"] = "variable"
    degree: Annotated[int, Field(ge=1, le=4)] = 3
    prior: ExpertsPrior = ExpertsPrior()
    iterations: Iterations | Literal["auto"] = 4_000

    revision: ClassVar[int] = 2

    def takes_numeric(self, name: str) -> bool:
        return True

    def check(self, columns: Sequence[Column]) -> None:
        if not 2 <= len(self.places(columns)) <= MAX_COLUMNS:
            raise MixexpError(
                f"Experts take from 1 to {MAX_COLUMNS - 1} given columns. Name them with --given or `given`."
            )

    def numbers_per_draw(self, columns: Sequence[Column]) -> int:
        return (20 if self.m == "variable" else self.m) * (2 + self.degree) * len(columns)

    def parameters(self, data: Data) -> dict[str, Variable]:
        rows = self.rows_to_fit(data)
        if rows.n > MAX_OBSERVATIONS_LISTED:
            raise MixexpError(
                f"Experts take at most {MAX_OBSERVATIONS_LISTED:,} rows, and there are {rows.n:,}."
            )
        return to_parameters(
            AimedScales(replace(rows, columns=with_ordered_pairs(rows.columns)), self.degree).experts()
        )

    def start(self, data: Data, parameters: dict[str, Variable], rng: np.random.Generator) -> LatentChain:
        rows = self.fitted_rows(data)
        model = experts_model(self.prior, rows, from_parameters(with_ordered_pairs(rows.columns), parameters))
        moves, m = (MOVES, FIRST_M) if self.m == "variable" else (Moves(gate_steps=MOVES.gate_steps), self.m)
        return LatentChain(
            model, rows, m, lambda _: moves, *leading_stages(rows.n, self.first_burn_in(data)), rng
        )

    def iteration_budget(self, data: Data, m: float | None) -> int:
        nanoseconds = 15 * (m or FIRST_M) * len(data.rows) * len(self.places(data.columns)) + 20 * data.n
        return int(np.clip(1e10 / nanoseconds, 500, DEFAULT_BUDGET))

    def density(self, data: Data, estimate: Estimate) -> LastColumn:
        places = self.places(data.columns)
        columns = tuple(data.columns[j] for j in places)
        coordinates = from_parameters(with_ordered_pairs(columns), estimate.parameters)
        return LastColumn(
            data.columns, places, LatentDensity(columns, coordinates, estimate.posterior, data.n)
        )


def experts_model(prior: ExpertsPrior, data: Data, coordinates: Sequence[Coordinate]) -> LatentModel:
    model = RegressionMixture(prior=prior).model(data, coordinates)
    root_h = Gamma(prior.gate_shape, prior.gate_shape / prior.gate_mean)
    gates = [
        replace(spec, shared_prior=GATE_KAPPA if spec.categories else root_h, nu_prior=GATE_NU)
        for spec in model.specs[:-1]
    ]
    return replace(model, specs=[*gates, model.specs[-1]])
