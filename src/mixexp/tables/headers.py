"""Finding the table in rows of text, as CSV files and spreadsheets hold them."""

import logging
import math
import re
from collections.abc import Iterable, Sequence
from itertools import islice

from mixexp.support.errors import MixexpError
from mixexp.tables.raw_column import to_number

logger = logging.getLogger(__name__)

Row = Sequence[str]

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
    is_header = (
        count >= max(full - 1, min(full, 2)) or (len(row) == 2 and not row[0] and count == 1)
        for row, count in zip(head, filled, strict=True)
    )
    start = next(i for i, found in enumerate(is_header) if found)
    numbers = sum(not math.isnan(to_number(field.replace(",", "."))) for field in head[start])
    if 2 * numbers >= filled[start]:
        raise MixexpError(
            f"{place} {start + 1} holds numbers where the names of the columns should be. "
            "Put one row above the data, with a name for every column."
        )
    if any(filled[:start]):
        logger.warning("%s %d is taken as the header, and the text above it as a title.", place, start + 1)
    return start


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
