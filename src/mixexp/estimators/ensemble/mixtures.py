"""The ensemble's chains: regression mixtures under two priors, over many orders of the columns, and experts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from mixexp.columns import Unordered, is_discrete
from mixexp.core_cython.mixture.spec import Moves
from mixexp.data import Data
from mixexp.density import Density
from mixexp.estimate import Variable
from mixexp.estimators.chains import Stretch, Tick, gather, run_chain, stack
from mixexp.estimators.ensemble.budget import Schedule, Workload
from mixexp.estimators.ensemble.chain_rows import ChainRows
from mixexp.estimators.experts import MOVES, ExpertsPrior, experts_model
from mixexp.estimators.latent.aimed_scales import AimedScales
from mixexp.estimators.latent.chain import LatentChain
from mixexp.estimators.latent.coordinates import (
    Coordinate,
    from_parameters,
    to_parameters,
    with_ordered_pairs,
)
from mixexp.estimators.latent.density import LatentDensity
from mixexp.estimators.latent.estimator import MAX_OBSERVATIONS_LISTED, suits_counts
from mixexp.estimators.latent.free_scales import FreeScales
from mixexp.estimators.latent.last_column import LastColumn
from mixexp.estimators.missing import complete_rows
from mixexp.estimators.regression_mixture import RegressionMixture, RegressionPrior, entropy
from mixexp.support.arrays import Floats, Integers


class Family(NamedTuple):
    name: str
    prior: RegressionPrior
    first_m: int
    usual_m: int
    """What the length of a pilot is planned for."""
    disorder: float
    """The standard deviation of the noise on the columns' entropies, by which they are ordered."""


# On the scales of `regression_mixture`, with few and similar components.
SMOOTH = Family("smooth", RegressionPrior(a=5, gamma=1, nu_variance=0.3, spread_scale=0.1), 8, 14, 1.5)
# On free scales, with many components, some of them narrow.
FLEXIBLE = Family(
    "flexible",
    RegressionPrior(a=10, gamma=0.4, nu_variance=10, root_h_mode=2, root_h_variance=4, spread_scale=0.3),
    28,
    14,
    3.0,
)
# For one conditional alone. Its columns have no order.
EXPERTS = Family("experts", ExpertsPrior(gamma=0.25, nu_variance=4), 10, 7, 0.0)
# An expert takes about as long as so many components of a joint mixture.
COST_OF_AN_EXPERT = 3
# Experts leave out incomplete rows, so they join only if this share is complete.
COMPLETE_SHARE = 0.9
# With more columns, the smooth family would take longer to choose its scales than to sample. It then has free
# ones, as it does for a target with a density.
MOST_COLUMNS_FOR_PROBITS = 14


class Member(NamedTuple):
    coordinates: list[Coordinate]
    stretch: Stretch


@dataclass(frozen=True)
class Recipe:
    """What sets one chain apart from the others."""

    family: Family
    order: list[int]
    residuals: bool
    """Whether its free scales make regressors residuals."""
    rng: np.random.Generator


@dataclass(frozen=True)
class Aim:
    """What the chains are for."""

    order: list[int] | None
    is_conditional: bool
    """Whether the first column is a target, which then comes last in every order."""
    families: tuple[Family, ...]

    @classmethod
    def of(cls, data: Data, order: list[int] | None, is_conditional: bool) -> Self:
        can_gate = len(data.columns) > 1 and complete_rows(data).n >= COMPLETE_SHARE * data.n
        has_experts = is_conditional and can_gate and data.n <= MAX_OBSERVATIONS_LISTED
        return cls(order, is_conditional, (SMOOTH, FLEXIBLE, EXPERTS)[: 2 + has_experts])


class Mixtures:
    """Runs chains on one sample."""

    def __init__(self, data: Data, aim: Aim) -> None:
        self.rows, self.aim = ChainRows(replace(data, columns=with_ordered_pairs(data.columns))), aim
        self.data = self.rows.draw(np.random.default_rng(0))
        self.workload = Workload(self.data)
        self.degree = min(self.workload.degree, 2 if aim.is_conditional else 3)
        self.scales = AimedScales(self.data, self.degree) if aim.is_conditional else FreeScales(self.data)

    def schedule(self, counts: Integers, m: Floats, keep: int, effort: float = 1.0) -> Schedule:
        """For so many chains of each family, with about m components."""
        costs = [COST_OF_AN_EXPERT if family is EXPERTS else 1 for family in self.aim.families]
        return self.workload.schedule(float(np.average(m * costs, weights=counts)), keep, effort)

    def recipes(self, family: Family, count: int, rng: np.random.Generator) -> list[Recipe]:
        """Orders come in pairs with opposite noise, so that few of them vary much."""
        columns = self.data.columns
        entropies = np.array([entropy(self.data, j) for j in range(len(columns))])
        is_latent = [not isinstance(column, Unordered) for column in columns]
        recipes = []
        for index, noise in enumerate(
            rng.normal(0, family.disorder, (count, len(columns))).repeat(2, axis=0)[:count]
        ):
            order = self.aim.order or np.lexsort([(-1) ** index * noise - entropies, is_latent]).tolist()
            order = sorted(order, key=lambda j: j == 0 and self.aim.is_conditional)
            recipes.append(Recipe(family, order, index % 3 == 1, rng.spawn(1)[0]))
        return recipes

    def run(self, recipe: Recipe, schedule: Schedule, tick: Tick) -> Member:
        data, family, stages = self.rows.draw(recipe.rng), recipe.family, schedule.stages
        if isinstance(family.prior, ExpertsPrior) and isinstance(self.scales, AimedScales):
            data, coordinates = complete_rows(data), self.scales.experts()
            model, moves = experts_model(family.prior, data, coordinates), lambda _: MOVES
        else:
            mixture = RegressionMixture(
                order=[data.columns[j].name for j in recipe.order], prior=family.prior
            )
            suits_probits = not self.aim.is_conditional or is_discrete(data.columns[0])
            if family is SMOOTH and suits_probits and len(data.columns) <= MOST_COLUMNS_FOR_PROBITS:
                coordinates = mixture.coordinates(data)
            else:
                coordinates = self.scales.coordinates(
                    recipe.order,
                    self.degree,
                    recipe.residuals,
                )
            model, moves = mixture.model(data, coordinates), _moves
        m = self.workload.first_m(family.first_m)
        chain = LatentChain(model, data, m, moves, stages, min(stages, default=schedule.burn_in), recipe.rng)
        return Member(
            coordinates,
            run_chain(chain, sum(stages) + schedule.burn_in, schedule.length, schedule.keep, tick),
        )


def _moves(data: Data) -> Moves:
    on_counts = suits_counts(data.n, len(data.rows) + data.missing_values)
    return Moves(on_counts, split_merges=1, birth_deaths=1, resplits=3 * on_counts)


def stored(members: Sequence[Member]) -> tuple[dict[str, Variable], dict[str, Variable], dict[str, Variable]]:
    """The parameters, posterior and traces, each with a leading axis `chain`."""
    parameters = stack([to_parameters(member.coordinates) for member in members], "chain")
    return parameters, *gather([member.stretch for member in members])


def densities(
    data: Data,
    places: Sequence[int] | None,
    parameters: Mapping[str, Variable],
    posterior: Mapping[str, Variable],
) -> list[Density]:
    """One for each chain. `places` are those of the target and the given columns, if there is a target."""
    columns = data.columns
    used = tuple(columns[j] for j in places) if places else columns
    modelled = with_ordered_pairs(used)
    joints = (
        LatentDensity(
            used,
            from_parameters(modelled, _of_chain(parameters, chain)),
            _of_chain(posterior, slice(chain, chain + 1)),
            data.n,
            np.float32,
        )
        for chain in range(len(posterior["m"].values))
    )
    return [LastColumn(columns, places, joint) if places else joint for joint in joints]


def _of_chain(variables: Mapping[str, Variable], chain: int | slice) -> dict[str, Variable]:
    return {
        name: Variable(values[chain], dims) for name, (values, dims) in variables.items() if "chain" in dims
    }
