"""From a user's table to `Data`: choosing columns, settling their kinds, and encoding the rows."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mixexp.arrays import Floats, Integers
from mixexp.cells import Cells, find_cells, plain, source_of, spell
from mixexp.column_specs import MAX_LEVELS, ColumnSpec, parse_spec
from mixexp.columns import Bins, Column, Continuous, Count, Level, Ordered, Semicontinuous, Unordered
from mixexp.data import Data
from mixexp.encoding import bins_of, describe, encode
from mixexp.errors import MixexpError
from mixexp.kinds import Tally, guess_kind, labels_of, what_else

logger = logging.getLogger(__name__)

BINS = 20
MAX_COLUMNS = 1000
MAX_ROWS = 10**9 - 1


def to_data(frame: pd.DataFrame, column_specs: Sequence[str] | None = None, count: str | None = None) -> Data:
    """The sample in a table. `column_specs` are `NAME[:KIND[:RANGE]]`, and `count` names row frequencies."""
    columns, rows, counts = encode_table(frame, column_specs, count)
    return Data.from_rows(columns, rows, counts)


def encode_table(
    frame: pd.DataFrame, column_specs: Sequence[str] | None, count: str | None, cluster: str | None = None
) -> tuple[list[Column], Floats, Integers]:
    """The columns, and the codes and frequency of every row of the frame. A row to ignore has frequency 0."""
    weights = np.ones(len(frame)) if count is None else _frequencies(find_cells(frame, count))
    used = weights > 0
    if not used.any():
        raise MixexpError(f"{source_of(frame)} has no rows of data.")
    kept = frame if used.all() else frame.loc[used]
    specs = _choose(kept, weights[used], column_specs, count, cluster)
    columns = [_column(spec, weights[used]) for spec in specs]
    rows = np.full((len(frame), len(columns)), np.nan)
    for j, (column, spec) in enumerate(zip(columns, specs, strict=True)):
        rows[used, j] = _codes(column, spec.cells)
    empty = np.isnan(rows).all(axis=1)
    if lost := int(weights[empty].sum()):
        logger.warning("Rows left out because they have no value in any chosen column: %d.", lost)
    return columns, rows, np.where(empty, 0, weights).astype(np.int64)


def announce(data: Data) -> None:
    """Tell the user how the table was understood."""
    missing = np.isnan(data.rows)
    logger.info("%s rows, %s of them distinct.", f"{data.n:,}", f"{len(data.rows):,}")
    width = max(len(column.name) for column in data.columns)
    for column, lacking in zip(data.columns, data.counts @ missing, strict=True):
        level = logging.WARNING if bins_of(column) else logging.INFO
        note = f" ({lacking:,} missing)" if lacking else ""
        logger.log(level, "  %-*s  %s%s", width, column.name, describe(column), note)
    if incomplete := data.counts @ missing.any(axis=1):
        logger.warning("Rows with missing values: %s. The values that they have are used.", f"{incomplete:,}")


def _frequencies(cells: Cells) -> Floats:
    numbers = cells.finite_numbers()
    if (bad := ~(numbers >= 0) | (numbers % 1 != 0)).any():
        cells.refuse(bad, "is not a frequency. Give whole numbers from 0; survey weights are not supported")
    weights = cells.spread(numbers)
    if np.isnan(weights).any():
        raise MixexpError(f"{cells.title} has empty cells. Give every row a frequency.")
    if weights.sum() > MAX_ROWS:
        raise MixexpError(f"{cells.title} adds up to more than the limit of {MAX_ROWS:,} rows.")
    return weights


def _choose(
    frame: pd.DataFrame, weights: Floats, texts: Sequence[str] | None, count: str | None, cluster: str | None
) -> list[ColumnSpec]:
    if len(texts or frame.columns) > MAX_COLUMNS:
        raise MixexpError(f"At most {MAX_COLUMNS:,} columns can be modelled. Choose some with -c.")
    reserved = [find_cells(frame, name).name for name in (count, cluster) if name is not None]
    if texts:
        specs = [parse_spec(text, frame) for text in ([texts] if isinstance(texts, str) else texts)]
    else:
        names = [name for name in map(str, frame.columns) if name not in reserved]
        specs = [ColumnSpec(name, name, Cells(frame, name)) for name in names]
    taken, chosen = reserved[: count is not None], []
    for spec in specs:
        if spec.cells.name in taken:
            raise spec.error("the column is chosen twice, or is also the column of frequencies.")
        taken.append(spec.cells.name)
        if spec.kind or not (reason := what_else(spec.cells, weights)):
            chosen.append(spec)
            continue
        remedy = f"To model it, give its kind, as in -c {spec.name}:ordered."
        if texts:
            raise MixexpError(f"{spec.cells.title} {reason}. {remedy}")
        logger.warning("%s %s, and is left out. %s", spec.cells.title, reason, remedy)
    if not chosen:
        raise MixexpError(f"{source_of(frame)} has no column to model. Choose some with -c NAME:KIND.")
    return chosen


def _column(spec: ColumnSpec, weights: Floats) -> Column:
    cells = spec.cells
    kind = spec.kind or guess_kind(cells, weights)
    shared: dict[str, Any] = {
        "name": spec.name,
        "spelling": cells.frame.attrs.get("spellings", {}).get(cells.name),
    }
    if kind in ("ordered", "unordered"):
        levels = spec.levels() if spec.range else _levels_seen(spec, kind, weights)
        labels = tuple((label, code) for code, label in cells.value_labels.items() if code in levels)
        return (Ordered if kind == "ordered" else Unordered)(**shared, levels=levels, labels=labels)
    if kind == "count":
        if spec.range:
            raise spec.error("a count takes no range. For a last level, write ordered:0..20.")
        return Count(**shared)
    tally = Tally.of(cells, weights)
    if len(tally.values) < 2:
        raise spec.error(f"a {kind} column needs at least two different values.")
    if kind == "binned":
        if spec.range and not (spec.range.isdecimal() and 2 <= int(spec.range[:9]) <= MAX_LEVELS):
            raise spec.error("give the number of bins, as in binned:20.")
        medians, bins = quantile_bins(tally, int(spec.range or BINS))
        return Ordered(**shared, levels=medians, bins=bins)
    lower, upper = spec.bounds()
    if kind == "continuous":
        _warn_of_ties(cells, tally.heavy_ties)
        if not spec.kind and not spec.range and tally.is_positive_by_nature:
            lower = 0.0
        return Continuous(**shared, lower=lower, upper=upper)
    if upper is not None:
        raise spec.error("a semicontinuous column has only a lower bound, as in semicontinuous:0.")
    if lower is None:
        lower = 0.0 if spec.kind else float(tally.values[0])
    _warn_of_ties(cells, tally.heavy_ties[tally.heavy_ties > lower])
    return Semicontinuous(**shared, bound=lower)


def _warn_of_ties(cells: Cells, ties: Floats) -> None:
    if len(ties):
        logger.warning(
            "%s: many rows hold exactly %s, and a density collapses onto such ties. Consider -c %s:binned.",
            *(cells.title, plain(ties[0]), cells.name),
        )


def _levels_seen(spec: ColumnSpec, kind: str, weights: Floats) -> tuple[Level, ...]:
    cells = spec.cells
    levels: Sequence[Any]
    if isinstance(cells.series.dtype, pd.CategoricalDtype) and (
        cells.series.dtype.ordered or kind != "ordered"
    ):
        categories = Cells(pd.DataFrame({cells.name: cells.series.dtype.categories}), cells.name)
        is_numeric = categories.values.dtype.kind in "iuf"
        levels = [*map(plain, categories.numbers)] if is_numeric else [*dict.fromkeys(categories.texts)]
    elif cells.is_boolean:
        levels = [False, True]
    elif cells.is_word.any() or (kind == "unordered" and (np.abs(cells.numbers) >= 2**53).any()):
        levels = labels_of(cells)
        if kind == "ordered" and len(levels) > 2 and not _sorts_as_dates(levels):
            example = ",".join(map(spell, levels[:3]))
            raise spec.error(f"labels need their order, as in {spec.name}:ordered:{example}.")
    else:
        tally = Tally.of(cells, weights)
        has_gaps = kind == "ordered" and len(tally.values) and tally.is_run and not cells.value_labels
        levels = [*map(plain, tally.values[0] + np.arange(tally.span) if has_gaps else tally.values)]
    if not 0 < len(levels) <= MAX_LEVELS:
        raise spec.error(f"there are {len(levels):,} levels, and must be from 1 to {MAX_LEVELS:,}.")
    return tuple(levels)


def _sorts_as_dates(labels: Sequence[str]) -> bool:
    return bool(pd.Series(labels).str.match(r"\d{4}(-\d\d|[qQ]\d)\b").all())


def quantile_bins(tally: Tally, wanted: int) -> tuple[tuple[Level, ...], Bins]:
    """Bins of about equal weight that never split a tie. A tie as heavy as a bin gets one to itself."""
    values, counts = tally
    share = counts.sum() / wanted
    heavy = counts >= share
    quantile = (counts.cumsum() - counts / 2) // share
    starts = np.flatnonzero(np.append(True, (np.diff(quantile) > 0) | heavy[1:] | heavy[:-1]))
    totals = np.add.reduceat(counts, starts)
    medians = values[np.searchsorted(counts.cumsum(), totals.cumsum() - totals / 2)]
    lows, highs = values[starts], values[np.append(starts[1:], len(values)) - 1]
    means = np.add.reduceat(values * counts, starts) / totals
    return tuple(map(plain, medians)), Bins(lows=tuple(lows), highs=tuple(highs), means=tuple(means))


def _codes(column: Column, cells: Cells) -> Floats:
    codes, outside = encode(column, cells)
    if outside.any():
        at_bound = isinstance(column, Continuous) and column.lower in cells.numbers[outside]
        remedy = "Make it semicontinuous" if at_bound else "Mend the value, or change the kind or range"
        cells.refuse(outside, f"is outside the column, which is {describe(column)}. {remedy}")
    if np.isnan(codes).all():
        raise MixexpError(f"{cells.title} is empty. Leave it out.")
    return cells.spread(codes)
