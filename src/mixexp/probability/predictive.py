"""The posterior predictive distribution, as a density with one draw."""

import numpy as np

from mixexp.data import without
from mixexp.density import Axes, Density, View
from mixexp.probability.closed_forms import distribution_of
from mixexp.probability.rows import draw_weights, pooled, state_blocks
from mixexp.support.arrays import Floats


class Predictive(View):
    def __init__(self, base: Density) -> None:
        super().__init__(base, 1)

    def log_prob(self, rows: Floats) -> Floats:
        return self.base.log_mean_prob(rows)[None]

    def grid(self, axes: Axes) -> Floats:
        return self.base.grid(axes)

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        return self.base.sample(n, rng)

    def conditional_mean(self, rows: Floats, target: int) -> Floats | None:
        means = []
        for block in state_blocks(len(rows), self.base):
            found = distribution_of(self.base, without(rows[block], [target]), target)
            if not found or (draws := found.means()) is None:
                return None
            means.append(pooled(draws, draw_weights(found.log_states)).estimate)
        return np.concatenate(means)[None]
