"""Columns as users choose them: `NAME[:KIND[:RANGE]]`."""

import math
from dataclasses import dataclass

import pandas as pd

from mixexp.columns import Level
from mixexp.support.errors import MixexpError, suggest
from mixexp.tables.raw_column import (
    RawColumn,
    find_column,
    is_long_integer,
    match_name,
    plain,
    split_list,
    to_number,
)
from mixexp.tables.value_labels import ambiguity, meanings

KINDS = ("ordered", "unordered", "count", "continuous", "semicontinuous", "binned")
MAX_LEVELS = 100_000


@dataclass(frozen=True)
class ColumnChoice:
    text: str
    name: str
    raw: RawColumn
    kind: str = ""
    range: str = ""
    missing: tuple[str, ...] = ()

    def error(self, complaint: str) -> MixexpError:
        return MixexpError(f"In the column choice '{self.text}', {complaint}")

    def bounds(self) -> tuple[float | None, float | None]:
        """`0..1`, `0..` or `..1`. A number alone is a lower bound."""
        ends = [end.strip() for end in self.range.partition("..")[::2]]
        low, high = (to_number(end) if end else None for end in ends)
        if not all(end is None or math.isfinite(end) for end in (low, high)):
            raise self.error(f"'{self.range}' is not a range. Write it like 0..1 or 0.. instead.")
        if low is not None and high is not None and low >= high:
            raise self.error("the first number must be below the second.")
        return low, high

    def levels(self) -> tuple[Level, ...]:
        """`1..45` or `low,mid,high`, quoted as in CSV where a label holds a comma."""
        if ".." in self.range and "," not in self.range:
            low, high = self.bounds()
            if low is None or high is None or low % 1 or high % 1 or high - low >= MAX_LEVELS:
                raise self.error(f"levels need two whole numbers, like 1..45, at most {MAX_LEVELS:,} apart.")
            return tuple(range(int(low), int(high) + 1))
        texts = split_list(self.range)
        labels = [(label, code) for code, label in self.raw.value_labels.items()]
        numbers = []
        for text, codes in zip(texts, meanings(texts, labels, self.raw.value_labels), strict=True):
            if len(codes) > 1:
                raise self.error(f"'{text}' {ambiguity(codes, labels)}.")
            numbers.append(float(codes[0]) if codes else to_number(text))
        are_numbers = all(map(math.isfinite, numbers)) and not any(map(is_long_integer, texts))
        levels = tuple(map(plain, numbers) if are_numbers else texts)
        if "" in levels or len(set(levels)) < len(levels):
            raise self.error("a level is empty or is listed twice.")
        return levels


def parse_choice(text: str, frame: pd.DataFrame) -> ColumnChoice:
    """The name is the longest start of the text that names a column, so it may hold colons itself."""
    parts = text.split(":")
    cut = next((k for k in range(len(parts), 0, -1) if match_name(":".join(parts[:k]), frame.columns)), 1)
    name, (kind, _, limits) = ":".join(parts[:cut]).strip(), ":".join(parts[cut:]).partition(":")
    choice = ColumnChoice(text, name, find_column(frame, name), kind.strip().lower(), limits.strip())
    if (choice.kind or choice.range) and choice.kind not in KINDS:
        raise choice.error(f"'{kind}' is not a kind. {suggest(kind, KINDS)}")
    return choice
