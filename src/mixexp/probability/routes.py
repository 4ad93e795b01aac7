"""Three ways to a column's means, CDF and quantiles in some states: closed forms, summation and quadrature."""

from functools import cached_property
from typing import Protocol

import numpy as np

from mixexp.columns import Column, numbers_of
from mixexp.density import Distribution
from mixexp.probability import quantile_search
from mixexp.probability.quadrature import Curves, Line
from mixexp.probability.rows import Answer, draw_weights, pooled
from mixexp.probability.summation import Summation
from mixexp.support.arrays import Floats, Integers


class Route(Protocol):
    def means(self) -> Answer: ...

    def cdf(self, values: Floats, index: Integers) -> Answer:
        """At each value, in the state of that index."""

    def quantiles(self, shares: Floats, ranks: Integers | None) -> Answer:
        """With the shares on a last axis. The draws are all of them, or else those of these ranks."""


class Solved:
    def __init__(self, column: Column, line: Line, distribution: Distribution) -> None:
        self.column, self.line, self.distribution = column, line, distribution

    def works(self, for_mean: bool) -> bool:
        if for_mean:
            return self._means is not None
        return self.distribution.cdf(self.line.values(np.zeros(1)), np.zeros(1, dtype=np.int64)) is not None

    @cached_property
    def _means(self) -> Floats | None:
        return self.distribution.means()

    @cached_property
    def _weights(self) -> Floats:
        return draw_weights(self.distribution.log_states)

    def means(self) -> Answer:
        assert self._means is not None
        return pooled(self._means, self._weights)

    def cdf(self, values: Floats, index: Integers) -> Answer:
        draws = self.distribution.cdf(values, index)
        assert draws is not None
        return pooled(draws, self._weights[:, index])

    def quantiles(self, shares: Floats, ranks: Integers | None) -> Answer:
        """The k-th smallest of the draws' quantiles is where the k-th largest of their CDFs reaches the share."""

        def curves(values: Floats, index: Integers) -> Floats:
            estimate, draws = self.cdf(values, index)
            return np.vstack([estimate, draws if ranks is None else -np.sort(-draws.T, axis=1)[:, ranks].T])

        draws, states = self._weights.shape
        wanted = np.broadcast_to(
            shares, (1 + (draws if ranks is None else len(ranks)), states, shares.shape[-1])
        )
        found = quantile_search.quantiles(self.column, self.line, curves, wanted, self.distribution.tolerance)
        return Answer(found[0], found[1:])


class Summed:
    def __init__(self, summation: Summation, states: Floats) -> None:
        self.summation, self.states = summation, states

    def means(self) -> Answer:
        column = self.summation.density.columns[self.summation.position]
        return self.summation.expected(self.states, numbers_of(column, self.summation.middles))

    def cdf(self, values: Floats, index: Integers) -> Answer:
        return self.summation.cdf(self.states[index], values)

    def quantiles(self, shares: Floats, ranks: Integers | None) -> Answer:
        needed = self.summation.density.draws if ranks is None else int(ranks.max(initial=-1)) + 1
        parts = [self.summation.quantiles(self.states, share, needed) for share in shares]
        estimate, draws = (np.stack(each, axis=-1) for each in zip(*parts, strict=True))
        return Answer(estimate, _ranked(draws, ranks))


class Integrated:
    """Of a single state."""

    def __init__(self, curves: Curves) -> None:
        self.curves, self.weights = curves, curves.weights[:, None]

    def means(self) -> Answer:
        return pooled(self.curves.means[:, None], self.weights)

    def cdf(self, values: Floats, index: Integers) -> Answer:
        return pooled(self.curves.cdf(values).clip(0, 1), self.weights)

    def quantiles(self, shares: Floats, ranks: Integers | None) -> Answer:
        draws = self.curves.quantiles(shares.ravel())[:, None]
        return Answer(self.curves.pooled().quantiles(shares.ravel()), _ranked(draws, ranks))


def _ranked(draws: Floats, ranks: Integers | None) -> Floats:
    return draws if ranks is None else np.sort(draws, axis=0)[ranks]
