"""A latent mixture's probabilities of rows, with unobserved regressors summed out."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from math import prod

import numpy as np

from mixexp.arrays import Floats, Integers, blocks
from mixexp.columns import Column
from mixexp.core_cython.predictor import Predictor
from mixexp.core_cython.spec import FAR, Rows, State
from mixexp.data import distinct_rows
from mixexp.density import Density, log_mean_exp
from mixexp.estimators.base import Variable
from mixexp.estimators.latent.coordinates import Coordinate, missing_regressors, stack_intervals
from mixexp.estimators.latent.layout import Layout

# Unobserved regressors are summed out exactly up to this many combinations, and simulated beyond.
MAX_COMBINATIONS = 1024
SIMULATIONS = 128
# Enough rows for a call into the core to be worth its overhead, and few enough to stay in the cache.
NUMBERS_PER_ROW = 128


class LatentDensity(Density):
    def __init__(
        self,
        columns: tuple[Column, ...],
        coordinates: Sequence[Coordinate],
        posterior: Mapping[str, Variable],
    ) -> None:
        self.columns, self.coordinates = columns, coordinates
        self.layout = Layout(coordinates)
        self.stacked = self.layout.stacked_state(posterior)
        self.m = posterior["m"].values.ravel()
        self.draws = len(self.m)

    @cached_property
    def states(self) -> list[State]:
        log_alpha, theta, shared, centre, precision = self.stacked
        return [
            State(log_alpha[draw, :m], theta[draw, :m], shared[draw], centre, precision)
            for draw, m in enumerate(self.m.tolist())
        ]

    def log_prob(self, rows: Floats) -> Floats:
        jacobians = np.array([c.log_jacobian(rows[:, c.position]) for c in self.coordinates])
        possible = np.where(np.isfinite(jacobians).all(axis=0)[:, None], rows, np.nan)
        result = self._latent_log_prob(possible, *stack_intervals(self.coordinates, possible))
        result += jacobians.sum(axis=0)
        return result

    def conditional_cdf(self, rows: Floats, target: int) -> Floats | None:
        j = [coordinate.position for coordinate in self.coordinates].index(target)
        given = rows.copy()
        given[:, target] = np.nan
        if missing_regressors(self.coordinates, given)[j].any():
            return None
        lower, upper = stack_intervals(self.coordinates, rows)
        lower[j] = -FAR
        # Both terms sum over the same regressors, so that any simulation error cancels at the far end.
        below = self._latent_log_prob(rows, lower, upper)
        upper[j] = FAR
        cdf = np.exp(below - self._latent_log_prob(rows, lower, upper)).clip(max=1)
        return np.where(rows[:, target] < getattr(self.columns[target], "bound", -np.inf), 0.0, cdf)

    def _latent_log_prob(self, rows: Floats, lower: Floats, upper: Floats) -> Floats:
        result = np.empty((self.draws, len(rows)))
        needed = missing_regressors(self.coordinates, rows)
        patterns, which = distinct_rows(needed.T[:, needed.any(axis=1)].astype(float))
        for pattern in range(len(patterns)):
            members = np.flatnonzero(which == pattern)
            unobserved = np.flatnonzero(needed[:, members[0]])
            result[:, members] = self._sum_out(unobserved, lower[:, members], upper[:, members])
        return result

    def _sum_out(self, unobserved: Integers, lower: Floats, upper: Floats) -> Floats:
        """Each row is repeated for every combination of the unobserved regressors, or for every simulation."""
        nodes = [self.coordinates[j].nodes() for j in unobserved]
        sizes = [len(lows) for lows, _ in nodes]
        exact = prod(sizes) <= MAX_COMBINATIONS
        copies = prod(sizes) if exact else SIMULATIONS
        result = np.empty((self.draws, lower.shape[1]))
        for block in blocks(lower.shape[1], copies * NUMBERS_PER_ROW):
            lows, highs = (
                np.repeat(lower[:, block], copies, axis=1),
                np.repeat(upper[:, block], copies, axis=1),
            )
            if exact and nodes:
                picks = np.unravel_index(np.arange(lows.shape[1]) % copies, sizes)
                for j, (node_lows, node_highs), pick in zip(unobserved, nodes, picks, strict=True):
                    lows[j], highs[j] = node_lows[pick], node_highs[pick]
            predictor, out = self._predictor(lows, highs), np.empty(lows.shape[1])
            for draw, state in enumerate(self.states):
                predictor.set_state(state)
                if exact:
                    predictor.log_probs(out)
                else:
                    predictor.simulated_log_probs(self._uniforms(draw), out)
                result[draw, block] = out if copies == 1 else log_mean_exp(out.reshape(-1, copies).T)
        return result + np.log(copies) if exact and nodes else result

    def _uniforms(self, draw: int) -> Floats:
        """One set of Sobol points with a random shift for each draw, so that errors average out over draws."""
        points, shifts = self._sobol
        return np.asarray(((points + shifts[draw]) % 1).clip(min=1e-16))

    @cached_property
    def _sobol(self) -> tuple[Floats, Floats]:
        from scipy.stats import qmc

        d = len(self.coordinates)
        return qmc.Sobol(d, scramble=False).random(SIMULATIONS), np.random.default_rng(0).random(
            (self.draws, d)
        )

    def _predictor(self, lower: Floats, upper: Floats) -> Predictor:
        return Predictor(self.layout.specs, Rows(lower, upper, np.ones(lower.shape[1], dtype=np.int64)))

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        d = len(self.coordinates)
        predictor = self._predictor(np.full((d, 1), -FAR), np.full((d, 1), FAR))
        values = rng.random((n, d)).clip(min=1e-300)
        sizes = rng.multinomial(n, np.full(self.draws, 1 / self.draws))
        for state, part in zip(self.states, np.split(values, sizes.cumsum()[:-1]), strict=True):
            if len(part):
                predictor.set_state(state)
                alpha = np.exp(state.log_alpha)
                predictor.simulate(rng.choice(len(alpha), size=len(part), p=alpha / alpha.sum()), part)
        rows = np.empty((n, d))
        for j, coordinate in enumerate(self.coordinates):
            rows[:, coordinate.position] = coordinate.codes(values[:, j])
        return rng.permutation(rows)
