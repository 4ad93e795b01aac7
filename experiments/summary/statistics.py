"""Means, paired comparisons and slopes over replicates, each with its Monte Carlo standard error."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from mixexp.support.arrays import Floats
from mixexp.support.errors import MixexpError


@dataclass(frozen=True)
class Precision:
    """A wanted Monte Carlo standard error: a number, or a share of the mean error."""

    value: float
    relative: bool

    @classmethod
    def parse(cls, given: str | float) -> Self:
        text = str(given).strip()
        try:
            value = float(text.removesuffix("%"))
        except ValueError:
            value = math.nan
        if not 1e-12 < value < math.inf:
            raise MixexpError(f"The precision '{given}' must be a positive number, such as 0.001 or 1%.")
        return cls(value / 100, True) if text.endswith("%") else cls(value, False)

    def replicates(self, sd: float, mean: float) -> float:
        wanted = self.value * mean if self.relative else self.value
        return max(2, math.ceil((sd / wanted) ** 2)) if wanted > 0 and math.isfinite(sd) else math.nan

    def describe(self, mean: str) -> str:
        return f"{100 * self.value:g}% of {mean}" if self.relative else f"{self.value:g}"


class Mean(NamedTuple):
    mean: float
    mcse: float
    sd: float
    replicates: int


class Paired(NamedTuple):
    """An estimator's errors against a baseline's, on the replicates that both have."""

    pairs: int
    difference: float
    difference_mcse: float
    ratio: float
    ratio_mcse: float
    share_won: float
    share_won_mcse: float
    pairs_needed: float


def mean_of(values: Floats) -> Mean:
    """NaN marks a replicate that is absent. One replicate has no standard error."""
    values = values[~np.isnan(values)]
    count = len(values)
    sd = float(values.std(ddof=1)) if count > 1 else math.nan
    return Mean(float(values.mean()) if count else math.nan, sd / math.sqrt(count or 1), sd, count)


def paired(errors: Floats, baseline: Floats, precision: Precision) -> Paired:
    both = ~np.isnan(errors) & ~np.isnan(baseline)
    errors, baseline = errors[both], baseline[both]
    difference, scale = mean_of(errors - baseline), mean_of(baseline).mean
    ratio = mean_of(errors).mean / scale if scale > 0 else math.nan
    # The delta method for a ratio of two means.
    ratio_mcse = mean_of(errors - ratio * baseline).mcse / scale if scale > 0 else math.nan
    won, pairs = mean_of((errors < baseline).astype(float)).mean, difference.replicates
    won_mcse = math.sqrt(won * (1 - won) / pairs) if pairs > 1 else math.nan
    needed = precision.replicates(difference.sd, scale)
    return Paired(pairs, difference.mean, difference.mcse, ratio, ratio_mcse, won, won_mcse, needed)


def slope(sizes: Sequence[int], means: Floats, mcses: Floats) -> tuple[float, float]:
    """Of the log mean error on log n, by least squares. Samples of different sizes are independent."""
    centred = np.log(sizes) - np.log(sizes).mean()
    weights = centred / (centred**2).sum()
    return float(weights @ np.log(means)), float(np.linalg.norm(weights * mcses / means))


def slopes(means: pd.DataFrame, rates: Mapping[tuple[str, int], float]) -> pd.DataFrame:
    """For every estimator and metric with two sizes or more, beside the slope of Γ_n at the same sizes."""
    rows = []
    keys = ["population", "estimator", "metric"]
    for key, group in means[means["mean"] > 0].groupby(keys, sort=False):
        sizes = group["n"].tolist()
        if len(sizes) > 1:
            fitted = slope(sizes, group["mean"].to_numpy(), group["mcse"].to_numpy())
            theory = np.array([rates.get((str(key[0]), n), math.nan) for n in sizes])
            rows.append((*key, *fitted, slope(sizes, theory, 0 * theory)[0], len(sizes)))
    return pd.DataFrame(rows, columns=[*keys, "slope", "mcse", "minimax_slope", "sizes"])
