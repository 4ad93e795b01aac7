"""Tables of probabilities, densities, means and quantiles with credible intervals, a block at a time."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from multiprocessing.pool import ThreadPool
from pathlib import Path

import numpy as np
import pandas as pd

from mixexp.columns import Count, bins_of, is_discrete
from mixexp.data import Data, distinct_rows
from mixexp.density import Density, grid_rows
from mixexp.prediction.query_rows import Notes, Queries, list_states, observed_axis, present, read_queries
from mixexp.prediction.request import Request
from mixexp.probability.conditionals import Target, is_log_mapped, probabilities
from mixexp.probability.intervals import DENSITY, PROBABILITY, interval_of, range_of, ranks_of, widened
from mixexp.probability.rows import (
    corners,
    informative,
    required_columns,
    state_blocks,
    support,
    typical_states,
)
from mixexp.support.arrays import Floats, blocks
from mixexp.support.cores import usable_cores
from mixexp.support.errors import MixexpError
from mixexp.tables.encoding import decode, decode_rows, describe
from mixexp.tables.raw_column import source_of
from mixexp.tables.read import Table, read_blocks

logger = logging.getLogger(__name__)

READ_ROWS = 100_000
LISTED_COUNT_TAIL = 1e-6
MAX_TARGET_CELLS = 1_000_000
# Each holds a block of states, which takes up to about 60 MB.
MOST_THREADS = 4


def predict(
    density: Density, data: Data, request: Request, table: Table | None, all_states: bool, plot: Path | None
) -> Iterator[pd.DataFrame]:
    frames = _answers(density, data, request, table, all_states)
    if plot is None:
        return frames
    from mixexp.prediction.plot import plotted

    return plotted(frames, data.columns, request, plot)


def _answers(
    density: Density, data: Data, request: Request, table: Table | None, all_states: bool
) -> Iterator[pd.DataFrame]:
    notes = Notes()
    if table is None:
        everything = list(range(len(data.columns)))
        listed = request.given if request.targets else everything
        open_targets = [] if request.is_summary else request.targets
        request = replace(request, targets=request.targets or everything)
        parts = list_states(data, request.targets, listed, all_states, READ_ROWS)
    elif all_states:
        raise MixexpError("Ask either for all states or for a table of rows, not for both.")
    else:
        frames = read_blocks(table, READ_ROWS)
        first = next(frames)
        request, open_targets = _fit_to_table(request, data, first)
        stated = [] if request.is_summary else [j for j in request.targets if j not in open_targets]
        seen = informative(density, data)
        parts = (
            read_queries(seen, f, stated, request.given, notes, request.cdf) for f in chain([first], frames)
        )
    predictor = Answerer(density, data, request, open_targets, notes)
    # Unlike concurrent.futures, this pool lets Ctrl-C through without waiting for the blocks under way.
    with ThreadPool(min(usable_cores(), MOST_THREADS)) as pool:
        for queries in parts:
            yield from predictor.tables(queries, pool)
    notes.report()


def _fit_to_table(request: Request, data: Data, frame: pd.DataFrame) -> tuple[Request, list[int]]:
    """The request with its targets settled, and those of them whose values the table leaves to us."""
    found, names = present(data, frame), [column.name for column in data.columns]
    if not request.targets:
        if not found:
            raise MixexpError(f"{source_of(frame)} has none of the fit's columns: {', '.join(names)}.")
        if absent := [name for j, name in enumerate(names) if j not in found]:
            logger.warning("Summed out, as the rows have no such column: %s.", ", ".join(absent))
        return replace(request, targets=found), []
    if ignored := [names[j] for j in found if j not in request.targets + request.given]:
        logger.warning("Not conditioned on, as they are not among the given columns: %s.", ", ".join(ignored))
    return request, [] if request.is_summary else [j for j in request.targets if j not in found]


class Answerer:
    """Answers one request for block after block of queries."""

    def __init__(
        self, density: Density, data: Data, request: Request, open_targets: list[int], notes: Notes
    ) -> None:
        self.density, self.data, self.request, self.notes = density, data, request, notes
        self.open_targets = open_targets
        self.target = Target(density, data, request.targets[0]) if request.is_summary or request.cdf else None
        axes = [self._axis(j) for j in open_targets]
        if (cells := math.prod(map(len, axes))) > MAX_TARGET_CELLS:
            raise MixexpError(
                f"The targets have {cells:,} combinations, and the limit is {MAX_TARGET_CELLS:,}. "
                "Give the ones you need as rows."
            )
        self.shares = len(request.quantiles) or 1
        self.open_values = grid_rows(axes) if axes else np.empty((self.shares, 0))
        self.names = ["estimate", "lower", "upper"]
        if request.draws:
            self.names += [f"draw_{index + 1}" for index in range(density.draws)]
        is_probability = request.cdf or all(is_discrete(data.columns[j]) for j in request.targets)
        self.range = (
            range_of(self.target.column)
            if self.target and request.mean
            else PROBABILITY
            if is_probability
            else DENSITY
        )
        self._explain()

    def _axis(self, j: int) -> Floats:
        if not isinstance(self.data.columns[j], Count):
            return observed_axis(self.data, j)
        states = typical_states(self.data, self.request.given, 200).rows
        return support(self.density, self.data, states, j, LISTED_COUNT_TAIL)

    def _explain(self) -> None:
        for j in self.request.targets + self.request.given:
            column = self.data.columns[j]
            if bins_of(column):
                logger.warning("A value of '%s' stands for its bin. It is %s.", column.name, describe(column))
        averages_draws = self.request.mean and self.density.draws > 1
        if self.target and averages_draws and is_log_mapped(self.target.column):
            logger.warning(
                "'%s' is modelled in logs, where the predictive mean is infinite in theory. "
                "The estimate is the posterior median of the draws' means.",
                self.target.column.name,
            )

    def tables(self, queries: Queries, pool: ThreadPool) -> Iterator[pd.DataFrame]:
        lacking = np.isnan(queries.rows[:, required_columns(self.density)]).any(axis=1)
        queries = replace(queries, undefined=queries.undefined | lacking)
        everyone = np.arange(len(queries.rows))
        width = len(self.open_values) * (len(self.names) + len(self.data.columns))
        for block in [*blocks(len(everyone), width)] or [slice(0)]:
            part = self._with_open_values(queries.take(everyone[block].repeat(len(self.open_values))))
            numbers = np.full((len(part.rows), len(self.names)), np.nan)
            asked = part.rows[~part.undefined][:: self.shares]
            numbers[~part.undefined] = self._interpolated(asked, pool).reshape(-1, len(self.names))
            numbers[part.impossible] *= 0
            self.notes.count(
                "the state is impossible under the fit, or an integral failed, so the estimate is empty",
                np.isnan(numbers[:, 0]) & ~part.undefined,
            )
            yield self._table(part, numbers)

    def _with_open_values(self, part: Queries) -> Queries:
        """Give the repeats of each query the values of the open targets, or the shares of the quantiles."""
        times = len(part.rows) // len(self.open_values)
        part.rows[:, self.open_targets] = np.tile(self.open_values, (times, 1))
        added = decode_rows(self.data.columns, part.rows, self.open_targets)
        if self.request.quantiles:
            added["quantile"] = np.tile(self.request.quantiles, times)
        return replace(part, shown=_side_by_side(part.shown, added))

    def _interpolated(self, rows: Floats, pool: ThreadPool) -> Floats:
        numbers = np.zeros((len(rows), self.shares * len(self.names)))
        for corner, weights in corners(self.data.columns, rows):
            used = weights > 0
            numbers[used] += weights[used, None] * self._answer_distinct(corner[used], pool)
        return (
            numbers.round()
            if self.request.quantiles and is_discrete(self.data.columns[self.request.targets[0]])
            else numbers
        )

    def _answer_distinct(self, rows: Floats, pool: ThreadPool) -> Floats:
        # Sorted by state, so that the rows of a block share few marginals.
        order = np.argsort(~np.isin(np.arange(rows.shape[1]), self.request.given), kind="stable")
        distinct, which = distinct_rows(rows[:, order])
        distinct = distinct[:, np.argsort(order)]
        count = len(distinct)
        parts = (
            state_blocks(count, self.density) if self.target else blocks(count, max(self.density.draws, 200))
        )
        answers = pool.imap(lambda block: self._answer(distinct[block]), parts)
        return np.vstack([np.empty((0, self.shares * len(self.names))), *answers])[which]

    def _answer(self, rows: Floats) -> Floats:
        """A row for each query: at each share, the estimate, its interval, and the draws if they are wanted."""
        request, is_point = self.request, self.density.draws == 1
        if self.target and request.quantiles:
            ranks = ranks_of(self.density.draws, request.interval)[: 0 if is_point else 2]
            found = self.target.quantiles(
                rows, request.quantiles, None if request.draws else ranks, widen=True
            )
            estimate, draws = map(self.target.rounded, found)
            bounds = np.sort(draws, axis=0)[ranks] if request.draws else draws
        else:
            if self.target:
                estimate, draws = self.target.cdf(rows) if request.cdf else self.target.means(rows)
            else:
                estimate, draws = probabilities(self.density, rows, request.targets)
            draws = widened(draws, self.density.sandwich, self.range)
            bounds = interval_of(draws, request.interval, self.range, self.density.near_a_bound)
        if is_point:
            bounds = np.full((2, len(estimate)), np.nan)
        numbers = np.vstack([estimate, bounds, *([draws] if request.draws else [])]).T
        return np.where(np.isnan(estimate)[:, None], np.nan, numbers).reshape(len(rows), -1)

    def _table(self, part: Queries, numbers: Floats) -> pd.DataFrame:
        values = decode(self.target.column, numbers) if self.target and self.request.quantiles else numbers
        answers = pd.DataFrame(values, columns=self.names).infer_objects()
        if part.n_obs is not None:
            answers.insert(3, "n_obs", part.n_obs)
        return _side_by_side(part.shown, answers)


def _side_by_side(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    """A user's column that has the name of one of ours is kept, with a suffix."""
    left = left.rename(columns=lambda name: f"{name}_query" if name in right.columns else name)
    return pd.concat([left, right.set_axis(left.index)], axis=1)
