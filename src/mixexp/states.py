"""States: rows of codes in which only the given columns have values."""

from collections.abc import Sequence

import numpy as np

from mixexp.arrays import Floats, blocks
from mixexp.columns import Levelled, positions
from mixexp.data import Data, distinct_rows
from mixexp.density import Density
from mixexp.errors import MixexpError

COUNT_TAIL = 1e-9
MAX_COUNT = 2**21


def keeping(rows: Floats, kept: Sequence[int]) -> Floats:
    """The rows with every other column summed out."""
    return np.where(np.isin(np.arange(rows.shape[1]), kept), rows, np.nan)


def without(rows: Floats, dropped: Sequence[int]) -> Floats:
    return np.where(np.isin(np.arange(rows.shape[1]), dropped), np.nan, rows)


def with_values(states: Floats, column: int, values: Floats) -> Floats:
    """Each state with each value of a column, the value varying fastest."""
    rows = np.repeat(states, len(values), axis=0)
    rows[:, column] = np.tile(values, len(states))
    return rows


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
    with np.errstate(invalid="ignore"):
        weights = np.exp(log_marginals - log_marginals.max(axis=0))
    return np.asarray(weights / weights.sum(axis=0))


def required_columns(density: Density) -> list[int]:
    """The columns that cannot be summed out: those given in the one conditional that was estimated."""
    return positions(density.columns, density.only.given) if density.only else []


def typical_states(data: Data, given: Sequence[int], most: int) -> Data:
    """The data's complete states with their counts, thinned evenly to about so many."""
    complete = ~np.isnan(data.rows[:, given]).any(axis=1)
    states = Data.from_rows(data.columns, keeping(data.rows[complete], given), data.counts[complete])
    if len(states.rows) <= most:
        return states
    chosen = np.searchsorted(states.counts.cumsum(), (np.arange(most) + 0.5) * states.n / most)
    return Data.from_rows(data.columns, states.rows[chosen])


def mean_masses(density: Density, states: Floats, column: int, codes: Floats) -> Floats:
    """The posterior predictive probabilities of some codes, scaled to sum to one in each state."""
    logs = density.log_mean_prob(with_values(states, column, codes)).reshape(len(states), len(codes))
    with np.errstate(invalid="ignore"):
        masses = np.exp(logs - logs.max(axis=1, keepdims=True))
    return np.asarray(masses / masses.sum(axis=1, keepdims=True))


def support(density: Density, data: Data, states: Floats, column: int, tail: float = COUNT_TAIL) -> Floats:
    """A discrete column's codes. A count's go on until less than `tail` lies beyond them in every state."""
    kind = density.columns[column]
    if isinstance(kind, Levelled):
        return kind.codes()
    needed = int(np.fmax.reduce(data.rows[:, column], initial=0)) + 1
    length = 2 * needed + 8
    while length <= MAX_COUNT:
        codes = np.arange(length, dtype=float)
        for block in blocks(len(states), length * len(data.columns)):
            beyond = mean_masses(density, states[block], column, codes)[:, ::-1].cumsum(axis=1)
            needed = max(needed, int((beyond > tail).sum(axis=1).max()))
        if needed <= 0.75 * length:
            return codes[:needed]
        length *= 2
    raise MixexpError(
        f"The count '{kind.name}' spreads over more than {MAX_COUNT // 2:,} values, too many to sum over. "
        "Fit it as continuous or semicontinuous."
    )
