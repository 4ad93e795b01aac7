"""Quantiles from a CDF, for many states at once and in few evaluations.

Each wanted quantile has a bracket, which closes by false position on the normal scores of the CDF. An evaluation
gives every draw's CDF, so quantiles whose brackets coincide share it.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from mixexp.columns import Column, Levelled, is_discrete
from mixexp.probability.quadrature import Line
from mixexp.probability.summation import LARGEST_COUNT, SLACK
from mixexp.support.arrays import Booleans, Floats, Integers

MOST_ROUNDS = 200
# Normal scores are held within this, so that a flat tail is bisected.
FARTHEST = 6.0
# In the line's coordinate.
NARROWEST = 1e-12

Curves = Callable[[Floats, Integers], Floats]
"""From values and their states' positions to some rising functions there, shape (functions, values)."""


def quantiles(column: Column, line: Line, curves: Curves, shares: Floats, tolerance: float) -> Floats:
    """The least value at which each function reaches each share. `shares` has shape (functions, states, shares).

    A discrete column's quantile is its code, less the unused part of that code's probability.
    """
    search = _Search(column, line, shares)
    for _ in range(MOST_ROUNDS):
        if not (open_ := search.unsettled(tolerance))[0].size:
            break
        function, state, _ = open_
        proposals = search.proposals(open_)
        # One evaluation for each bracket, at the middle one of the values that it was asked for.
        order = np.lexsort([proposals, state])
        is_first = np.append(True, (np.diff(state[order]) != 0) | _differs(search.ends[0][open_][order]))
        firsts, bracket = np.flatnonzero(is_first), np.empty(len(order), dtype=np.int64)
        bracket[order] = is_first.cumsum() - 1
        chosen = order[(firsts + np.append(firsts[1:], len(order))) // 2]
        heights = curves(proposals[chosen], state[chosen])
        search.narrow(open_, proposals[chosen][bracket], heights[function, bracket])
    return search.result()


def _differs(values: Floats) -> Booleans:
    return np.asarray(values[1:] != values[:-1])


class _Search:
    """Arrays have the lower and the upper end of each bracket on their first axis."""

    def __init__(self, column: Column, line: Line, shares: Floats) -> None:
        self.line, self.shares, self.is_discrete = line, shares, is_discrete(column)
        last = column.size - 1 if isinstance(column, Levelled) else LARGEST_COUNT
        self.ends, self.heights, self.gaps = (
            np.multiply.outer(pair, np.ones(shares.shape))
            for pair in ([-1, last] if self.is_discrete else [-np.inf, np.inf], [0, 1], [-FARTHEST, FARTHEST])
        )
        self.places = self._coordinates(self.ends)
        # What false position goes by. Until an end is evaluated, it is that of a normal as wide as the data.
        self.pulls = np.stack([np.minimum(self.places[0], -2), np.maximum(self.places[1], 2)])
        self.last_moved = np.full(shares.shape, -1)
        # A CDF jumps at an atom, so it is evaluated there and just below before anywhere else.
        self.marks = np.sort([-np.inf, *line.atoms, *np.nextafter(line.atoms, -np.inf), np.inf])

    def _coordinates(self, values: Floats) -> Floats:
        lower, upper = self.line.values(np.array([-1, 1]) * self.line.reach)
        with np.errstate(divide="ignore"):
            return self.line.coordinates(values.clip(lower, upper)).clip(-self.line.reach, self.line.reach)

    def _has_mark(self, lower: Floats, upper: Floats) -> Booleans:
        return np.asarray(self.marks.searchsorted(lower, side="right") < self.marks.searchsorted(upper))

    def unsettled(self, tolerance: float) -> tuple[Integers, ...]:
        (lower, upper), (below, above) = self.ends, self.gaps
        if self.is_discrete:
            return np.nonzero(upper - lower > 1)
        is_wide = (np.minimum(-below, above) > tolerance) & (above - below > tolerance**0.5)
        is_wide &= (self.places[1] - self.places[0] > NARROWEST) & (np.nextafter(lower, upper) < upper)
        return np.nonzero(is_wide | self._has_mark(lower, upper))

    def proposals(self, open_: tuple[Integers, ...]) -> Floats:
        (lower, upper), (left, right), (below, above) = (
            np.array([a[0][open_], a[1][open_]]) for a in (self.ends, self.places, self.pulls)
        )
        values = self.line.values(left + (right - left) * (below / (below - above)).clip(1e-6, 1 - 1e-6))
        if self.is_discrete:
            return np.asarray(np.rint(values).clip(lower + 1, upper - 1))
        first, last = self.marks.searchsorted(lower, side="right"), self.marks.searchsorted(upper) - 1
        mark = self.marks[np.minimum(np.maximum(self.marks.searchsorted(values), first), last)]
        return np.where(
            first <= last, mark, values.clip(np.nextafter(lower, upper), np.nextafter(upper, lower))
        )

    def narrow(self, open_: tuple[Integers, ...], values: Floats, heights: Floats) -> None:
        shares = self.shares[open_]
        side = (heights >= shares - SLACK).astype(int)
        gaps = (ndtri(heights.clip(0, 1)) - ndtri(shares)).clip(-FARTHEST, FARTHEST)
        self.ends[side, *open_], self.places[side, *open_] = values, self._coordinates(values)
        self.heights[side, *open_], self.gaps[side, *open_] = heights, gaps
        self.pulls[side, *open_] = np.where(side, np.maximum(gaps, 1e-15), np.minimum(gaps, -1e-15))
        # The Illinois rule: an end that stays twice running pulls half as hard.
        self.pulls[1 - side, *open_] /= 1 + (side == self.last_moved[open_])
        self.last_moved[open_] = side
        for end in self.ends:
            end[open_] += 0 * heights  # an undefined CDF ends the search

    def result(self) -> Floats:
        (lower, upper), (left, right), (below, above) = self.ends, self.places, self.gaps
        with np.errstate(invalid="ignore", divide="ignore"):
            if self.is_discrete:
                unused = (self.heights[1] - self.shares) / (self.heights[1] - self.heights[0])
                return np.asarray(upper - np.nan_to_num(unused).clip(0, 1 - 1e-6))
            between = self.line.values(
                left + (right - left) * np.nan_to_num(below / (below - above)).clip(0, 1)
            )
        return np.where(np.isin(upper, self.line.atoms), upper, between.clip(lower, upper))
