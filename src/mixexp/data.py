"""A sample as estimators see it: distinct rows of codes, with counts."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from mixexp.columns import Column
from mixexp.design import Design, rounded_in_turn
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
    design : Design, optional
        Its clusters and survey weights, if it has any. `weights` gives each distinct row's total weight.

    Examples
    --------
    >>> data = mixexp.Data.from_rows([Count(name="visits")], [[2], [0], [2]])
    >>> data.rows.tolist(), data.counts.tolist(), data.n
    ([[0.0], [2.0]], [1, 2], 3)
    """

    columns: tuple[Column, ...]
    rows: Floats
    counts: Integers
    design: Design | None = None

    @classmethod
    def from_rows(
        cls,
        columns: Sequence[Column],
        rows: Floats,
        counts: Integers | None = None,
        *,
        clusters: Integers | None = None,
        weights: Floats | None = None,
    ) -> Self:
        """From rows of codes in any order, each of which occurs once or `counts` times.

        `clusters` number the units whose rows depend on each other, and `weights` are survey weights.
        """
        if counts is not None and not np.all((np.asarray(counts) >= 0) & (np.mod(counts, 1) == 0)):
            raise MixexpError(
                "Counts of rows must be whole numbers from 0. Give survey weights as `weights`."
            )
        distinct, which = distinct_rows(np.asarray(rows, dtype=float))
        counts = np.ones(len(which), dtype=np.int64) if counts is None else np.asarray(counts, np.int64)
        if weights is not None:
            if not np.all(np.isfinite(weights := np.asarray(weights, float)) & (weights >= 0)):
                raise MixexpError("Survey weights must be numbers from 0.")
            counts = counts * (weights > 0)
        totals = np.bincount(which, counts, len(distinct)).astype(np.int64)
        design = _design((totals > 0).cumsum()[which] - 1, counts, clusters, weights)
        return cls(tuple(columns), distinct[totals > 0], totals[totals > 0], design)

    @property
    def records(self) -> Design:
        """Its design, or that of a simple random sample."""
        return self.design or Design(np.arange(len(self.rows)), self.counts, np.ones(len(self.rows)))

    @property
    def weights(self) -> Floats:
        """The total weight of each distinct row. Without survey weights, its count."""
        records = self.records
        return np.bincount(records.row, records.totals, len(self.rows)).astype(float)

    @property
    def is_weighted(self) -> bool:
        return self.design is not None and self.design.is_weighted

    @property
    def n(self) -> int:
        return int(self.counts.sum())

    def spread(self, count: int) -> Integers:
        """The positions of the rows at so many evenly spaced quantiles of the sorted sample."""
        totals = self.weights.cumsum()
        return np.asarray(np.searchsorted(totals, (np.arange(count) + 0.5) * totals[-1] / count))

    @property
    def missing_values(self) -> int:
        return int(np.isnan(self.rows).sum(axis=1) @ self.counts)

    def with_counts(self, counts: Integers) -> Self:
        """A simple random sample of each distinct row so many times, and without those that get none."""
        kept = slice(None) if counts.all() else counts > 0  # which spares a copy
        return type(self)(self.columns, self.rows[kept], counts[kept])

    def part(self, counts: Integers) -> Self:
        """So many of each record, with their clusters and weights."""
        if self.design is None:
            return self.with_counts(counts)
        return self._of_records(self.columns, self.rows, counts)

    def where(self, kept: ArrayLike) -> Self:
        """Only these distinct rows."""
        return self.part(self.records.count * np.asarray(kept)[self.records.row])

    def with_rows(self, columns: Sequence[Column], rows: Floats) -> Self:
        """The same sample with each distinct row replaced."""
        return self._of_records(columns, rows, self.records.count)

    def _of_records(self, columns: Sequence[Column], rows: Floats, counts: Integers) -> Self:
        if (design := self.design) is None:
            return self.from_rows(columns, rows, counts)
        return self.from_rows(
            columns, rows[design.row], counts, clusters=design.cluster, weights=design.weight
        )

    def self_weighting(self, offset: float, size: float | None = None) -> Self:
        """Rows chosen in proportion to their weights, for methods that take none.

        By default there are as many as the effective sample size. Offsets from 0 to 1 give different choices.
        """
        if not self.is_weighted:
            return self.with_counts(self.counts)
        weights = self.weights
        counts = rounded_in_turn(weights * (size or self.records.expected.sum()) / weights.sum(), offset)
        for codes in self.rows.T:  # a column keeps two values, if it has them
            for _ in range(2):
                seen = np.unique(codes[(counts > 0) & ~np.isnan(codes)])
                if len(seen) < 2 and (others := weights * ~(np.isin(codes, seen) | np.isnan(codes))).any():
                    counts[others.argmax()] = 1
        return self.with_counts(counts)

    def tally(self, j: int) -> tuple[Floats, Floats]:
        """A column's distinct observed codes, and how often each occurs."""
        seen = ~np.isnan(self.rows[:, j])
        codes, which = np.unique(self.rows[seen, j], return_inverse=True)
        return codes, np.bincount(which, weights=self.counts[seen]).astype(float)

    def select(self, positions: Sequence[int]) -> Self:
        """The same sample on some of its columns."""
        return self.with_rows([self.columns[j] for j in positions], self.rows[:, positions])


def _design(
    row: Integers, counts: Integers, clusters: Integers | None, weights: Floats | None
) -> Design | None:
    """None for equal weights and one observation to a cluster."""
    if (clusters is None and weights is None) or not (used := counts > 0).any():
        return None
    row, counts = row[used], counts[used]
    weight, cluster = np.ones(len(row)), np.zeros(len(row), dtype=np.int64)
    if weights is not None:
        # In single precision, so that weights in other units give the very same sample.
        relative = weights[used] / weights[used].max()
        weight = (relative / np.average(relative, weights=counts)).astype(np.float32).astype(float)
    if clusters is not None:
        cluster = np.unique(np.asarray(clusters)[used], return_inverse=True)[1]
    is_clustered = clusters is not None and cluster.max() + 1 < counts.sum()
    records, which = distinct_rows(np.column_stack([row, cluster * is_clustered, weight]))
    design = Design(
        records[:, 0].astype(np.int64),
        np.bincount(which, counts).astype(np.int64),
        records[:, 2],
        records[:, 1].astype(np.int64) if is_clustered else None,
    )
    return design if is_clustered or design.is_weighted else None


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


def keeping(rows: Floats, kept: Collection[int]) -> Floats:
    """The rows with every other column summed out."""
    return np.where(np.isin(np.arange(rows.shape[1]), list(kept)), rows, np.nan)


def without(rows: Floats, dropped: Sequence[int]) -> Floats:
    return np.where(np.isin(np.arange(rows.shape[1]), dropped), np.nan, rows)
