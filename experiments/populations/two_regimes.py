"""The design of Norets and Pati (2017).

x is uniform on [0, 1], and y ~ e^(-2x) N(x, 0.1²) + (1 - e^(-2x)) N(x⁴, 0.2²).
"""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from mixexp.columns import Continuous
from mixexp.data import Data
from mixexp.density import Axes, Conditional
from mixexp.experiments.populations.base import Population, Truth
from mixexp.experiments.populations.regression import RegressionTruth
from mixexp.support.arrays import Floats

FIRST_SD, SECOND_SD = 0.1, 0.2


class TwoRegimes(Population):
    covariates: Annotated[int, Field(ge=1, le=8)] = 1
    """All but the first, x, are idle: uniform on [0, 1], and independent of the rest."""

    authors_grid: bool = False
    """Add the metric `mae_authors`, whose values of y run over the range of each sample."""

    def truth(self, n: int) -> Truth:
        return TwoRegimesTruth(self.covariates, self.authors_grid)


class TwoRegimesTruth(RegressionTruth):
    def __init__(self, covariates: int = 1, authors_grid: bool = False) -> None:
        given = ("x", *(f"x{j + 1}" for j in range(1, covariates)))
        self.columns = (Continuous(name="y"), *(Continuous(name=name, lower=0, upper=1) for name in given))
        self.implied, self.authors_grid = Conditional(target="y", given=given), authors_grid

    def x_density(self, x: Floats) -> Floats:
        return np.where((x >= 0) & (x <= 1), 1.0, 0.0)

    def y_density(self, y: Floats, x: Floats) -> Floats:
        first = np.exp(-2 * x)
        return np.asarray(first * _normal(y - x, FIRST_SD) + (1 - first) * _normal(y - x**4, SECOND_SD))

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        x, noise = rng.random(n), rng.standard_normal(n)
        y = np.where(rng.random(n) < np.exp(-2 * x), x + FIRST_SD * noise, x**4 + SECOND_SD * noise)
        return np.column_stack([y, x, rng.random((n, len(self.columns) - 2))])

    def mae_grids(self) -> dict[str, Axes]:
        return {"mae": self._grid(-0.5, 1.5)}

    def sample_grids(self, sample: Data | None) -> dict[str, Axes]:
        ends = (0, 1) if sample is None else sample.tally(0)[0][[0, -1]]
        return {"mae_authors": self._grid(*ends)} if self.authors_grid else {}

    def _grid(self, low: float, high: float) -> Axes:
        return [np.linspace(low, high, 100), *[np.array([0.1, 0.5, 0.9])] * (len(self.columns) - 1)]


def _normal(gaps: Floats, sd: float) -> Floats:
    return np.exp(-np.square(gaps / sd) / 2) / (sd * math.sqrt(2 * math.pi))
