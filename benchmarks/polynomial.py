"""The polynomial estimator's speed, convergence and coverage, and its error under heavy tails.

python benchmarks/polynomial.py [speed] [chains] [tails]
"""

import sys
import time

import numpy as np
from scipy.stats import t as student
from threadpoolctl import threadpool_limits

from mixexp import Fit, Kernel, Mixture, Polynomial
from mixexp.density import grid_rows
from mixexp.experiments.populations.sine import SineTruth
from mixexp.experiments.populations.two_regimes import TwoRegimesTruth
from mixexp.experiments.scoring.metrics import Scorer

REPLICATES = 20
N = 1000


class HeavyTails(TwoRegimesTruth):
    """y = sin(2πx) / 2 + (1 + x) ε / 10, with ε from Student's t on 3 degrees of freedom."""

    def y_density(self, y, x):
        return student.pdf(y, 3, np.sin(2 * np.pi * x) / 2, (1 + x) / 10)

    def sample(self, n, rng):
        x = rng.random(n)
        return np.column_stack([np.sin(2 * np.pi * x) / 2 + (1 + x) / 10 * rng.standard_t(3, n), x])

    def mae_grids(self):
        return {"mae": [np.linspace(-1.5, 1.5, 100), np.array([0.1, 0.5, 0.9])]}


def fits(estimator, truth, n=N, replicates=REPLICATES):
    for seed in range(replicates):
        yield Fit.compute(estimator, truth.draw_data(n, np.random.default_rng([n, seed])), seed)


def log_conditional(density, rows):
    return density.log_mean_prob(rows) - density.log_mean_prob(rows * [np.nan, 1])


def mean_and_error(values):
    return f"{np.mean(values):.3f} ({np.std(values, ddof=1) / np.sqrt(len(values)):.3f})"


def speed():
    print("n, CPU-seconds of a default chain on sine")
    list(fits(Polynomial(target="y", iterations=50), SineTruth(), replicates=1))  # loads the libraries
    for n, replicates in (1_000, 5), (10_000, 2), (100_000, 1):
        began = time.process_time()
        list(fits(Polynomial(target="y"), SineTruth(), n, replicates))
        print(f"{n}, {(time.process_time() - began) / replicates:.2f}")


def chains():
    print("design, worst R-hat of four chains, coverage of 90% bands where the truth is above 0.1")
    for truth in SineTruth(), TwoRegimesTruth(), HeavyTails():
        grids = truth.mae_grids()
        rows = grid_rows(grids.get("mae_inner", grids["mae"]))
        true = log_conditional(truth, rows)
        rows, true = rows[true > np.log(0.1)], true[true > np.log(0.1)]
        rhats, coverages = [], []
        for fit in fits(Polynomial(target="y", chains=4, keep=1000), truth):
            rhats.append(max(fit.estimate.statistics[name] for name in ("m_rhat", "prob_rhat")))
            lower, upper = np.quantile(fit.density.log_prob(rows), [0.05, 0.95], axis=0)
            coverages.append(np.mean((lower <= true) & (true <= upper)))
        print(f"{type(truth).__name__}, {max(rhats):.3f}, {mean_and_error(coverages)}")


def tails():
    print("estimator, mae, log score lost against the truth")
    truth = HeavyTails()
    scorer, fresh = Scorer(truth), truth.sample(10_000, np.random.default_rng(0))
    best = log_conditional(truth, fresh).mean()
    for estimator in Polynomial(target="y"), Kernel(target="y"), Mixture(m="variable"):
        densities = [fit.density for fit in fits(estimator, truth)]
        errors = [scorer.score(density)["mae"] for density in densities]
        losses = [best - log_conditional(density, fresh).mean() for density in densities]
        print(f"{estimator.kind}, {mean_and_error(errors)}, {mean_and_error(losses)}")


def main(names=()):
    parts = {"speed": speed, "chains": chains, "tails": tails}
    with threadpool_limits(1):
        for name in names or parts:
            parts[name]()


if __name__ == "__main__":
    main(sys.argv[1:])
