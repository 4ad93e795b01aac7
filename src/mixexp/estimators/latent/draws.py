"""A latent mixture's draws as the core's particles, and rows' probabilities with missing regressors summed out."""

from collections.abc import Sequence
from copy import copy
from functools import cache, cached_property, partial
from math import prod
from typing import Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from mixexp.columns import is_discrete
from mixexp.core_cython.mixture.particles import Particles
from mixexp.core_cython.mixture.spec import ChainState, ColumnSpec, Rows, Swarm
from mixexp.estimators.latent.coordinates import Coordinate
from mixexp.support.arrays import Booleans, Floats, Integers, blocks, log_mean_exp, normalized

# Missing discrete regressors are summed out exactly up to so many combinations: fewer if a column has a density.
MOST_COMBINATIONS, MOST_BESIDE_DENSITIES = 1024, 32
# Otherwise they are simulated, by twice so many particles for each draw at first, and then up to so many times more.
FIRST_PARTICLES, DOUBLINGS = 256, 4
# Simulation ends once its error is this share of the spread between draws, or under the least error.
ERROR_SHARE, LEAST_ERROR = 0.15, 0.002
# Single precision holds a log probability above this to 1e-4.
LEAST_LOG = -300


class Draws:
    """Rows come as the lower and upper ends of their latents, shape (coordinate, row)."""

    def __init__(
        self, coordinates: Sequence[Coordinate], specs: Sequence[ColumnSpec], stacked: ChainState
    ) -> None:
        self.coordinates, self.specs = coordinates, specs
        is_used = np.isfinite(stacked.log_alpha)
        self.sizes = is_used.sum(axis=1)
        self.plain = Swarm(
            stacked.theta[is_used],
            np.ascontiguousarray(stacked.shared),
            np.arange(self.sizes.sum()),
            np.arange(len(self.sizes)).repeat(self.sizes),
            stacked.log_alpha[is_used],
            [],
            np.empty((0, 0)),
        )

    def with_specs(self, specs: Sequence[ColumnSpec]) -> Self:
        changed = copy(self)
        changed.specs = specs
        return changed

    def particles(self, lower: Floats, upper: Floats) -> Particles:
        return Particles(self.specs, Rows.once_each(lower, upper))

    def order_of(self, lower: Floats) -> Integers:
        """Rows in this order share the most work. A density that is no regressor saves too little to be sorted by."""
        keys = [j for j, c in enumerate(self.coordinates) if c.terms or is_discrete(c.column)]
        return np.lexsort(lower[keys[::-1] or [0]])

    def can_list(self, missing: list[int]) -> bool:
        """Whether these regressors have few enough combinations to be summed out exactly."""
        discrete = [is_discrete(coordinate.column) for coordinate in self.coordinates]
        most = MOST_COMBINATIONS if all(discrete) else MOST_BESIDE_DENSITIES
        return all(discrete[j] for j in missing) and self._combinations(missing) <= most

    def _combinations(self, missing: list[int]) -> int:
        return prod(len(self.coordinates[j].steps()[0]) for j in missing)

    def log_probs(
        self, lower: Floats, upper: Floats, missing: list[int], dtype: DTypeLike, cells: int = 1
    ) -> Floats:
        """Shape (draws, rows). Each run of `cells` rows is a histogram, and has the same simulations throughout."""
        is_listed = self.can_list(missing)
        copies = self._combinations(missing) if is_listed else 1
        evaluate = self._listed if is_listed else partial(self._simulated, cells=cells)
        precision, result = dtype if is_listed else np.float32, np.empty((len(self.sizes), lower.shape[1]))
        for block in blocks(lower.shape[1] // cells, cells * copies * max(len(self.sizes), 500)):
            own = slice(block.start * cells, block.stop * cells)
            result[:, own] = found = evaluate(lower[:, own], upper[:, own], missing, precision)
            if precision == np.float32:
                is_far = is_far_out(found.reshape(len(found), -1, cells).max(axis=2)).repeat(cells)
                if len(far := own.start + np.flatnonzero(is_far)):
                    result[:, far] = evaluate(lower[:, far], upper[:, far], missing, np.float64)
        return result

    def _listed(self, lower: Floats, upper: Floats, missing: list[int], dtype: DTypeLike) -> Floats:
        if not missing:
            return self.particles(lower, upper).log_probs(self.plain, dtype)
        steps = [self.coordinates[j].steps() for j in missing]
        picks = (
            np.indices([len(lows) for lows, _ in steps])
            .reshape(len(steps), -1)
            .repeat(lower.shape[1], axis=1)
        )
        copies = picks.shape[1] // lower.shape[1]
        lower, upper = np.tile(lower, copies), np.tile(upper, copies)
        for j, (lows, highs), pick in zip(missing, steps, picks, strict=True):
            lower[j], upper[j] = lows[pick], highs[pick]
        order, logs = self.order_of(lower), np.empty((lower.shape[1], len(self.sizes)))
        logs[order] = self.particles(lower[:, order], upper[:, order]).log_probs(self.plain, dtype).T
        return np.asarray(log_mean_exp(logs.reshape(copies, -1, len(self.sizes))).T + np.log(copies))

    def _simulated(
        self, lower: Floats, upper: Floats, missing: list[int], dtype: DTypeLike, cells: int
    ) -> Floats:
        """Each round has as many particles as all before it, and the gap between the two gauges the error."""
        logs = self.particles(lower, upper).log_probs(self._swarm(missing, 0, 1), dtype)
        rows = np.arange(lower.shape[1])
        for done in (2**doubling for doubling in range(DOUBLINGS + 1)):
            before = logs[:, rows]
            more = self.particles(lower[:, rows], upper[:, rows]).log_probs(
                self._swarm(missing, done, done), dtype
            )
            logs[:, rows] = np.logaddexp(before, more) - np.log(2)
            old, new = (_summary(each, cells) for each in (before, logs[:, rows]))
            allowed = np.maximum(ERROR_SHARE * new.std(axis=0), LEAST_ERROR * cells**0.5)
            if not len(rows := rows[(np.sqrt(((new - old) ** 2).mean(axis=0)) > allowed).repeat(cells)]):
                break
        return logs

    def _swarm(self, missing: list[int], done: int, wanted: int) -> Swarm:
        """The next Sobol points of each component, in multiples of its first number of them."""
        counts = wanted * self._first_counts
        component = np.arange(len(counts)).repeat(counts)
        point = np.arange(len(component)) + (done * self._first_counts - counts.cumsum() + counts)[component]
        # Each component shifts its points at random, so that errors average out.
        shifts = np.random.default_rng(0).integers(2**30, size=(len(missing), len(counts)), dtype=np.int32)
        uniforms = ((_sobol(len(missing)).take(point, axis=1) ^ shifts.repeat(counts, axis=1)) + 0.5) / 2**30
        log_weight = (self.plain.log_weight - np.log(counts))[component]
        return self.plain._replace(
            component=component,
            draw=self.plain.draw[component],
            log_weight=log_weight,
            simulated=missing,
            uniforms=uniforms,
        )

    @cached_property
    def _first_counts(self) -> Integers:
        """Powers of two, about in proportion to the weights."""
        powers = np.rint(np.log2(FIRST_PARTICLES) + self.plain.log_weight / np.log(2))
        return np.asarray(2 ** powers.clip(min=1).astype(np.int64))


def is_far_out(logs: Floats) -> Booleans:
    """Whether a state's log probabilities, shape (draws, states), are too large for single precision."""
    return np.asarray(~(logs.mean(axis=0) > LEAST_LOG))


def _summary(logs: Floats, cells: int) -> Floats:
    """A row's log probability, or a histogram's mean cell."""
    return (
        logs
        if cells == 1
        else normalized(logs.reshape(len(logs), -1, cells), axis=2) @ np.arange(float(cells))
    )


@cache
def _sobol(dimensions: int) -> NDArray[np.int32]:
    """Shape (dimension, point), in units of 2⁻³⁰."""
    from scipy.stats import qmc

    points = qmc.Sobol(dimensions, scramble=False).random(FIRST_PARTICLES << (DOUBLINGS + 1))
    return np.ascontiguousarray(points.T * 2**30, dtype=np.int32)
