"""A weighted sum of product kernels, and its values at points."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixexp.core_cython import kernel_sums
from mixexp.estimators.kernel.smoothers import Smoother
from mixexp.support.arrays import Floats, Integers, blocks

# The most pairs times smoothers in one call of the core, about a tenth of a second, for Ctrl-C's sake.
WORK_PER_CALL = 400_000_000


@dataclass(frozen=True, eq=False)
class Centres:
    """Rows of codes with weights, placed on the smoothers' axes."""

    smoothers: Sequence[Smoother]
    rows: Floats
    weights: Floats

    hole: float = -20.0
    """The log kernel of a centre that lacks a value which the point has.

    By default such centres count only when no centre with that value is anywhere near.
    """

    @cached_property
    def places(self) -> Floats:
        """Shape (smoothers, rows)."""
        return np.array([smoother.centres(self.rows[:, smoother.column]) for smoother in self.smoothers])

    @cached_property
    def kinds(self) -> Integers:
        return np.array([smoother.kind for smoother in self.smoothers], dtype=np.int64)

    def take(self, which: slice | Integers) -> "Centres":
        return Centres(self.smoothers, self.rows[which], self.weights[which], self.hole)

    def heights(self, rates: Floats) -> Floats:
        """Shape (..., smoothers, rows), for rates of shape (..., smoothers)."""
        heights = np.empty((*rates.shape, len(self.rows)))
        for j, smoother in enumerate(self.smoothers):
            heights[..., j, :] = smoother.height(rates[..., j, None], self.places[j])
        heights[..., np.isnan(self.places)] = self.hole
        return heights

    def kernels(self, rates: Floats, heights: Floats) -> kernel_sums.Kernels:
        return kernel_sums.Kernels(self.kinds, rates, self.places, heights, np.log(self.weights))

    def log_sums(self, rates: Floats, points: Floats) -> Floats:
        """The log of the weighted sum of kernels at each point."""
        kernels = self.kernels(rates, self.heights(rates))
        calls = 1 + len(points) * self.places.size // WORK_PER_CALL
        return np.concatenate([kernels.log_sums(part) for part in np.array_split(points, calls)])

    def affinities(self, rates: Floats, points: Floats) -> Iterator[tuple[slice, Floats, Floats]]:
        """For blocks of the points, each centre's term relative to the largest, and the log of that largest."""
        kernels = self.kernels(rates, self.heights(rates))
        for block in blocks(len(points), len(self.rows)):
            terms = kernels.log_terms(points[block])
            tops = terms.max(axis=1)
            terms -= tops[:, None]
            # Smaller terms would add nothing, and as subnormal numbers would slow what multiplies them.
            yield block, np.exp(terms.clip(min=-300, out=terms), out=terms), tops


def points_of(smoothers: Sequence[Smoother], rows: Floats) -> Floats:
    """Queries on the smoothers' axes, shape (rows, smoothers). Those off the support have no say."""
    points = np.column_stack([smoother.points(rows[:, smoother.column]) for smoother in smoothers])
    points[np.isinf(points)] = np.nan
    return points


def log_jacobian(smoothers: Sequence[Smoother], rows: Floats) -> Floats:
    return np.asarray(sum(smoother.log_jacobian(rows[:, smoother.column]) for smoother in smoothers))


def column_kernels(smoothers: Sequence[Smoother], rates: Floats, queries: Floats, codes: Floats) -> Floats:
    """The kernels of one column's smoothers, on their own axes, shape (queries, codes)."""
    total = np.zeros((len(queries), len(codes)))
    for smoother, rate in zip(smoothers, rates, strict=True):
        points = smoother.points(queries)
        has_say = np.isfinite(points)
        total[has_say] += smoother.log_kernel(rate, points[has_say, None], smoother.centres(codes))
    return np.exp(total, out=total)
