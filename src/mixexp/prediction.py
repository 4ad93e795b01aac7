"""Tables of probabilities, densities, means and quantiles with credible intervals, a block at a time."""

import logging
import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from multiprocessing.pool import ThreadPool

import numpy as np
import pandas as pd

from mixexp.arrays import Floats, blocks
from mixexp.cells import source_of
from mixexp.columns import Count
from mixexp.conditionals import Target, is_log_mapped, probabilities
from mixexp.data import Data, distinct_rows
from mixexp.density import Density, grid_rows
from mixexp.encoding import bins_of, decode, decode_rows, describe
from mixexp.errors import MixexpError
from mixexp.estimators.sampled import usable_cores
from mixexp.queries import Notes, Queries, list_states, observed_axis, present, read_queries
from mixexp.question import Question
from mixexp.reading import Table, read_blocks
from mixexp.states import required_columns, support, typical_states

logger = logging.getLogger(__name__)

READ_ROWS = 100_000
LISTED_COUNT_TAIL = 1e-6
MAX_TARGET_CELLS = 1_000_000


def predict(
    density: Density, data: Data, question: Question, table: Table | None, all_states: bool
) -> Iterator[pd.DataFrame]:
    notes = Notes()
    if table is None:
        everything = list(range(len(data.columns)))
        listed = question.given if question.targets else everything
        open_targets = [] if question.is_summary else question.targets
        question = replace(question, targets=question.targets or everything)
        parts = list_states(data, question.targets, listed, all_states, READ_ROWS)
    elif all_states:
        raise MixexpError("--all-states lists the states itself. Give either it or a table of rows.")
    else:
        frames = read_blocks(table, READ_ROWS)
        first = next(frames)
        question, open_targets = _fit_to_table(question, data, first)
        stated = [] if question.is_summary else [j for j in question.targets if j not in open_targets]
        parts = (read_queries(data, f, stated, question.given, notes) for f in chain([first], frames))
    predictor = Answerer(density, data, question, open_targets, notes)
    # Unlike concurrent.futures, this pool lets Ctrl-C through without waiting for the blocks under way.
    with ThreadPool(usable_cores()) as pool:
        for queries in parts:
            yield from predictor.tables(queries, pool)
    notes.report()


def _fit_to_table(question: Question, data: Data, frame: pd.DataFrame) -> tuple[Question, list[int]]:
    """The question with its targets settled, and those of them whose values the table leaves to us."""
    found, names = present(data, frame), [column.name for column in data.columns]
    if not question.targets:
        if not found:
            raise MixexpError(f"{source_of(frame)} has none of the fit's columns: {', '.join(names)}.")
        if absent := [name for j, name in enumerate(names) if j not in found]:
            logger.warning("Summed out, as the rows have no such column: %s.", ", ".join(absent))
        return replace(question, targets=found), []
    if ignored := [names[j] for j in found if j not in question.targets + question.given]:
        logger.warning("Not conditioned on, as --given does not name them: %s.", ", ".join(ignored))
    return question, [] if question.is_summary else [j for j in question.targets if j not in found]


class Answerer:
    """Answers one question for block after block of queries."""

    def __init__(
        self, density: Density, data: Data, question: Question, open_targets: list[int], notes: Notes
    ) -> None:
        self.density, self.data, self.question, self.notes = density, data, question, notes
        self.open_targets = open_targets
        self.target = Target(density, data, question.targets[0]) if question.is_summary else None
        axes = [self._axis(j) for j in open_targets]
        if (cells := math.prod(map(len, axes))) > MAX_TARGET_CELLS:
            raise MixexpError(
                f"The targets have {cells:,} combinations, and the limit is {MAX_TARGET_CELLS:,}. "
                "Give the ones you need as rows."
            )
        self.cells = grid_rows(axes) if axes else np.empty((len(question.quantiles) or 1, 0))
        self.names = ["estimate", "lower", "upper"]
        if question.draws:
            self.names += [f"draw_{index + 1}" for index in range(density.draws)]
        self._explain()

    def _axis(self, j: int) -> Floats:
        if not isinstance(self.data.columns[j], Count):
            return observed_axis(self.data, j)
        states = typical_states(self.data, self.question.given, 200).rows
        return support(self.density, self.data, states, j, LISTED_COUNT_TAIL)

    def _explain(self) -> None:
        for j in self.question.targets + self.question.given:
            column = self.data.columns[j]
            if bins_of(column):
                logger.warning("A value of '%s' stands for its bin. It is %s.", column.name, describe(column))
        averages_draws = self.question.mean and self.density.draws > 1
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
        width = len(self.cells) * (len(self.names) + len(self.data.columns))
        for block in [*blocks(len(everyone), width)] or [slice(0)]:
            part = self._with_open_values(queries.take(everyone[block].repeat(len(self.cells))))
            numbers = np.full((len(part.rows), len(self.names)), np.nan)
            for offset, share in enumerate(self.question.quantiles or [None]):
                asked = np.flatnonzero(~part.undefined)[offset :: len(self.question.quantiles) or 1]
                numbers[asked] = self._answer_distinct(part.rows[asked], share, pool)
            numbers[part.impossible] *= 0
            self.notes.count(
                "the state is impossible under the fit, or an integral failed, so the estimate is empty",
                np.isnan(numbers[:, 0]) & ~part.undefined,
            )
            yield self._table(part, numbers)

    def _with_open_values(self, part: Queries) -> Queries:
        """Give the repeats of each query the values of the open targets, or the shares of the quantiles."""
        times = len(part.rows) // len(self.cells)
        part.rows[:, self.open_targets] = np.tile(self.cells, (times, 1))
        added = decode_rows(self.data.columns, part.rows, self.open_targets)
        if self.question.quantiles:
            added["quantile"] = np.tile(self.question.quantiles, times)
        return replace(part, shown=_side_by_side(part.shown, added))

    def _answer_distinct(self, rows: Floats, share: float | None, pool: ThreadPool) -> Floats:
        # Sorted by state, so that the rows of a block share few marginals.
        order = np.argsort(~np.isin(np.arange(rows.shape[1]), self.question.given), kind="stable")
        distinct, which = distinct_rows(rows[:, order])
        distinct = distinct[:, np.argsort(order)]
        # Short enough for all cores to have work.
        cost = max(self.density.draws, 200) * (5 if self.target else 1)
        answers = pool.imap(lambda block: self._answer(distinct[block], share), blocks(len(distinct), cost))
        return np.vstack([np.empty((0, len(self.names))), *answers])[which]

    def _answer(self, rows: Floats, share: float | None) -> Floats:
        """A row for each query: the estimate, its interval, and the draws if they are wanted."""
        question, is_point = self.question, self.density.draws == 1
        if self.target and share is not None:
            ranks = question.ranks(self.density.draws)[: 0 if is_point else 2]
            estimate, bounds = self.target.quantiles(rows, share, ranks)
            draws = self.target.quantiles(rows, share).draws if question.draws else bounds
        else:
            estimate, draws = (
                self.target.means(rows)
                if self.target
                else probabilities(self.density, rows, question.targets)
            )
            bounds = _quantiles_of_draws(draws, question.tails())
        if is_point:
            bounds = np.full((2, len(rows)), np.nan)
        numbers = np.vstack([estimate, bounds, *([draws] if question.draws else [])]).T
        return np.where(np.isnan(estimate)[:, None], np.nan, numbers)

    def _table(self, part: Queries, numbers: Floats) -> pd.DataFrame:
        values = decode(self.target.column, numbers) if self.target and self.question.quantiles else numbers
        answers = pd.DataFrame(values, columns=self.names).infer_objects()
        if part.n_obs is not None:
            answers.insert(3, "n_obs", part.n_obs)
        return _side_by_side(part.shown, answers)


def _quantiles_of_draws(draws: Floats, shares: Floats) -> Floats:
    """As `np.quantile` over the first axis, but faster: a vectorised sort beats its selection."""
    ranked = draws.T.copy()
    ranked.sort(axis=1)
    place = shares * (len(draws) - 1)
    below, above = ranked[:, np.floor(place).astype(int)], ranked[:, np.ceil(place).astype(int)]
    with np.errstate(invalid="ignore"):
        return np.where(np.isnan(ranked[:, -1]), np.nan, (below + (above - below) * (place % 1)).T)


def _side_by_side(left: pd.DataFrame, right: pd.DataFrame) -> pd.DataFrame:
    """A user's column that has the name of one of ours is kept, with a suffix."""
    left = left.rename(columns=lambda name: f"{name}_query" if name in right.columns else name)
    return pd.concat([left, right.set_axis(left.index)], axis=1)
