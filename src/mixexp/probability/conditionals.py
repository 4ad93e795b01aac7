"""Probabilities, means and quantiles of some columns given others, for any density."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from mixexp.columns import Column, Continuous, Levelled, is_discrete, is_whole
from mixexp.data import Data, distinct_rows, without
from mixexp.density import Density
from mixexp.probability.closed_forms import distribution_of
from mixexp.probability.intervals import range_of
from mixexp.probability.quadrature import Line, integrate
from mixexp.probability.routes import Integrated, Route, Solved, Summed
from mixexp.probability.rows import (
    Answer,
    by_pattern,
    draw_weights,
    log_marginal,
    pooled,
    state_blocks,
    with_values,
)
from mixexp.probability.summation import FEW_CODES, Summation
from mixexp.support.arrays import Floats, Integers, log_mean_exp


def probabilities(density: Density, rows: Floats, targets: Sequence[int]) -> Answer:
    """P(targets | the row's other values), as the ratio of two posterior means."""
    states = without(rows, targets)
    if np.isnan(states).all():
        draws = np.exp(density.log_prob(rows))
        return Answer(draws.mean(axis=0), draws)
    column = density.columns[targets[0]]
    if (
        len(targets) == 1
        and isinstance(column, Levelled)
        and column.size <= FEW_CODES
        and not density.is_exact(states)
    ):
        # Simulated apart from the rows, the states' probabilities would not be the sums of theirs.
        distinct, which = distinct_rows(states)
        logs = density.log_prob(with_values(distinct, targets[0], column.codes())).reshape(
            -1, len(distinct), column.size
        )
        log_states = (log_mean_exp(np.moveaxis(logs, -1, 0)) + np.log(column.size))[:, which]
        codes = rows[:, targets[0]]
        log_rows = np.where(np.isnan(codes), log_states, logs[:, which, np.nan_to_num(codes).astype(int)])
    else:
        log_rows, log_states = density.log_prob(rows), log_marginal(density, states)
    with np.errstate(invalid="ignore"):
        return pooled(np.exp(log_rows - log_states), draw_weights(log_states))


def is_log_mapped(column: Column) -> bool:
    return isinstance(column, Continuous) and (column.lower is None) != (column.upper is None)


class Target:
    """One column's distribution given states, in which that column is NaN."""

    def __init__(self, density: Density, data: Data, position: int) -> None:
        self.density, self.data, self.position = density, data, position
        self.column = data.columns[position]
        self.is_discrete = is_discrete(self.column)

    @cached_property
    def line(self) -> Line:
        return Line(self.data, self.position)

    @cached_property
    def summation(self) -> Summation:
        return Summation(self.density, self.data, self.position)

    def _routes(self, states: Floats, for_mean: bool = False) -> Iterator[tuple[Integers, Route]]:
        """Groups of the states, each with the quickest way to its answers."""
        for alike, _ in by_pattern(np.isnan(states)):
            for members in (alike[block] for block in state_blocks(len(alike), self.density)):
                found = distribution_of(self.density, states[members], self.position)
                if found and (solved := Solved(self.column, self.line, found)).works(for_mean):
                    yield members, solved
                elif self.is_discrete:
                    for part in self.summation.blocks(len(members)):
                        yield members[part], Summed(self.summation, states[members[part]])
                else:
                    for one in members[:, None]:
                        yield one, Integrated(integrate(self.density, self.line, states[one[0]], for_mean))

    def _gathered(self, states: Floats, answer: Callable[[Route], Answer], for_mean: bool = False) -> Answer:
        parts = [(members, answer(route)) for members, route in self._routes(states, for_mean)]
        order = np.argsort(np.concatenate([members for members, _ in parts]))
        return Answer(
            np.concatenate([own.estimate for _, own in parts])[order],
            np.concatenate([own.draws for _, own in parts], axis=1)[:, order],
        )

    def means(self, states: Floats) -> Answer:
        estimate, draws = self._gathered(states, lambda route: route.means(), for_mean=True)
        if is_log_mapped(self.column):
            # The predictive mean is infinite in theory: one near-empty, wide component dominates the average.
            estimate = np.where(np.isnan(estimate), np.nan, np.median(draws, axis=0))
        return Answer(estimate, draws)

    def expected(self, states: Floats, values: Floats) -> Answer:
        """Of a value for each of a discrete column's levels, or for each of a count's runs."""
        return self.summation.expected(states, values)

    def quantiles(
        self, states: Floats, shares: ArrayLike, ranks: Integers | None = None, widen: bool = False
    ) -> Answer:
        """Each state at each share, in codes that are yet to be `rounded`.

        With `ranks`, the draws are only those order statistics, which is quicker. With `widen`, they are spread for the
        sample's design as much as the CDF at the estimate must be.
        """

        def answer(route: Route) -> Answer:
            found = route.quantiles(np.ravel(shares), ranks)
            return self._widened(route, found) if widen else found

        estimate, draws = self._gathered(states, answer)
        return Answer(estimate.ravel(), draws.reshape(len(draws), estimate.size))

    def _widened(self, route: Route, answer: Answer) -> Answer:
        (estimate, draws), widths = answer, np.ones(answer.estimate.shape)
        if self.density.sandwich is None or not (len(draws) and (known := np.isfinite(estimate)).any()):
            return answer
        values = self.rounded(estimate - 0.5 * self.is_discrete)[known]
        if isinstance(self.column, Levelled):  # the CDF at the last level is one in every draw
            values = values.clip(max=max(self.column.size - 2, 0))
        cdfs = route.cdf(self._cell_ends(values), np.nonzero(known)[0]).draws
        widths[known] = self.density.sandwich.widths(cdfs, cdfs)
        return Answer(estimate, estimate + widths * (draws - estimate))

    def rounded(self, quantiles: Floats) -> Floats:
        """Until then, they have fractions, so that they can be widened even where all draws have the same code."""
        if not self.is_discrete:
            inside = quantiles.clip(*range_of(self.column)[:2])
            return np.rint(inside) if is_whole(self.column) else inside
        last = self.column.size - 1 if isinstance(self.column, Levelled) else None
        return np.asarray(np.abs(np.ceil(quantiles).clip(0, last)))  # not -0

    def _cell_ends(self, values: Floats) -> Floats:
        return values + (is_whole(self.column) and not self.is_discrete) / 2

    def cdf(self, rows: Floats) -> Answer:
        """The probability that the column is at most its value in each row."""
        (states, which), values = (
            distinct_rows(without(rows, [self.position])),
            self._cell_ends(rows[:, self.position]),
        )
        answer = Answer(np.empty(len(rows)), np.empty((self.density.draws, len(rows))))
        for members, route in self._routes(states):
            own = np.flatnonzero(np.isin(which, members))
            answer.estimate[own], answer.draws[:, own] = route.cdf(
                values[own], members.searchsorted(which[own])
            )
        return answer

    def predictive_cdf(self, states: Floats, values: Floats) -> Floats:
        """Shape (states, values)."""
        result = np.empty((len(states), len(values)))
        for members, route in self._routes(states):
            for k, value in enumerate(values):
                result[members, k] = route.cdf(np.full(len(members), value), np.arange(len(members))).estimate
        return result

    def predictive_quantiles(self, states: Floats, shares: Floats) -> Floats:
        """Of a continuous column, at each row's own share."""
        distinct, which = distinct_rows(states)
        values = np.empty(len(states))
        # One quadrature serves any number of shares, and costs about as much as solving for thirty.
        if len(states) < 30 * len(distinct) and isinstance(next(self._routes(states[:1]))[1], Solved):
            for members, route in self._routes(states):
                values[members] = route.quantiles(shares[members, None], np.arange(0)).estimate[:, 0]
            return values
        groups = np.split(np.argsort(which, kind="stable"), np.bincount(which).cumsum()[:-1])
        for state, members in zip(distinct, groups, strict=True):
            values[members] = integrate(self.density, self.line, state).pooled().quantiles(shares[members])[0]
        return values
