"""A sample as estimators see it: distinct rows of codes, with counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from mixexp.columns import Column
from mixexp.support.arrays import Floats, Integers
from mixexp.support.errors import MixexpError


@dataclass(frozen=True, eq=False)
class Data:
    """A sample as estimators see it. `from_rows` makes one.

    Attributes
    ----------
    columns : tuple of Column
    rows : ndarray of shape (distinct rows, columns)
        Codes, in sorted order, so that the order of a file's rows never changes a fit. NaN is missing.
    counts : ndarray of int
        The frequency of each row. `n` is their sum.

    Examples
    --------
    >>> data = mixexp.Data.from_rows([Count(name="visits")], [[2], [0], [2]])
    >>> data.rows.tolist(), data.counts.tolist(), data.n
    ([[0.0], [2.0]], [1, 2], 3)
    """

    columns: tuple[Column, ...]
    rows: Floats
    counts: Integers

    @classmethod
    def from_rows(cls, columns: Sequence[Column], rows: Floats, counts: Integers | None = None) -> Self:
        """From rows of codes in any order, each of which occurs once or `counts` times."""
        if counts is not None and not np.all((np.asarray(counts) >= 0) & (np.mod(counts, 1) == 0)):
            raise MixexpError("Counts of rows must be whole numbers from 0. Weights are not supported.")
        distinct, which = distinct_rows(np.asarray(rows, dtype=float))
        totals = np.bincount(which, weights=counts, minlength=len(distinct)).astype(np.int64)
        return cls(tuple(columns), distinct[totals > 0], totals[totals > 0])

    @property
    def n(self) -> int:
        return int(self.counts.sum())

    def spread(self, count: int) -> Integers:
        """The positions of the rows at so many evenly spaced quantiles of the sorted sample."""
        return np.searchsorted(self.counts.cumsum(), (np.arange(count) + 0.5) * self.n / count)

    @property
    def missing_values(self) -> int:
        return int(np.isnan(self.rows).sum(axis=1) @ self.counts)

    def with_counts(self, counts: Integers) -> Self:
        """A part of the sample: each distinct row so many times, and without those that get none."""
        return type(self)(self.columns, self.rows[counts > 0], counts[counts > 0])

    def tally(self, j: int) -> tuple[Floats, Floats]:
        """A column's distinct observed codes, and how often each occurs."""
        seen = ~np.isnan(self.rows[:, j])
        codes, which = np.unique(self.rows[seen, j], return_inverse=True)
        return codes, np.bincount(which, weights=self.counts[seen]).astype(float)

    def select(self, positions: Sequence[int]) -> Self:
        """The same sample on some of its columns."""
        return self.from_rows([self.columns[j] for j in positions], self.rows[:, positions], self.counts)


def distinct_rows(rows: Floats) -> tuple[Floats, Integers]:
    """The sorted distinct rows, NaN equal to NaN, and the position among them of each row."""
    order = np.lexsort(rows.T[::-1]) if rows.shape[1] else np.arange(len(rows))
    ranked = rows[order]
    same = (ranked[1:] == ranked[:-1]) | (np.isnan(ranked[1:]) & np.isnan(ranked[:-1]))
    is_new = np.ones(len(rows), dtype=bool)
    is_new[1:] = ~same.all(axis=1)
    which = np.empty(len(rows), dtype=np.int64)
    which[order] = is_new.cumsum() - 1
    return ranked[is_new], which
