"""A latent mixture's probabilities of rows, with unobserved regressors summed out."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import DTypeLike

from mixexp.columns import Column, Unordered
from mixexp.core_cython.mixture.predictor import Predictor
from mixexp.core_cython.mixture.spec import FAR, ChainState, Rows
from mixexp.data import distinct_rows
from mixexp.density import Density, Distribution
from mixexp.estimate import Variable
from mixexp.estimators.latent.cells import Cells
from mixexp.estimators.latent.coordinates import Coordinate, missing_regressors, stack_intervals
from mixexp.estimators.latent.draws import Draws
from mixexp.estimators.latent.histogram import Histogram
from mixexp.estimators.latent.layout import Layout
from mixexp.estimators.latent.normals import Normals
from mixexp.estimators.latent.rejection import Rejection
from mixexp.probability.rows import by_pattern, choose_draws
from mixexp.support.arrays import BLOCK_NUMBERS, Floats, Integers, choose, evenly

# To draw a column given others that depend on it, so many simulations make a pool.
WEIGHTED_SIMULATIONS = 1024
# Of a marginal with regressors summed out. A loose bound: quadrature uses it to notice a missed peak.
MARGINAL_ERROR = 0.05
# Enough rows for a call into the core to be worth its overhead, and few enough to stay in the cache.
NUMBERS_PER_ROW = 128
# A histogram's cells are placed from one draw in so many, and at least three.
DRAWS_PER_PILOT = 40
TYPICAL_ROWS = 200
FINER_IN_DOUBLE = 8


class LatentDensity(Density):
    """`n` is the size of the sample, and `dtype` the precision of its means, CDFs and quantiles."""

    def __init__(
        self,
        columns: tuple[Column, ...],
        coordinates: Sequence[Coordinate],
        posterior: Mapping[str, Variable],
        n: int,
        dtype: DTypeLike = np.float64,
    ) -> None:
        self.columns, self.coordinates, self.posterior, self.dtype = columns, coordinates, posterior, dtype
        self.n, self.layout = n, Layout(coordinates)
        self.stacked = self.layout.stacked_state(posterior)
        self.m = posterior["m"].values.ravel()
        self.draws = len(self.m)
        self.marginal_error = MARGINAL_ERROR if any(c.terms for c in coordinates) else 0.0
        # A histogram's error falls with the square of its cells, and must keep pace with the posterior's spread.
        self.fineness = max(n / 1000, 1) ** 0.25
        self.state_cost = self.fineness * (
            FINER_IN_DOUBLE if dtype == np.float64 and self.marginal_error else 1
        )

    @cached_property
    def chain_states(self) -> list[ChainState]:
        log_alpha, theta, shared, *prior = self.stacked
        return [
            ChainState(log_alpha[draw, :m], theta[draw, :m], shared[draw], *prior)
            for draw, m in enumerate(self.m.tolist())
        ]

    @cached_property
    def all_draws(self) -> Draws:
        return Draws(self.coordinates, self.layout.specs, self.stacked)

    @cached_property
    def _pilot(self) -> Self:
        return self.select(evenly(self.draws, max(3, self.draws // DRAWS_PER_PILOT)))

    @cached_property
    def _cells(self) -> list[Cells]:
        rows = self._pilot.sample(TYPICAL_ROWS, np.random.default_rng(0))
        return [Cells.of(coordinate, rows[:, coordinate.position]) for coordinate in self.coordinates]

    def select(self, draws: Integers) -> Self:
        posterior = {
            name: Variable(values.reshape(1, -1, *values.shape[2:])[:, draws], dims)
            for name, (values, dims) in self.posterior.items()
        }
        return type(self)(self.columns, self.coordinates, posterior, self.n, self.dtype)

    def log_prob(self, rows: Floats) -> Floats:
        jacobians = np.array([c.log_jacobian(rows[:, c.position]) for c in self.coordinates])
        possible = np.where(np.isfinite(jacobians).all(axis=0)[:, None], rows, np.nan)
        (lower, upper), result = (
            stack_intervals(self.coordinates, possible),
            np.empty((self.draws, len(rows))),
        )
        for alike, marked in by_pattern(missing_regressors(self.coordinates, possible).T):
            own, missing = alike[self.all_draws.order_of(lower[:, alike])], np.flatnonzero(marked).tolist()
            result[:, own] = self.all_draws.log_probs(lower[:, own], upper[:, own], missing, np.float64)
        result += jacobians.sum(axis=0)
        return result

    def is_exact(self, rows: Floats) -> bool:
        patterns = by_pattern(missing_regressors(self.coordinates, rows).T)
        return all(self.all_draws.can_list(np.flatnonzero(marked).tolist()) for _, marked in patterns)

    def distribution(self, states: Floats, target: int) -> Distribution | None:
        j = [coordinate.position for coordinate in self.coordinates].index(target)
        if (
            isinstance(self.coordinates[j].column, Unordered)
            or (np.isnan(states) != np.isnan(states[:1])).any()
        ):
            return None
        jacobians = sum(c.log_jacobian(states[:, c.position]) for c in self.coordinates)
        lower, upper = stack_intervals(self.coordinates, states)
        first = states[:1].copy()
        is_regressor = missing_regressors(self.coordinates, first)[j, 0]
        first[:, target] = 0
        missing = np.flatnonzero(missing_regressors(self.coordinates, first)).tolist()
        found: Distribution
        with np.errstate(invalid="ignore", over="ignore"):
            if is_regressor or missing:
                fineness, own = (
                    self.fineness if missing else self.state_cost,
                    (self._cells[j], j, lower, upper),
                )
                found = Histogram(self.all_draws, self._pilot.all_draws, *own, missing, self.dtype, fineness)
            else:
                found = Normals(self.all_draws, j, lower, upper, self.dtype)
        found.log_states = found.log_states + jacobians
        return found

    def complete(self, states: Floats, rng: np.random.Generator) -> Floats:
        """Choose a draw, then a component, by how likely each makes the state.

        Where a given column depends on a missing one, choose also among a pool of simulations of it.
        """
        rows, draws = states.copy(), choose_draws(self, states, rng)
        if missing_regressors(self.coordinates, states).any():
            copies, (distinct, which) = WEIGHTED_SIMULATIONS, distinct_rows(states)
        else:
            copies, distinct, which = 1, states, np.arange(len(states))
        ends, rejection = stack_intervals(self.coordinates, distinct), Rejection(len(distinct), rng)
        missing = [j for j, c in enumerate(self.coordinates) if np.isnan(states[:, c.position]).any()]
        order, most = which.argsort(kind="stable"), max(1, BLOCK_NUMBERS // (copies * NUMBERS_PER_ROW))
        for draw in np.unique(draws[draws >= 0]):
            waiting = order[draws[order] == draw]
            while len(waiting):
                own, pool = np.unique(which[waiting], return_inverse=True)
                own, pool = own[:most], pool[pool < most]
                predictor = self._predictor(*(end[:, own].repeat(copies, axis=1) for end in ends))
                predictor.set_state(self.chain_states[draw])
                uniforms = rng.random((len(own) * copies, len(self.coordinates))).clip(min=1e-300)
                logs, shares, latents = predictor.fill_in(uniforms, missing)
                chosen = rejection.choose(logs.reshape(-1, copies), own, pool)
                served = np.flatnonzero(chosen >= 0)
                with np.errstate(divide="ignore"):
                    component = choose(np.log(shares[:, chosen[served]].T), rng)
                for j, values in zip(missing, latents[:, component, chosen[served]], strict=True):
                    rows[waiting[served], self.coordinates[j].position] = self.coordinates[j].codes(values)
                waiting = np.delete(waiting, served)
        return np.where(np.isnan(states), rows, states)

    def _predictor(self, lower: Floats, upper: Floats) -> Predictor:
        return Predictor(self.layout.specs, Rows.once_each(lower, upper))

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        d = len(self.coordinates)
        predictor = self._predictor(np.full((d, 1), -FAR), np.full((d, 1), FAR))
        values = rng.random((n, d)).clip(min=1e-300)
        sizes = rng.multinomial(n, np.full(self.draws, 1 / self.draws))
        for state, part in zip(self.chain_states, np.split(values, sizes.cumsum()[:-1]), strict=True):
            if len(part):
                predictor.set_state(state)
                alpha = np.exp(state.log_alpha)
                predictor.simulate(rng.choice(len(alpha), size=len(part), p=alpha / alpha.sum()), part)
        rows = np.empty((n, d))
        for j, coordinate in enumerate(self.coordinates):
            rows[:, coordinate.position] = coordinate.codes(values[:, j])
        return rng.permutation(rows)
