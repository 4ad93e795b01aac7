"""What a fit's stored statistics say of its chains, in words."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from mixexp.diagnostics.convergence import ESS_WANTED, RHAT_LIMIT, chains_agree, watched_quantities
from mixexp.estimate import Estimate

# In posterior standard deviations.
SHIFT_LIMIT = 0.5
# Shorter chains all stay near their similar starts, so that their agreement proves nothing.
FEWEST_ITERATIONS = 100


class Verdict(NamedTuple):
    is_good: bool
    text: str
    """Empty for a fit without chains."""


def is_settled(statistics: Mapping[str, float]) -> bool:
    """Whether the chains ran long enough, however few draws were kept."""
    if "seed_shift" not in statistics:
        return chains_agree(statistics)
    is_stable = statistics["seed_shift"] < SHIFT_LIMIT and statistics["drift"] < SHIFT_LIMIT
    return is_stable and statistics["iterations"] >= FEWEST_ITERATIONS


def verdict_on_chains(estimate: Estimate, draws: int) -> Verdict:
    statistics = estimate.statistics
    if "iterations" not in statistics or not ("seed_shift" in statistics or watched_quantities(statistics)):
        return Verdict(True, "")
    if draws < ESS_WANTED:
        return Verdict(False, f"Only {draws} draws were kept, too few to judge. Raise keep and iterations.")
    if "seed_shift" in statistics:
        return Verdict(is_settled(statistics), _on_stability(statistics))
    is_single = any(len(trace.values) == 1 for trace in estimate.trace.values())
    return Verdict(is_settled(statistics), _on_agreement(statistics, is_single))


def _on_stability(statistics: Mapping[str, float]) -> str:
    shift, drift, iterations = statistics["seed_shift"], statistics["drift"], int(statistics["iterations"])
    longer = f"Run longer, with the option iterations={max(4 * iterations, 4 * FEWEST_ITERATIONS)}."
    if iterations < FEWEST_ITERATIONS:
        return (
            f"Chains of {iterations} iterations are too short, so do not rely on this fit's answers. {longer}"
        )
    if math.isnan(shift):
        return "One chain cannot tell how far another seed would move the answers. Run 12 chains or more."
    if drift >= SHIFT_LIMIT:
        return (
            f"The answers still moved by {drift:.2f} posterior standard deviations as the chains ran, "
            f"so do not rely on them. {longer}"
        )
    moved = f"Another seed would move the answers by about {shift:.2f} posterior standard deviations"
    if shift >= SHIFT_LIMIT:
        return f"{moved}, so do not rely on them. Run 12 chains or more."
    return f"{moved}, which is little beside their intervals."


def _on_agreement(statistics: Mapping[str, float], is_single: bool) -> str:
    iterations, watched = int(statistics["iterations"]), watched_quantities(statistics)
    rhat = np.fmax.reduce([statistics[f"{name}_rhat"] for name in watched])
    ess = np.fmin.reduce([statistics[f"{name}_ess"] for name in watched])
    chains = "The two halves of the one chain" if is_single else "The chains"
    figures = f"after {iterations:,} iterations (R-hat up to {rhat:.3f}, ESS from {ess:.0f})"
    if chains_agree(statistics):
        return f"{chains} agree {figures}." if math.isfinite(rhat) else "Nothing varies between the draws."
    remedy = f"iterations={4 * iterations}"
    if rhat >= RHAT_LIMIT:
        return (
            f"{chains} disagree {figures}, so do not rely on this fit's estimates or intervals. "
            f"Run longer, with the option {remedy}, or fit fewer columns."
        )
    return (
        f"{chains} agree {figures}, but {ESS_WANTED} effective draws are wanted. Run longer, with {remedy}."
    )
