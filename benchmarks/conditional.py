"""Fits of one conditional on public tables, against quantile regression, a forest, LightGBM and a logit.

Usage: python benchmarks/conditional.py [developed] [unseen] [binary]
Needs what real_tables.py does, and statsmodels.
"""

import logging
import sys

import numpy as np
import pandas as pd
from common import baseline_seconds, cpu_seconds
from public_tables import DEVELOPED_ON, UNSEEN, read
from real_tables import show
from scipy.special import expit
from table_peers import DECILES, JOINT_TEST_ROWS, QUANTILE_TEST_ROWS, _trees, pinball, quantile_peers

import mixexp

N = 1000
BINARY = {
    "budget": "sex",
    "catholic": "cathhs",
    "gss": "city16",
    "hours": "whi",
    "injury": "hosp",
    "vietnam": "insurance",
}


def deciles(table: pd.DataFrame) -> dict[str, object]:
    """Pinball losses of the first column's deciles, as shares of the unconditional deciles' loss."""
    table, target = table[: N + QUANTILE_TEST_ROWS], table.columns[0]
    y = table[target].to_numpy(float)
    peers = {name: pinball(y[N:], found, y[:N]) for name, found in quantile_peers(table, N).items()}
    fit, seconds = cpu_seconds(lambda: mixexp.Ensemble(target=target).fit(table[:N], seed=1))
    answers, asking = cpu_seconds(lambda: fit.predict(table.iloc[N:, 1:], target=target, quantiles=DECILES))
    found = answers["estimate"].to_numpy(float).reshape(-1, len(DECILES))
    ours = pinball(y[N:], found, y[:N])
    return peers | {
        "ours": ours,
        "% above the best": 100 * (ours / min(peers.values()) - 1),
        "unanswered": np.isnan(found).sum(),
        "experts' weight": fit.estimate.statistics["weight[experts]"],
        "sweeps": round(seconds / SWEEP, -2),
        "ms a quantile": 1000 * asking / found.size,
    }


def log_losses(table: pd.DataFrame, target: str) -> dict[str, object]:
    from sklearn.linear_model import LogisticRegression

    table = table[: N + JOINT_TEST_ROWS].assign(**{target: lambda t: pd.factorize(t[target], sort=True)[0]})
    y, given = table[target].to_numpy(), table.drop(columns=target)
    x = pd.get_dummies(given, drop_first=True).to_numpy(float)
    z = (x - x[:N].mean(axis=0)) / (x[:N].std(axis=0) + 1e-9)
    chances = {
        "logit": LogisticRegression().fit(z[:N], y[:N]).predict_proba(z[N:])[:, 1],
        "LightGBM": expit(
            _trees({"objective": "binary", "learning_rate": 0.05}, x[:N], y[:N], np.arange(N) % 4)(x[N:])
        ),
        "ours": mixexp.Ensemble(target=target)
        .fit(table[:N], seed=1)
        .predict(given[N:], target=target, mean=True)["estimate"]
        .to_numpy(),
    }
    losses = pd.DataFrame({name: -np.log(np.where(y[N:], p, 1 - p)) for name, p in chances.items()})
    gaps = losses["ours"] - losses[losses.iloc[:, :2].mean().idxmin()]
    return losses.mean().to_dict() | {
        "above the best": gaps.mean(),
        "se": gaps.sem(),
        "unanswered": gaps.isna().sum(),
    }


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    SWEEP = baseline_seconds()
    jobs = sys.argv[1:] or ["developed", "unseen", "binary"]
    for job, names in (("developed", DEVELOPED_ON), ("unseen", UNSEEN)):
        if job in jobs:
            show(f"Deciles, {job}", {name: deciles(read(name)) for name in names})
    if "binary" in jobs:
        show(
            "Log loss",
            {f"{name}: {target}": log_losses(read(name), target) for name, target in BINARY.items()},
        )
