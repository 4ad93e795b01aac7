"""Guessing a column's kind from its values."""

import numpy as np

from mixexp.support.arrays import Floats
from mixexp.support.errors import MixexpError
from mixexp.tables.raw_column import RawColumn, loosely, spell
from mixexp.tables.tally import FEW_VALUES, Tally

WIDEST_RUN = 200
LARGEST_COUNT = 5000
# Values seen once are about as common as values that the sample lacks.
MOST_UNSEEN = 0.01


def kind_of_labels(raw: RawColumn, weights: Floats) -> str | None:
    """None for plain numbers."""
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
    return None


def kind_of_numbers(tally: Tally) -> str:
    values, counts = tally
    if _is_long_tailed_count(tally):
        return "count"
    are_all_seen = tally.repeats and (counts == 1).sum() <= MOST_UNSEEN * counts.sum()
    is_short_run = tally.is_run and tally.span <= WIDEST_RUN
    return "ordered" if len(values) <= 2 or are_all_seen or is_short_run else "numeric"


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
