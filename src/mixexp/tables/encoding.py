"""From users' values to codes and back."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mixexp.columns import (
    Column,
    Continuous,
    Count,
    Levelled,
    Numeric,
    Ordered,
    Semicontinuous,
    atoms_of,
    bins_of,
    is_whole,
)
from mixexp.support.arrays import Booleans, Floats
from mixexp.support.errors import listed
from mixexp.support.files import spreadsheet_text
from mixexp.tables.missing_codes import is_among
from mixexp.tables.raw_column import (
    MISSING_LABELS,
    TRUTH_SPELLINGS,
    RawColumn,
    brief,
    is_long_integer,
    loosely,
    plain,
    spell,
    to_number,
)
from mixexp.tables.value_labels import ambiguity, in_full, meanings

# A level that has passed through a float32 still matches.
ROUNDING = 2e-7


def encode(column: Column, raw: RawColumn) -> tuple[Floats, Booleans]:
    """The code of each distinct value, and whether the column cannot take it, in which case it is NaN."""
    if isinstance(column, Levelled) and not column.has_numbers:
        codes, outside = _encode_labels(column, raw)
        absent = is_among(raw, column.missing)
        return np.where(absent, np.nan, codes), outside & ~absent
    numbers = raw.finite_numbers(_stand_ins(column, raw))
    codes = _encode_numbers(column, numbers)
    return codes, np.isnan(codes) & ~np.isnan(numbers)


def encode_given(column: Column, raw: RawColumn, seen: Floats) -> tuple[Floats, Booleans, Booleans]:
    """As `encode`, but where the kind was inferred from the `seen` codes, numbers that it lacks get a code too.

    One between two levels has a fractional code. One beyond the column's ends has that of the nearest value seen,
    and is marked in the third result, unless it is further away than the data are wide.
    """
    codes, outside = encode(column, raw)
    if not (outside.any() and (isinstance(column, Numeric) or getattr(column, "inferred", False))):
        return codes, outside, np.zeros_like(outside)
    numbers, ends = raw.finite_numbers(_stand_ins(column, raw)), np.array([np.nanmin(seen), np.nanmax(seen)])
    if isinstance(column, Ordered):
        known, places = np.array(column.levels, float), column.codes()
    else:
        known = places = ends
    lower, upper = column.bounds if isinstance(column, Numeric) else (0, np.inf)
    is_inside = (numbers > lower) & (numbers < upper) & (not isinstance(column, Ordered))
    # The cell of a whole-numbered atom holds nothing else.
    inside = np.where(np.isin(np.rint(numbers), atoms_of(column)), np.rint(numbers), numbers)
    nearest = np.where(is_inside, inside, np.interp(numbers, known, places))
    gap = np.where(is_inside, 0, np.abs(numbers - numbers.clip(known[0], known[-1])))
    is_near = outside & (gap <= known[-1] - known[0])
    return np.where(is_near, nearest, codes), outside & ~is_near, is_near & (gap > 0)


def encode_limit(column: Column, raw: RawColumn) -> tuple[Floats, Booleans]:
    """As `encode`, for the argument of a CDF: any number, as the last code that is not above it, or else -1."""
    codes, outside = encode(column, raw)
    if not outside.any() or (isinstance(column, Levelled) and not column.has_numbers):
        return codes, outside
    numbers = raw.finite_numbers(_stand_ins(column, raw))
    if isinstance(column, Levelled):
        numbers = np.searchsorted(np.array(column.levels, float), numbers).astype(float) - 1
    elif is_whole(column):
        numbers = np.floor(numbers)
    return np.where(outside, numbers, codes), np.zeros_like(outside)


def _stand_ins(column: Column, raw: RawColumn) -> dict[int, float]:
    """The numbers of those values that are Stata labels or missing codes, by their position."""
    numbers: dict[int, float] = {}
    # A Stata file with labels of its own holds codes, whatever the labels look like.
    if isinstance(column, Levelled) and column.labels and not raw.value_labels:
        for i, codes in enumerate(meanings(raw.texts, column.labels, set(column.levels))):
            if len(codes) > 1:
                raw.refuse(np.arange(len(raw.values)) == i, ambiguity(codes, column.labels))
            if codes:
                numbers[i] = float(codes[0])
    return numbers | dict.fromkeys(np.flatnonzero(is_among(raw, column.missing)).tolist(), np.nan)


def _encode_labels(column: Levelled, raw: RawColumn) -> tuple[Floats, Booleans]:
    """Case and spacing are ignored unless they tell two levels apart."""
    exact = {spell(level): float(code) for code, level in enumerate(column.levels)}
    folded = {loosely(label): code for label, code in exact.items()}
    loose = folded if len(folded) == len(exact) else {}
    exact = {spreadsheet_text(label): code for label, code in exact.items()} | exact
    texts = zip(raw.texts, raw.numbers.tolist(), strict=True)
    # 1.0 is the 1 of 1, 2, 3+.
    as_numbers = {to_number(label): code for label, code in exact.items() if not is_long_integer(label)}
    codes = np.array(
        [exact.get(t, loose.get(loosely(t), as_numbers.get(x, np.nan))) for t, x in texts], float
    )
    missing = np.array([text.casefold() in MISSING_LABELS for text in raw.texts], bool)
    return codes, np.isnan(codes) & ~missing


def _encode_numbers(column: Column, numbers: Floats) -> Floats:
    if isinstance(column, Count):
        return np.where((numbers >= 0) & (numbers == np.floor(numbers)), numbers, np.nan)
    if isinstance(column, Continuous):
        return np.where(np.isfinite(column.log_jacobian(numbers)), numbers, np.nan)
    if isinstance(column, Semicontinuous):
        return np.where(numbers >= column.bound, numbers, np.nan)
    if isinstance(column, Numeric):
        atoms, (lower, upper) = atoms_of(column), column.bounds
        allowed = (numbers > lower) & (numbers < upper) & (not column.whole or numbers % 1 == 0)
        return np.where(allowed | np.isin(numbers, atoms), numbers, np.nan)
    if bins := bins_of(column):
        inside = (numbers >= bins.lows[0]) & (numbers <= bins.highs[-1])
        return np.where(inside, np.searchsorted(np.add(bins.highs[:-1], bins.lows[1:]) / 2, numbers), np.nan)
    order = np.argsort(np.array(column.levels, float))
    ranked = np.array(column.levels, float)[order]
    nearest = np.searchsorted((ranked[1:] + ranked[:-1]) / 2, numbers)
    slack = np.where(ranked == np.floor(ranked), 0, ROUNDING * np.abs(ranked))
    return np.where(np.abs(numbers - ranked[nearest]) <= slack[nearest], order[nearest], np.nan)


def decode(column: Column, codes: Floats) -> NDArray[Any]:
    """The users' values. NaN stays NaN."""
    known = ~np.isnan(codes)
    values: NDArray[Any]
    if isinstance(column, Levelled):
        values = pd.Series(column.levels).to_numpy()[codes[known].astype(int)]
    elif is_whole(column):
        values = np.rint(codes[known]).clip(-9e18, 9e18).astype(int)
    else:
        values = codes[known].astype(float)
    if known.all():
        return values.reshape(codes.shape)
    padded = np.full(codes.shape, np.nan, dtype=float if values.dtype.kind == "f" else object)
    padded[known] = values
    return padded


def decode_rows(columns: Sequence[Column], rows: Floats, which: Sequence[int]) -> pd.DataFrame:
    """Some columns of rows of codes, as a frame of users' values."""
    values = {columns[j].name: decode(columns[j], rows[:, j]) for j in which}
    return pd.DataFrame(values, index=pd.RangeIndex(len(rows)))


def as_spelt(frame: pd.DataFrame, columns: Sequence[Column]) -> pd.DataFrame:
    """The frame with the numbers of modelled columns as text, written the way that the data had them.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, which `encode` understands.
    """
    frame = frame.copy(deep=False)
    spellings = {column.name: column.spelling for column in columns}
    for j, (name, values) in enumerate(frame.items()):
        if (spelling := spellings.get(str(name))) and spelling in TRUTH_SPELLINGS:
            frame.isetitem(j, values.map(partial(_spelt_truth, spelling)).to_numpy())
        elif name in spellings and (
            values.dtype.kind == "f" or (values.dtype.kind == "i" and spellings[name])
        ):
            raw, spelling = RawColumn(values.to_frame(), name), spellings[name]
            texts = [
                spelling % number if spelling and float(spelling % number) == number else spell(number)
                for number in raw.numbers.tolist()
            ]
            frame.isetitem(j, raw.spread(np.array(texts, object)))
        elif values.dtype.kind == "O":
            texts_seen = (text for text in values.unique() if isinstance(text, str))
            if guarded := {text: safe for text in texts_seen if (safe := spreadsheet_text(text)) != text}:
                frame.isetitem(j, values.astype(object).replace(guarded).to_numpy())
    return frame.rename(columns=lambda name: spreadsheet_text(str(name)))


def _spelt_truth(spelling: str, value: object) -> object:
    return TRUTH_SPELLINGS[spelling](str(value)) if isinstance(value, bool | np.bool_) else value


def describe(column: Column) -> str:
    """A column's kind and the values that it can take."""
    if isinstance(column, Count):
        return "count: 0, 1, 2, ..."
    if isinstance(column, Semicontinuous):
        return f"semicontinuous: a mass at {plain(column.bound)} and a density above"
    if isinstance(column, Continuous):
        return ", ".join(["continuous", *_bounds(column, "above", "below")])
    if isinstance(column, Numeric):
        text = " ".join(["whole numbers" if column.whole else "numbers", *_bounds(column, "from", "up to")])
        return text + (f", with a mass at {listed([*map(spell, column.atoms)])}" if column.atoms else "")
    if bins := bins_of(column):
        ends = zip(map(brief, bins.lows), map(brief, bins.highs), strict=True)
        ranges = [low if low == high else f"{low}..{high}" for low, high in ends]
        return f"ordered on {column.size} quantile bins: {listed(ranges)}"
    labelled = {level: in_full(label, level) for label, level in column.labels}
    levels = [labelled.get(level, str(level)) for level in column.levels]
    return f"{column.kind}, {column.size} level{'s' * (column.size > 1)}: {listed(levels)}"


def _bounds(column: Continuous | Numeric, lower: str, upper: str) -> list[str]:
    return [
        f"{word} {plain(at)}" for word, at in ((lower, column.lower), (upper, column.upper)) if at is not None
    ]
