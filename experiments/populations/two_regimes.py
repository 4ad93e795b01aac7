"""The design of Norets and Pati (2017).

x is uniform on [0, 1], and y ~ e^(-2x) N(x, 0.1²) + (1 - e^(-2x)) N(x⁴, 0.2²).
"""

import math

import numpy as np

from mixexp.columns import Continuous
from mixexp.density import Axes
from mixexp.experiments.populations.base import Population, Truth
from mixexp.experiments.populations.regression import RegressionTruth
from mixexp.support.arrays import Floats

FIRST_SD, SECOND_SD = 0.1, 0.2


class TwoRegimes(Population):
    def truth(self, n: int) -> Truth:
        return TwoRegimesTruth()


class TwoRegimesTruth(RegressionTruth):
    columns = (Continuous(name="y"), Continuous(name="x", lower=0, upper=1))

    def x_density(self, x: Floats) -> Floats:
        return np.where((x >= 0) & (x <= 1), 1.0, 0.0)

    def y_density(self, y: Floats, x: Floats) -> Floats:
        first = np.exp(-2 * x)
        return np.asarray(first * _normal(y - x, FIRST_SD) + (1 - first) * _normal(y - x**4, SECOND_SD))

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        x, noise = rng.random(n), rng.standard_normal(n)
        y = np.where(rng.random(n) < np.exp(-2 * x), x + FIRST_SD * noise, x**4 + SECOND_SD * noise)
        return np.column_stack([y, x])

    def mae_grids(self) -> dict[str, Axes]:
        return {"mae": [np.linspace(-0.5, 1.5, 100), np.array([0.1, 0.5, 0.9])]}


def _normal(gaps: Floats, sd: float) -> Floats:
    return np.exp(-np.square(gaps / sd) / 2) / (sd * math.sqrt(2 * math.pi))
