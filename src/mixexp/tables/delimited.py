"""CSV and TSV files: their separator, their decimal mark, and how they spell numbers."""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from mixexp.support.errors import MixexpError
from mixexp.tables.headers import Row, check_body, column_names, find_header
from mixexp.tables.raw_column import MISSING_NUMBERS, RawColumn, to_number

SEPARATORS = "\t;|,"
HEAD_ROWS = 1000
EXACT_FLOATS: dict[str, Any] = {"float_precision": "round_trip"} if pd.__version__ < "3.1" else {}
DECIMAL_COMMA = re.compile(r"[-+−]?\d*,\d+([eE][-+]?\d+)?")
DECIMAL_POINT = re.compile(r"[-+−]?\d*\.\d+")
SPACED = re.compile(r"[-+.\d]+( +\S+)+")
GROUPED = {mark: re.compile(rf"[-+−]?[1-9]\d{{0,2}}[{mark}]\d{{3}}") for mark in ",."}


def read_delimited(path: Path, block_rows: int | None) -> Iterator[pd.DataFrame]:
    """The whole table with numbers as numbers, or blocks that keep the text of every field."""
    place = f"{path}, line"
    separator = max(SEPARATORS, key=lambda candidate: _regularity(path, candidate))
    head = list(islice(_rows(path, separator), HEAD_ROWS))
    start = find_header(head, place)
    # pandas would pad a short row in silence, so the rows are first checked in a pass of their own.
    check_body(_rows(path, separator, strict=True), head, start, place)
    names = column_names(head[start])
    samples = [_sample(head[start + 1 :], j) for j in range(len(names))]
    if len(names) == 1 and " " in names[0] and any(map(SPACED.fullmatch, samples[0])):
        raise MixexpError(f"{path} has spaces between its fields. Save it with commas, semicolons or tabs.")
    if separator == ";":
        _refuse_grouping_points(path, start)
    texts = [j for j, sample in enumerate(samples) if block_rows or np.isnan([*map(to_number, sample)]).any()]
    with _open(path) as file:
        for _ in islice(csv.reader(file, delimiter=separator, skipinitialspace=True), start):
            pass
        for block in pd.read_csv(
            file,
            sep=separator,
            header=0,
            names=range(len(names)),
            usecols=range(len(names)),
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
            block.attrs["spellings"] = dict(zip(names, map(_spelling, samples), strict=True))
            yield block


def _open(path: Path) -> IO[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig")


def _rows(path: Path, separator: str, strict: bool = False) -> Iterator[Row]:
    with _open(path) as file:
        reader = csv.reader(file, delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            yield from reader
        except csv.Error as error:
            raise MixexpError(
                f"{path}, line {reader.line_num}: {error}. Look for a stray double quote here or above."
            ) from error


def _regularity(path: Path, separator: str) -> tuple[int, bool]:
    """How many of the first rows this separator cuts into the same number of fields. Else the comma wins."""
    widths = Counter(len(row) for row in islice(_rows(path, separator), HEAD_ROWS) if row)
    width, rows = max(widths.items(), key=lambda item: item[::-1], default=(0, 0))
    return (rows, separator != ",") if width > 1 else (0, separator == ",")


def _sample(rows: Sequence[Row], j: int) -> set[str]:
    fields = {row[j].strip() for row in rows if j < len(row)}
    return {field for field in fields if field.casefold() not in MISSING_NUMBERS}


def _refuse_grouping_points(path: Path, start: int) -> None:
    """Where semicolons are the custom, 1.234 is often a thousand and more. One 0.5 settles that it is not."""
    first = ""
    for number, row in enumerate(islice(_rows(path, ";"), start + 1, None), start + 2):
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
    texts = raw.texts
    words = [texts[i] for i in np.flatnonzero(raw.is_word)]
    numeric = all(map(DECIMAL_COMMA.fullmatch, words))
    if words and numeric:
        unclear = separator != ";" and all(map(GROUPED[","].fullmatch, words))
        numeric = not (unclear or any(map(GROUPED["."].fullmatch, texts)))
    if numeric:
        texts = [text.replace(",", ".") for text in texts]
    if numeric and not keep_text and not np.isnan(numbers := np.array([*map(to_number, texts)])).all():
        return pd.Series(raw.spread(numbers), raw.frame.index)
    return pd.Series(raw.spread(np.array([text or np.nan for text in texts], object)), raw.frame.index)


def _spelling(sample: set[str]) -> str | None:
    """The format of numbers that are all written with leading zeros or with so many decimals."""
    texts = [text.replace(",", ".") for text in sample]
    if not texts or not all(re.fullmatch(r"-?\d{1,15}(\.\d{1,15})?", text) for text in texts):
        return None
    width = f"0{min(map(len, texts))}" if any(re.match(r"0\d", text) for text in texts) else ""
    spelling = f"%{width}.{len(texts[0].partition('.')[2])}f"
    return spelling if spelling != "%.0f" and all(spelling % float(t) == t for t in texts) else None
