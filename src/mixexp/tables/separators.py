"""How a text file is cut into fields: its separator, its header, and R's row names."""

import csv
import gzip
import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

from mixexp.support.errors import MixexpError
from mixexp.tables.headers import HEAD_ROWS, Row, check_body, find_header
from mixexp.tables.raw_column import to_number

MARKS = "\t;|,"
SPACE = " "
"""Stands for any run of spaces and tabs."""

QUOTED = re.compile(r'"[^"]*"')
PLAIN_COMMA = re.compile(r"(?<!\d),|,(?!\d)")


class Layout(NamedTuple):
    separator: str
    head: list[Row]
    """The first rows. Where R has written row names, the header has gained an empty name for them."""
    header: int
    has_row_names: bool


def open_text(path: Path) -> IO[str]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding="utf-8-sig")


def split(lines: IO[str], separator: str, strict: bool = False) -> Iterator[Row]:
    tidy = (line.replace("\t", SPACE).strip() + "\n" for line in lines) if separator == SPACE else lines
    return csv.reader(tidy, delimiter=separator, skipinitialspace=True, strict=strict)


def rows_of(path: Path, separator: str, strict: bool = False) -> Iterator[Row]:
    number = 0
    with open_text(path) as file:
        try:
            for row in split(file, separator, strict):
                number += 1
                yield row
        except csv.Error as error:
            raise MixexpError(
                f"{path}, line {number + 1}: {error}. Look for a stray double quote here or below."
            ) from error


def find_layout(path: Path) -> Layout:
    with open_text(path) as file:
        lines = list(islice(file, HEAD_ROWS))
    separator = _separator(
        [QUOTED.sub("_", line) for line in lines if line.strip()], ".csv" in path.name.lower()
    )
    if separator != "\t":
        return _layout(path, lines, separator)
    # Tabs may bound fields, or only line them up as spaces do.
    spaced = None
    with suppress(MixexpError):
        spaced = _layout(path, lines, SPACE)
    try:
        tabbed = _layout(path, lines, separator)
    except MixexpError:
        if spaced is None:
            raise
        return spaced
    if spaced and spaced.header == tabbed.header and _numbers_in(spaced.head) > _numbers_in(tabbed.head):
        raise MixexpError(
            f"{path} has tabs between some values and spaces between others, so its columns are unclear. "
            "Use one separator, and put values that hold a space in double quotes."
        )
    return tabbed


def _separator(lines: Sequence[str], is_named_csv: bool) -> str:
    """The one that cuts the most lines alike. White space is a last resort, as titles and labels hold it."""

    def regular(rows: Sequence[Row]) -> int:
        return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)

    words = [line.split() for line in lines]
    counts = {mark: regular([line.split(mark) for line in lines]) for mark in MARKS}
    if regular(words) and not any(map(PLAIN_COMMA.search, lines)):
        counts[","] = 0  # they are decimal commas
    mark = max(MARKS, key=counts.__getitem__)
    if 2 * counts[mark] < len(lines) <= 2 * regular(words) and (not is_named_csv or _numbers_in(words)):
        return SPACE
    return mark if counts[mark] else ","


def _numbers_in(rows: Sequence[Row]) -> int:
    return sum(math.isfinite(to_number(field.replace(",", "."))) for row in rows for field in row)


def _layout(path: Path, lines: Sequence[str], separator: str) -> Layout:
    place, head = f"{path}, line", list(islice(rows_of(path, separator), HEAD_ROWS))
    header = _header_above_row_names(head, lines)
    has_row_names = header is not None
    if header is None:
        header = find_header(head, place)
    else:
        head[header] = ["", *head[header]]
    # pandas would pad a short row in silence, so the rows are first checked in a pass of their own.
    check_body(rows_of(path, separator, strict=True), head, header, place)
    return Layout(separator, head, header, has_row_names)


def _header_above_row_names(head: Sequence[Row], lines: Sequence[str]) -> int | None:
    """R's `write.table` starts each row with its name, quoted or 1, 2, ..., and leaves that out of the header."""
    filled = [i for i, row in enumerate(head) if any(row)]
    if len(filled) < 2:
        return None
    header, *body = filled
    names = [head[i][0] for i in body]
    is_shifted = {len(head[i]) for i in body} == {len(head[header]) + 1} and any(head[i][-1] for i in body)
    are_quoted = all(line.startswith('"') for line in lines[header : body[0] + 1] if line.strip())
    are_counted = names == [str(number + 1) for number in range(len(names))]
    return header if is_shifted and len(set(names)) == len(names) and (are_quoted or are_counted) else None
