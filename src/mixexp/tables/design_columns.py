"""The columns that say how a table's rows were drawn: frequencies, survey weights and clusters."""

import logging
from collections.abc import Collection, Mapping, Sequence

import numpy as np
import pandas as pd

from mixexp.columns import Column, Numeric
from mixexp.support.arrays import Floats, Integers
from mixexp.support.errors import MixexpError
from mixexp.tables.missing_codes import codes_of, is_among
from mixexp.tables.panel import find_panel
from mixexp.tables.raw_column import RawColumn

logger = logging.getLogger(__name__)

MAX_ROWS = 10**9 - 1
# A table of so many cells has some rare ones, so vast frequencies without any look like survey weights.
MANY_ROWS, VAST_MEAN, RARE = 100, 200, 5
USE_WEIGHTS = "If they are survey weights, give the column to --weights"


def frequencies(raw: RawColumn) -> Floats:
    numbers = raw.finite_numbers()
    if (bad := ~(numbers >= 0) | (numbers % 1 != 0)).any():
        raw.refuse(bad, f"is not a frequency. Give whole numbers from 0. {USE_WEIGHTS}")
    counts = raw.spread(numbers)
    if np.isnan(counts).any():
        raise MixexpError(f"{raw.title} has empty fields. Give every row a frequency.")
    if counts.sum() > MAX_ROWS:
        raise MixexpError(f"{raw.title} adds up to more than the limit of {MAX_ROWS:,} rows. {USE_WEIGHTS}.")
    return counts


def doubt_vast_frequencies(raw: RawColumn, counts: Floats, columns: Sequence[Column]) -> None:
    """A census has them too. But beside undeclared measurements, the rows are people rather than cells."""
    if len(counts) < MANY_ROWS or counts.mean() <= VAST_MEAN or counts.min() <= RARE:
        return
    doubt = (
        f"{raw.title} turns {len(counts):,} rows into {counts.sum():,.0f}, which makes intervals as narrow as for "
        f"that many. {USE_WEIGHTS}."
    )
    if name := next((column.name for column in columns if isinstance(column, Numeric)), None):
        raise MixexpError(
            f"{doubt} If they are frequencies, give '{name}' a kind, as in {name}:ordered or {name}:continuous."
        )
    logger.warning("%s", doubt)


def survey_weights(raw: RawColumn, counts: Floats) -> Floats:
    numbers = raw.finite_numbers()
    if (negative := numbers < 0).any():
        raw.refuse(negative, "is negative, which a survey weight cannot be")
    weights = raw.spread(numbers)
    if (empty := np.isnan(weights) & (counts > 0)).any():
        raise MixexpError(
            f"{raw.title} is empty in {empty.sum():,} rows, the first of them {raw.frame.index.name or 'row'} "
            f"{raw.frame.index[empty.argmax()]}. Give every row a weight; 0 leaves it out."
        )
    if lost := int(counts[weights == 0].sum()):
        logger.warning("Rows left out because their weight is 0: %s.", f"{lost:,}")
    return np.asarray(np.nan_to_num(weights))


def panel_identifier(frame: pd.DataFrame, ignored: Collection[str], has_counts: bool) -> str | None:
    if not (found := find_panel(frame, ignored, has_counts)):
        return None
    logger.warning(
        "The table is a panel of '%s' by '%s', so its rows are clustered by '%s'. "
        "For independent rows, give --no-cluster.",
        *(*found, found[0]),
    )
    return found[0]


def cluster_numbers(raw: RawColumn, declared: Mapping[str | None, Sequence[str]]) -> Integers:
    """In sorted order, so that the order of a file's rows changes nothing."""
    raw = raw.without(is_among(raw, codes_of(raw, declared)))
    ranks = np.unique(raw.texts, return_inverse=True)[1]
    is_known = np.isin(raw.texts, raw.labels) if raw.holds_labels else raw.is_word | ~np.isnan(raw.numbers)
    numbers = raw.spread(np.where(is_known, ranks, np.nan))
    if np.isnan(numbers).any():
        raise MixexpError(f"{raw.title} has missing values. Give every row its cluster.")
    if not numbers.any():
        raise MixexpError(f"{raw.title} has one value only, and one cluster cannot show how clusters vary.")
    return numbers.astype(np.int64)
