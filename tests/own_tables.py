"""Small tables and fits that the tests of the commands for one's own data share."""

from functools import cache

import numpy as np
import pandas as pd

import mixexp
from mixexp.density import View

SHORT = {"iterations": 300, "chains": 2, "keep": 40}


def markets(n=400, seed=0):
    rng = np.random.default_rng(seed)
    size = rng.integers(1, 6, n)
    firms = rng.binomial(4, size / 7)
    return pd.DataFrame(
        {
            "size": size,
            "firms": firms,
            "exits": rng.binomial(firms, 0.3),
            "region": rng.choice(["east", "north", "west"], n),
        }
    )


def workers(n=300, seed=0):
    rng = np.random.default_rng(seed)
    skill = rng.normal(size=n)
    return pd.DataFrame(
        {
            "union": (skill + rng.normal(size=n) > 0).astype(int),
            "kids": rng.poisson(1.5, n),
            "score": 100 + 15 * skill,
            "wage": np.exp(2 + 0.4 * skill + 0.3 * rng.normal(size=n)),
            "hours": np.maximum(0, 10 + 20 * skill + 10 * rng.normal(size=n)),
        }
    )


WORKER_COLUMNS = ["union", "kids:count", "score", "wage:continuous:0..", "hours:semicontinuous"]


@cache
def market_fit(*constraints):
    return mixexp.Mixture(constraints=constraints, **SHORT).fit(markets(), seed=1)


@cache
def worker_fit(kind="mixture"):
    estimator = {"mixture": "Mixture", "regression_mixture": "RegressionMixture", "kernel": "Kernel"}[kind]
    options = {} if kind == "kernel" else SHORT
    return getattr(mixexp, estimator)(**options).fit(workers(), WORKER_COLUMNS, seed=1)


class WithoutShortcuts(View):
    """A fit's probabilities alone, which leaves means and quantiles to summation and quadrature."""

    def __init__(self, base):
        super().__init__(base, base.draws)

    def log_prob(self, rows):
        return self.base.log_prob(rows)
