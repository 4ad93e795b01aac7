"""Guessing a column's kind from its values."""

from typing import NamedTuple

import numpy as np

from mixexp.support.arrays import Floats
from mixexp.support.errors import MixexpError
from mixexp.tables.raw_column import RawColumn, loosely, spell

FEW_VALUES = 50
WIDEST_RUN = 200
LARGEST_COUNT = 5000
HEAVY_TIE = 0.05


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
        values = self.values / np.abs(self.values).max()  # so that no power overflows
        mean = np.average(values, weights=self.counts)
        variance, third = (np.average((values - mean) ** power, weights=self.counts) for power in (2, 3))
        return bool(self.values[0] > 0 and mean < 3 * variance**0.5 and third > 0.5 * variance**1.5)

    @property
    def heavy_ties(self) -> Floats:
        return self.values[self.counts > max(HEAVY_TIE * self.counts.sum(), 3)]


def guess_kind(raw: RawColumn, weights: Floats) -> str:
    if raw.name in raw.frame.attrs.get("lost_orders", ()):
        levels = ",".join(map(spell, np.sort(raw.numbers)[:FEW_VALUES])) + ",..." * (
            len(raw.values) > FEW_VALUES
        )
        raise MixexpError(
            f"{raw.title} was an ordered category of numbers, and Parquet does not keep their order. Choose the "
            f"column as {raw.name}:ordered if they rise, or else list them in order: {raw.name}:ordered:{levels}."
        )
    if raw.categories:
        return "ordered" if raw.categories.ordered else "unordered"
    if raw.is_boolean:
        return "ordered"
    if raw.value_labels and np.isin(raw.numbers, list(raw.value_labels)).all():
        return "ordered" if len(raw.numbers) <= FEW_VALUES else "unordered"
    if raw.holds_labels:
        _refuse_twins(raw, weights)
        return "unordered"
    return _kind_of_numbers(Tally.of(raw, weights))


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
    for label in sorted(raw.labels, key=lambda label: -totals[label]):  # the rarer spelling is the slip
        if (twin := seen.setdefault(loosely(label), label)) != label:
            raw.refuse(
                np.array(raw.texts) == label,
                f"looks like another way to type '{twin}'. To merge them, list the levels, as in "
                f"{raw.name}:unordered:{twin},...; to keep both, choose the column as {raw.name}:unordered",
            )
