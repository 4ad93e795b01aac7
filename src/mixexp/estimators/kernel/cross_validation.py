"""Bandwidths by leave-one-out cross-validation.

A criterion's `loss` takes three rows of rates: at the widths, a step below them and a step above. It gives
its value and its gradient in the widths.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import groupby

import numpy as np
from scipy.optimize import brentq, minimize

from mixexp.data import Data
from mixexp.estimators.kernel.product import Centres, column_kernels, log_jacobian, points_of
from mixexp.estimators.kernel.smoothers import FLAT_MARGIN, Gaussian, Matching, Smoother, spread
from mixexp.support.arrays import Floats

# Cross-validation is exact while distinct rows² × smoothers stays within these.
LIKELIHOOD_PAIRS = 400_000_000
LEAST_SQUARES_PAIRS = 8_000_000
# Beyond that, the likelihood is averaged over at least so many left-out rows.
FEWEST_LEFT_OUT = 2_000
# Derivatives of one-dimensional kernels in their width are central differences.
STEP = 1e-5


class Likelihood:
    """`cv_ml`: minus the mean log leave-one-out density, or conditional density of the first column."""

    def __init__(
        self,
        smoothers: Sequence[Smoother],
        data: Data,
        conditional: bool,
        effort: float,
        rng: np.random.Generator,
    ):
        """An `effort` below one leaves out fewer rows of a large sample."""
        pairs = LIKELIHOOD_PAIRS // len(smoothers)
        self.data = data = thinned(data, max(pairs // FEWEST_LEFT_OUT, math.isqrt(pairs)), rng)
        self.centres = Centres(smoothers, data.rows, data.counts.astype(float))
        left_out = int(effort * pairs) // len(data.rows)
        times = data.counts if left_out >= len(data.rows) else rng.multinomial(left_out, data.counts / data.n)
        self.own = np.flatnonzero(times)
        self.shares = times[self.own] / times.sum()
        rows = data.rows[self.own]
        self.terms = [(1, points_of(smoothers, rows))]
        self.offset = -math.log(data.n - 1)
        if conditional:
            self.terms.append((-1, points_of(smoothers, rows * _only_first(rows, np.nan, 1))))
            rows, self.offset = rows * _only_first(rows, 1, np.nan), 0.0
        self.offset += self.shares @ log_jacobian(smoothers, rows)
        with np.errstate(divide="ignore"):
            self.own_log_weights = np.log(data.counts[self.own] - 1.0)

    def loss(self, rates: Floats) -> tuple[float, Floats]:
        heights = self.centres.heights(rates)
        kernels = self.centres.kernels(rates[0], heights[0])
        slopes = _slope(rates), _slope(heights)
        loss, gradient = 0.0, np.zeros(rates.shape[1])
        for sign, points in self.terms:
            log_sums, scores = kernels.left_out(points, self.own, self.own_log_weights, *slopes)
            loss -= sign * self.shares @ log_sums
            gradient -= sign * self.shares @ scores
        return loss, gradient

    def objective(self, loss: float) -> float:
        """The sum of log densities in the user's units."""
        return self.data.n * (self.offset - loss)


def _only_first(rows: Floats, first: float, others: float) -> Floats:
    return np.array([first] + [others] * (rows.shape[1] - 1))


class LeastSquares:
    """`cv_ls`: ∫p² less twice the mean leave-one-out density, on complete rows."""

    def __init__(self, smoothers: Sequence[Smoother], data: Data, rng: np.random.Generator) -> None:
        self.data = data = thinned(data, math.isqrt(LEAST_SQUARES_PAIRS // len(smoothers)), rng)
        self.smoothers = smoothers
        self.levels = [np.unique(codes, return_inverse=True) for codes in data.rows.T]
        pairs = np.outer(data.counts, data.counts.astype(float))
        left_out = (pairs - np.diag(data.counts)) / data.n / (data.n - 1)
        self.terms = [(_overlaps, pairs / data.n**2), (_kernels, -2 * left_out)]
        self.unit = 0.0

    def loss(self, rates: Floats) -> tuple[float, Floats]:
        value, gradient = 0.0, np.zeros(rates.shape[1])
        for table_of, weights in self.terms:
            product, slopes = weights, []
            for column, group in groupby(enumerate(self.smoothers), lambda item: item[1].column):
                places, smoothers = zip(*group, strict=True)
                codes, which = self.levels[column]
                own = rates[:, places]
                table = table_of(smoothers, own[0], codes)
                product = product * table[which][:, which]
                for moved in np.eye(len(places), dtype=bool):
                    beside = [table_of(smoothers, np.where(moved, rate, own[0]), codes) for rate in own[1:]]
                    slopes.append((_slope([table, *beside]) / np.maximum(table, 1e-300), which))
            self.unit = self.unit or product.sum()
            value += product.sum()
            gradient += [np.vdot(product, slope[which][:, which]) for slope, which in slopes]
        # With many columns the criterion spans many orders of magnitude, which asinh tames.
        return math.asinh(value / self.unit), gradient / math.hypot(value, self.unit)

    def objective(self, loss: float) -> float:
        scales = [smoother.scale for smoother in self.smoothers if type(smoother) is Gaussian]
        return math.sinh(loss) * self.unit / math.prod(scales)


def _kernels(smoothers: Sequence[Smoother], rates: Floats, codes: Floats) -> Floats:
    """One column's kernel between every two of its values."""
    return column_kernels(smoothers, rates, codes, codes)


def _overlaps(smoothers: Sequence[Smoother], rates: Floats, codes: Floats) -> Floats:
    """The sum or integral of the product of one column's kernels, between every two of its values."""
    last, rate = smoothers[-1], rates[-1]
    centres = last.centres(codes)
    peaks = np.exp(last.height(rate, centres))
    table = np.outer(peaks, peaks) * last.overlap(rate, centres[:, None], centres)
    if len(smoothers) == 1:
        return np.asarray(table)
    first = smoothers[0]
    assert isinstance(first, Matching)
    masses = np.exp(first.log_kernel(rates[0], np.arange(first.others + 1.0)[:, None], first.centres(codes)))
    return np.asarray(masses[:-1].T @ masses[:-1] + np.outer(masses[-1], masses[-1]) * table)


def _slope(values: Floats | list[Floats]) -> Floats:
    return np.asarray((values[2] - values[1]) / (2 * STEP))


def thinned(data: Data, most: int, rng: np.random.Generator) -> Data:
    """A random subsample with about `most` distinct rows, or all of the data if they have no more."""
    if len(data.rows) <= most:
        return data
    sizes, rows = np.unique(data.counts, return_counts=True)
    share = math.exp(brentq(lambda log: float(rows @ (1 - (-math.expm1(log)) ** sizes)) - most, -60, 0))
    return data.with_counts(rng.binomial(data.counts, share))


def search(
    smoothers: Sequence[Smoother],
    data: Data,
    criterion: Likelihood | LeastSquares,
    fixed: Mapping[int, float],
    effort: float,
) -> tuple[Floats, float]:
    """The best rates for `data`, some being `fixed`, and the objective that they reach."""

    def rates_at(widths: Floats) -> Floats:
        rates = np.column_stack([smoother.rate(widths[..., j]) for j, smoother in enumerate(smoothers)])
        rates[:, list(fixed)] = list(fixed.values())
        return rates

    # Widths shrink as n^(-2 / (4 + q)) with q smooth dimensions. That sets the start, and carries a
    # subsample's widths over to all of the data.
    power = -2 / (4 + sum(not isinstance(smoother, Matching) for smoother in smoothers))
    starts, floors, ceilings = np.array([_range(smoother, data) for smoother in smoothers]).T

    def loss(widths: Floats) -> tuple[float, Floats]:
        return criterion.loss(rates_at(widths + np.array([[0], [-STEP], [STEP]])))

    tolerance = 1e-3 if effort < 1 else 1e-7 if criterion.data is data else 1e-4
    best = minimize(
        loss,
        np.clip(starts + power * math.log(criterion.data.n), floors, ceilings),
        jac=True,
        method="L-BFGS-B",
        bounds=list(zip(floors, ceilings, strict=True)),
        options={"ftol": 1e-12, "gtol": tolerance, "maxcor": 30, "maxfun": 200},
    )
    widths = np.maximum(best.x + power * math.log(data.n / criterion.data.n), floors)
    return rates_at(widths[None])[0], criterion.objective(best.fun)


def _range(smoother: Smoother, data: Data) -> tuple[float, float, float]:
    """The width of the column itself, and the least and greatest width of its kernel."""
    centres = smoother.centres(data.rows[:, smoother.column])
    own = 0.0 if isinstance(smoother, Matching) else 2 * math.log(spread(centres, data) or 1)
    return own, smoother.narrowest(centres[~np.isnan(centres)]), max(own, 0) + FLAT_MARGIN
