"""A truth given as the density of a bounded x and the density of y given x. Any further columns are uniform."""

from abc import abstractmethod

import numpy as np

from mixexp.columns import Continuous
from mixexp.density import Conditional
from mixexp.experiments.populations.base import Truth
from mixexp.support.arrays import Floats, blocks

# The marginal of y sums over so many midpoints in x, which is good to about six decimals.
MIDPOINTS = 2_000


class RegressionTruth(Truth):
    columns: tuple[Continuous, ...]

    implied = Conditional(target="y", given=("x",))

    @abstractmethod
    def x_density(self, x: Floats) -> Floats: ...

    @abstractmethod
    def y_density(self, y: Floats, x: Floats) -> Floats: ...

    def log_prob(self, rows: Floats) -> Floats:
        (y, x), (has_y, has_x), idle = rows.T[:2], ~np.isnan(rows.T[:2]), rows[:, 2:]
        density = np.where(has_x, self.x_density(x), 1) * np.where(has_x & has_y, self.y_density(y, x), 1)
        density[has_y & ~has_x] = self._marginal(y[has_y & ~has_x])
        density[((idle < 0) | (idle > 1)).any(axis=1)] = 0
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(density)[None])

    def _marginal(self, y: Floats) -> Floats:
        low, high = self.columns[1].lower, self.columns[1].upper
        assert low is not None and high is not None
        step = (high - low) / MIDPOINTS
        x, density = low + step * (np.arange(MIDPOINTS) + 0.5), np.empty(len(y))
        for block in blocks(len(y), MIDPOINTS):
            density[block] = self.y_density(y[block, None], x) @ self.x_density(x) * step
        return density
