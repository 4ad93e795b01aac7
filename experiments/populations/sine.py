"""The design of Norets and Petterson: y = (sin πx + ε) / 2, with x and ε triangular on [-1, 1]."""

import numpy as np

from mixexp.columns import Continuous
from mixexp.density import Axes
from mixexp.experiments.populations.base import Population, Truth
from mixexp.experiments.populations.regression import RegressionTruth
from mixexp.support.arrays import Floats

GRID_POINTS = 100
INNER = 0.9


class Sine(Population):
    def truth(self, n: int) -> Truth:
        return SineTruth()


class SineTruth(RegressionTruth):
    columns = (Continuous(name="y", lower=-1, upper=1), Continuous(name="x", lower=-1, upper=1))

    def x_density(self, x: Floats) -> Floats:
        return _triangle(x)

    def y_density(self, y: Floats, x: Floats) -> Floats:
        return 2 * _triangle(2 * y - np.sin(np.pi * x))

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        x, noise = rng.triangular(-1, 0, 1, (2, n))
        return np.column_stack([(np.sin(np.pi * x) + noise) / 2, x])

    def mae_grids(self) -> dict[str, Axes]:
        midpoints = (2 * np.arange(GRID_POINTS) + 1) / GRID_POINTS - 1
        return {
            "mae": [midpoints, midpoints],
            "mae_inner": [midpoints, midpoints[np.abs(midpoints) <= INNER]],
        }


def _triangle(points: Floats) -> Floats:
    return (1 - np.abs(points)).clip(0)
