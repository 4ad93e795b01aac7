"""A single ordered probit of one column on earlier ones: the quick yardstick by which scales are chosen."""

import math
from collections.abc import Sequence

import numpy as np

from mixexp.core_cython.mixture.predictor import Predictor
from mixexp.core_cython.mixture.spec import FAR, Rows
from mixexp.core_cython.numerics.normal import log_interval_probs
from mixexp.data import Data
from mixexp.estimators.latent.coordinates import Coordinate, stack_intervals
from mixexp.estimators.latent.layout import Layout
from mixexp.support.arrays import Floats, Integers

MAX_ROWS = 2000
NEWTON_STEPS = 25
RIDGE = 0.25
# A continuous value counts as an interval this many standard deviations wide.
POINT_WIDTH = 1e-3


def rows_with(data: Data, j: int) -> tuple[Floats, Integers]:
    """Evenly spaced distinct rows in which a column is observed, and their counts."""
    seen = np.flatnonzero(~np.isnan(data.rows[:, j]))
    seen = seen[:: math.ceil(len(seen) / MAX_ROWS) or 1]
    return data.rows[seen], data.counts[seen]


def design(coordinates: Sequence[Coordinate], rows: Floats) -> Floats:
    """A constant and these columns' regressors, which are zero where a value is missing."""
    ones = np.ones((len(rows), 1))
    if not coordinates:
        return ones
    predictor = Predictor(Layout(coordinates).specs, Rows.once_each(*stack_intervals(coordinates, rows)))
    return np.column_stack([ones, predictor.regressors()])


def log_likelihood(coordinate: Coordinate, x: Floats, rows: Floats, counts: Integers) -> float:
    """How well a design explains a column. A row that lacks it adds nothing."""
    lower, upper = coordinate.intervals(rows[:, coordinate.position])
    return _maximize(lower, upper + POINT_WIDTH * (lower == upper), x, counts)


def _maximize(lower: Floats, upper: Floats, x: Floats, counts: Integers) -> float:
    """The maximum over (η, r) of Σ count log(Φ(r upper - η·x) - Φ(r lower - η·x)), with a ridge on η."""
    ends = [np.column_stack([-x, np.where(np.abs(end) < FAR, end, 0)]) for end in (lower, upper)]
    ridge = np.append(np.full(x.shape[1], RIDGE), 0)

    def expand(point: Floats) -> tuple[float, Floats, Floats, Floats]:
        mean = x @ point[:-1]
        low, high = point[-1] * lower - mean, point[-1] * upper - mean
        log_prob = log_interval_probs(low, high)
        # The prior on r keeps it finite when the earlier columns decide this one.
        prior = np.log(point[-1]) - 0.5 * RIDGE * point[-1] - 0.5 * ridge @ point**2
        return float(counts @ log_prob + prior), low, high, log_prob

    point = np.append(np.zeros(x.shape[1]), 1.0)
    value, low, high, log_prob = expand(point)
    for _ in range(NEWTON_STEPS):
        at_low, at_high = (np.exp(-0.5 * z * z - log_prob) / np.sqrt(2 * np.pi) for z in (low, high))
        scores = at_high[:, None] * ends[1] - at_low[:, None] * ends[0]
        gradient = counts @ scores - ridge * point
        gradient[-1] += 1 / point[-1] - 0.5 * RIDGE
        curvature = (counts * scores.T) @ scores + np.diag(ridge)
        curvature += (counts * high * at_high * ends[1].T) @ ends[1] - (
            counts * low * at_low * ends[0].T
        ) @ ends[0]
        curvature[-1, -1] += point[-1] ** -2
        step = np.linalg.solve(curvature, gradient)
        if gradient @ step < 1e-3:
            break
        for share in 0.5 ** np.arange(30):
            tried = point + share * step
            if tried[-1] > 0 and (expansion := expand(tried))[0] > value:
                point, (value, low, high, log_prob) = tried, expansion
                break
        else:
            break
    return value
