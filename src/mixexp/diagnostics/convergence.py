"""Effective sample size and R-hat, of chains' traces and of quantities that ignore component labels."""

from collections.abc import Mapping

import numpy as np

from mixexp.data import Data
from mixexp.density import Density
from mixexp.estimate import Variable
from mixexp.support.arrays import Floats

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


def convergence_statistics(
    data: Data, density: Density, traces: Mapping[str, Variable], chains: int
) -> dict[str, float]:
    """Figures for each trace, and as `prob` the worst ones over the log probabilities of the watched rows."""
    statistics: dict[str, float] = {}
    for name, trace in traces.items():
        values = trace.values.astype(float)
        (ess,), (rhat,) = ess_and_rhat(values[None])
        statistics |= {f"{name}_mean": values.mean(), f"{name}_ess": ess, f"{name}_rhat": rhat}
    log_probs = density.log_prob(watched_rows(data)).T
    ess, rhat = ess_and_rhat(log_probs.reshape(len(log_probs), chains, -1))
    statistics |= {"prob_ess": np.fmin.reduce(ess), "prob_rhat": np.fmax.reduce(rhat)}
    return {name: float(value) for name, value in statistics.items()}


def watched_quantities(statistics: Mapping[str, float]) -> list[str]:
    """The names that have both an ESS and an R-hat."""
    names = [name.removesuffix("_rhat") for name in statistics if name.endswith("_rhat")]
    return [name for name in names if f"{name}_ess" in statistics]


def chains_agree(statistics: Mapping[str, float]) -> bool:
    """Whether every R-hat and ESS is good. What never varies cannot disagree."""
    return not any(
        statistics[f"{name}_rhat"] >= RHAT_LIMIT or statistics[f"{name}_ess"] < ESS_WANTED
        for name in watched_quantities(statistics)
    )
