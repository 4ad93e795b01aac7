"""One column of a user's table, as its distinct values read both as numbers and as text."""

import csv
import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mixexp.support.arrays import Booleans, Floats
from mixexp.support.errors import MixexpError, suggest

# What R, pandas, Stata, SQL, spreadsheets and the World Bank write for a missing value. "None" can be an
# answer too, and Stata's .a to .z belong to numbers, so those are missing only among numbers.
MISSING_LABELS = frozenset({"", ".", "..", "na", "n/a", "#n/a", "<na>", "nan", "null"})
MISSING_NUMBERS = MISSING_LABELS | {"none", *(f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz")}
TRUTH_VALUES = {"false": 0.0, "true": 1.0}
TRUTH_SPELLINGS = {"TRUE": str.upper, "true": str.lower}
YEARS = range(1800, 2201)
FEW_CODES = 10
MAX_EXACT = 2**53
# Squares of numbers beyond these leave the range of a float.
LARGEST = 1e150
LEAST_SPAN = 1e-150
DRESSED_NUMBER = re.compile(r"[-+−(]?[$€£¥]?\s*[-−]?\d[\d.,'’\s]*([%$€£¥)]|[A-Z]{3})?")


class RawColumn:
    """Arrays here have an entry for each distinct value; `spread` turns one into an entry for each row."""

    def __init__(self, frame: pd.DataFrame, name: str) -> None:
        self.frame, self.name = frame, name
        matches = [j for j, header in enumerate(frame.columns) if str(header) == name]
        if len(matches) > 1:
            raise MixexpError(f"{source_of(frame)} has {len(matches)} columns named '{name}'. Rename them.")
        self.series = frame.iloc[:, matches[0]]
        try:
            self._which, distinct = pd.factorize(self.series)
        except (TypeError, NotImplementedError) as error:
            raise MixexpError(f"{self.title} holds lists or records. Give one value a field.") from error
        self.is_time = distinct.dtype.kind in "mM" or isinstance(distinct.dtype, pd.PeriodDtype)
        self.values: NDArray[Any] = np.asarray(distinct.astype(str) if self.is_time else distinct)

    @property
    def title(self) -> str:
        return f"{source_of(self.frame)}, column '{self.name}'"

    @property
    def value_labels(self) -> dict[int, str]:
        return dict(self.frame.attrs.get("labels", {}).get(self.name, {}))

    @property
    def categories(self) -> pd.CategoricalDtype | None:
        return self.series.dtype if isinstance(self.series.dtype, pd.CategoricalDtype) else None

    @cached_property
    def is_boolean(self) -> bool:
        return (
            bool(self.words)
            and not np.isfinite(self.numbers).any()
            and {*map(str.casefold, self.words)} <= {*TRUTH_VALUES}
        )

    @cached_property
    def words(self) -> list[str]:
        return [self.texts[i] for i in np.flatnonzero(self.is_word)]

    @cached_property
    def has_long_integers(self) -> bool:
        """Too long for a float to tell them apart."""
        return any(is_long_integer(self.texts[i]) for i in np.flatnonzero(np.abs(self.numbers) >= MAX_EXACT))

    @cached_property
    def holds_labels(self) -> bool:
        """Rather than numbers, perhaps with units or among stray words."""
        if self.has_long_integers or not self.is_word.any():
            return self.has_long_integers
        numbers = self.numbers[np.isfinite(self.numbers)]
        dressed = sum(bool(DRESSED_NUMBER.fullmatch(word)) for word in self.words)
        plain_words = len(self.words) - dressed
        # Codes such as 1, 2, 3, R, S: a few of each sort, which recur.
        are_codes = (
            plain_words > 1
            and max(map(len, self.words)) <= 2
            and len(numbers) <= FEW_CODES
            and not (numbers % 1).any()
        )
        recur = 2 * len(self.values) <= len(self.series)
        return bool(self.categories or plain_words > len(numbers) + dressed or (are_codes and recur))

    @cached_property
    def labels(self) -> list[str]:
        """The distinct texts that are not missing, sorted. Among two-letter codes, NA is one of them."""
        labels = {text for text in self.texts if text.casefold() not in MISSING_LABELS}
        if "NA" in self.texts and labels and all(re.fullmatch("[A-Z]{2}", label) for label in labels):
            labels.add("NA")
        return sorted(labels, key=lambda label: (self.has_long_integers * len(label), label))

    @cached_property
    def texts(self) -> list[str]:
        values = self.numbers if self.values.dtype.kind == "f" else self.values
        return [spell(value) for value in values.tolist()]

    @cached_property
    def numbers(self) -> Floats:
        """NaN where a value is not a number."""
        if self.values.dtype == np.float32:
            return self.values.astype(str).astype(float)  # 0.1, not 0.10000000149
        if self.values.dtype.kind in "iuf":
            return self.values.astype(float)
        return np.array([to_number(text) for text in self.texts], dtype=float)

    @cached_property
    def is_word(self) -> Booleans:
        words = np.isnan(self.numbers)
        words[words] = [is_word(self.texts[i]) for i in np.flatnonzero(words)]
        return words

    def finite_numbers(self, stand_ins: Mapping[int, float] = {}) -> Floats:
        """The numbers, NaN where one is missing. False and true are 0 and 1. Any other word is refused.

        `stand_ins` replace the values at some positions.
        """
        numbers, words = self.numbers.copy(), self.is_word.copy()
        numbers[list(stand_ins)], words[list(stand_ins)] = list(stand_ins.values()), False
        truths = [TRUTH_VALUES.get(self.texts[i].casefold()) for i in np.flatnonzero(words)]
        if None in truths or (truths and np.isfinite(numbers).any()):
            self.refuse(
                words,
                "is not a number. Write a plain number such as 1234.5, or declare it missing. A column of "
                "labels must be fitted as unordered, or as ordered with its levels",
            )
        numbers[words] = truths
        if (huge := np.abs(numbers) > LARGEST).any():
            self.refuse(huge, "is infinite or too large to square. Rescale the column, or empty the field")
        return numbers

    def without(self, marked: Booleans) -> "RawColumn":
        """The column with the marked values missing."""
        if not marked.any():
            return self
        if self.categories:
            series = self.series.cat.remove_categories(list(self.values[marked]))
        else:
            exact = self.series.astype(object) if self.has_long_integers else self.series
            series = exact.mask(self.spread(marked, False))
        frame = series.to_frame(self.name)
        frame.attrs = self.frame.attrs
        return RawColumn(frame, self.name)

    def spread(self, per_value: NDArray[Any], empty: float = np.nan) -> NDArray[Any]:
        return np.append(per_value, empty)[self._which]

    def totals(self, weights: Floats) -> Floats:
        """The weight of the rows that hold each value."""
        return np.bincount(self._which + 1, weights, len(self.values) + 1)[1:].astype(float)

    def first(self, marked: Booleans) -> str:
        """The place and the value of the first field that holds a marked value."""
        row = int(self.spread(marked, False).argmax())
        place = f"{self.frame.index.name if 'source' in self.frame.attrs else 'row'} {self.frame.index[row]}"
        value = self.texts[self._which[row]][:60]
        return f"{source_of(self.frame)}, {place}, column '{self.name}': '{value}'"

    def refuse(self, marked: Booleans, complaint: str) -> NoReturn:
        raise MixexpError(f"{self.first(marked)} {complaint}.")


def to_number(text: str) -> float:
    try:
        return np.nan if "_" in text else float(text.replace("−", "-"))
    except ValueError:
        return np.nan


def loose_number(text: str) -> float:
    """With a decimal point or comma."""
    return to_number(text.replace(",", "."))


def is_word(text: str) -> bool:
    """Neither a number nor a way to write a missing one."""
    return math.isnan(to_number(text)) and text.strip().casefold() not in MISSING_NUMBERS


def is_long_integer(text: str) -> bool:
    return text.lstrip("+-").isdecimal() and abs(float(text)) >= MAX_EXACT


def split_list(text: str) -> list[str]:
    """`a,b,c`, quoted as in CSV where an item holds a comma."""
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True))]


def plain(number: float) -> int | float:
    """A whole number as an int, so that it prints without a point."""
    return int(number) if float(number).is_integer() and abs(number) <= MAX_EXACT else float(number)


def spell(value: object) -> str:
    return unicodedata.normalize("NFC", str(plain(value) if isinstance(value, float) else value).strip())


def brief(value: object) -> str:
    """For people to read: a long fraction is cut to six digits."""
    text = spell(value)
    number = to_number(text)
    return f"{number:.6g}" if len(text) > 8 and number % 1 > 0 else text


def loosely(text: str) -> str:
    """Text without what varies when people type the same thing: case, spacing and a full stop."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", text).casefold().strip(" .\0"))


def source_of(frame: pd.DataFrame) -> str:
    return str(frame.attrs.get("source", "The table"))


def match_name(name: str, known: Iterable[object]) -> str | None:
    """The known name that equals this one, or else the only one that does but for case and spacing."""
    names = [str(each) for each in known]
    if name in names:
        return name
    alike = {each for each in names if loosely(each) == loosely(name)}
    return alike.pop() if len(alike) == 1 else None


def find_column(frame: pd.DataFrame, name: str) -> RawColumn:
    header = match_name(name, frame.columns)
    if header is None:
        remedy = suggest(name, map(str, frame.columns))
        raise MixexpError(f"{source_of(frame)} has no column '{name}'. {remedy}")
    return RawColumn(frame, header)


def in_table_order(frame: pd.DataFrame, names: Iterable[str]) -> list[str]:
    headers = list(map(str, frame.columns))
    return sorted(dict.fromkeys(names), key=lambda name: headers.index(find_column(frame, name).name))
