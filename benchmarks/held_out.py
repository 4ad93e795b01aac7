"""Log scores on real tables: fits to a few hundred random rows, scored on the other rows.

Usage: python benchmarks/held_out.py TABLE... [--drop market year] [--iterations 10000]
"""

import argparse
import time

import numpy as np
import pandas as pd

import mixexp
from mixexp.comparison import log_scores
from mixexp.tables.to_data import to_data


def score(data: mixexp.Data, rows: int, iterations: int | str, seed: int) -> list[dict[str, object]]:
    chosen = np.random.default_rng(seed).multivariate_hypergeometric(data.counts, rows)
    training, rest = (
        mixexp.Data.from_rows(data.columns, data.rows, n) for n in (chosen, data.counts - chosen)
    )
    results = []
    mixtures = [kind(iterations=iterations) for kind in (mixexp.Mixture, mixexp.RegressionMixture)]
    for estimator in [mixexp.Kernel(), *mixtures]:
        began = time.process_time()
        fit = mixexp.Fit.compute(estimator.for_own_data(), training, seed)
        seconds = time.process_time() - began
        results.append(
            {
                "estimator": estimator.kind,
                "log_score": rest.counts @ log_scores(fit, rest.rows, [], []) / rest.n,
                "converged": fit.diagnose().converged,
                "cpu_seconds": seconds,
            }
        )
    return [{**result, "gain": result["log_score"] - results[0]["log_score"]} for result in results]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="+")
    parser.add_argument("--drop", nargs="*", default=[], help="columns to leave out, where a table has them")
    parser.add_argument("--rows", type=int, default=500)
    parser.add_argument("--samples", type=int, default=5)
    parser.add_argument("--iterations", type=int, help="of each chain; by default, until the chains agree")
    options = parser.parse_args()
    for path in options.tables:
        # Kinds and levels come from the whole table, so that every held-out row can be scored.
        data = to_data(mixexp.read_table(path).drop(columns=options.drop, errors="ignore"))
        results = pd.DataFrame(
            row
            for seed in range(options.samples)
            for row in score(data, options.rows, options.iterations or "auto", seed)
        )
        summary = results.groupby("estimator").agg(
            log_score=("log_score", "mean"),
            gain_over_kernel=("gain", "mean"),
            gain_se=("gain", "sem"),
            converged=("converged", "sum"),
            cpu_seconds=("cpu_seconds", "mean"),
        )
        print(f"{path}\n{summary.round(3).to_string()}\n", flush=True)


if __name__ == "__main__":
    main()
