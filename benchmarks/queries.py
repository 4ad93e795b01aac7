"""The time, memory and numerical error of queries on default fits to public tables that played no part in tuning.

Usage: python benchmarks/queries.py [summed_out] [joint] [aimed] [error]
Needs what real_tables.py does.
"""

import logging
import os
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from common import MIXEXP, baseline_seconds, cpu_seconds, measure
from public_tables import read
from real_tables import show

import mixexp
from mixexp.columns import Unordered
from mixexp.data import without
from mixexp.density import View
from mixexp.probability.conditionals import Target

# Each has nine columns.
TABLES = ("catholic", "gss", "injury", "vietnam")
N = 1000
QUESTIONS = {"mean": {"mean": True}, "quantile": {"quantiles": 0.9}}


@cache
def fitted(name, target=None):
    return mixexp.Ensemble(target=target).fit(read(name)[:N], seed=1)


def targets(name):
    """The columns that hold numbers."""
    columns = fitted(name).data.columns
    return [c.name for c in columns if not isinstance(c, Unordered) and getattr(c, "has_numbers", True)]


def sweeps_a_row(fit, name, target, rows):
    """Of distinct states, since rows that share one share the work."""
    asked, costs = read(name)[N:].drop(columns=target).drop_duplicates()[:rows], {}
    for question, options in QUESTIONS.items():
        _, seconds = cpu_seconds(
            lambda own=options: fit.predict(asked, target=target, given=list(asked), **own)
        )
        costs[question] = seconds / len(asked) / baseline_seconds(300)
    return costs


def summed_out():
    """The whole command, for the first column given just one other."""
    rows = {}
    with tempfile.TemporaryDirectory() as folder:
        tables = {"card, five columns": (read("card").iloc[:, :5], "black")}
        tables |= {"catholic": (read("catholic")[:N], "female"), "injury": (read("injury")[:N], "male")}
        for name, (table, given) in tables.items():
            table.to_csv(path := Path(folder) / "table.csv", index=False)
            measure([*MIXEXP, "fit", path, "-o", fit := path.with_suffix(".h5"), "--seed", 1])
            asked, rest = ["--target", table.columns[0], "--given"], ",".join(table.columns[1:])
            for question, options in {
                "density": [*asked, given],
                "mean": [*asked, given, "--mean"],
                "quartiles": [*asked, given, "--quantile", "0.25,0.5,0.75"],
                "quartiles given all, at the fitted rows": [
                    path,
                    *asked,
                    rest,
                    "--quantile",
                    "0.25,0.5,0.75",
                ],
            }.items():
                usage = measure([*MIXEXP, "predict", fit, *options])
                rows[name, question] = {"seconds": usage.cpu, "MB": usage.megabytes}
    show("The command", rows)


def joint():
    costs = {
        (name, target): sweeps_a_row(fitted(name), name, target, 250)
        for name in TABLES
        for target in targets(name)
    }
    show("Sweeps a row on a joint fit, given all other columns", costs)


def aimed():
    pairs = [(name, target) for name in TABLES for target in targets(name)[:2]]
    show(
        "Sweeps a row on a fit with a target",
        {pair: sweeps_a_row(fitted(*pair), *pair, 1000) for pair in pairs},
    )


class Plain(View):
    """Without shortcuts, a density's answers come from summation or adaptive quadrature."""

    def log_prob(self, rows):
        return self.base.log_prob(rows)


def error():
    rows = {}
    for name in TABLES:
        fit = fitted(name)
        for target in targets(name)[:2]:
            j = [column.name for column in fit.data.columns].index(target)
            states = without(fit.data.rows[fit.data.spread(20)], [j])
            routes = [
                Target(density, fit.data, j)
                for density in (fit.density, Plain(fit.density, fit.density.draws))
            ]
            rows[name, target] = {}
            for question, (quick, exact) in {
                "mean": [route.means(states) for route in routes],
                "quantile": [route.quantiles(states, 0.9) for route in routes],
            }.items():
                ends = [
                    np.vstack([each.estimate, *np.quantile(each.draws, [0.05, 0.95], axis=0)])
                    for each in (quick, exact)
                ]
                with np.errstate(invalid="ignore", divide="ignore"):
                    gaps = pd.DataFrame((ends[0] - ends[1]).T / exact.draws.std(axis=0)[:, None]) ** 2
                rows[name, target] |= {
                    question: gaps[0].mean() ** 0.5,
                    f"{question}: ends": gaps[[1, 2]].mean(axis=None) ** 0.5,
                }
    show("Root mean square error, in posterior standard deviations", rows)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    if hasattr(os, "sched_setaffinity"):  # one core, as the baseline has
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    # A child's peak memory counts that of its parent, so the commands go first.
    for part in sys.argv[1:] or ["summed_out", "joint", "aimed", "error"]:
        globals()[part]()
