"""A table drawn from a population, to try the commands for one's own data on."""

from typing import Any

import numpy as np
import pandas as pd

from mixexp.encoding import decode_rows
from mixexp.errors import MixexpError
from mixexp.experiments.populations import KINDS
from mixexp.experiments.populations.base import Population
from mixexp.fit import settle_seed
from mixexp.options import find_class
from mixexp.settings import build

MAX_ROWS = 10_000_000


def simulate(
    kind: str, n: int, *, seed: int | None = None, options: dict[str, Any] | None = None
) -> pd.DataFrame:
    """A sample of n rows from a population, whose `kind` and `options` are as in a config."""
    if not 1 <= n <= MAX_ROWS:
        raise MixexpError(f"The number of rows must be from 1 to {MAX_ROWS:,}.")
    population = build(find_class(kind, KINDS, Population), options or {}, "The option")  # type: ignore[type-abstract]
    truth = population.truth(n)
    rows = truth.sample(n, np.random.default_rng(settle_seed(seed)))
    return decode_rows(truth.columns, rows, range(len(truth.columns)))
