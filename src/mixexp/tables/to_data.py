"""From a user's table to `Data`: choosing columns, settling their kinds, and encoding the rows."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from rich.cells import cell_len, set_cell_size

from mixexp.columns import Bins, Column, Continuous, Count, Level, Ordered, Semicontinuous, Unordered
from mixexp.data import Data
from mixexp.support.arrays import Floats
from mixexp.support.errors import MixexpError
from mixexp.tables.column_choice import MAX_LEVELS, ColumnChoice, parse_choice
from mixexp.tables.design_columns import (
    cluster_numbers,
    doubt_vast_frequencies,
    frequencies,
    panel_identifier,
    survey_weights,
)
from mixexp.tables.encoding import describe, encode
from mixexp.tables.guess_kind import kind_of_labels, kind_of_numbers
from mixexp.tables.identifiers import what_else
from mixexp.tables.missing_codes import Missing, codes_of, declared_codes, is_among, refuse_suspects
from mixexp.tables.raw_column import LEAST_SPAN, RawColumn, brief, find_column, plain, source_of, spell
from mixexp.tables.tally import Tally

logger = logging.getLogger(__name__)

BINS = 20
MAX_COLUMNS = 1000
FEW_UNITS = 30


def to_data(
    frame: pd.DataFrame,
    chosen: Sequence[str] | None = None,
    count: str | None = None,
    missing: Missing = None,
    cluster: str | bool | None = None,
    weights: str | None = None,
    *,
    is_population: bool = False,
) -> Data:
    """The sample in a table, with the arguments of `Estimator.fit`.

    A population has no wild values, and none that it happens to lack.
    """
    counted = None if count is None else find_column(frame, count)
    counts = frequencies(counted) if counted else np.ones(len(frame))
    survey = np.ones(len(frame)) if weights is None else survey_weights(find_column(frame, weights), counts)
    if not (used := (counts > 0) & (survey > 0)).any():
        raise MixexpError(f"{source_of(frame)} has no rows of data.")
    declared = declared_codes(missing, frame)
    frame, counts, survey = frame if used.all() else frame.loc[used], counts[used], survey[used]
    reserved = [find_column(frame, name).name for name in (count, weights) if name is not None]
    unit = find_column(frame, cluster).name if isinstance(cluster, str) else None
    is_named = unit is not None
    if not (is_named or cluster is False or is_population):
        unit = panel_identifier(frame, reserved, count is not None)
    clusters = None if unit is None else cluster_numbers(RawColumn(frame, unit), declared)
    choices = _choose(frame, counts, chosen, reserved, unit, is_named, declared, is_population)
    columns, rows = [], np.empty((len(frame), len(choices)))
    for j, choice in enumerate(choices):
        # A bin's mean is an estimate, so it is weighted. A kind follows from the rows themselves.
        tallied = counts * survey / survey.mean() if choice.kind == "binned" else counts
        column, raw = _settle(choice, tallied, is_population)
        columns.append(column)
        rows[:, j] = _codes(column, raw)
    if counted and not is_population:
        doubt_vast_frequencies(counted, counts, columns)
    empty = np.isnan(rows).all(axis=1)
    if lost := int(counts[empty].sum()):
        logger.warning("Rows left out because they have no value in any chosen column: %d.", lost)
    kept = np.where(empty, 0, counts).astype(np.int64)
    return Data.from_rows(columns, rows, kept, clusters=clusters, weights=None if weights is None else survey)


def announce(data: Data) -> None:
    """Tell the user how the table was understood."""
    missing = np.isnan(data.rows)
    logger.info("%s rows, %s of them distinct.", f"{data.n:,}", f"{len(data.rows):,}")
    if (design := data.design) and design.is_weighted:
        logger.info("With their weights, the effective sample size is %s.", f"{design.expected.sum():,.0f}")
    if design and design.cluster is not None:
        logger.info("They lie in %s clusters.", f"{design.cluster.max() + 1:,}")
    if design and design.least_size < FEW_UNITS:
        logger.warning(
            "The sample rests on about %.0f independent units. With so few, intervals tend to be too narrow.",
            design.least_size,
        )
    width = max(cell_len(column.name) for column in data.columns)
    for column, lacking in zip(data.columns, data.counts @ missing, strict=True):
        note = f" ({lacking:,} missing)" if lacking else ""
        logger.info("  %s  %s%s", set_cell_size(column.name, width), describe(column), note)
    if incomplete := data.counts @ missing.any(axis=1):
        logger.warning("Rows with missing values: %s. The values that they have are used.", f"{incomplete:,}")


def _choose(
    frame: pd.DataFrame,
    weights: Floats,
    texts: Sequence[str] | None,
    reserved: Sequence[str],
    cluster: str | None,
    is_named: bool,
    declared: Mapping[str | None, Sequence[str]],
    is_population: bool,
) -> list[ColumnChoice]:
    """The column of clusters is modelled too if the user chooses it, or if it was only found, and is no identifier."""
    if len(texts or frame.columns) > MAX_COLUMNS:
        raise MixexpError(f"At most {MAX_COLUMNS:,} columns can be modelled. Choose some.")
    if texts:
        choices = [parse_choice(str(text), frame) for text in ([texts] if isinstance(texts, str) else texts)]
    else:
        names = [
            name
            for name in map(str, frame.columns)
            if name not in reserved and not (is_named and name == cluster)
        ]
        choices = [ColumnChoice(name, name, RawColumn(frame, name)) for name in names]
    taken = list(reserved)
    chosen = []
    for choice in (_without_missing(choice, declared) for choice in choices):
        if choice.raw.name in taken:
            raise choice.error("the column is chosen twice, or is also the column of frequencies or weights.")
        taken.append(choice.raw.name)
        if choice.kind or not (reason := what_else(choice.raw, weights)):
            # Levels that the user has listed, or that have no order, are no numbers to be misled by.
            if not (choice.kind == "unordered" or (choice.kind == "ordered" and choice.range)):
                refuse_suspects(choice.raw, declared.get(choice.raw.name), bool(choice.kind), is_population)
            chosen.append(choice)
            continue
        if choice.raw.name == cluster:
            continue
        is_ordered = reason == "holds dates" and (not choice.raw.words or _sorts_as_dates(choice.raw.labels))
        remedy = f"To model it, choose it with its kind, as {choice.name}:{'ordered' if is_ordered else 'unordered'}."
        if texts:
            raise MixexpError(f"{choice.raw.title} {reason}. {remedy}")
        if reason == "looks like an identifier" and cluster is None and len(choice.raw.values) < len(frame):
            remedy = f"If its rows belong together, give --cluster {choice.name}. {remedy}"
        logger.warning("%s %s, and is left out. %s", choice.raw.title, reason, remedy)
    if not chosen:
        raise MixexpError(f"{source_of(frame)} has no column to model. Choose some as NAME:KIND.")
    return chosen


def _without_missing(choice: ColumnChoice, declared: Mapping[str | None, Sequence[str]]) -> ColumnChoice:
    raw, codes = choice.raw, codes_of(choice.raw, declared)
    for code in declared.get(raw.name, []):
        if not is_among(raw, codes_of(raw, {None: [code]})).any():
            logger.warning("%s has no value '%s', which was declared missing.", raw.title, code)
    return replace(choice, raw=raw.without(is_among(raw, codes)), missing=codes)


def _settle(choice: ColumnChoice, weights: Floats, is_population: bool) -> tuple[Column, RawColumn]:
    """The column, and its values without any wild ones."""
    raw = choice.raw
    if kind := choice.kind or kind_of_labels(raw, weights):
        return _column(choice, kind, weights), raw
    everything = Tally.of(raw, weights)
    tally = everything if is_population else everything.without_wild()
    if len(tally.values) < len(everything.values):
        raw = _without_wild(raw, tally, weights)
    kind = kind_of_numbers(tally)
    if kind == "numeric" and is_population and tally.repeats:
        kind = "ordered"
    if kind == "numeric":
        _require_spread(choice, kind, tally)
        return tally.numeric().model_copy(update=_names(choice)), raw
    column = _column(replace(choice, raw=raw), kind, weights)
    return column.model_copy(update={"inferred": len(tally.values) > 2 and not is_population}), raw


def _without_wild(raw: RawColumn, tame: Tally, weights: Floats) -> RawColumn:
    wild = (raw.numbers < tame.values[0]) | (raw.numbers > tame.values[-1])
    logger.warning(
        "%s lies far from the other values, which run from %s to %s. Such values (%d) are taken as missing. "
        "To keep them, give the column's kind, as in %s:continuous.",
        *(raw.first(wild), *map(brief, tame.values[[0, -1]]), raw.totals(weights)[wild].sum(), raw.name),
    )
    return raw.without(wild)


def _names(choice: ColumnChoice) -> dict[str, Any]:
    spelling = choice.raw.frame.attrs.get("spellings", {}).get(choice.raw.name)
    return {"name": choice.name, "missing": choice.missing, "spelling": spelling}


def _require_spread(choice: ColumnChoice, kind: str, tally: Tally) -> None:
    if len(tally.values) < 2:
        raise choice.error(f"a {kind} column needs at least two different values.")
    if np.ptp(tally.values) < LEAST_SPAN:
        raise MixexpError(
            f"{choice.raw.title} varies by under {LEAST_SPAN:g}, too little to square. Rescale it."
        )


def _column(choice: ColumnChoice, kind: str, weights: Floats) -> Column:
    raw, shared = choice.raw, _names(choice)
    if kind in ("ordered", "unordered"):
        levels = choice.levels() if choice.range else _levels_seen(choice, kind, weights)
        labels = tuple((label, code) for code, label in raw.value_labels.items() if code in levels)
        return (Ordered if kind == "ordered" else Unordered)(**shared, levels=levels, labels=labels)
    if kind == "count":
        if choice.range:
            raise choice.error("a count takes no range. For a last level, write ordered:0..20.")
        return Count(**shared)
    tally = Tally.of(raw, weights)
    _require_spread(choice, kind, tally)
    if kind == "binned":
        if choice.range and not (choice.range.isdecimal() and 2 <= int(choice.range[:9]) <= MAX_LEVELS):
            raise choice.error("give the number of bins, as in binned:20.")
        medians, bins = quantile_bins(tally, int(choice.range or BINS))
        return Ordered(**shared, levels=medians, bins=bins)
    lower, upper = choice.bounds()
    if kind == "continuous":
        _warn_of_ties(raw, tally.heavy_ties)
        return Continuous(**shared, lower=lower, upper=upper)
    if upper is not None:
        raise choice.error("a semicontinuous column has only a lower bound, as in semicontinuous:0.")
    lower = lower or 0.0
    _warn_of_ties(raw, tally.heavy_ties[tally.heavy_ties > lower])
    return Semicontinuous(**shared, bound=lower)


def _warn_of_ties(raw: RawColumn, ties: Floats) -> None:
    if len(ties):
        logger.warning(
            "%s: many rows hold exactly %s, and a density collapses onto such ties. "
            "Leave out the kind, or choose %s:binned.",
            *(raw.title, plain(ties[0]), raw.name),
        )


def _levels_seen(choice: ColumnChoice, kind: str, weights: Floats) -> tuple[Level, ...]:
    raw = choice.raw
    levels: Sequence[Any]
    if raw.categories and (raw.categories.ordered or kind != "ordered"):
        declared = RawColumn(pd.DataFrame({raw.name: raw.categories.categories}), raw.name)
        is_numeric = declared.values.dtype.kind in "iuf" and not declared.has_long_integers
        levels = (
            [*map(plain, declared.numbers)] if is_numeric else [*filter(None, dict.fromkeys(declared.texts))]
        )
    elif raw.is_boolean:
        levels = [False, True]
    elif raw.words or raw.has_long_integers:
        levels = raw.labels
        if kind == "ordered" and raw.words and len(levels) > 2 and not _sorts_as_dates(levels):
            example = ",".join(map(spell, levels[:3]))
            raise choice.error(f"labels need their order, as in {choice.name}:ordered:{example}.")
    else:
        tally = Tally.of(raw, weights)
        has_gaps = kind == "ordered" and len(tally.values) and tally.is_run and not raw.value_labels
        levels = [*map(plain, tally.values[0] + np.arange(tally.span) if has_gaps else tally.values)]
    if not 0 < len(levels) <= MAX_LEVELS:
        raise choice.error(f"there are {len(levels):,} levels, and must be from 1 to {MAX_LEVELS:,}.")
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


def _codes(column: Column, raw: RawColumn) -> Floats:
    codes, outside = encode(column, raw)
    if outside.any():
        at_bound = isinstance(column, Continuous) and column.lower in raw.numbers[outside]
        remedy = "Make it semicontinuous" if at_bound else "Mend the value, or change the kind or range"
        raw.refuse(outside, f"is outside the column, which is {describe(column)}. {remedy}")
    if np.isnan(codes).all():
        raise MixexpError(f"{raw.title} is empty. Leave it out.")
    return raw.spread(codes)
