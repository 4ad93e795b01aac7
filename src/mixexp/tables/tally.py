"""What the numbers of a column show: their ties, their bounds, and any that are wild."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mixexp.columns import Numeric
from mixexp.scale import likeliest_scale
from mixexp.support.arrays import Floats
from mixexp.tables.raw_column import MAX_EXACT, RawColumn

FEW_VALUES = 50
HEAVY_TIE = 0.05
COMMON_TIE = 0.02
LIGHTEST_ATOM = 0.002
COARSE_CELL = 0.005
# A tie is compared with so many values on each side.
NEIGHBOURS = 5
# Wild values are at most so many rows at each end, in a column of at least so many.
MOST_WILD = 3
FEWEST_ROWS = 20
# A gap of so many times the range of the other values is wild whatever their shape.
WILD_ANYWAY = 200


class Tally(NamedTuple):
    """A column's distinct numbers in increasing order, and how many rows hold each."""

    values: Floats
    counts: Floats

    @classmethod
    def of(cls, raw: RawColumn, weights: Floats) -> "Tally":
        numbers = raw.finite_numbers()
        known = ~np.isnan(numbers)
        values, which = np.unique(numbers[known], return_inverse=True)
        return cls(values, np.bincount(which, raw.totals(weights)[known]).astype(float))

    @property
    def is_whole(self) -> bool:
        return bool((self.values == np.floor(self.values)).all())

    @property
    def span(self) -> float:
        return float(self.values[-1] - self.values[0] + 1)

    @property
    def is_run(self) -> bool:
        """Whether these are consecutive whole numbers, of which the sample happens to lack some."""
        return self.is_whole and self.span <= len(self.values) * (2 if len(self.values) >= 5 else 1)

    @property
    def repeats(self) -> bool:
        """Whether there are few values, each seen twice on average."""
        return len(self.values) <= min(FEW_VALUES, self.counts.sum() / 2)

    @property
    def is_positive_by_nature(self) -> bool:
        """Like wages: all above zero, skewed to the right, and so near zero that a normal would cross it."""
        values = self.values / np.abs(self.values).max()  # so that no power overflows
        mean = np.average(values, weights=self.counts)
        variance, third = (np.average((values - mean) ** power, weights=self.counts) for power in (2, 3))
        return bool(self.values[0] > 0 and mean < 3 * variance**0.5 and third > 0.5 * variance**1.5)

    @property
    def heavy_ties(self) -> Floats:
        return self.values[self.counts > max(HEAVY_TIE * self.counts.sum(), 3)]

    def numeric(self) -> Numeric:
        """A sign that the values never change is a bound, and so is 1 for shares, and a tie at either end."""
        least, most = self.values[[0, -1]].tolist()
        lower = 0.0 if least >= 0 else None
        upper = 0.0 if most <= 0 else 1.0 if least >= 0 and most <= 1 else None
        atoms = self._ties()
        lower, upper = least if least in atoms else lower, most if most in atoms else upper
        atoms = np.union1d(atoms, [end for end in (least, most) if end in (lower, upper)])
        whole = self.is_whole and max(-least, most) < MAX_EXACT
        return Numeric(name="", lower=lower, upper=upper, atoms=tuple(atoms.tolist()), whole=whole)

    def _ties(self) -> Floats:
        """The heavy ones, and those that stand out from their neighbours more than rounding explains."""
        counts = self.counts
        tied = np.flatnonzero(counts > max(3, LIGHTEST_ATOM * counts.sum()))
        around = sliding_window_view(np.pad(counts, NEIGHBOURS, mode="reflect"), 2 * NEIGHBOURS + 1)
        usual = np.median(around[tied], axis=1)
        is_end = np.isin(tied, [0, len(counts) - 1])
        stands_out = counts[tied] >= np.where(is_end, 2 + 2 * usual, 6 + 4 * usual)
        stands_out |= counts[tied] >= max(COMMON_TIE * counts.sum(), 10)
        # Whole numbers that crowd against a heavy least one are too coarse for a density.
        is_common = (counts > max(3, COARSE_CELL * counts.sum())) & (
            self.values == self.values[0] + np.arange(len(counts))
        )
        stands_out |= (
            np.logical_and.accumulate(is_common)[tied] & (self.values[0] in self.heavy_ties) & self.is_whole
        )
        tied = tied[stands_out | np.isin(self.values[tied], self.heavy_ties)]
        return np.sort(self.values[tied[np.argsort(-counts[tied], kind="stable")[:FEW_VALUES]]])

    def without_wild(self) -> "Tally":
        """Without the few rows that lie beyond a gap which no tail of the other values explains."""
        values, counts = self
        if counts.sum() < FEWEST_ROWS:
            return self
        most = min(MOST_WILD, 1 + counts.sum() // 100)
        below, above = ((side.cumsum() <= most).sum() for side in (counts, counts[::-1]))
        for first in range(below, -1, -1):
            for stop in range(len(values) - above, len(values) + 1):
                if stop - first >= 2 and self._ends_in_gaps(first, stop):
                    return Tally(values[first:stop], counts[first:stop])
        return self

    def _ends_in_gaps(self, first: int, stop: int) -> bool:
        """Whether the values next to this stretch are wild. A gap must be wide even after a log, if one fits."""
        rest = self.values[first:stop]
        pairs = np.array([self.values[at - 1 : at + 1] for at in (first, stop) if 0 < at < len(self.values)])
        if not len(pairs) or np.diff(pairs).min() <= rest[-1] - rest[0]:
            return False
        if np.diff(pairs).min() > WILD_ANYWAY * (rest[-1] - rest[0]):
            return True
        bend = likeliest_scale(Numeric(name=""), rest, np.ones(len(rest))).bend
        line = bend._replace(low=-np.inf, high=np.inf).to_line
        return bool(np.diff(line(pairs)).min() > (4 + 400 / len(rest)) * line(rest).std())
