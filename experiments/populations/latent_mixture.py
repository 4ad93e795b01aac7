"""A stated mixture of normals, observed on the paper's grid in [0, 1].

Correlated normals have no closed-form cell probabilities. So each is written as independent normals around
common factors, and the factors are put on a lattice so fine that no probability moves by more than about
1e-7. Samples come from that same lattice, which makes the stated probabilities exactly theirs.
"""

import math
from collections.abc import Sequence
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator
from scipy.special import ndtr

from mixexp.columns import Column, Ordered
from mixexp.density import Axes
from mixexp.experiments.populations.base import Population, Truth
from mixexp.experiments.populations.grid_column import GridColumn
from mixexp.options.base import Options
from mixexp.probability.product_grid import sum_of_products
from mixexp.support.arrays import Floats, blocks
from mixexp.support.errors import suggest

LATTICE_RADIUS = 6.0
MAX_LATTICE_POINTS = 50_000

Correlation = Annotated[float, Field(gt=-1, lt=1)]


class Normals(NamedTuple):
    """A mixture of normals with independent coordinates. Means and deviations are (component, column)."""

    weights: Floats
    means: Floats
    deviations: Floats


class Component(Options):
    weight: PositiveFloat = 1.0
    """Weights are divided by their sum."""

    mean: float | dict[str, float] = 0.5
    sd: PositiveFloat | dict[str, PositiveFloat] = 0.15
    """Each is one number for all columns, or a number for each column's name."""

    correlation: Correlation | dict[str, dict[str, Correlation]] = 0.0
    """One number for all pairs, or `{a: {b: 0.5}}` for single pairs."""

    def normals(self, names: Sequence[str]) -> Normals:
        mean, sd = _by_column(self.mean, names, "mean"), _by_column(self.sd, names, "sd")
        variances, directions = np.linalg.eigh(self._correlations(names))
        own = variances[0]
        if own < 1e-6:
            raise ValueError(
                "these correlations cannot hold together (their matrix is not positive definite)"
            )
        common = variances > own * (1 + 1e-9)
        factors, weights = _lattice(np.sqrt(own / variances[common]))
        means = mean + sd * (factors @ (directions[:, common] * np.sqrt(variances[common] - own)).T)
        return Normals(self.weight * weights, means, np.broadcast_to(sd * np.sqrt(own), means.shape))

    def _correlations(self, names: Sequence[str]) -> Floats:
        matrix = np.zeros((len(names), len(names)))
        if isinstance(self.correlation, dict):
            for first, partners in self.correlation.items():
                for second, value in partners.items():
                    i, j = _position(first, names), _position(second, names)
                    if i == j or matrix[i, j] not in (0, value):
                        raise ValueError(
                            f"give one correlation for each pair, unlike '{first}' and '{second}'"
                        )
                    matrix[i, j] = matrix[j, i] = value
        else:
            matrix += self.correlation
        np.fill_diagonal(matrix, 1)
        return matrix


class LatentMixture(Population):
    """A smooth truth: the first and last level of a discrete column take the tails beyond [0, 1]."""

    columns: dict[str, GridColumn] = Field(min_length=1, max_length=100)
    components: tuple[Component, ...] = Field(default=(Component(),), min_length=1, max_length=1000)

    @model_validator(mode="after")
    def _components_fit_the_columns(self) -> Self:
        self._normals()
        return self

    def truth(self, n: int) -> Truth:
        return LatentTruth([column.column(name, n) for name, column in self.columns.items()], self._normals())

    def minimax_rate(self, n: int) -> float:
        """Normal mixtures have derivatives of every order."""
        return 1 / math.sqrt(n)

    def _normals(self) -> Normals:
        parts = [component.normals(list(self.columns)) for component in self.components]
        weights, means, deviations = map(np.concatenate, zip(*parts, strict=True))
        return Normals(weights / weights.sum(), means, deviations)


class LatentTruth(Truth):
    def __init__(self, columns: Sequence[Column], normals: Normals) -> None:
        self.columns, self.normals = tuple(columns), normals

    def log_prob(self, rows: Floats) -> Floats:
        result = np.empty(len(rows))
        for block in blocks(len(rows), len(self.normals.weights)):
            product = self.normals.weights[:, None]
            for j, codes in enumerate(rows[block].T):
                distinct, which = np.unique(codes, return_inverse=True)
                product = product * self._table(j, distinct)[:, which]
            result[block] = product.sum(axis=0)
        with np.errstate(divide="ignore"):
            return np.log(result)[None]

    def grid(self, axes: Axes) -> Floats:
        listed = {j: axis for j, axis in enumerate(axes) if axis is not None}

        def factors(block: slice) -> tuple[Floats, list[Floats]]:
            return self.normals.weights[block], [self._table(j, axis, block).T for j, axis in listed.items()]

        return sum_of_products([len(axis) for axis in listed.values()], len(self.normals.weights), factors)

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        chosen = rng.choice(len(self.normals.weights), size=n, p=self.normals.weights)
        rows = rng.normal(self.normals.means[chosen], self.normals.deviations[chosen])
        for j, column in enumerate(self.columns):
            if isinstance(column, Ordered):
                rows[:, j] = np.clip(np.floor(rows[:, j] * column.size), 0, column.size - 1)
        return rows

    def _table(self, j: int, codes: Floats, components: slice = slice(None)) -> Floats:
        """Each component's probability or density of the codes of one column."""
        column = self.columns[j]
        mean, sd = self.normals.means[components, j, None], self.normals.deviations[components, j, None]
        if isinstance(column, Ordered):
            low = (np.where(codes == 0, -np.inf, codes / column.size) - mean) / sd
            high = (np.where(codes == column.size - 1, np.inf, (codes + 1) / column.size) - mean) / sd
            side = np.where(low > 0, -1, 1)  # only the lower tail keeps its digits
            table = np.abs(ndtr(side * high) - ndtr(side * low))
        else:
            table = np.exp(-0.5 * ((codes - mean) / sd) ** 2) / (sd * math.sqrt(2 * math.pi))
        return np.where(np.isnan(codes), 1.0, table)


def _lattice(steps: Floats) -> tuple[Floats, Floats]:
    """Points and weights for independent standard normal factors: the trapezoid rule within a ball."""
    points = np.zeros((1, 0))
    for step in steps:
        reach = int(LATTICE_RADIUS / step)
        line = step * np.arange(-reach, reach + 1)
        rows, places = np.nonzero((points**2).sum(axis=1)[:, None] + line**2 <= LATTICE_RADIUS**2)
        if len(rows) > MAX_LATTICE_POINTS:
            raise ValueError(
                "these correlations need too many common factors to be integrated exactly. "
                "Use one positive correlation for all pairs, or correlate fewer columns"
            )
        points = np.column_stack([points[rows], line[places]])
    weights = np.exp(-0.5 * (points**2).sum(axis=1))
    return points, weights / weights.sum()


def _position(name: str, names: Sequence[str]) -> int:
    if name not in names:
        raise ValueError(f"there is no column '{name}'. {suggest(name, names)}")
    return names.index(name)


def _by_column(value: float | dict[str, float], names: Sequence[str], option: str) -> Floats:
    if not isinstance(value, dict):
        return np.full(len(names), value)
    result = np.full(len(names), np.nan)
    result[[_position(name, names) for name in value]] = list(value.values())
    if np.isnan(result).any():
        raise ValueError(f"`{option}` needs a number for the column '{names[np.isnan(result).argmax()]}' too")
    return result
