"""Finding the table in rows of text, as CSV files and spreadsheets hold them."""

import logging
import math
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from statistics import mode

import numpy as np

from mixexp.support.errors import MixexpError
from mixexp.tables.raw_column import YEARS, is_word, loose_number

logger = logging.getLogger(__name__)

Row = list[str]

HEAD_ROWS = 1000
SAMPLED_ROWS = 100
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
    below = [row for row in head[start + 1 :] if row != head[start]]
    if _holds_data(head[start], below, has_title=any(filled[:start])):
        raise MixexpError(
            f"{place} {start + 1} holds data where the names of the columns should be. Put one row above the "
            "data, with a name for every column that starts with a letter and is none of its values."
        )
    return start


def _below_long_titles(head: Sequence[Row], start: int) -> int:
    """A title may hold the separator. A later row is the header if it names the columns of numbers."""
    body = [i for i in range(start, len(head)) if any(head[i])]
    width = mode(len(head[i]) for i in reversed(body))
    for i in [i for i in body[:-1] if len(head[i]) == width][:2]:
        row, below = head[i], [head[k] for k in body if k > i]
        numeric = [j for j in range(width) if 2 * len(_numbers_below(below, j)) >= len(below[:SAMPLED_ROWS])]
        years = _year_names(row, below)
        has_names = bool(numeric) and all(j in years or is_text(row[j]) for j in numeric)
        # Right below a row that could be the header, words are more likely units or stray answers.
        stands_apart = len(head[start]) != width or (not any(head[i - 1]) and len(numeric) > 1)
        if has_names and (stands_apart or set(np.diff(list(years.values()))) == {1}):
            start = i
        elif i != start:
            break
    return start


def _holds_data(row: Row, below: Sequence[Row], has_title: bool) -> bool:
    years, filled = _year_names(row, below), [j for j, field in enumerate(row) if field.strip()]
    numbers = {j: number for j, number in _numbers_of(row).items() if j not in years}
    if 2 * len(numbers) >= len(filled):
        return True
    if any(_fits_in(number, _numbers_below(below, j)) for j, number in numbers.items()):
        return True
    words = [j for j in filled if j in years or is_text(row[j])]
    if len(filled) > 1 and all(any(other[j : j + 1] == [row[j]] for other in below) for j in words):
        return True
    # A stray separator has cut a table of spaced numbers, whose header then passes for a title.
    rows = [each for each in [row, *below] if any(each)] if has_title else []
    hide_numbers = (not _numbers_of(each) and len(_numbers_of(" ".join(each).split())) > 1 for each in rows)
    return has_title and all(hide_numbers)


def _year_names(row: Row, below: Sequence[Row]) -> dict[int, float]:
    """The years that name columns: several in order, or one that is unlike the numbers below it."""
    numbers = _numbers_of(row)
    years = {j: number for j, number in numbers.items() if number in YEARS}
    steps = np.diff(list(years.values()))
    is_series = years == numbers and len(steps) and abs(np.sign(steps).sum()) == len(steps)

    def is_name(j: int) -> bool:
        values = _numbers_below(below, j)
        are_near = 2 * sum(years[j] / 2 < value < 1.5 * years[j] for value in values) > len(values)
        return bool((values and not _fits_in(years[j], values)) or (is_series and not are_near))

    names = {j: year for j, year in years.items() if is_name(j)}
    is_evenly_spaced = is_series and len(steps) > 1 and len(set(steps)) == 1
    return years if names and is_evenly_spaced else names


def _fits_in(number: float, values: list[float]) -> bool:
    low, high = min(values, default=math.nan), max(values, default=math.nan)
    reach = high - low + 1
    return low - reach <= number <= high + reach


def _numbers_of(fields: Iterable[str]) -> dict[int, float]:
    return {j: number for j, field in enumerate(fields) if math.isfinite(number := loose_number(field))}


def _numbers_below(rows: Sequence[Row], j: int) -> list[float]:
    return list(_numbers_of(row[j] for row in rows[:SAMPLED_ROWS] if j < len(row)).values())


def numbers_in(rows: Sequence[Row]) -> int:
    return sum(len(_numbers_of(row)) for row in rows[:SAMPLED_ROWS])


def is_text(field: str) -> bool:
    return is_word(field.replace(",", "."))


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
