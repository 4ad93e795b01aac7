"""Sorting rows by which of their values are missing."""

import logging

import numpy as np

from mixexp.data import Data
from mixexp.support.errors import MixexpError, listed

logger = logging.getLogger(__name__)


def complete_rows(data: Data) -> Data:
    complete = ~np.isnan(data.rows).any(axis=1)
    return data if complete.all() else data.where(complete)


def require_complete_rows(data: Data, user: str, least: int) -> Data:
    """The complete rows, with a warning if that leaves some out. `user` starts the messages."""
    complete = complete_rows(data)
    if complete.n < least:
        names = listed([column.name for column in data.columns])
        raise MixexpError(
            f"{user} needs at least {least} rows with a value in each of {names}, and has {complete.n}. "
            "Give more rows, or leave out the columns that are mostly missing."
        )
    if complete.n < data.n:
        logger.warning("%s leaves out %d of %d rows for missing values.", user, data.n - complete.n, data.n)
    return complete
