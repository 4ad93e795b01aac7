"""A discrete truth that is held as the list of its cells."""

from collections.abc import Sequence

import numpy as np

from mixexp.arrays import Floats
from mixexp.columns import Column
from mixexp.data import Data, distinct_rows
from mixexp.experiments.populations.base import Truth


class ListedTruth(Truth):
    """Distinct rows in sorted order, each with a positive probability."""

    def __init__(self, columns: Sequence[Column], rows: Floats, weights: Floats) -> None:
        self.columns = tuple(columns)
        self.rows = rows
        self.probabilities = weights / weights.sum()

    def log_prob(self, rows: Floats) -> Floats:
        result = np.empty(len(rows))
        patterns, pattern_of = distinct_rows(np.isnan(rows).astype(float))
        for index, pattern in enumerate(patterns):
            asked, kept = pattern_of == index, pattern == 0
            distinct, which = distinct_rows(np.vstack([self.rows, rows[asked]])[:, kept])
            totals = np.bincount(which[: len(self.rows)], self.probabilities, len(distinct))
            result[asked] = totals[which[len(self.rows) :]]
        with np.errstate(divide="ignore"):
            return np.log(result)[None]

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        return self.rows[rng.choice(len(self.rows), size=n, p=self.probabilities)]

    def draw_data(self, n: int, rng: np.random.Generator) -> Data:
        counts = rng.multinomial(n, self.probabilities)
        return Data(self.columns, self.rows[counts > 0], counts[counts > 0])
