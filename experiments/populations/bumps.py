"""The hardest truths of a smoothness class: equation (16) of Norets and Pelenis, at Appendix B's bandwidths.

The latent density on [0, 1]^d is 1 + A Γ_n Σ_r w_r Π_j g((z_j - c_rj) / h_j). The wave g goes up and then
down on [-1/2, 1/2], and is scaled here to a peak of one. Each box r has a seeded weight w_r of 0 or 1.
"""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from mixexp.columns import Column, Ordered
from mixexp.experiments.populations.base import Population, Truth
from mixexp.experiments.populations.grid_column import GridColumn
from mixexp.experiments.populations.rate import Rate, minimax_rate
from mixexp.support.arrays import Floats
from mixexp.support.errors import MixexpError

MAX_BUMPS = 10_000_000


class SmoothColumn(GridColumn):
    smoothness: Annotated[float, Field(ge=0, le=1000)]


class Boxes(NamedTuple):
    """How one column is cut: so many boxes, each this wide in levels or in a continuous column's units."""

    number: int
    width: float


class Bumps(Population):
    columns: dict[str, SmoothColumn] = Field(min_length=1, max_length=20)

    amplitude: PositiveFloat = 1.0
    """A. It must be below 1 / Γ_n, so that the density stays positive."""

    frozen_at: PositiveInt | None = None
    """Use the truth of this sample size at every size. Otherwise it tends to the uniform as n grows."""

    seed: NonNegativeInt = 0
    """Of the weights."""

    def truth(self, n: int) -> Truth:
        n = self.frozen_at or n
        columns, best = self._columns(n), self._rate(n)
        height = self.amplitude * best.rate
        if height >= 1:
            raise MixexpError(
                f"At n = {n} these bumps would make the density negative. "
                f"Choose an amplitude below {1 / best.rate:.4g}."
            )
        discrete = [column.name for column in columns if isinstance(column, Ordered)]
        unsmoothed = [discrete[j - 1] for j in best.unsmoothed]
        boxes = [
            _boxes(column, 0 if column.name in unsmoothed else self.columns[column.name].smoothness, best, n)
            for column in columns
        ]
        return BumpsTruth(columns, boxes, height * self._weights([box.number for box in boxes], n))

    def minimax_rate(self, n: int) -> float:
        return self._rate(n).rate

    def _columns(self, n: int) -> list[Column]:
        return [column.column(name, self.frozen_at or n, 0, 1) for name, column in self.columns.items()]

    def _rate(self, n: int) -> Rate:
        pairs = [(column, self.columns[column.name].smoothness) for column in self._columns(n)]
        discrete = [(column.size, beta) for column, beta in pairs if isinstance(column, Ordered)]
        return minimax_rate(n, discrete, [beta for column, beta in pairs if not isinstance(column, Ordered)])

    def _weights(self, shape: list[int], n: int) -> Floats:
        if math.prod(shape) > MAX_BUMPS:
            raise MixexpError(f"At n = {n} there would be over {MAX_BUMPS:,} bumps. Raise a smoothness.")
        weights = np.random.default_rng(self.seed).integers(2, size=shape).astype(float)
        if not weights.any():
            raise MixexpError(f"At n = {n} every weight is 0, which leaves no bump. Choose another `seed`.")
        return weights


def _boxes(column: Column, smoothness: float, best: Rate, n: int) -> Boxes:
    bandwidth = best.rate ** (1 / smoothness) if smoothness else 0.0
    if isinstance(column, Ordered):
        width = 2 * (int(bandwidth * column.size / 2) + 1)
        boxes = Boxes(column.size // width, width)
    else:
        boxes = Boxes(int(1 / bandwidth) if bandwidth > 1e-300 else 0, bandwidth)
    if not boxes.number:
        raise MixexpError(
            f"At n = {n} no bump fits along the column '{column.name}'. A discrete column needs more levels "
            "or less smoothness, and a continuous one a smoothness above 0."
        )
    return boxes


class BumpsTruth(Truth):
    def __init__(self, columns: Sequence[Column], boxes: Sequence[Boxes], heights: Floats) -> None:
        self.columns, self.boxes, self.heights = tuple(columns), boxes, heights
        self.sizes = np.array([column.size if isinstance(column, Ordered) else 1 for column in columns])
        self.discrete = np.array([isinstance(column, Ordered) for column in columns])
        self.ripples = int(max(np.where(self.discrete, 0, heights.shape)))

    def log_prob(self, rows: Floats) -> Floats:
        # A wave integrates to zero, so every marginal is uniform.
        complete = ~np.isnan(rows).any(axis=1)
        outside = ((rows < 0) | (rows > self.sizes)).any(axis=1)
        result = -np.where(np.isnan(rows), 0, np.log(self.sizes)).sum(axis=1)
        result[complete & ~outside] += np.log1p(self._bumps(rows[complete & ~outside]))
        return np.where(outside, -np.inf, result)[None]

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        rows = np.empty((0, len(self.columns)))
        while len(rows) < n:
            proposed = rng.random((2 * (n - len(rows)), len(self.columns))) * self.sizes
            proposed[:, self.discrete] //= 1
            rows = np.vstack([rows, proposed[2 * rng.random(len(proposed)) < 1 + self._bumps(proposed)]])
        return rows[:n]

    def _bumps(self, rows: Floats) -> Floats:
        product, places = np.ones(len(rows)), []
        for codes, (number, width), discrete in zip(rows.T, self.boxes, self.discrete, strict=True):
            box, within = np.divmod(codes, width)
            waves = _cell_means(int(width))[within.astype(int)] if discrete else wave(within / width - 0.5)
            product *= waves * (box < number)
            places.append(np.minimum(box, number - 1).astype(int))
        return np.asarray(product * self.heights[tuple(places)])


def wave(u: Floats) -> Floats:
    """The paper's g on [-1/2, 1/2], with c_0 = e."""
    inside = np.maximum(1 - (4 * np.abs(u) - 1) ** 2, 1e-9)
    return np.asarray(-np.sign(u) * np.exp(1 - 1 / inside))


def _cell_means(cells: int) -> Floats:
    nodes, weights = np.polynomial.legendre.leggauss(64)
    return wave((np.arange(cells)[:, None] + (nodes + 1) / 2) / cells - 0.5) @ weights / 2
