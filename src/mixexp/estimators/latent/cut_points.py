"""Learns where a discrete column's levels meet on the latent scale.

With equal spacing, a normal latent can only give a bell-shaped column, and a mixture spends its components on a
flat or a long-tailed one. Here each of a few spacings is tried in an ordered probit on the earlier columns, and
the likeliest wins. All have the same number of parameters.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from mixexp.arrays import Floats, Integers
from mixexp.columns import Count, Ordered
from mixexp.core_cython.normal import log_interval_probs
from mixexp.core_cython.predictor import Predictor
from mixexp.core_cython.spec import FAR, Rows
from mixexp.data import Data
from mixexp.estimators.latent.coordinates import Coordinate, stack_intervals, standardized, tally
from mixexp.estimators.latent.layout import Layout

MAX_KNOTS = 512
MAX_ROWS = 5000
# A count's spacing is followed up to this multiple of the largest one seen, and is even beyond.
COUNT_REACH = 100
# Equal spacing is given up only for this much log likelihood.
EVIDENCE_NEEDED = 2.0
NEWTON_STEPS = 25
RIDGE = 0.25


def with_cut_points(coordinate: Coordinate, earlier: Sequence[Coordinate], data: Data) -> Coordinate:
    column, j = coordinate.column, coordinate.position
    codes, shares = tally(data, j)
    # Any two cut points are equally spaced.
    if not isinstance(column, Ordered | Count) or len(codes) < 4:
        return coordinate
    seen = np.flatnonzero(~np.isnan(data.rows[:, j]))
    seen = seen[:: math.ceil(len(seen) / MAX_ROWS)]
    rows, counts = data.rows[seen], data.counts[seen]
    design = np.ones((len(rows), 1))
    if earlier:
        predictor = Predictor(Layout(earlier).specs, Rows(*stack_intervals(earlier, rows), counts))
        design = np.column_stack([design, predictor.regressors()])

    def evidence(candidate: Coordinate) -> float:
        fit = _probit_log_likelihood(*candidate.intervals(rows[:, j]), design, counts)
        return fit + EVIDENCE_NEEDED * (candidate is coordinate)

    knots, spacings = _spacings(column, codes[-1])
    raw = [replace(coordinate, knots=knots, knot_latents=cuts) for cuts in spacings]
    others = [replace(c, knot_latents=standardized(c.knot_latents, c.to_latent(codes), shares)) for c in raw]
    return max([coordinate, *others], key=evidence)


def _spacings(column: Ordered | Count, largest: float) -> tuple[Floats, list[Floats]]:
    """Knots between ranks, and the cut points that each unequal spacing puts there; the last makes a flat column."""
    size = column.size if isinstance(column, Ordered) else COUNT_REACH * (largest + 2)
    if size <= MAX_KNOTS:
        below = np.arange(1.0, size)
    else:
        from_end = np.geomspace(1, size - 1, MAX_KNOTS // 2).round()
        below = np.union1d(from_end, size - from_end) if isinstance(column, Ordered) else np.unique(from_end)
    skewed = [np.sqrt(below), np.log(below)]
    if isinstance(column, Count):
        return below - 0.5, skewed
    return below - 0.5, [*skewed, -np.sqrt(size - below), -np.log(size - below), ndtri(below / size)]


def _probit_log_likelihood(lower: Floats, upper: Floats, design: Floats, counts: Integers) -> float:
    """The maximum over (η, r) of Σ count log(Φ(r upper - η·x) - Φ(r lower - η·x)), with a ridge on η."""
    ends = [np.column_stack([-design, np.where(np.abs(end) < FAR, end, 0)]) for end in (lower, upper)]
    ridge = np.append(np.full(design.shape[1], RIDGE), 0)

    def expand(point: Floats) -> tuple[float, Floats, Floats, Floats]:
        mean = design @ point[:-1]
        low, high = point[-1] * lower - mean, point[-1] * upper - mean
        log_prob = log_interval_probs(low, high)
        # The prior on r keeps it finite when the earlier columns decide this one.
        prior = np.log(point[-1]) - 0.5 * RIDGE * point[-1] - 0.5 * ridge @ point**2
        return float(counts @ log_prob + prior), low, high, log_prob

    point = np.append(np.zeros(design.shape[1]), 1.0)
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
        step = np.linalg.lstsq(curvature, gradient)[0]
        if gradient @ step < 1e-3:
            break
        for share in 0.5 ** np.arange(30):
            tried = point + share * step
            if tried[-1] > 0 and (expansion := expand(tried))[0] > value:
                point, (value, low, high, log_prob) = tried, expansion
                break
    return value
