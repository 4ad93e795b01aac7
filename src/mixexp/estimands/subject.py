"""What an estimand is worked out on: a density, and the rows that stand for the distribution of its states."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mixexp.bootstrap import Bootstrap
from mixexp.data import Data
from mixexp.density import Density
from mixexp.probability.rows import typical_states
from mixexp.support.arrays import Booleans, Floats
from mixexp.support.errors import MixexpError

logger = logging.getLogger(__name__)


class BeyondColumn(MixexpError):
    """An estimand asks about a value that a column cannot take."""


class States(NamedTuple):
    """A distribution of the given columns."""

    rows: Floats
    shares: Floats
    bootstrap: Bootstrap | None = None
    """Weights the rows anew in each draw."""


@dataclass(frozen=True)
class Subject:
    density: Density
    data: Data
    seed: int = 0
    typical: Callable[[], Floats] | None = None
    """Gives rows from an experiment's population, which are the same for its truth and for every fit."""

    def typical_rows(self, count: int, needed: Sequence[int]) -> Floats:
        if self.typical:
            return self.typical()[:count]
        complete = self.data.where(~np.isnan(self.data.rows[:, needed]).any(axis=1))
        return complete.rows[complete.spread(count)]

    def states(self, given: Sequence[int], target: int, among: Floats) -> States:
        """The observed rows that have the values of the state `among`. They will be asked about this target."""
        data = self.data.where(matches(self.data.rows, among))
        seen, draws = typical_states(data, given, len(data.rows)), self.density.draws
        if seen.n < data.n:
            lacking = [data.columns[j].name for j in given if np.isnan(data.rows[:, j]).any()]
            logger.warning(
                "An average leaves out the %s of %s rows that lack %s.",
                *(f"{data.n - seen.n:,}", f"{data.n:,}", " or ".join(lacking)),
            )
        bootstrap = Bootstrap(seen.records, draws, self.seed) if draws > 1 and seen.n else None
        return States(seen.rows, seen.weights / seen.weights.sum(), bootstrap)


def matches(rows: Floats, state: Floats) -> Booleans:
    return np.asarray(((rows == state) | np.isnan(state)).all(axis=1))


def one_state(row: Floats) -> States:
    return States(row[None], np.ones(1))
