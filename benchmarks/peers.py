"""Other programs beside ours, on the same samples: python benchmarks/peers.py

Needs Rscript on the PATH with np and rjags (conda-forge: r-np, r-rjags), and scikit-learn. What is absent is skipped.
"""

import importlib.util
import shutil
import subprocess
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import cpu_seconds, paper_sample
from tables import table
from threadpoolctl import threadpool_limits

from mixexp import Data, Fit, Kernel, Mixture, RegressionMixture
from mixexp.columns import Continuous

JAGS_ITERATIONS = 2000
HELD_OUT = 10_000


def run_r(package, script, data, cells, *arguments):
    """The estimate at the cells and its CPU-seconds, or None without the package."""
    check = ["Rscript", "-e", f"library({package})"]
    if not shutil.which("Rscript") or subprocess.run(check, capture_output=True, check=False).returncode:
        print(f"R with {package} is not installed")
        return None
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder) / name for name in ("sample.csv", "cells.csv", "estimate.txt")]
        for path, rows in zip(paths, (np.repeat(data.rows, data.counts, axis=0), cells), strict=False):
            pd.DataFrame(rows.astype(int)).to_csv(path, index=False)
        command = ["Rscript", Path(__file__).with_name("peers_r") / script, *paths, *map(str, arguments)]
        seconds = float(
            subprocess.run(command, capture_output=True, check=True, text=True).stdout.split()[-1]
        )
        return np.loadtxt(paths[2]), seconds


def discrete():
    data, truth = paper_sample()

    def report(label, estimate, seconds):
        print(f"| {label} | {seconds:.3g} | {np.abs(estimate - truth.shares).sum():.3f} |", flush=True)

    def ours(label, estimator):
        Fit.compute(estimator, data, 0)  # so that imports are not timed
        fit, seconds = cpu_seconds(lambda: Fit.compute(estimator, data, 1))
        report(label, np.exp(fit.density.log_mean_prob(truth.cells)), seconds)

    print("| entry/exit sample of 500 | CPU-seconds | l1_support |\n| --- | --- | --- |")
    if result := run_r("np", "np.R", data, truth.cells):
        report("R np", *result)
    ours("kernel, normalize: false", Kernel(normalize=False))
    if result := run_r("rjags", "jags.R", data, truth.cells, JAGS_ITERATIONS):
        report(f"JAGS, m = 15, {JAGS_ITERATIONS:,} iterations", *result)
    ours("mixture, the same", Mixture(m=15, iterations=JAGS_ITERATIONS))
    ours("regression_mixture, the same iterations", RegressionMixture(iterations=JAGS_ITERATIONS))


def continuous():
    if not importlib.util.find_spec("sklearn"):
        print("scikit-learn is not installed")
        return
    from sklearn.mixture import BayesianGaussianMixture

    warnings.simplefilter("ignore")
    print("\n| continuous table | estimator | CPU-seconds | held-out log score |\n| --- | --- | --- | --- |")
    for d, n in ((2, 500), (2, 10_000), (8, 2000)):
        rows = table((0,) * d, n + HELD_OUT).to_numpy()
        data = Data.from_rows([Continuous(name=f"x{j}") for j in range(d)], rows[:n])
        peer = BayesianGaussianMixture(n_components=20, max_iter=1000, random_state=0)
        _, seconds = cpu_seconds(lambda peer=peer, training=rows[:n]: peer.fit(training))
        results = {"BayesianGaussianMixture": (seconds, peer.score(rows[n:]))}
        for estimator in (Mixture(iterations=2000), RegressionMixture(iterations=2000)):
            fit, seconds = cpu_seconds(lambda e=estimator, data=data: Fit.compute(e, data, 1))
            results[estimator.kind] = (seconds, fit.density.log_mean_prob(rows[n:]).mean())
        for label, (seconds, score) in results.items():
            print(f"| {d} columns, n = {n:,} | {label} | {seconds:.2f} | {score:.3f} |", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        discrete()
        continuous()
