"""What clusters, weights and the second stage cost.

Usage: python benchmarks/estimands.py [costs|stage]...
"""

import logging
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import MIXEXP, baseline_seconds, cpu_seconds, measure
from designs import WageTruth

import mixexp

COLUMNS = ["wage", "union", "skill"]


def costs():
    rng = np.random.default_rng(0)
    for n in (1000, 20_000):
        table = pd.DataFrame(WageTruth(5, "random").sample(n, rng, 5), columns=COLUMNS)
        table = table.assign(worker=np.arange(n) // 5, weight=rng.lognormal(0, 0.5, n))
        rows, seconds = table.head(500), {}
        for name, design in {
            "plain": {},
            "clustered": {"cluster": "worker"},
            "weighted": {"weights": "weight"},
        }.items():
            fit, fitting = cpu_seconds(
                partial(mixexp.Ensemble(target="wage").fit, table, COLUMNS, **design, seed=1)
            )
            seconds[name] = {"fit": fitting} | _queries(fit, rows)
        found = pd.DataFrame(seconds)
        print(f"n = {n:,}: the plain fit's CPU seconds, and the others' over those")
        print(found.div(found["plain"], axis=0).assign(plain=found["plain"]).round(2))


def _queries(fit, rows):
    asked = {"density": {}, "mean": {"mean": True}, "median": {"quantiles": 0.5}}
    seconds = {
        name: cpu_seconds(lambda own=own: fit.predict(rows, target="wage", **own))[1]
        for name, own in asked.items()
    }
    return seconds | {
        "effect": cpu_seconds(lambda: fit.evaluate("{kind: mean, target: wage, change: {union: [0, 1]}}"))[1]
    }


def stage():
    from mixexp.experiments.populations.entry_exit import EntryExit

    data = EntryExit(with_growth=True).truth(500).draw_data(500, np.random.default_rng(0))
    fits = {
        "an experiment's sample": mixexp.Fit.compute(mixexp.Ensemble(), data, 1),
        "a table": mixexp.Ensemble().fit(
            mixexp.simulate("entry_exit", 500, seed=1, options={"with_growth": True}), seed=1
        ),
    }
    for name, fit in fits.items():
        seconds = cpu_seconds(lambda fit=fit: fit.evaluate("entry_exit_costs"))[1] / fit.density.draws
        print(f"The second stage on {name}: {seconds / baseline_seconds():.0f} sweeps a draw")
    page = (
        (Path(__file__).parents[1] / "docs/extending.md")
        .read_text(encoding="utf-8")
        .partition("## Without a density")[2]
    )
    with tempfile.TemporaryDirectory() as folder:
        for language, name in (("python", "iv.py"), ("yaml", "iv.yaml")):
            Path(folder, name).write_text(page.partition(f"```{language}\n")[2].partition("```")[0])
        usage = measure(
            [*MIXEXP, "run", f"{folder}/iv.yaml", "-o", f"{folder}/iv", "--set", "replicates=10000"]
        )
    print(f"10,000 replicates of least squares against instruments: {usage.cpu:.0f} CPU-seconds")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in sys.argv[1:] or ["costs", "stage"]:
        globals()[part]()
