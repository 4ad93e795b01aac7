"""The rows that one chain is given, where the sample has survey weights or clusters."""

import numpy as np

from mixexp.columns import atoms_of, is_discrete, is_whole
from mixexp.data import Data, distinct_rows
from mixexp.support.arrays import Floats

# A value that a cluster repeats moves among so many neighbours on each side, or this share of all values if less.
NEIGHBOURS, SHARE_OF_VALUES = 10, 1 / 6


class ChainRows:
    """Each chain has its own choice, so that together they use all rows.

    A number that is fixed for each unit of a panel would let components collapse onto single units, so it is jittered.
    """

    def __init__(self, data: Data) -> None:
        self.data = data
        self.repeated = {
            j: values for j in range(len(data.columns)) if len(values := _repeated_in_clusters(data, j))
        }

    def draw(self, rng: np.random.Generator) -> Data:
        data = self.data.self_weighting(rng.random() if self.data.is_weighted else 0)
        if not self.repeated:
            return data
        rows = data.rows.repeat(data.counts, axis=0)
        for j, values in self.repeated.items():
            moved, last = np.isin(rows[:, j], values), len(values) - 1
            reach = min(NEIGHBOURS, SHARE_OF_VALUES * last)
            ranks = values.searchsorted(rows[moved, j]) + rng.uniform(-reach, reach, moved.sum())
            near = np.interp(last - np.abs(last - np.abs(ranks)), np.arange(len(values)), values)
            rows[moved, j] = np.rint(near) if is_whole(data.columns[j]) else near
        return Data.from_rows(data.columns, rows)


def _repeated_in_clusters(data: Data, j: int) -> Floats:
    """The values at which a column has a density, if most of them recur within their cluster. Otherwise none."""
    records, column = data.records, data.columns[j]
    if records.cluster is None or is_discrete(column):
        return np.empty(0)
    codes = data.rows[records.row, j]
    is_free = ~(np.isnan(codes) | np.isin(codes, atoms_of(column)))
    _, which = distinct_rows(np.column_stack([records.cluster, codes])[is_free])
    copies = np.bincount(which, records.count[is_free])
    return np.unique(codes[is_free]) if copies @ (copies > 1) > copies.sum() / 2 else np.empty(0)
