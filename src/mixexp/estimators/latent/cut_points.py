"""Learns where a discrete column's levels meet on the latent scale.

With equal spacing, a normal latent can only give a bell-shaped column, and a mixture spends its components on a
flat or a long-tailed one. Here each of a few spacings is tried in an ordered probit on the earlier columns, and
the likeliest wins. All have the same number of parameters.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from mixexp.columns import Column, Count, Ordered
from mixexp.data import Data
from mixexp.estimators.latent import probit
from mixexp.estimators.latent.coordinates import Coordinate, standardized
from mixexp.support.arrays import Floats

MAX_KNOTS = 512
# A count's spacing is followed up to this multiple of the largest one seen, and is even beyond.
COUNT_REACH = 100
# Equal spacing is given up only for this much log likelihood.
EVIDENCE_NEEDED = 2.0


def with_cut_points(coordinate: Coordinate, earlier: Sequence[Coordinate], data: Data) -> Coordinate:
    if not (others := respaced(coordinate, data)):
        return coordinate
    rows, counts = probit.rows_with(data, coordinate.position)
    x = probit.design(earlier, rows)
    return max(
        [coordinate, *others],
        key=lambda c: probit.log_likelihood(c, x, rows, counts) + EVIDENCE_NEEDED * (c is coordinate),
    )


def respaced(coordinate: Coordinate, data: Data) -> list[Coordinate]:
    """The column under each unequal spacing: by roots or logs from either end, or such that it is flat."""
    column = coordinate.column
    codes, counts = data.tally(coordinate.position)
    # Any two cut points are equally spaced.
    if not isinstance(column, Ordered | Count) or len(codes) < 4:
        return []
    size = column.size if isinstance(column, Ordered) else COUNT_REACH * (codes[-1] + 2)
    below = levels_below_knots(column, size)
    spacings = [np.sqrt(below), np.log(below)]
    if isinstance(column, Ordered):
        spacings += [-np.sqrt(size - below), -np.log(size - below), ndtri(below / size)]
    raw = [replace(coordinate, knots=below - 0.5, knot_latents=cuts) for cuts in spacings]
    return [replace(c, knot_latents=standardized(c.knot_latents, c.to_latent(codes), counts)) for c in raw]


def levels_below_knots(column: Column, size: float) -> Floats:
    """A knot after each of so many levels, or where they are too many, more knots toward the ends."""
    below = np.arange(1.0, size) if size <= MAX_KNOTS else np.geomspace(1, size - 1, MAX_KNOTS // 2).round()
    return np.unique(below) if isinstance(column, Count) else np.union1d(below, size - below)
