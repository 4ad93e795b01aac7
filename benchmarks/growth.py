"""CPU time and peak memory of `mixexp fit` as n grows, and of 100,000 queries, through the command line.

Usage: python benchmarks/growth.py [--estimator KIND]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

from common import MIXEXP, measure

SIZES = (1_000, 10_000, 100_000, 1_000_000)
QUERIES = 100_000
FIXED = ["--set", "m=10", "--set", "iterations=100", "--set", "keep=50", "--chains", "1", "--seed", "1"]

# In a process of its own, since a child's peak memory counts that of its parent.
WRITE_TABLE = """
import sys, numpy as np, pandas as pd
path, n, rng = sys.argv[1], int(sys.argv[2]), np.random.default_rng(int(sys.argv[2]))
skill = rng.normal(size=n)
pd.DataFrame({
    "score": skill,
    "wage": np.sin(skill) + 0.3 * rng.normal(size=n),
    "kids": rng.poisson(np.exp(skill / 3)),
    "region": rng.choice(["east", "north", "west"], n),
}).to_csv(path, index=False)
"""


def write_table(folder: Path, n: int) -> Path:
    """Two continuous columns, so that every row is distinct, a count and a label."""
    path = folder / f"{n}.csv"
    subprocess.run([sys.executable, "-c", WRITE_TABLE, path, str(n)], check=True)
    return path


def report(job: str, *arguments: object) -> None:
    usage = measure([*MIXEXP, *arguments])
    print(f"{job:44} {usage.cpu:7.1f} s {usage.megabytes:6.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--estimator", default="regression_mixture")
    estimator = ["--estimator", parser.parse_args().estimator]
    with tempfile.TemporaryDirectory() as name:
        fit, tables = Path(name) / "fit.h5", {n: write_table(Path(name), n) for n in SIZES}
        for n, table in tables.items():
            report(f"fit, n = {n:,}", "fit", table, "-o", fit, *estimator, *FIXED)
        report("default fit, n = 1,000", "fit", tables[1000], "-o", fit, *estimator, "--seed", 1)
        predict = ["predict", fit, tables[QUERIES]]
        report("100,000 joint densities", *predict)
        report(
            "100,000 conditional probabilities", *predict, "--target", "kids", "--given", "score,wage,region"
        )
        report("100,000 probabilities, in discrete states", *predict, "--target", "kids", "--given", "region")
        earlier = ["--target", "wage", "--given", "score,kids,region"]
        report("1,000 densities of an earlier column", "predict", fit, tables[1000], *earlier)
        report("1,000,000 sampled rows", "sample", fit, "-n", 1_000_000, "--seed", 1)
        report("100,000 sampled rows, given kids", "sample", fit, "-n", QUERIES, "--given", "kids=2")


if __name__ == "__main__":
    main()
