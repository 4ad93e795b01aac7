"""Columns that name rows rather than describe them: identifiers and dates."""

import re

import numpy as np

from mixexp.support.arrays import Floats
from mixexp.tables.guess_kind import WIDEST_RUN
from mixexp.tables.raw_column import FEW_CODES, YEARS, RawColumn
from mixexp.tables.tally import FEW_VALUES, Tally

DATE = re.compile(
    r"(\d{4}[-/.]\d\d?([-/.]\d\d?)?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d{4}[- ]?[qmw]\d\d?"
    r"|(\d\d?[-. ]*)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-., ]*(\d\d?[, ]+)?\d{2,4})"
    r"([ T]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
PACKED_DATE = re.compile(r"(1[89]|2[01])\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])?")
ID_NAME = re.compile(r"(?i:(^|[\W_])id($|[\W_]))|[a-z](Id|ID)$")
# Names that only hint at one. Few English words that end in "id" name a number: paid, aid and bid.
UNIT_NAME = re.compile(
    r"market|firm|plant|store|county|district|household|hh|person|school|subject|zip|fips|gvkey|index|row|obs|key"
    r"|.*(id|code|[\W_]n[or]|permno)(?<!paid)(?<!bid)(?<![\W_]aid)(?<!^aid)",
    re.IGNORECASE,
)
MOST_LABELS = 1000


def what_else(raw: RawColumn, weights: Floats) -> str | None:
    """Why a column should not be modelled unless the user gives its kind."""
    if not raw.words and np.isnan(raw.numbers).all():
        return "is empty"
    if raw.is_time or (raw.words and all(map(DATE.fullmatch, raw.labels))):
        return "holds dates"
    if raw.holds_labels:
        size = len(raw.labels)
        is_rare = size > max(FEW_CODES, weights.sum() / 2) or size > MOST_LABELS
        return "looks like an identifier" if is_rare or _is_named(raw, size) else None
    if raw.words:
        return None
    tally = Tally.of(raw, weights)
    if len(tally.values) <= 2 or not tally.is_whole:
        return None
    if all(PACKED_DATE.fullmatch(f"{value:.0f}") for value in tally.values):
        return "holds dates"
    return "looks like an identifier" if _numbers_units(raw, tally) else None


def _is_named(raw: RawColumn, size: int) -> bool:
    """A name never decides alone: `party_id` with seven values is a variable."""
    is_bare = raw.name.lower() in ("id", "unnamed: 0")
    return size > 2 if is_bare else size > FEW_CODES and bool(ID_NAME.search(raw.name))


def _numbers_units(raw: RawColumn, tally: Tally) -> bool:
    values, counts = tally
    many = len(values) > FEW_VALUES
    if _is_named(raw, len(values)) or (many and UNIT_NAME.fullmatch(raw.name)):
        return True
    if values[0] in YEARS and values[-1] in YEARS:
        return False
    is_consecutive, is_even = tally.span < 1.1 * len(values), np.ptp(counts) == 0
    is_row_number = is_consecutive and is_even and counts[0] == 1 and len(values) >= FEW_CODES
    is_balanced_panel = many and is_even and (is_consecutive or counts[0] > 1)
    # The units of an unbalanced panel: consecutive, and in the file's order.
    is_long_run = len(values) > WIDEST_RUN and tally.span == len(values) and not len(tally.heavy_ties)
    return bool(is_row_number or is_balanced_panel or (is_long_run and raw.series.is_monotonic_increasing))
