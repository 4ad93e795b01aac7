"""The rows that a prediction is asked for: from a user's table, or listed from the data."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from mixexp.columns import Continuous, Count, Numeric, Semicontinuous, Unordered, is_discrete
from mixexp.data import Data, distinct_rows, keeping
from mixexp.support.arrays import Booleans, Floats, Integers
from mixexp.support.errors import MixexpError
from mixexp.tables.encoding import decode_rows, describe, encode, encode_given, encode_limit
from mixexp.tables.raw_column import RawColumn, find_column, match_name

logger = logging.getLogger(__name__)

GRID_POINTS = 100
MAX_STATES = 100_000_000


@dataclass(frozen=True)
class Queries:
    shown: pd.DataFrame
    """The columns that come before the answer."""
    rows: Floats
    impossible: Booleans
    """The target has a value that its column cannot take."""
    undefined: Booleans
    n_obs: Integers | None = None

    def take(self, each: Integers) -> "Queries":
        n_obs = None if self.n_obs is None else self.n_obs[each]
        shown = self.shown.iloc[each]
        return Queries(shown, self.rows[each], self.impossible[each], self.undefined[each], n_obs)


class Notes:
    """What the user must know about some rows of a long table, said once at its end."""

    def __init__(self) -> None:
        self.rows: Counter[str] = Counter()
        self.examples: dict[str, str] = {}

    def count(self, note: str, marked: Booleans) -> None:
        self.rows[note] += int(marked.sum())

    def point_at(self, note: str, raw: RawColumn, marked: Booleans) -> Booleans:
        """Count the rows that hold a marked value, remember the first, and return a mask of them."""
        rows = raw.spread(marked, False)
        self.count(note, rows)
        if rows.any() and note not in self.examples:
            self.examples[note] = f" The first: {raw.first(marked)}."
        return rows

    def report(self) -> None:
        for note, rows in (+self.rows).items():
            logger.warning(
                "In %s row%s, %s.%s", f"{rows:,}", "s" * (rows > 1), note, self.examples.get(note, "")
            )


def present(data: Data, frame: pd.DataFrame) -> list[int]:
    """The positions of the fit's columns that a table has."""
    names = [column.name for column in data.columns]
    found = [match_name(name, frame.columns) for name in names]
    return [j for j, header in enumerate(found) if header == names[j] or (header and header not in names)]


def read_queries(
    data: Data, frame: pd.DataFrame, targets: Sequence[int], given: Sequence[int], notes: Notes, for_cdf: bool
) -> Queries:
    """Encode the target and given columns of a user's table."""
    rows = np.full((len(frame), len(data.columns)), np.nan)
    impossible, undefined = np.zeros((2, len(frame)), dtype=bool)
    for j in [*given, *targets]:
        column, raw = data.columns[j], find_column(frame, data.columns[j].name)
        if j in targets:
            codes, outside = (encode_limit if for_cdf else encode)(column, raw)
        else:
            codes, outside = read_given(data, j, raw, notes)
        rows[:, j] = raw.spread(codes)
        cause = f"'{column.name}' has a value that the fit does not allow ({describe(column)})"
        if j in targets:
            unknown = notes.point_at(f"{cause}, so the estimate is 0", raw, outside)
            impossible |= unknown
        else:
            unknown = notes.point_at(f"{cause}, so the estimate is left empty", raw, outside)
            undefined |= unknown
        outcome = "it is summed out, or the estimate is left empty where it cannot be"
        notes.count(f"'{column.name}' is missing, so {outcome}", np.isnan(rows[:, j]) & ~unknown)
    if targets:
        undefined |= np.isnan(rows[:, targets]).all(axis=1) & ~impossible
    return Queries(frame, rows, impossible, undefined)


def read_given(data: Data, j: int, raw: RawColumn, notes: Notes) -> tuple[Floats, Booleans]:
    """The codes of a given column's values, and which of them it cannot take. Notes where the data are silent."""
    column, seen = data.columns[j], data.rows[:, j]
    codes, outside, moved = encode_given(column, raw, seen)
    name = f"'{column.name}'"
    notes.point_at(
        f"{name} is outside the range of the data, so the nearest value in them stands in", raw, moved
    )
    if is_discrete(column):
        notes.point_at(
            f"{name} is between two of its levels, so the answer is interpolated", raw, codes % 1 > 0
        )
    if isinstance(column, Unordered):
        unseen = ~np.isin(codes, seen) & ~np.isnan(codes)
        notes.point_at(f"{name} has a label that the fitted rows lack, so the answer is a guess", raw, unseen)
    else:
        beyond = (codes < np.nanmin(seen)) | (codes > np.nanmax(seen))
        notes.point_at(
            f"{name} is outside the range of the data, so the answer is an extrapolation", raw, beyond
        )
    return codes, outside


def observed_axis(data: Data, j: int) -> Floats:
    """A column's levels, or an even grid over the range of its data."""
    column, seen = data.columns[j], data.rows[:, j]
    if isinstance(column, Count):
        return np.arange(np.nanmax(seen) + 1)
    if isinstance(column, Semicontinuous):
        return np.linspace(column.bound, np.nanmax(seen), GRID_POINTS)
    if isinstance(column, Numeric):
        grid = np.linspace(np.nanmin(seen), np.nanmax(seen), GRID_POINTS)
        return np.union1d(grid.round() if column.whole else grid, column.atoms)
    if isinstance(column, Continuous):
        ends = column.to_line(np.array([np.nanmin(seen), np.nanmax(seen)]))
        return column.from_line(np.linspace(ends[0], ends[1], GRID_POINTS))
    return column.codes()


def list_states(
    data: Data, targets: Sequence[int], given: Sequence[int], all_states: bool, block_rows: int
) -> Iterator[Queries]:
    """Combinations of the given columns, with the number of data rows that have each and a target."""
    complete = ~np.isnan(data.rows[:, given]).any(axis=1)
    seen, which = distinct_rows(data.rows[complete][:, given])
    informative = ~np.isnan(data.rows[complete][:, targets]).all(axis=1)
    n_obs = np.bincount(which, data.counts[complete] * informative, len(seen)).astype(np.int64)
    if all_states and given:
        parts = _every_state([observed_axis(data, j) for j in given], seen, n_obs, block_rows)
    else:
        starts = range(0, max(len(seen), 1), block_rows)
        parts = ((seen[at : at + block_rows], n_obs[at : at + block_rows]) for at in starts)
    for states, counts in parts:
        rows = keeping(np.zeros((len(states), len(data.columns))), given)
        rows[:, given] = states
        never = np.zeros(len(rows), dtype=bool)
        yield Queries(decode_rows(data.columns, rows, given), rows, never, never, counts)


def _every_state(
    axes: Sequence[Floats], seen: Floats, n_obs: Integers, block_rows: int
) -> Iterator[tuple[Floats, Integers]]:
    shape = [len(axis) for axis in axes]
    if (total := math.prod(shape)) > MAX_STATES:
        raise MixexpError(
            f"There are {total:,} states, and the limit is {MAX_STATES:,}. Give the ones you need as rows."
        )
    for start in range(0, total, block_rows):
        places = np.unravel_index(np.arange(start, min(start + block_rows, total)), shape)
        states = np.column_stack([axis[place] for axis, place in zip(axes, places, strict=True)])
        distinct, which = distinct_rows(np.vstack([seen, states]))
        counts = np.bincount(which[: len(seen)], n_obs, len(distinct)).astype(np.int64)
        yield states, counts[which[len(seen) :]]
