"""The mixture's samplers, in units of the NumPy baseline's sweep: python benchmarks/sweep.py [PART...]"""

import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from common import MIXEXP, ONE_THREAD, ROOT, baseline_seconds, cpu_seconds, measure, paper_sample
from tables import TEN_COLUMNS, table
from threadpoolctl import threadpool_limits

from mixexp import Fit, Kernel, Mixture, RegressionMixture

ROUNDS = 15


def warm_chain(data, estimator):
    chain = estimator.start(data, estimator.parameters(data), np.random.Generator(np.random.SFC64(0)))
    chain.advance(2000, True)
    return chain


def sweeps():
    """Rounds alternate between the programs, so that a drift in the machine's speed hits all alike."""
    data, truth = paper_sample()
    rng = np.random.default_rng(1)
    chains = [
        warm_chain(d, Mixture(m=15)) for d in (data, truth.draw_data(500, rng), truth.draw_data(10**6, rng))
    ]

    def per_sweep(chain, count):
        return cpu_seconds(lambda: chain.advance(count, False))[1] / count

    rounds = [[baseline_seconds(300), *map(per_sweep, chains, (5000, 5000, 200))] for _ in range(ROUNDS)]
    baseline, ours, fresh, million = np.array(rounds).T
    print(
        f"sweep at m = 15: {np.median(ours) * 1e6:.1f} µs, the baseline's {np.median(baseline) * 1e6:.0f} µs"
    )
    print(
        f"  {np.median(baseline / ours):.1f} times faster; on a fresh sample {np.median(baseline / fresh):.1f}"
    )
    print(f"  at n = 1,000,000 it costs {np.median(million / ours):.1f} times as much")


def samplers():
    data, _ = paper_sample()
    for sampler, iterations in {
        "collapsed": 600_000,
        "reversible_jump": 200_000,
        "split_merge": 150_000,
    }.items():
        estimator = Mixture(sampler=sampler, iterations=iterations, burn_in=2000)
        fit, seconds = cpu_seconds(lambda estimator=estimator: Fit.compute(estimator, data, 1))
        baseline, ess = baseline_seconds(), fit.estimate.statistics["m_ess"]
        print(
            f"{sampler}: an iteration costs {seconds / iterations / baseline:.2f} baseline sweeps, an effective "
            f"draw of m {seconds / ess / baseline:.1f}; {ess / seconds:.0f} such draws a second"
        )


def regression():
    data = Kernel().fit(table(TEN_COLUMNS, 1000), seed=1).data
    chain = warm_chain(data, RegressionMixture(m=20))
    rounds = [
        [baseline_seconds(300), cpu_seconds(lambda: chain.advance(300, False))[1] / 300]
        for _ in range(ROUNDS)
    ]
    baseline, ours = np.array(rounds).T
    print(
        f"regression_mixture on 1,000 rows by 10 columns, m = 20: an iteration takes {np.median(ours) * 1e6:.0f} µs, "
        f"{np.median(ours / baseline):.2f} baseline sweeps"
    )


def fits():
    data, _ = paper_sample()
    estimators = {
        "kernel": Kernel(),
        "the paper's variable-m fit": Mixture(iterations=50_000),
        "default regression_mixture fit": RegressionMixture().for_own_data(),
    }
    for label, estimator in estimators.items():
        times = [cpu_seconds(lambda e=estimator, s=seed: Fit.compute(e, data, s))[1] for seed in range(5)]
        seconds = statistics.median(times)
        print(f"{label}: {seconds:.3f} s, {seconds / baseline_seconds():,.0f} baseline sweeps")


def experiment():
    with tempfile.TemporaryDirectory() as folder:
        before = baseline_seconds(5000)
        usage = measure([*MIXEXP, "run", ROOT / "configs" / "paper.yaml", "--output", folder], env=ONE_THREAD)
        baseline = (before + baseline_seconds(5000)) / 2
        written = sum(path.stat().st_size for path in Path(folder).rglob("*")) / 1e6
        print(
            f"the paper's experiment: {usage.cpu:.0f} CPU-seconds, {usage.cpu / baseline:,.0f} baseline sweeps, "
            f"{usage.elapsed:.0f} s elapsed, {written:.0f} MB written, largest process {usage.megabytes:.0f} MB"
        )
        for options in ([], ["--no-figures"]):
            print(
                " ".join(["summarize", *options]),
                f"{measure([*MIXEXP, 'summarize', folder, *options]).elapsed:.1f} s",
            )
    print(f"--help: {min(measure([*MIXEXP, '--help']).elapsed for _ in range(5)):.3f} s")


def large_sample():
    _, truth = paper_sample()
    data = truth.draw_data(100_000, np.random.default_rng(1))
    fit, seconds = cpu_seconds(lambda: Fit.compute(Mixture().for_own_data(), data, 1))
    figures = {
        name: round(value, 3) for name, value in fit.estimate.statistics.items() if "accept" not in name
    }
    print(f"four chains at n = 100,000: {seconds:.0f} CPU-seconds, {figures}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (experiment, sweeps, samplers, regression, fits, large_sample)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
