"""Filling the holes of incomplete rows from similar rows, so that every kernel has a centre.

Giving a hole its column's marginal instead would pull every conditional toward independence.
"""

from dataclasses import replace

import numpy as np

from mixexp.estimators.kernel.product import Centres, points_of
from mixexp.support.arrays import Floats, blocks

# An incomplete observation is shared among up to COPIES completions, while they stay under ALL_COPIES.
COPIES = 10
ALL_COPIES = 100_000
# In a large sample, each block of recipients chooses among a fresh subsample of the donors.
PAIRS = 100_000_000
FEWEST_DONORS = 250
# A donor that lacks one of the recipient's values says nothing of it, so any donor that has it is nearer.
HOLE = -1e8


def completions(sample: Centres, rates: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Complete rows and their weights, which stand in for the incomplete rows of the sample."""
    sample, holes = replace(sample, hole=HOLE), np.isnan(sample.rows)
    incomplete = sample.take(np.flatnonzero(holes.any(axis=1)))
    each = min(COPIES, ALL_COPIES / incomplete.weights.sum())
    copies = np.ceil(each * incomplete.weights).astype(np.int64)
    rows = incomplete.rows.repeat(copies, axis=0)
    donors_each = max(FEWEST_DONORS, PAIRS // int(np.isnan(rows).sum()))
    for j in np.flatnonzero(holes.any(axis=0)):
        recipients, donors = np.flatnonzero(np.isnan(rows[:, j])), np.flatnonzero(~holes[:, j])
        for block in blocks(len(recipients), min(donors_each, len(donors))):
            pool = sample.take(rng.choice(donors, donors_each) if len(donors) > donors_each else donors)
            points = points_of(sample.smoothers, rows[recipients[block]])
            for part, affinities, _ in pool.affinities(rates, points):
                cumulative = affinities.cumsum(axis=1, out=affinities)
                thresholds = rng.random((len(cumulative), 1)) * cumulative[:, -1:]
                rows[recipients[block][part], j] = pool.rows[(cumulative > thresholds).argmax(axis=1), j]
    return rows, (incomplete.weights / copies).repeat(copies)
