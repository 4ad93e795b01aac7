"""A column's distribution where nothing that is given depends on it: on its latent scale, a mixture of normals."""

import numpy as np
from numpy.typing import DTypeLike
from scipy.special import ndtr

from mixexp.columns import Continuous, Levelled, Numeric, Semicontinuous, numbers_of
from mixexp.core_cython.numerics.normal_mixtures import mixture_cdfs
from mixexp.density import Distribution
from mixexp.estimators.latent.coordinates import Coordinate
from mixexp.estimators.latent.draws import Draws, is_far_out
from mixexp.support.arrays import Floats, Integers

# Up to so many levels, a mean is summed from the CDF.
FEW_LEVELS = 12
ROUGH_TOLERANCE = 3e-4


class Normals(Distribution):
    """`shares` and `centres` have shape (states, the components of all draws)."""

    def __init__(self, draws: Draws, j: int, lower: Floats, upper: Floats, dtype: DTypeLike) -> None:
        self.coordinate, self.sizes = draws.coordinates[j], draws.sizes
        particles, self.is_rough = draws.particles(lower, upper), dtype == np.float32
        for precision in dict.fromkeys([dtype, np.float64]):
            self.log_states, self.shares, self.centres = particles.normals(draws.plain, precision, j)
            if not is_far_out(self.log_states).any():
                break
        self.shares -= self.log_states.T.astype(precision).repeat(self.sizes, axis=1)
        # Smaller shares would be subnormal, and slow.
        np.exp(self.shares.clip(min=-60, out=self.shares), out=self.shares)
        nu = draws.plain.theta[:, sum(spec.width for spec in draws.specs[: j + 1]) - 1]
        self.roots = np.sqrt(draws.plain.shared[draws.plain.draw, j] * nu).astype(precision)
        self.tolerance = ROUGH_TOLERANCE if self.is_rough else self.tolerance
        self.totals = self._by_draw(self.shares)
        self.totals[~(self.totals > 0) | np.isinf(self.totals)] = np.nan  # a state beyond all precision

    def _by_draw(self, terms: Floats) -> Floats:
        return np.asarray(np.add.reduceat(terms, self.sizes.cumsum() - self.sizes, axis=1, dtype=float).T)

    def cdf(self, values: Floats, index: Integers) -> Floats:
        found = mixture_cdfs(
            self.shares,
            self.centres,
            self.roots,
            self.sizes,
            np.ascontiguousarray(index),
            self.coordinate.latent_ends(values),
        )
        return np.asarray((found / self.totals[:, index]).clip(max=1))

    def means(self) -> Floats | None:
        column, states = self.coordinate.column, np.arange(len(self.shares))
        if isinstance(column, Levelled) and column.size <= FEW_LEVELS:
            numbers = numbers_of(column, column.codes())
            rises = enumerate(np.diff(numbers))
            below = (rise * self.cdf(np.full(len(states), code, float), states) for code, rise in rises)
            return np.asarray(numbers[-1] - sum(below, np.zeros(self.totals.shape)))
        if isinstance(column, Semicontinuous) or (
            isinstance(column, Continuous) and None in (column.lower, column.upper)
        ):
            means = _closed_means(self.coordinate, self.centres.astype(float), 1 / self.roots.astype(float))
            return self._by_draw(self.shares * means) / self.totals
        if not (self.is_rough or isinstance(column, Numeric)):
            return None
        return (
            self.coordinate.mean_table.sums(self.shares, self.centres, 1 / self.roots, self.sizes)
            / self.totals
        )


def _closed_means(coordinate: Coordinate, latent_means: Floats, latent_sd: Floats) -> Floats:
    """Of a normal, a censored normal or a lognormal."""
    column = coordinate.column
    means, sd = coordinate.shift + coordinate.unit * latent_means, coordinate.unit * latent_sd
    if isinstance(column, Semicontinuous):
        z = (means - column.bound) / sd
        return np.asarray(column.bound + sd * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi)))
    assert isinstance(column, Continuous)
    side = (column.lower is not None) - (column.upper is not None)
    return column.from_line((means + side * sd**2 / 2).clip(*((-700, 700) if side else (-np.inf, np.inf))))
