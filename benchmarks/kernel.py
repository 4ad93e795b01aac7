"""CPU-seconds of the kernel estimator, from the paper's sample size to a million distinct rows.

python benchmarks/kernel.py
"""

import time

import numpy as np
from threadpoolctl import threadpool_limits

from mixexp import Data, Fit, Kernel
from mixexp.columns import Continuous, Ordered
from mixexp.experiments.populations.entry_exit import EntryExit

QUERIES = 1000


def mixed(n, width):
    """Correlated normal columns, every third cut into four levels."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(n, width))
    rows += rng.normal(size=(n, 1))
    rows[:, 2::3] = np.digitize(rows[:, 2::3], [-1, 0, 1])
    names = [f"x{j}" for j in range(width)]
    ordered = names[2::3]
    columns = [Ordered(name=x, levels=range(4)) if x in ordered else Continuous(name=x) for x in names]
    return Data.from_rows(columns, rows)


def report(label, data, bandwidth="cv_ml"):
    began = time.process_time()
    fit = Fit.compute(Kernel(bandwidth=bandwidth), data, 1)
    fitted = time.process_time()
    fit.density.log_prob(data.rows[:QUERIES])
    print(f"{label}, {data.n}, {bandwidth}, {fitted - began:.3f}, {time.process_time() - fitted:.3f}")


def main():
    paper = EntryExit().truth(500).draw_data(500, np.random.default_rng(0))
    Fit.compute(Kernel(), paper, 1)  # loads the libraries
    print(f"columns, n, bandwidth, seconds to fit, seconds for up to {QUERIES} queries")
    with threadpool_limits(1):
        report("entry_exit", paper)
        report("entry_exit", paper, "cv_ls")
        for n, width in (500, 4), (10_000, 4), (1_000_000, 4), (1_000_000, 30):
            report(f"{width} mixed", mixed(n, width))


if __name__ == "__main__":
    main()
