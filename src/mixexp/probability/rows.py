"""Rows of codes with some columns summed out. A state is a row that has only the given columns."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from mixexp.columns import Column, Levelled, is_discrete, positions
from mixexp.data import Data, distinct_rows, keeping
from mixexp.density import Density
from mixexp.support.arrays import Booleans, Floats, Integers, blocks, choose_in_groups, normalized
from mixexp.support.errors import MixexpError

COUNT_TAIL = 1e-7
MAX_COUNT = 1_000_000


class Answer(NamedTuple):
    estimate: Floats
    """Of the posterior predictive distribution, for each row. NaN where it is undefined."""

    draws: Floats
    """The same quantity under each draw, shape (draws, rows)."""


def pooled(draws: Floats, weights: Floats) -> Answer:
    with np.errstate(invalid="ignore"):
        return Answer((draws * weights).sum(axis=0, where=weights != 0), draws)


def state_blocks(count: int, density: Density) -> Iterator[slice]:
    """Of as many states as a `Distribution` may be asked to hold."""
    return blocks(count, int(8 * max(density.draws, 120) * density.state_cost))


def by_pattern(marked: Booleans) -> Iterator[tuple[Integers, Booleans]]:
    """Groups of rows that have the same columns marked: the rows' positions, and those marks."""
    _, which = distinct_rows(np.packbits(marked, axis=1).astype(float))
    for members in np.split(np.argsort(which, kind="stable"), np.bincount(which).cumsum())[:-1]:
        yield members, marked[members[0]]


def with_values(states: Floats, column: int, values: Floats) -> Floats:
    """Each state with each value of a column, the value varying fastest."""
    rows = np.repeat(states, len(values), axis=0)
    rows[:, column] = np.tile(values, len(states))
    return rows


def corners(columns: Sequence[Column], rows: Floats) -> Iterator[tuple[Floats, Floats]]:
    """Rows of whole codes, with weights, that interpolate rows whose discrete codes are fractional.

    These are the corners of the simplex around each row, so k fractions need k + 1 of them, not 2^k.
    """
    fractions = np.nan_to_num(rows % 1) * [is_discrete(column) for column in columns]
    steps = -np.sort(-fractions, axis=1)[:, : np.count_nonzero(fractions, axis=1).max(initial=0)]
    for above, below in pairwise([np.ones(len(rows)), *steps.T, np.zeros(len(rows))]):
        yield np.where(fractions > 0, np.floor(rows), rows) + (fractions > below[:, None]), above - below


def log_marginal(density: Density, states: Floats) -> Floats:
    """The log probability of each state in each draw. Rows that share a state share the work."""
    distinct, which = distinct_rows(states)
    known = ~np.isnan(distinct).all(axis=1)
    result = np.zeros((density.draws, len(distinct)))
    if known.any():
        result[:, known] = density.log_prob(distinct[known])
    return result.take(which, axis=1)


def draw_weights(log_marginals: Floats) -> Floats:
    """The draws' weights in a ratio of two posterior means. NaN for a state that no draw allows."""
    return normalized(log_marginals, axis=0)


def choose_draws(density: Density, states: Floats, rng: np.random.Generator) -> Integers:
    """A posterior draw for each row, in proportion to the probability that it gives the state."""
    distinct, which = distinct_rows(states)
    draws, shares = np.empty(len(states), dtype=np.int64), rng.random(len(states))
    for block in blocks(len(distinct), density.draws):
        members = (which >= block.start) & (which < block.stop)
        weights = draw_weights(log_marginal(density, distinct[block])).T
        draws[members] = choose_in_groups(weights, which[members] - block.start, shares[members])
    return draws


def required_columns(density: Density) -> list[int]:
    """The columns that cannot be summed out: those given in the one conditional that was estimated."""
    return positions(density.columns, density.only.given) if density.only else []


def informative(density: Density, data: Data) -> Data:
    """The rows that a fit learns from: for one conditional, those that have its target."""
    if density.only is None:
        return data
    kept = ~np.isnan(data.rows[:, positions(data.columns, [density.only.target])[0]])
    return data.where(kept)


def typical_states(data: Data, given: Sequence[int], most: int) -> Data:
    """The data's complete states with their counts, thinned evenly to about so many."""
    complete = data.where(~np.isnan(data.rows[:, given]).any(axis=1))
    states = complete.with_rows(data.columns, keeping(complete.rows, given))
    if len(states.rows) <= most:
        return states
    chosen = states.spread(most)
    return Data.from_rows(data.columns, states.rows[chosen])


def log_mean_probs(density: Density, states: Floats, column: int, codes: Floats) -> Floats:
    """The log posterior mean probability of each state together with each code: shape (states, codes)."""
    return density.log_mean_prob(with_values(states, column, codes)).reshape(len(states), len(codes))


def support(density: Density, data: Data, states: Floats, column: int, tail: float = COUNT_TAIL) -> Floats:
    """A discrete column's codes. A count's go on until less than `tail` lies beyond them in every state."""
    if isinstance(kind := density.columns[column], Levelled):
        return kind.codes()
    needed = int(np.fmax.reduce(data.rows[:, column], initial=0)) + 1
    for block in blocks(len(states), 10 * needed * len(data.columns)):
        logs = np.empty((len(states[block]), 0))
        # A thin tail is believed only once a stretch beyond it has been seen to be empty.
        while (length := int(1.3 * needed) + 3) > logs.shape[1]:
            if length > MAX_COUNT:
                raise MixexpError(
                    f"The count '{kind.name}' spreads over more than {MAX_COUNT:,} values, too many to sum "
                    "over. Fit it as continuous or semicontinuous."
                )
            codes = np.arange(logs.shape[1], length, dtype=float)
            logs = np.hstack([logs, log_mean_probs(density, states[block], column, codes)])
            beyond = normalized(logs, axis=1)[:, ::-1].cumsum(axis=1)
            needed = max(needed, int((beyond > tail).sum(axis=1).max()))
    return np.arange(needed, dtype=float)
