"""One column of a user's table, as its distinct values read both as numbers and as text."""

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

# What R, pandas, Stata, SQL and spreadsheets write for a missing value. "None" can be an answer too, and
# Stata's .a to .z belong to numbers, so those are missing only among numbers.
MISSING_LABELS = frozenset({"", ".", "na", "n/a", "#n/a", "<na>", "nan", "null"})
MISSING_NUMBERS = MISSING_LABELS | {"none", *(f".{letter}" for letter in "abcdefghijklmnopqrstuvwxyz")}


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
    def is_boolean(self) -> bool:
        return len(self.values) > 0 and all(isinstance(value, bool | np.bool_) for value in self.values)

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
        """Neither a number nor a way to write a missing one."""
        words = np.isnan(self.numbers)
        words[words] = [self.texts[i].casefold() not in MISSING_NUMBERS for i in np.flatnonzero(words)]
        return words

    def finite_numbers(self, named: Mapping[str, Any] = {}) -> Floats:
        """The numbers, NaN where one is missing. Any word but the `named` numbers is refused."""
        numbers = self.numbers.copy()
        numbers[self.is_word] = [named.get(self.texts[i], np.nan) for i in np.flatnonzero(self.is_word)]
        if (unknown := self.is_word & np.isnan(numbers)).any():
            self.refuse(
                unknown,
                "is not a number. Write a plain number such as 1234.5, or leave the field empty if the value "
                "is missing. A column of labels must be fitted as unordered, or as ordered with its levels",
            )
        if (huge := np.abs(numbers) > 1e150).any():
            self.refuse(huge, "is infinite or too large to square. Rescale the column, or empty the field")
        return numbers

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


def plain(number: float) -> int | float:
    """A whole number as an int, so that it prints without a point."""
    return int(number) if float(number).is_integer() and abs(number) <= 2**53 else float(number)


def spell(value: object) -> str:
    return unicodedata.normalize("NFC", str(plain(value) if isinstance(value, float) else value).strip())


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
