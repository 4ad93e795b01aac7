"""The ensemble's regression mixtures: two families of priors, each over many orders of the columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from mixexp.columns import Column, Ordered, Unordered
from mixexp.core_cython.mixture.spec import Moves
from mixexp.data import Data
from mixexp.estimate import Variable
from mixexp.estimators.chains import Stretch, Tick, gather, run_chain, stack
from mixexp.estimators.ensemble.budget import Schedule, Workload
from mixexp.estimators.latent.chain import LatentChain
from mixexp.estimators.latent.coordinates import Coordinate, from_parameters, to_parameters
from mixexp.estimators.latent.density import LatentDensity, Slowness
from mixexp.estimators.latent.estimator import ROWS_PER_DISTINCT_FOR_COUNTS
from mixexp.estimators.latent.free_scales import FreeScales
from mixexp.estimators.regression_mixture import RegressionMixture, RegressionPrior, entropy


class Family(NamedTuple):
    name: str
    prior: RegressionPrior
    first_m: int
    disorder: float
    """The standard deviation of the noise on the columns' entropies, by which they are ordered."""


# On the scales of `regression_mixture`, with few and similar components.
SMOOTH = Family("smooth", RegressionPrior(a=5, gamma=1, nu_variance=0.3, spread_scale=0.1), 8, 1.5)
# On free scales, with many components, some of them narrow.
FLEXIBLE = Family(
    "flexible",
    RegressionPrior(a=10, gamma=0.4, nu_variance=10, root_h_mode=2, root_h_variance=4, spread_scale=0.3),
    28,
    3.0,
)
FAMILIES = (SMOOTH, FLEXIBLE)
# Beyond this many columns, the smooth family takes longer to choose its scales than to sample.
MOST_COLUMNS_FOR_PROBITS = 14


class Member(NamedTuple):
    coordinates: list[Coordinate]
    stretch: Stretch


def with_ordered_pairs(columns: Sequence[Column]) -> tuple[Column, ...]:
    """Two labels lose nothing by an order, and with it they get regressors of their own."""
    return tuple(
        Ordered(name=c.name, levels=c.levels) if isinstance(c, Unordered) and c.size <= 2 else c
        for c in columns
    )


@dataclass(frozen=True)
class Recipe:
    """What sets one chain apart from the others."""

    family: Family
    order: list[int]
    residuals: bool
    """Whether its free scales make regressors residuals."""
    rng: np.random.Generator


class Mixtures:
    """Runs chains on one sample."""

    def __init__(self, data: Data, order: list[int] | None) -> None:
        self.data, self.order = replace(data, columns=with_ordered_pairs(data.columns)), order
        self.scales, self.workload = FreeScales(self.data), Workload(self.data)

    def recipes(self, family: Family, count: int, rng: np.random.Generator) -> list[Recipe]:
        """Orders come in pairs with opposite noise, so that few of them vary much."""
        columns = self.data.columns
        entropies = np.array([entropy(self.data, j) for j in range(len(columns))])
        is_latent = [not isinstance(column, Unordered) for column in columns]
        recipes = []
        for index, noise in enumerate(
            rng.normal(0, family.disorder, (count, len(columns))).repeat(2, axis=0)[:count]
        ):
            order = self.order or np.lexsort([(-1) ** index * noise - entropies, is_latent]).tolist()
            recipes.append(Recipe(family, order, index % 3 == 1, rng.spawn(1)[0]))
        return recipes

    def run(self, recipe: Recipe, schedule: Schedule, tick: Tick) -> Member:
        data, family, stages = self.data, recipe.family, schedule.stages
        mixture = RegressionMixture(order=[data.columns[j].name for j in recipe.order], prior=family.prior)
        if family is SMOOTH and len(data.columns) <= MOST_COLUMNS_FOR_PROBITS:
            coordinates = mixture.coordinates(data)
        else:
            coordinates = self.scales.coordinates(recipe.order, self.workload.degree, recipe.residuals)
        model, m = mixture.model(data, coordinates), self.workload.first_m(family.first_m)
        chain = LatentChain(model, data, m, _moves, stages, min(stages, default=schedule.burn_in), recipe.rng)
        return Member(
            coordinates,
            run_chain(chain, sum(stages) + schedule.burn_in, schedule.length, schedule.keep, tick),
        )


def _moves(data: Data) -> Moves:
    on_counts = data.n > ROWS_PER_DISTINCT_FOR_COUNTS * (
        len(data.rows) + RegressionMixture().imputed_values(data)
    )
    return Moves(on_counts, split_merges=1, birth_deaths=1, resplits=3 * on_counts)


def stored(members: Sequence[Member]) -> tuple[dict[str, Variable], dict[str, Variable], dict[str, Variable]]:
    """The parameters, posterior and traces, each with a leading axis `chain`."""
    parameters = stack([to_parameters(member.coordinates) for member in members], "chain")
    return parameters, *gather([member.stretch for member in members])


def densities(
    columns: tuple[Column, ...], parameters: Mapping[str, Variable], posterior: Mapping[str, Variable]
) -> list[LatentDensity]:
    """One for each chain."""
    modelled, slowness = with_ordered_pairs(columns), Slowness(posterior["m"].values.size)
    return [
        LatentDensity(
            columns,
            from_parameters(modelled, _of_chain(parameters, chain)),
            _of_chain(posterior, slice(chain, chain + 1)),
            slowness,
        )
        for chain in range(len(posterior["m"].values))
    ]


def _of_chain(variables: Mapping[str, Variable], chain: int | slice) -> dict[str, Variable]:
    return {
        name: Variable(values[chain], dims) for name, (values, dims) in variables.items() if "chain" in dims
    }
