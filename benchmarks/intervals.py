"""How often the 90% intervals of default fits hold the truth, on simulated samples of 500.

Usage: python benchmarks/intervals.py [--samples 30]
"""

import argparse
import logging

import numpy as np
import pandas as pd

import mixexp
from mixexp.experiments.populations.registry import POPULATIONS
from mixexp.options.base import find_class
from mixexp.prediction.request import Request
from mixexp.probability.conditionals import probabilities
from mixexp.probability.rows import keeping
from mixexp.tables.encoding import decode_rows

N = 500
# The target and given columns of each conditional whose intervals are checked.
DESIGNS = {
    "entry_exit": [("entrants", "market_size,firms"), ("exits", "market_size,firms")],
    "two_regimes": [("y", "x")],
}
ESTIMATORS = (mixexp.Mixture(), mixexp.RegressionMixture(), mixexp.Ensemble())


def covered(fit: mixexp.Fit, truth: mixexp.Truth, rows: np.ndarray, target: str, given: str) -> float:
    """The share of fresh rows at which the interval holds the true conditional probability or density."""
    question = Request.ask(fit.density, target, given)
    asked = question.targets + question.given
    true = probabilities(truth, keeping(rows, asked), question.targets).estimate
    table = fit.predict(decode_rows(truth.columns, rows, asked), target=target, given=given)
    return float(((table["lower"] <= true) & (true <= table["upper"])).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=30)
    logging.disable(logging.WARNING)  # a few fresh rows lie beyond each sample's range
    results = []
    for kind, conditionals in DESIGNS.items():
        truth = find_class(kind, POPULATIONS, mixexp.Population)().truth(N)
        for seed in range(parser.parse_args().samples):
            rng = np.random.default_rng(seed)
            data, fresh = truth.draw_data(N, rng), truth.sample(2000, rng)
            for estimator in ESTIMATORS:
                fit = mixexp.Fit.compute(estimator.for_own_data(), data, seed)
                results += [
                    (kind, target, estimator.kind, covered(fit, truth, fresh, target, given))
                    for target, given in conditionals
                ]
    table = pd.DataFrame(results, columns=["population", "target", "estimator", "coverage"])
    print(table.groupby(["population", "target", "estimator"])["coverage"].agg(["mean", "sem"]).round(3))


if __name__ == "__main__":
    main()
