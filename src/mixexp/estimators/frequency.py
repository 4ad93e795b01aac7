"""The frequency estimator: a cell's share of the sample."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from mixexp.bootstrap import Bootstrap
from mixexp.columns import Column, is_discrete
from mixexp.data import Data, distinct_rows
from mixexp.density import Axes, Density
from mixexp.estimate import Estimate
from mixexp.estimators.bootstrapped import Bootstrapped
from mixexp.estimators.missing import complete_rows, require_complete_rows
from mixexp.probability.rows import by_pattern
from mixexp.support.arrays import Floats, Integers
from mixexp.support.errors import MixexpError


class Frequency(Bootstrapped):
    """Each cell's share of the rows that have no missing value. For discrete columns only.

    Parameters
    ----------
    bootstrap : int, default 0
        So many draws of the Bayesian bootstrap, which give intervals.
    constraints : sequence of str, optional
        As for `Estimator`.

    Examples
    --------
    >>> mixexp.Frequency().fit(pd.DataFrame({"y": [0, 1, 1, 1]})).predict(target="y")["estimate"].tolist()
    [0.25, 0.75]
    """

    def check(self, columns: Sequence[Column]) -> None:
        for column in columns:
            if not is_discrete(column):
                raise MixexpError(
                    f"The frequency estimator needs discrete columns, and '{column.name}' is {column.kind}. "
                    "Leave that column out, declare it ordered, or use the kernel or a mixture."
                )

    def estimate(self, data: Data, seed: np.random.SeedSequence) -> Estimate:
        require_complete_rows(data, "The frequency estimator", least=1)
        return Estimate(self.bootstrap_parameters(seed))

    def density(self, data: Data, estimate: Estimate) -> Density:
        complete = complete_rows(data)
        bootstrap = self.replicates(complete, estimate)
        return ResampledShares(complete, bootstrap) if bootstrap else Shares(complete)


class Shares(Density):
    """The empirical distribution of a sample."""

    def __init__(self, data: Data) -> None:
        self.columns = data.columns
        self.cells = data.rows
        self.shares = data.weights / data.weights.sum()

    def log_prob(self, rows: Floats) -> Floats:
        return self._log_totals(rows, self.shares[:, None])

    def _log_totals(self, rows: Floats, shares: Floats) -> Floats:
        """From the cells' shares, of shape (cells, draws)."""
        found, cells = np.empty((shares.shape[1], len(rows))), np.arange(len(self.cells))
        for members, observed in by_pattern(~np.isnan(rows)):
            distinct, which = distinct_rows(np.vstack([self.cells, rows[members]])[:, observed])
            sums = sparse.csr_array(
                (np.ones(len(cells)), (which[cells], cells)), shape=(len(distinct), len(cells))
            )
            asked, place = np.unique(which[len(cells) :], return_inverse=True)
            found[:, members] = np.asarray(sums[asked] @ shares)[place].T
        with np.errstate(divide="ignore"):
            return np.log(found)

    def grid(self, axes: Axes) -> Floats:
        # A cell's place on an axis is its rank among the axis's values, or one more if it is not on it.
        shape, cell_places, axis_places = [], [], []
        for codes, axis in zip(self.cells.T, axes, strict=True):
            if axis is not None:
                values, ranks = np.unique(axis, return_inverse=True)
                shape.append(len(values) + 1)
                cell_places.append(np.where(np.isin(codes, values), values.searchsorted(codes), len(values)))
                axis_places.append(ranks)
        if not shape:
            return np.ones(())
        table = np.zeros(shape)
        np.add.at(table, tuple(cell_places), self.shares)
        return table[np.ix_(*axis_places)]

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        return self.cells[rng.choice(len(self.cells), n, p=self.shares)]


class ResampledShares(Shares):
    """The mean of its draws is the sample's own distribution."""

    def __init__(self, data: Data, bootstrap: Bootstrap) -> None:
        super().__init__(data)
        self.data, self.bootstrap, self.draws = data, bootstrap, bootstrap.draws

    @cached_property
    def _resampled(self) -> Floats:
        return np.asarray(self.shares[:, None] * self.bootstrap.multipliers)

    def log_prob(self, rows: Floats) -> Floats:
        return self._log_totals(rows, self._resampled)[self.bootstrap.replicate]

    def select(self, draws: Integers) -> "ResampledShares":
        return ResampledShares(self.data, self.bootstrap.with_draws(len(draws)))

    def stretches(self) -> list[int]:
        return []
