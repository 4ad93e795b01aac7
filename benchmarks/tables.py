"""Writes a table that no estimator was tuned on: python benchmarks/tables.py SHAPE N PATH"""

import sys

import numpy as np
import pandas as pd

# Each column is continuous (0), or is cut into so many levels.
SHAPES = {
    "2 discrete, 5 levels": (5, 5),
    "3 discrete, 2,000 levels": (2000, 2000, 2000),
    "2 continuous": (0, 0),
    "8 mixed": (0, 2, 12, 0, 3, 40, 0, 5),
    "30 mixed": (0, 2, 7) * 10,
}
TEN_COLUMNS = (*SHAPES["8 mixed"], 2, 7)


def table(levels, n):
    """A curved common factor with two regimes, and heavy-tailed noise."""
    rng = np.random.default_rng(n)
    factor = rng.normal(size=n) + 2.5 * (rng.random(n) < 0.3)
    columns = {}
    for j, size in enumerate(levels):
        values = np.sin(factor + j) + 0.4 * factor + 0.4 * rng.standard_t(6, n)
        columns[f"x{j}"] = np.floor((values + 2) / 5 * size).clip(0, size - 1).astype(int) if size else values
    return pd.DataFrame(columns)


if __name__ == "__main__":
    table(SHAPES[sys.argv[1]], int(sys.argv[2])).to_csv(sys.argv[3], index=False, float_format="%.9g")
