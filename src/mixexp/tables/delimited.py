"""Text files: their numbers, with a decimal point or comma, and how those are spelt."""

import logging
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from mixexp.support.errors import MixexpError
from mixexp.tables.headers import Row, column_names, note_title
from mixexp.tables.raw_column import (
    MISSING_NUMBERS,
    TRUTH_SPELLINGS,
    TRUTH_VALUES,
    RawColumn,
    is_long_integer,
    to_number,
)
from mixexp.tables.separators import SPACE, find_layout, open_text, rows_of, split

logger = logging.getLogger(__name__)

EXACT_FLOATS: dict[str, Any] = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}
DECIMAL_COMMA = re.compile(r"[-+−]?\d*,\d+([eE][-+]?\d+)?")
DECIMAL_POINT = re.compile(r"[-+−]?\d*\.\d+")
GROUPED = {mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in ",."}


def read_delimited(path: Path, block_rows: int | None) -> Iterator[pd.DataFrame]:
    """The whole table with numbers as numbers, or blocks that keep the text of every field."""
    separator, head, start, has_row_names = find_layout(path)
    note_title(head, start, f"{path}, line")
    if has_row_names:
        logger.warning(
            "%s: the header has no name for each row's first field, so that is taken as R's row name.", path
        )
    width = len(head[start])
    used = range(has_row_names, width)
    names = column_names(head[start][used.start :])
    samples = {j: _sample(head[start + 1 :], j) for j in used}
    has_commas = any(map(_has_decimal_commas, samples.values()))
    # Beside other separators 1,234 is unclear, so each column is judged by itself.
    decimal = "," if separator == ";" and has_commas else "."
    texts = [j for j, sample in samples.items() if block_rows or not _are_floats(sample, decimal)]
    spellings = dict(zip(names, map(_spelling, samples.values()), strict=True))
    if separator == ";" or (separator != "," and has_commas):
        _refuse_grouping_points(path, separator, start)
    with open_text(path) as file:
        for _ in islice(split(file, separator), start + 1):
            pass
        for block in pd.read_csv(
            file,
            sep=r"\s+" if separator == SPACE else separator,
            decimal=decimal,
            header=None,
            names=range(width),
            usecols=used,
            index_col=False,
            dtype=dict.fromkeys(texts, object),
            keep_default_na=False,
            na_values=[""],
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            chunksize=block_rows or 2**31 - 1,
            **EXACT_FLOATS,
        ):
            for j in block.select_dtypes(exclude="number"):
                block[j] = _tidy(RawColumn(block, str(j)), separator, keep_text=bool(block_rows))
            block.columns, block.index = pd.Index(names), pd.Index(block.index + start + 2, name="line")
            block.attrs["spellings"] = spellings
            yield block


def _are_floats(sample: set[str], decimal: str) -> bool:
    return not any(
        np.isnan(to_number(text.replace(decimal, "."))) or is_long_integer(text) for text in sample
    )


def _sample(rows: Sequence[Row], j: int) -> set[str]:
    fields = {row[j].strip() for row in rows if j < len(row)}
    return {field for field in fields if field.casefold() not in MISSING_NUMBERS}


def _has_decimal_commas(sample: set[str]) -> bool:
    return any(DECIMAL_COMMA.fullmatch(text) and not GROUPED[","].fullmatch(text) for text in sample)


def _refuse_grouping_points(path: Path, separator: str, start: int) -> None:
    """Beside semicolons or decimal commas, 1.234 is often over a thousand. One 0.5 settles that it is not."""
    first = ""
    for number, row in enumerate(islice(rows_of(path, separator), start + 1, None), start + 2):
        for field in (field.strip() for field in row if "." in field):
            if GROUPED["."].fullmatch(field):
                first = first or f"line {number}: the point in '{field}'"
            elif DECIMAL_POINT.fullmatch(field):
                return
    if first:
        raise MixexpError(
            f"{path}, {first} could mark thousands or decimals. "
            "Save the file without thousands separators, or with commas between the fields."
        )


def _tidy(raw: RawColumn, separator: str, keep_text: bool) -> pd.Series:
    """Strip the fields and turn decimal commas into points. An unclear 1,234 is left for a message."""
    texts, words = raw.texts, raw.words
    commas = [word for word in words if "," in word]
    # Other words may be codes for missing values, which are not known here.
    if (
        commas
        and (separator == ";" or 2 * len(commas) >= len(words))
        and all(map(DECIMAL_COMMA.fullmatch, commas))
    ):
        unclear = separator != ";" and all(map(GROUPED[","].fullmatch, commas))
        if not (unclear or any(map(GROUPED["."].fullmatch, texts))):
            texts, words = [text.replace(",", ".") for text in texts], list({*words} - {*commas})
    numbers = np.array([*map(to_number, texts)])
    if not (words or keep_text or raw.has_long_integers or np.isnan(numbers).all()):
        return pd.Series(raw.spread(numbers), raw.frame.index)
    return pd.Series(raw.spread(np.array([text or np.nan for text in texts], object)), raw.frame.index)


def _spelling(sample: set[str]) -> str | None:
    """The format of numbers that are all written with leading zeros or so many decimals, or of true."""
    for spelling, in_case in TRUTH_SPELLINGS.items():
        if sample and sample <= {*map(in_case, TRUTH_VALUES)}:
            return spelling
    texts = [text.replace(",", ".") for text in sample]
    if not texts or not all(re.fullmatch(r"-?\d{1,15}(\.\d{1,15})?", text) for text in texts):
        return None
    width = f"0{min(map(len, texts))}" if any(re.match(r"0\d", text) for text in texts) else ""
    spelling = f"%{width}.{len(texts[0].partition('.')[2])}f"
    return spelling if spelling != "%.0f" and all(spelling % float(t) == t for t in texts) else None
