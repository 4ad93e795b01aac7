"""The minimax rate of Norets and Pelenis: Theorem 1's Γ_n, and Theorem 2's power of log n."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from mixexp.support.errors import MixexpError


class Rate(NamedTuple):
    rate: float
    """Γ_n = (N_J / n)^exponent at the best subset J of the discrete coordinates."""

    exponent: float

    unsmoothed: tuple[int, ...]
    """J: the discrete coordinates that are not worth smoothing, counted from 1."""

    log_power: float
    """The posterior contracts at Γ_n (log n)^t for every t above this."""


def minimax_rate(
    n: int, discrete: Sequence[tuple[int, float]] = (), continuous: Sequence[float] = (), tau1: float = 0.0
) -> Rate:
    """For discrete coordinates (support size, smoothness) and continuous ones (smoothness)."""
    _check(n, discrete, continuous, tau1)
    # Leaving j unsmoothed pays when β_j log N_j is below -log Γ_n, so the best J is a prefix of this order.
    keys = [smoothness * math.log(size) if size > 1 else 0.0 for size, smoothness in discrete]
    order = sorted(range(len(discrete)), key=keys.__getitem__)
    roughness = [sum(map(_inverse, continuous), 0.0)]
    for j in reversed(order):
        roughness.append(roughness[-1] + _inverse(discrete[j][1]))
    roughness.reverse()
    log_ratios = [-math.log(n)]
    for j in order:
        log_ratios.append(log_ratios[-1] + math.log(discrete[j][0]))

    log_rates = [ratio / (2 + rough) for ratio, rough in zip(log_ratios, roughness, strict=True)]
    count = log_rates.index(min(log_rates))
    exponent = 1 / (2 + roughness[count])
    smoothed = len(discrete) - count + len(continuous)
    # The theorem's (d + 1/β + max(τ1, 1)) / (2 + 1/β), in a form that holds at β = 0 too.
    log_power = 1 + (smoothed + max(tau1, 1) - 2) * exponent + max(0, (1 - tau1) / 2)
    return Rate(math.exp(log_rates[count]), exponent, tuple(sorted(j + 1 for j in order[:count])), log_power)


def _inverse(smoothness: float) -> float:
    return 1 / smoothness if smoothness else math.inf


def _check(n: int, discrete: Sequence[tuple[int, float]], continuous: Sequence[float], tau1: float) -> None:
    if not discrete and not continuous:
        raise MixexpError("Give at least one coordinate, such as --discrete 45:2 or --continuous 2.")
    if n < 1 or any(size < 1 for size, _ in discrete):
        raise MixexpError("The sample size and every support size must be at least 1.")
    if not all(smoothness >= 0 for smoothness in [*(beta for _, beta in discrete), *continuous]):
        raise MixexpError("A smoothness must be 0, a positive number or inf.")
    if not 0 <= tau1 < math.inf:
        raise MixexpError("tau1 must be 0 or a positive number.")
