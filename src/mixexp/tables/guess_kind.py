"""Guessing a column's kind from its values, and spotting columns that are not variables at all."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from mixexp.support.arrays import Floats
from mixexp.tables.raw_column import MISSING_LABELS, RawColumn, loosely

FEW_VALUES = 50
WIDEST_RUN = 200
LARGEST_COUNT = 5000
HEAVY_TIE = 0.05

DATE = re.compile(
    r"(\d{4}[-/.]\d\d?([-/.]\d\d?)?|\d\d?[-/.]\d\d?[-/.]\d{2,4}|\d{4}[- ]?[qmw]\d\d?"
    r"|(\d\d?[-. ]*)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[-., ]*(\d\d?[, ]+)?\d{2,4})"
    r"([ T]\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
DRESSED_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s*[-−]?\d[\d.,'’\s]*([%$€£¥)]|[A-Z]{3})?")
ID_NAME = re.compile(r"(?i:(^|[\W_])id($|[\W_])|^unnamed: 0$)|[a-z](Id|ID)$")
UNIT_NAME = re.compile(
    r"(market|firm|plant|store|county|household|hh|person|school|subject)(id)?"
    r"|fips|zip(code)?|gvkey|permno|index|row|obs|key",
    re.IGNORECASE,
)


class Tally(NamedTuple):
    """A column's distinct numbers in increasing order, and how many rows hold each."""

    values: Floats
    counts: Floats

    @classmethod
    def of(cls, raw: RawColumn, weights: Floats) -> "Tally":
        numbers = raw.finite_numbers()
        known = ~np.isnan(numbers)
        values, which = np.unique(numbers[known], return_inverse=True)
        return cls(values, np.bincount(which, raw.totals(weights)[known]).astype(float))

    @property
    def is_whole(self) -> bool:
        return bool((self.values == np.floor(self.values)).all())

    @property
    def span(self) -> float:
        return float(self.values[-1] - self.values[0] + 1)

    @property
    def is_run(self) -> bool:
        """Whether these are consecutive whole numbers, of which the sample happens to lack some."""
        return self.is_whole and self.span <= len(self.values) * (2 if len(self.values) >= 5 else 1)

    @property
    def is_positive_by_nature(self) -> bool:
        """Like wages: all above zero, skewed to the right, and so near zero that a normal would cross it."""
        mean = np.average(self.values, weights=self.counts)
        variance, third = (np.average((self.values - mean) ** power, weights=self.counts) for power in (2, 3))
        return bool(self.values[0] > 0 and mean < 3 * variance**0.5 and third > 0.5 * variance**1.5)

    @property
    def heavy_ties(self) -> Floats:
        return self.values[self.counts > max(HEAVY_TIE * self.counts.sum(), 3)]


def labels_of(raw: RawColumn) -> list[str]:
    """The sorted labels of a text column. Among two-letter codes, NA is one of them."""
    labels = {text for text in raw.texts if text.casefold() not in MISSING_LABELS}
    if "NA" in raw.texts and labels and all(re.fullmatch("[A-Z]{2}", label) for label in labels):
        labels.add("NA")
    return sorted(labels)


def what_else(raw: RawColumn, weights: Floats) -> str | None:
    """Why a column should not be modelled unless the user gives its kind."""
    if not raw.is_word.any():
        return _odd_numbers(raw, Tally.of(raw, weights))
    labels = labels_of(raw)
    if raw.is_time or all(map(DATE.fullmatch, labels)):
        return "holds dates"
    if _is_mostly_numbers(raw):
        return None
    is_named = ID_NAME.search(raw.name) and len(labels) > 2
    is_rare = len(labels) > max(10, weights.sum() / 2) or len(labels) > 20 * FEW_VALUES
    return "looks like an identifier" if is_named or is_rare else None


def _odd_numbers(raw: RawColumn, tally: Tally) -> str | None:
    values, counts = tally
    if not len(values):
        return "is empty"
    if len(values) <= 2 or not tally.is_whole:
        return None
    month, day = values // 100 % 100, values % 100
    if ((values > 1.8e7) & (values < 2.2e7) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)).all():
        return "holds dates"
    many = len(values) > FEW_VALUES
    is_named = ID_NAME.search(raw.name) or (many and UNIT_NAME.fullmatch(raw.name))
    # Row numbers and the units of a balanced panel: consecutive, and each as frequent as the next.
    is_even = tally.span < 1.1 * len(values) and np.ptp(counts) == 0
    is_serial = is_even and (many or (counts[0] == 1 and len(values) >= 10))
    is_year = values[0] >= 1800 and values[-1] <= 2200
    # The units of an unbalanced panel: consecutive, and in the file's order.
    is_long_run = len(values) > WIDEST_RUN and tally.span == len(values) and not len(tally.heavy_ties)
    is_sorted = is_long_run and raw.series.is_monotonic_increasing
    return "looks like an identifier" if is_named or ((is_serial or is_sorted) and not is_year) else None


def _is_mostly_numbers(raw: RawColumn) -> bool:
    """Whether a column's text is more likely stray words, or numbers with units, than labels."""
    if isinstance(raw.series.dtype, pd.CategoricalDtype):
        return False
    words = [raw.texts[i] for i in np.flatnonzero(raw.is_word)]
    dressed = sum(bool(DRESSED_NUMBER.fullmatch(word)) for word in words)
    return bool(np.isfinite(raw.numbers).sum() + dressed >= len(words) - dressed)


def guess_kind(raw: RawColumn, weights: Floats) -> str:
    if isinstance(raw.series.dtype, pd.CategoricalDtype):
        return "ordered" if raw.series.dtype.ordered else "unordered"
    if raw.is_boolean:
        return "ordered"
    if raw.value_labels and np.isin(raw.numbers, list(raw.value_labels)).all():
        return "ordered" if len(raw.numbers) <= FEW_VALUES else "unordered"
    if raw.is_word.any() and not _is_mostly_numbers(raw):
        _refuse_twins(raw, weights)
        return "unordered"
    tally = Tally.of(raw, weights)
    _refuse_missing_codes(raw, tally)
    return _kind_of_numbers(tally)


def _kind_of_numbers(tally: Tally) -> str:
    values, counts = tally
    if _is_long_tailed_count(tally):
        return "count"
    repeats = len(values) <= max(2, min(FEW_VALUES, counts.sum() / 2))
    if repeats or (tally.is_run and tally.span <= WIDEST_RUN):
        return "ordered"
    # Components collapse onto ties, and held-out scores reward that, so ties must not pass for continuous.
    if (tally.heavy_ties > values[0]).any():
        return "binned"
    has_zeros = values[0] == 0 and counts[0] > max(0.01 * counts.sum(), 3)
    return "semicontinuous" if has_zeros or len(tally.heavy_ties) else "continuous"


def _is_long_tailed_count(tally: Tally) -> bool:
    """Whole numbers that start densely near zero and thin out, so that larger ones are to be expected."""
    values, counts = tally
    if not (tally.is_whole and 4 <= len(values) < tally.span and values[-1] <= LARGEST_COUNT):
        return False
    starts_densely = values[0] in (0, 1) and values[2] - values[0] == 2
    is_heaped = (tally.heavy_ties > 20).any()
    median = values[np.searchsorted(counts.cumsum(), counts.sum() / 2)]
    thins_out = counts[-1] <= max(2, 0.002 * counts.sum()) and median <= min(FEW_VALUES, values[-1] / 3)
    return bool(starts_densely and thins_out and not is_heaped)


def _refuse_twins(raw: RawColumn, weights: Floats) -> None:
    seen: dict[str, str] = {}
    totals = dict(zip(raw.texts, raw.totals(weights), strict=True))
    for label in sorted(labels_of(raw), key=lambda label: -totals[label]):  # the rarer spelling is the slip
        if (twin := seen.setdefault(loosely(label), label)) != label:
            raw.refuse(
                np.array(raw.texts) == label,
                f"looks like another way to type '{twin}'. To merge them, list the levels, as in "
                f"-c {raw.name}:unordered:{twin},...; to keep both, give -c {raw.name}:unordered",
            )


def _refuse_missing_codes(raw: RawColumn, tally: Tally) -> None:
    values = tally.values
    if len(values) > 2 and values[0] in (-99, -999, -9999, -99999) and values[1] >= 0:
        raw.refuse(
            raw.numbers == values[0],
            "looks like a code for a missing value. Empty those fields, or give the column's kind to keep it",
        )
