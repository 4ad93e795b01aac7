"""Adjusts each kernel so that smoothing leaves its column's marginal as it was.

A plain kernel spreads a common value, such as a count's zero, over its neighbours, however many rows there are.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mixexp.estimate import Variable
from mixexp.estimators.kernel.product import Centres
from mixexp.estimators.kernel.smoothers import Geometric, Matching, OffAtoms, Smoother
from mixexp.support.arrays import Floats, choose_in_groups
from mixexp.support.shrinkage import shrunk_shares

# Of a table of levels by levels. A larger column keeps its plain kernel.
MAX_LEVELS = 2000
ROUNDS = 200
# The log tilt of a count beyond the table, where it leaves next to no mass.
BEYOND = -40.0


@dataclass(frozen=True, eq=False)
class Tilted(Smoother):
    """Another smoother at a fixed rate, times a factor for each level, and scaled to sum to one again."""

    plain: Smoother
    plain_rate: float
    log_tilts: Floats

    @property
    def kind(self) -> int:
        return self.plain.kind

    @cached_property
    def _masses(self) -> Floats:
        return _table(self.plain, self.plain_rate, len(self.log_tilts)) * np.exp(self.log_tilts)

    @cached_property
    def shares(self) -> Floats:
        """Shape (centre, level)."""
        return np.asarray(self._masses / self._masses.sum(axis=1, keepdims=True))

    def centres(self, codes: Floats) -> Floats:
        return self.plain.centres(codes)

    def codes(self, points: Floats) -> Floats:
        return self.plain.codes(points)

    def log_tilt(self, points: Floats) -> Floats:
        return np.nan_to_num(np.interp(points, np.arange(len(self.log_tilts)), self.log_tilts, right=BEYOND))

    def distance(self, points: Floats, centres: Floats) -> Floats:
        return self.plain.distance(points, centres)

    def height(self, rate: Floats, centres: Floats) -> Floats:
        return np.asarray(
            self.plain.height(rate, centres) - np.log(self._masses.sum(axis=1))[centres.astype(int)]
        )

    def draw(self, rate: float, centres: Floats, rng: np.random.Generator) -> Floats:
        return choose_in_groups(self._masses, centres.astype(np.int64), rng.random(len(centres))).astype(
            float
        )


def _table(smoother: Smoother, rate: float, size: int) -> Floats:
    """Shape (centre, level)."""
    levels = np.arange(float(size))
    return np.exp(smoother.log_kernel(np.array(rate), levels, levels[:, None]))


def tilts(centres: Centres, rates: Floats, n: int) -> dict[str, Variable]:
    """The parameters of `tilted`, by iterative proportional fitting."""
    parameters = {}
    for j, (smoother, places) in enumerate(zip(centres.smoothers, centres.places, strict=True)):
        if not isinstance(smoother, Matching | Geometric):
            continue
        last = (
            smoother.others
            if isinstance(smoother, Matching)
            else min(smoother.highest, 2 * places.max() + 20)
        )
        if last >= MAX_LEVELS:
            continue
        shares = np.bincount(places.astype(int), centres.weights, int(last) + 1).astype(float)
        table, factors = _table(smoother, rates[j], len(shares))[shares > 0], np.ones(len(shares))
        wanted = shrunk_shares(n * shares, shares[shares > 0] @ table)
        for _ in range(ROUNDS):
            factors = wanted / ((shares[shares > 0] / (table @ factors)) @ table).clip(min=1e-12)
            factors = (factors / np.exp(shares @ np.log(factors))).clip(1e-4, 1e4)
        parameters[f"tilt_{j}"] = Variable(np.log(factors), (f"tilt_{j}_level",))
    return parameters


def tilted(smoothers: Sequence[Smoother], parameters: Mapping[str, Variable]) -> list[Smoother]:
    changed = list(smoothers)
    for j, (smoother, rate) in enumerate(zip(smoothers, parameters["rate"].values, strict=True)):
        if f"tilt_{j}" in parameters:
            changed[j] = Tilted(
                smoother.column, smoother.name, smoother, rate, parameters[f"tilt_{j}"].values
            )
        elif isinstance(smoother, OffAtoms):
            # A scale has unit variance, to which the kernel would add its own.
            changed[j] = replace(smoother, shrinkage=math.sqrt(max(1 - smoother.bandwidth(rate) ** 2, 0)))
    return changed
