"""Effective sample size and R-hat, of m and of quantities that do not depend on component labels."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from mixexp.arrays import Floats
from mixexp.data import Data
from mixexp.density import Density

if TYPE_CHECKING:
    from mixexp.estimators.base import Estimate

RHAT_LIMIT = 1.05
ESS_WANTED = 100
SPREAD_ROWS = 12
COMMON_ROWS = 128
# Rows seen this often are watched first: the data pin them down, so chains must agree on them.
COMMON_COUNT = 30
MIN_DRAWS = 8


def ess_and_rhat(draws: Floats) -> tuple[Floats, Floats]:
    """For the mean of each quantity in an array (quantity, chain, draw). NaN where it never varies.

    R-hat compares the halves of every chain, so one chain has one too.
    """
    from arviz_stats.base import array_stats

    ess, rhat = np.full((2, len(draws)), np.nan)
    varies = np.isfinite(draws).all(axis=(1, 2)) & (draws.max(axis=(1, 2)) > draws.min(axis=(1, 2)))
    _, chains, length = draws.shape
    if length < MIN_DRAWS:
        ess[varies] = chains  # too few to tell, which must not pass for agreement
    elif varies.any():
        halves = draws[varies, :, length % 2 :].reshape(-1, 2 * chains, length // 2)
        with np.errstate(divide="ignore", invalid="ignore"):
            ess[varies] = array_stats.ess(halves, method="identity")
            rhat[varies] = array_stats.rhat(halves, method="identity")
    return ess, rhat


def watched_rows(data: Data) -> Floats:
    """The commonest rows, filled up with evenly spaced quantiles of the sorted sample."""
    commonest = np.argsort(-data.counts, kind="stable")[:COMMON_ROWS]
    common = commonest[data.counts[commonest] >= COMMON_COUNT]
    return data.rows[np.union1d(common, data.spread(SPREAD_ROWS))]


def convergence_statistics(data: Data, density: Density, estimate: Estimate) -> dict[str, float]:
    """Figures for m, and the worst ones over the log probabilities of the watched rows."""
    m = estimate.trace["m"].values.astype(float)
    m_ess, m_rhat = ess_and_rhat(m[None])
    log_probs = density.log_prob(watched_rows(data)).T
    ess, rhat = ess_and_rhat(log_probs.reshape(len(log_probs), len(m), -1))
    return {
        "m_mean": float(m.mean()),
        "m_ess": float(m_ess[0]),
        "m_rhat": float(m_rhat[0]),
        "prob_ess": float(np.fmin.reduce(ess)),
        "prob_rhat": float(np.fmax.reduce(rhat)),
    }


def chains_agree(statistics: Mapping[str, float]) -> bool:
    """Whether R-hat and ESS are good for m and every watched row. What never varies cannot disagree."""
    apart = any(statistics[name] >= RHAT_LIMIT for name in ("m_rhat", "prob_rhat"))
    short = any(statistics[name] < ESS_WANTED for name in ("m_ess", "prob_ess"))
    return not (apart or short)
