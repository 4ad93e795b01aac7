"""How a text file is cut into fields: its separator, its header, and R's row names."""

import csv
import gzip
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from typing import IO, NamedTuple

from mixexp.support.errors import MixexpError
from mixexp.tables.headers import HEAD_ROWS, Row, check_body, find_header, is_text, numbers_in

MARKS = "\t;|,"
SPACE = " "
"""Stands for any run of spaces and tabs."""

QUOTED = re.compile(r'(?<![^\s,;|])("[^"]*")+')
NAMED_FOR_A_MARK = re.compile(r"\.[ct]sv(\.gz)?$", re.IGNORECASE)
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
    bare = [line for line in QUOTED.sub("_", "".join(lines)).split("\n") if line.strip()]
    words, is_named = [line.split() for line in bare], bool(NAMED_FOR_A_MARK.search(path.name))
    counts = {mark: _regularity([line.split(mark) for line in bare]) for mark in MARKS}
    if _regularity(words) and not any(map(PLAIN_COMMA.search, bare)):
        counts[","] = 0  # they are decimal commas
    mark = max(MARKS, key=counts.__getitem__)
    # White space is the last resort, as titles and labels hold it too.
    if 2 * counts[mark] < len(bare) <= 2 * _regularity(words) and not _is_one_column(path, lines, is_named):
        return _layout(path, lines, SPACE)
    if mark == "\t" and counts[mark]:
        return _tabbed_layout(path, lines, is_named)
    return _layout(path, lines, mark if counts[mark] else ",")


def _regularity(rows: Sequence[Row]) -> int:
    """How many rows are cut into the same number of fields."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)


def _is_one_column(path: Path, lines: Sequence[str], is_named: bool) -> bool:
    """Of labels that hold spaces, such as `New York` or `Wave 1`."""
    head = list(islice(rows_of(path, SPACE), HEAD_ROWS))
    first, *body = filter(any, head)
    if not body or _header_above_row_names(head, lines, SPACE) is not None:
        return False
    if len(first) == 1:  # a name, or else a title above a header and numbers
        return bool(numbers_in(body[:1])) or not numbers_in(body)
    return is_named and (not numbers_in(body) or _share_a_word(body))


def _share_a_word(rows: Sequence[Row]) -> bool:
    return len(rows) > 1 and any(map(is_text, set(rows[0]).intersection(*rows)))


def _tabbed_layout(path: Path, lines: Sequence[str], is_named: bool) -> Layout:
    """Tabs may bound fields, or only line them up as spaces do."""
    try:
        tabbed = _layout(path, lines, "\t")
    except MixexpError as error:
        with suppress(MixexpError):
            spaced = _layout(path, lines, SPACE)
            widths = [len(line.split("\t")) for line in lines if "\t" in line]
            # Where tabs alone cut most rows rightly, a short row lacks a value, even if a space hides that.
            width = len(spaced.head[spaced.header])
            if 2 * widths.count(width) <= len(widths) or min(widths) >= width:
                return spaced
        raise error from None
    body = [row for row in tabbed.head[tabbed.header :] if any(row)]
    words = [" ".join(row).split() for row in body]
    is_regular = _regularity(words) == len(words) and '"' not in "".join(lines)
    if is_regular and numbers_in(words) > numbers_in(body) and not (is_named or _share_a_word(words[1:])):
        raise MixexpError(
            f"{path}, line {tabbed.header + 2} has tabs between some values and spaces between others, so the "
            "columns are unclear. Use one separator, and put values that hold a space in double quotes."
        )
    return tabbed


def _layout(path: Path, lines: Sequence[str], separator: str) -> Layout:
    place, head = f"{path}, line", list(islice(rows_of(path, separator), HEAD_ROWS))
    for row in takewhile(lambda row: row[:1] in ([], ["#"]), head if separator == SPACE else []):
        del row[:1]  # NumPy, for one, writes the header as a comment
    header = _header_above_row_names(head, lines, separator)
    has_row_names = header is not None
    if header is None:
        header = find_header(head, place)
    else:
        head[header] = ["", *head[header]]
    # pandas would pad a short row in silence, so the rows are first checked in a pass of their own.
    check_body(rows_of(path, separator, strict=True), head, header, place)
    return Layout(separator, head, header, has_row_names)


def _header_above_row_names(head: Sequence[Row], lines: Sequence[str], separator: str) -> int | None:
    """R's `write.table` starts each row with its name, quoted or 1, 2, ..., and leaves that out of the header."""
    filled = [i for i, row in enumerate(head) if any(row)]
    if len(filled) < 2:
        return None
    header, *body = filled
    names = [head[i][0] for i in body]
    is_shifted = {len(head[i]) for i in body} == {len(head[header]) + 1} and any(head[i][-1] for i in body)
    are_quoted = all(line.startswith('"') for line in lines[header : body[0] + 1] if line.strip())
    are_counted = separator in (SPACE, "\t") and names == [str(number + 1) for number in range(len(names))]
    return header if is_shifted and len(set(names)) == len(names) and (are_quoted or are_counted) else None
