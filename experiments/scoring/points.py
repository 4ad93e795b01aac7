"""Weighted points over which a metric sums: a product grid where one fits, and otherwise a list of rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from functools import cached_property, reduce

import numpy as np

from mixexp.columns import Continuous, Count, Levelled, Numeric, Semicontinuous, is_discrete
from mixexp.data import distinct_rows, keeping
from mixexp.density import Axes, Density, grid_rows
from mixexp.experiments.populations.base import Truth
from mixexp.experiments.populations.listed import ListedTruth
from mixexp.support.arrays import Floats

MAX_GRID_CELLS = 1_000_000
SIMULATED_ROWS = 100_000
# Nodes on each continuous axis, by the number of such axes. With more of them, points are simulated.
NODES = {0: 0, 1: 256, 2: 160, 3: 64}
NODES_PER_RIPPLE = 24
MASS_TOLERANCE = 5e-4


class Points(ABC):
    """Points on some of the columns. A sum of `weights` times a function stands for its integral."""

    weights: Floats

    @abstractmethod
    def values(self, density: Density, keep: Collection[int]) -> Floats:
        """The density of the columns `keep` at the points, in a shape that broadcasts against `weights`."""

    @property
    @abstractmethod
    def rows(self) -> Floats:
        """The points, in the order of the flattened weights."""


class Grid(Points):
    def __init__(self, axes: Axes, widths: Sequence[Floats] = ()) -> None:
        self.axes = axes
        self.weights = reduce(np.multiply.outer, widths, np.ones(()))

    def values(self, density: Density, keep: Collection[int]) -> Floats:
        asked = [axis if j in keep else None for j, axis in enumerate(self.axes)]
        shape = [len(axis) if j in keep else 1 for j, axis in enumerate(self.axes) if axis is not None]
        return density.grid(asked).reshape(shape) if keep else np.ones(shape)

    @cached_property
    def rows(self) -> Floats:
        return grid_rows(self.axes)


class RowPoints(Points):
    """The truth's whole support, or if `simulated` a sample from it. They miss the cells where it is zero."""

    def __init__(self, rows: Floats, weights: Floats, simulated: bool) -> None:
        self._rows, self.weights, self.simulated = rows, weights, simulated

    def values(self, density: Density, keep: Collection[int]) -> Floats:
        return probabilities(density, keeping(self._rows, keep))

    @property
    def rows(self) -> Floats:
        return self._rows


def probabilities(density: Density, rows: Floats) -> Floats:
    distinct, which = distinct_rows(rows)
    return np.asarray(np.exp(density.log_mean_prob(distinct))[which])


class Integrator:
    """Chooses points for a truth. They are the same for every fit, in every process."""

    def __init__(self, truth: Truth) -> None:
        self.truth = truth

    @cached_property
    def sample(self) -> Floats:
        return self.truth.sample(SIMULATED_ROWS, np.random.default_rng(0))

    @property
    def typical_rows(self) -> Floats:
        return self.truth.cells if isinstance(self.truth, ListedTruth) else self.sample

    def points(self, keep: Collection[int]) -> Points:
        """The coarsest grid on which the truth adds up to one, or else rows."""
        continuous = sum(not is_discrete(self.truth.columns[j]) for j in keep)
        nodes = max(NODES.get(continuous, MAX_GRID_CELLS), NODES_PER_RIPPLE * self.truth.ripples)
        # Point masses among a density, and the given columns of a conditional truth, suit no grid.
        suits_grid = not (self.truth.only or any(isinstance(self.truth.columns[j], Numeric) for j in keep))
        while suits_grid and math.prod(self._length(j, nodes) for j in keep) <= MAX_GRID_CELLS:
            rules = {j: self.axis(j, nodes) for j in sorted(keep)}
            axes = [rules[j][0] if j in rules else None for j in range(len(self.truth.columns))]
            grid = Grid(axes, [widths for _, widths in rules.values()])
            if (
                not continuous
                or abs((grid.weights * grid.values(self.truth, keep)).sum() - 1) < MASS_TOLERANCE
            ):
                return grid
            nodes *= 2
        return self._rows(keep)

    def axis(self, position: int, nodes: int) -> tuple[Floats, Floats]:
        """The codes of one column's points, and the width that each stands for."""
        column = self.truth.columns[position]
        if isinstance(column, Levelled | Count):
            length = self._length(position, nodes)
            return np.arange(length, dtype=float), np.ones(length)
        values = self.typical_rows[:, position]
        if isinstance(column, Continuous):
            return _midpoint_rule(values, column.lower, column.upper, nodes)
        if isinstance(column, Numeric):
            free = values[~np.isin(values, column.atoms)]
            codes, widths = _midpoint_rule(
                free if np.ptp(free) else values, column.lower, column.upper, nodes
            )
            return np.rint(codes) if column.whole else codes, widths
        assert isinstance(column, Semicontinuous)
        codes, widths = _midpoint_rule(values[values > column.bound], column.bound, None, nodes - 1)
        return np.append(column.bound, codes), np.append(1.0, widths)

    def _length(self, position: int, nodes: int) -> int:
        column = self.truth.columns[position]
        if isinstance(column, Count):
            # An estimate's mass beyond the largest count still enters the L1 error, as mass outside.
            return 2 * int(self.typical_rows[:, position].max()) + 2
        return column.size if isinstance(column, Levelled) else nodes

    def _rows(self, keep: Collection[int]) -> RowPoints:
        rows = keeping(self.typical_rows, keep)
        if isinstance(self.truth, ListedTruth):
            support, _ = distinct_rows(rows)
            return RowPoints(support, np.ones(len(support)), simulated=False)
        return RowPoints(rows, 1 / (len(rows) * probabilities(self.truth, rows)), simulated=True)


def _midpoint_rule(
    sample: Floats, lower: float | None, upper: float | None, nodes: int
) -> tuple[Floats, Floats]:
    """Even steps in asinh(x), so that cells widen in the tails. They reach a little beyond the sample."""
    least, low, centre, high, most = np.quantile(sample, [0, 0.25, 0.5, 0.75, 1])
    margin, scale = 0.1 * (most - least), high - low or most - least
    ends = np.clip([least - margin, most + margin], -np.inf if lower is None else lower, upper)
    start, end = np.arcsinh((ends - centre) / scale)
    step = (end - start) / nodes
    places = start + step * (np.arange(nodes) + 0.5)
    return centre + scale * np.sinh(places), step * scale * np.cosh(places)
