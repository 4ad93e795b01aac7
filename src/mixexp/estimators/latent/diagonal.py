"""The paper's mixture on a product grid: a sum of outer products, and so one matrix product."""

import numpy as np

from mixexp.columns import Unordered
from mixexp.core_cython.numerics.normal import interval_tables
from mixexp.density import Axes
from mixexp.estimators.latent.density import LatentDensity
from mixexp.probability.product_grid import sum_of_products
from mixexp.support.arrays import Floats


class DiagonalDensity(LatentDensity):
    def grid(self, axes: Axes) -> Floats:
        used = {j: axis for j, axis in enumerate(axes) if axis is not None}
        draws, components = np.nonzero(~np.isnan(self.stacked.log_alpha))

        def factors(block: slice) -> tuple[Floats, list[Floats]]:
            draw, component = draws[block], components[block]
            theta, shared = self.stacked.theta[draw, component], self.stacked.shared[draw]
            weights = np.exp(self.stacked.log_alpha[draw, component]) / self.draws
            return weights, [self._table(j, axis, theta, shared[:, j]) for j, axis in used.items()]

        return sum_of_products([len(axis) for axis in used.values()], len(draws), factors)

    def _table(self, j: int, codes: Floats, theta: Floats, h: Floats) -> Floats:
        """Shape (code, component)."""
        coordinate, own = self.coordinates[j], theta[:, self.layout.spans[j]].T
        if isinstance(coordinate.column, Unordered):
            g = np.exp(own - own.max(axis=0))
            return np.asarray((g / g.sum(axis=0))[codes.astype(int)])
        table = interval_tables(*coordinate.intervals(codes), own[0].copy(), np.sqrt(h * own[1]))
        table *= np.exp(coordinate.log_jacobian(codes))[:, None]
        # Products of smaller numbers are subnormal, which slows a matrix product tenfold.
        table[table < 1e-70 * table.max()] = 0
        return table
