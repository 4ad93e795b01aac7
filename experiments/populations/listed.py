"""A discrete truth that is held as the list of its cells."""

from collections.abc import Sequence

import numpy as np

from mixexp.columns import Column
from mixexp.data import Data
from mixexp.estimators.frequency import Shares
from mixexp.experiments.populations.base import Truth
from mixexp.support.arrays import Floats


class ListedTruth(Shares, Truth):
    """Distinct cells in sorted order, with positive weights that need not be whole numbers."""

    def __init__(self, columns: Sequence[Column], cells: Floats, weights: Floats) -> None:
        self.columns = tuple(columns)
        self.cells = cells
        self.shares = weights / weights.sum()

    def draw_data(self, n: int, rng: np.random.Generator) -> Data:
        counts = rng.multinomial(n, self.shares)
        return Data(self.columns, self.cells[counts > 0], counts[counts > 0])
