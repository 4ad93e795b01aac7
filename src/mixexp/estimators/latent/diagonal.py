"""The paper's mixture on a product grid: a sum of outer products, and so one matrix product."""

from math import prod

import numpy as np

from mixexp.arrays import Floats, blocks
from mixexp.columns import Unordered
from mixexp.core_cython.normal import interval_tables
from mixexp.density import Axes
from mixexp.estimators.latent.density import LatentDensity


class DiagonalDensity(LatentDensity):
    def grid(self, axes: Axes) -> Floats:
        used = {j: axis for j, axis in enumerate(axes) if axis is not None}
        left, right = _balanced_halves({j: len(axis) for j, axis in used.items()})
        left_size, right_size = (prod(len(used[j]) for j in half) for half in (left, right))
        draw, component = np.nonzero(~np.isnan(self.stacked.log_alpha))
        total = np.zeros((left_size, right_size))
        for block in blocks(len(draw), 8 * (left_size + right_size)):
            theta, shared = (
                self.stacked.theta[draw[block], component[block]],
                self.stacked.shared[draw[block]],
            )
            weights = np.exp(self.stacked.log_alpha[draw[block], component[block]]) / self.draws
            tables = {j: self._table(j, axis, theta, shared[:, j]) for j, axis in used.items()}
            total += (
                _outer(weights, [tables[j] for j in left])
                @ _outer(np.ones_like(weights), [tables[j] for j in right]).T
            )
        return total.reshape([len(used[j]) for j in left + right]).transpose(np.argsort(left + right)).copy()

    def _table(self, j: int, codes: Floats, theta: Floats, h: Floats) -> Floats:
        """Shape (code, component)."""
        coordinate, specs = self.coordinates[j], self.layout.specs
        own = theta[:, sum(spec.width for spec in specs[:j]) :][:, : specs[j].width].T
        if isinstance(coordinate.column, Unordered):
            g = np.exp(own - own.max(axis=0))
            return np.asarray((g / g.sum(axis=0))[codes.astype(int)])
        table = interval_tables(*coordinate.intervals(codes), own[0].copy(), np.sqrt(h * own[1]))
        table *= np.exp(coordinate.log_jacobian(codes))[:, None]
        # Products of smaller numbers are subnormal, which slows a matrix product tenfold.
        table[table < 1e-70 * table.max()] = 0
        return table


def _balanced_halves(sizes: dict[int, int]) -> tuple[list[int], list[int]]:
    halves: tuple[list[int], list[int]] = ([], [])
    for j in sorted(sizes, key=lambda j: -sizes[j]):
        min(halves, key=lambda half: prod(sizes[i] for i in half)).append(j)
    return halves


def _outer(start: Floats, tables: list[Floats]) -> Floats:
    """For each component, the flattened outer product of its column in every table."""
    product = start[None]
    for table in tables:
        product = (product[:, None] * table).reshape(-1, len(start))
    return product
