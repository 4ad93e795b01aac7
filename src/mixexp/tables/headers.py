"""Finding the table in rows of text, as CSV files and spreadsheets hold them."""

import logging
import math
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from statistics import mode

import numpy as np

from mixexp.support.errors import MixexpError
from mixexp.tables.raw_column import YEARS, is_word, to_number

logger = logging.getLogger(__name__)

Row = Sequence[str]

HEAD_ROWS = 1000
MAX_TITLE_ROWS = 20
TOTAL = re.compile(r"((grand |sub)?totals?|sum|mean|average):?", re.IGNORECASE)
NOTE = re.compile(r"(sources?|notes?)\b|[#*(]|(\S+\s+){3}", re.IGNORECASE)


def find_header(head: Sequence[Row], place: str) -> int:
    """Which of the first rows names the columns. Titles and empty rows above it are passed over.

    `place` words a position for messages, such as "markets.csv, line".
    """
    filled = [sum(bool(field.strip()) for field in row) for row in head]
    lengths = sorted(count for count in filled if count)
    if not lengths:
        raise MixexpError(f"{place} 1: the file is empty. Give a table with a header row.")
    full = lengths[int(0.85 * (len(lengths) - 1))]
    # A title fills one field or few. A header may leave one name out, above row numbers.
    start = next(
        i
        for i, (row, count) in enumerate(zip(head, filled, strict=True))
        if count >= max(full - 1, min(full, 2)) or (len(row) == 2 and not row[0] and count == 1)
    )
    start = _below_long_titles(head, start)
    header, below = head[start], head[start + 1 :]
    if _holds_numbers(header, below) or _holds_labels(header, below, has_title=any(filled[:start])):
        raise MixexpError(
            f"{place} {start + 1} holds data where the names of the columns should be. "
            "Put one row above the data, with a name for every column that starts with a letter."
        )
    return start


def _below_long_titles(head: Sequence[Row], start: int) -> int:
    """A title may hold the separator. A later row is the header if it has words where the data have numbers."""
    body = [row for row in head[start:] if any(row)]
    width = mode(map(len, reversed(body)))
    for i in range(start, min(len(head) - 1, start + MAX_TITLE_ROWS)):
        if len(head[i]) != width or not any(head[i]):
            continue
        numeric = [j for j in range(width) if 2 * len(_numbers_below(head[i + 1 :], j)) >= len(body)]
        if not (numeric and all(is_word(head[i][j].replace(",", ".")) for j in numeric)):
            break
        start = i
        if any(head[i + 1]):
            break
    return start


def _holds_numbers(row: Row, below: Sequence[Row]) -> bool:
    """Whether a row's numbers are values of their columns rather than names, as years can be."""
    numbers = {j: number for j, field in enumerate(row) if math.isfinite(number := _number(field))}
    years = [number for number in numbers.values() if number in YEARS]
    steps = set(np.diff(years).tolist())
    is_series = steps in ({1}, {-1}) or (len(years) > 2 and len(steps) == 1 and steps != {0})
    stray = 0
    for j, number in numbers.items():
        values = _numbers_below(below, j) or [math.nan]
        reach = max(values) - min(values) + 1
        fits_in = min(values) - reach <= number <= max(values) + reach
        if number in YEARS and (not fits_in or (is_series and not all(value in YEARS for value in values))):
            continue
        stray += 1
        if min(values) <= number <= max(values):
            return True
    return 2 * stray >= sum(bool(field.strip()) for field in row)


def _holds_labels(row: Row, below: Sequence[Row], has_title: bool) -> bool:
    """Whether a row of words is like those below it."""
    if any(_numbers_below(below, j) for j in range(len(row))):
        return False
    recurs = len(row) > 1 and all(
        any([field] == other[j : j + 1] for other in below) for j, field in enumerate(row)
    )
    # The supposed title is then the header of a table that a stray separator has cut in the wrong places.
    hides_numbers = has_title and sum(math.isfinite(_number(word)) for word in " ".join(row).split()) > 1
    return recurs or hides_numbers


def _number(field: str) -> float:
    return to_number(field.replace(",", "."))


def _numbers_below(rows: Sequence[Row], j: int) -> list[float]:
    return [number for row in rows if j < len(row) and math.isfinite(number := _number(row[j]))]


def note_title(head: Sequence[Row], start: int, place: str) -> None:
    if any("".join(row).strip() for row in head[:start]):
        logger.warning("%s %d is taken as the header, and the text above it as a title.", place, start + 1)


def column_names(header: Row) -> list[str]:
    return [" ".join(field.split()) or f"Unnamed: {j}" for j, field in enumerate(header)]


def check_body(rows: Iterable[Row], head: Sequence[Row], start: int, place: str) -> None:
    """Refuse what would otherwise pass for data: ragged rows, a second header, a total or a footnote."""
    header = head[start]
    width, named = len(header), max(j for j, field in enumerate(header) if field.strip()) + 1
    last_number, last = 0, header
    for number, row in enumerate(islice(rows, start + 1, None), start + 2):
        if len(row) != width and "".join(row if len(row) < named else row[width:]).strip():
            raise MixexpError(
                f"{place} {number} has {len(row)} fields, but the header has {width}. Mend the row, or delete "
                "it if it is a note. A value that holds the separator must be in double quotes."
                + " If every row starts with its name, give those a name in the header."
                * (len(row) == width + 1)
            )
        if row == header:
            raise MixexpError(f"{place} {number} repeats the header. Delete it.")
        if any(row):
            last_number, last = number, row
    if last_number and _is_footer(last, head[start + 1 : last_number - 1], named):
        raise MixexpError(f"{place} {last_number} looks like a total or a note, not like data. Delete it.")


def _is_footer(row: Row, above: Sequence[Row], width: int) -> bool:
    fields = [field.strip() for field in row if field.strip()]
    if not (fields and above) or any(fields[0] in earlier for earlier in above):
        return False
    return bool(TOTAL.fullmatch(fields[0]) or (len(fields) == 1 < width and NOTE.match(fields[0])))
