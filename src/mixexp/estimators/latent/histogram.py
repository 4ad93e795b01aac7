"""A column's distribution as each draw's probabilities of cells on its latent scale.

This serves where later columns are given, or others must be summed out. A cell's probability is the column's own, which
is exact, times the likelihood of the later columns at the cell's middle. Each state has its own cells.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import DTypeLike
from scipy.special import ndtr, ndtri

from mixexp.columns import is_discrete
from mixexp.core_cython.mixture.spec import FAR
from mixexp.density import Distribution
from mixexp.estimators.latent.cells import Cells
from mixexp.estimators.latent.draws import Draws
from mixexp.estimators.latent.normals import ROUGH_TOLERANCE
from mixexp.support.arrays import Floats, Integers

CELLS, PILOT_CELLS = 40, 28
# Cells that turn out too coarse are placed anew, at most so many times.
MOST_ROUNDS = 8
# Points in a cell from which its mean is taken.
NODES = (np.arange(8) + 0.5) / 8


class Histogram(Distribution):
    """`pilot` has a few of the draws, from which the cells are placed. `missing` are the other missing regressors."""

    def __init__(
        self,
        draws: Draws,
        pilot: Draws,
        cells: Cells,
        j: int,
        lower: Floats,
        upper: Floats,
        missing: list[int],
        dtype: DTypeLike,
        fineness: float,
    ) -> None:
        self.j, self.lower, self.upper, self.missing, self.dtype = j, lower, upper, missing, dtype
        self.cells, self.coordinate, everyone = cells, cells.coordinate, np.arange(lower.shape[1])
        self.tolerance = ROUGH_TOLERANCE if dtype == np.float32 or missing else self.tolerance
        if (edges := cells.of_levels()) is not None:
            self.edges = np.tile(edges, (len(everyone), 1))
            self.log_states, self.masses = self._weighed(draws, self.edges, everyone)
        else:
            edges = np.tile(cells.even(int(PILOT_CELLS * cells.extent)), (len(everyone), 1))
            _, masses = self._refined(pilot, edges)
            self.edges = cells.placed(edges, _mean(masses), int(CELLS * cells.extent * fineness))
            if is_discrete(self.coordinate.column):
                self.edges = cells.at_cuts(self.edges)
                self.log_states, self.masses = self._weighed(self._interpolating(draws), self.edges, everyone)
            else:
                self.log_states, self.masses = self._refined(draws, self.edges)
        # Within a cell, every draw has the shape of a normal through the mean of their CDFs at its ends.
        below = np.pad(_mean(self.masses).cumsum(axis=1), [(0, 0), (1, 0)])
        self.scores = ndtri((below / below[:, -1:]).clip(1e-10, 1 - 1e-10)) + 1e-4 * np.arange(below.shape[1])

    def _interpolating(self, draws: Draws) -> Draws:
        """A cell of several levels gets a score between theirs."""
        spec = draws.specs[self.j]
        if len(cuts := spec.regressor.cuts) < 2:
            return draws
        knots = np.concatenate([cuts[:1], (cuts[:-1] + cuts[1:]) / 2, cuts[-1:]])
        changed = replace(spec, regressor=replace(spec.regressor, cuts=knots))
        return draws.with_specs([changed if own is spec else own for own in draws.specs])

    def _weighed(self, draws: Draws, edges: Floats, states: Integers) -> tuple[Floats, Floats]:
        """The log probabilities of the states, and the cells' shares of them, shape (draws, states, cells)."""
        ends, cells = edges.copy(), edges.shape[1] - 1
        ends[:, 0], ends[:, -1] = -FAR, FAR
        # An empty cell repeats the one before it, which costs nothing.
        is_empty = ends[:, 1:] <= ends[:, :-1]
        cell = np.maximum.accumulate(np.where(is_empty, 0, np.arange(cells)), axis=1)
        lower, upper = (each[:, states].repeat(cells, axis=1) for each in (self.lower, self.upper))
        lower[self.j], upper[self.j] = (np.take_along_axis(ends, cell + by, axis=1).ravel() for by in (0, 1))
        logs = draws.log_probs(lower, upper, self.missing, self.dtype, cells).reshape(-1, len(states), cells)
        logs[:, is_empty] = -np.inf
        tops = logs.max(axis=2)
        masses = np.exp((logs - tops[..., None]).astype(self.dtype))
        totals = masses.sum(axis=2)
        return tops + np.log(totals), masses / totals[..., None]

    def _refined(self, draws: Draws, edges: Floats) -> tuple[Floats, Floats]:
        """The same, once the edges have been moved to where they resolve the distribution."""
        states = np.arange(len(edges))
        logs, masses = self._weighed(draws, edges, states)
        for _ in range(MOST_ROUNDS):
            if not len(states := states[self.cells.are_coarse(edges[states], _mean(masses[:, states]))]):
                break
            edges[states] = self.cells.placed(edges[states], _mean(masses[:, states]), edges.shape[1] - 1)
            logs[:, states], masses[:, states] = self._weighed(draws, edges[states], states)
        return logs, masses

    def means(self) -> Floats:
        low, high = self.scores[:, :-1, None], self.scores[:, 1:, None]
        within = (ndtri(ndtr(low) + NODES * (ndtr(high) - ndtr(low))) - low) / (high - low)
        latents = self.edges[:, :-1, None] + within.clip(0.01, 0.99) * np.diff(self.edges)[..., None]
        return np.asarray(np.vecdot(self.masses, self.coordinate.numbers(latents).mean(axis=-1)))

    def cdf(self, values: Floats, index: Integers) -> Floats:
        latents, edges = self.coordinate.latent_ends(values), self.edges[index]
        cell = (edges[:, 1:-1] < latents[:, None]).sum(axis=1)
        (left, right), (low, high) = (
            each[index, cell + np.arange(2)[:, None]] for each in (self.edges, self.scores)
        )
        within = ((latents - left) / np.maximum(right - left, 1e-300)).clip(0, 1)
        covered = (ndtr(low + within * (high - low)) - ndtr(low)) / (ndtr(high) - ndtr(low))
        cumulative = self._cumulative
        below, above = cumulative[index, cell], cumulative[index, cell + 1]
        return np.asarray((below + covered[:, None] * (above - below)).T.clip(max=1))

    @cached_property
    def _cumulative(self) -> Floats:
        """Shape (states, edges, draws)."""
        sums = np.pad(np.moveaxis(self.masses, 0, -1).cumsum(axis=1), [(0, 0), (1, 0), (0, 0)])
        return np.asarray(sums / sums[:, -1:])


def _mean(masses: Floats) -> Floats:
    return np.asarray(np.nan_to_num(masses.mean(axis=0, dtype=float)))
