"""How long the ensemble's chains run. It never looks at a clock, so that a seed fixes the fit."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mixexp.columns import Unordered
from mixexp.data import Data
from mixexp.diagnostics.verdict import FEWEST_ITERATIONS
from mixexp.estimators.latent.chain import halvings_of
from mixexp.estimators.latent.estimator import suits_counts
from mixexp.estimators.latent.regressors import MAX_DUMMIES

# A chain's work on up to a thousand distinct rows, how it grows with more, and its limit.
NANOSECONDS_PER_CHAIN = 1.25e8
GROWTH = 0.85
MOST_NANOSECONDS = 4.5e9
MOST_ITERATIONS = 1000
# The shares of a chain's work that go to subsamples, and to the rest of burn-in.
ON_SUBSAMPLES, ON_BURN_IN = 0.25, 0.15
LONGEST_STAGE = 150
# A chain sheds components on a small subsample, and is slow to find them again.
SMALLEST_SUBSAMPLE = 2500
# Rather than overrun its work, a chain keeps fewer draws, down to this.
FEWEST_DRAWS = 20
# Powers of regressors are given up to stay within so many terms.
MOST_TERMS = 40


class Schedule(NamedTuple):
    stages: list[int]
    """Iterations on each subsample, from the smallest."""
    burn_in: int
    length: int
    """Iterations on all rows, before and after draws begin to be kept."""
    keep: int

    @property
    def iterations(self) -> int:
        return sum(self.stages) + self.burn_in + self.length


class Workload:
    """The size of a sample, as it bears on the cost of a chain."""

    def __init__(self, data: Data) -> None:
        self.n, self.d = data.n, len(data.columns)
        self.halvings = halvings_of(data.n, SMALLEST_SUBSAMPLE)
        self.imputed = data.missing_values
        self.listed = min(data.n, len(data.rows) + self.imputed)
        self.levels = np.array([len(data.tally(j)[0]) for j in range(self.d)])
        self.is_latent = np.array([not isinstance(column, Unordered) for column in data.columns])

    def first_m(self, wanted: int) -> int:
        """A chain sheds components more easily than it finds them, but only if rows can tell."""
        grown = int(wanted * np.clip(self.listed / 1000, 1, 8) ** 0.2)
        return min(
            grown, 1 + self.n // (self.d + 1), 1 + 10 * self.n // max(self._terms(self.degree), 1) ** 2
        )

    def _terms(self, degree: int) -> int:
        most = np.where(
            self.is_latent, np.minimum(self.levels - 1, degree), np.minimum(self.levels, MAX_DUMMIES)
        )
        return int(most.sum())

    @cached_property
    def degree(self) -> int:
        return next((degree for degree in (3, 2) if self._terms(degree) <= MOST_TERMS), 1)

    def nanoseconds(self, m: float, share: float = 1.0) -> float:
        """Of an iteration on this share of the rows, roughly. It sets the chains' lengths, and so the fit."""
        n, d, terms = share * self.n, self.d, self._terms(self.degree)
        rows, likelihood = min(n, self.listed), d * (0.7 + 0.09 * terms)
        on_counts, on_latents = rows * (6 * likelihood + 15 * m * d) + 3 * n, n * (5 * d + terms**2 / 4)
        sweep = on_counts if suits_counts(n, rows) else on_latents
        return (
            rows * (m + 4) * likelihood
            + sweep
            + m * d * (320 + 1.7 * terms**2)
            + 150 * d * share * self.imputed
        )

    def schedule(self, m: float, keep: int, effort: float = 1.0) -> Schedule:
        """A chain that takes `effort` times the usual work if it has about m components."""
        allowed = min(NANOSECONDS_PER_CHAIN * max(self.listed / 1000, 1) ** GROWTH, MOST_NANOSECONDS)
        work, halvings = effort * min(allowed, MOST_ITERATIONS * self.nanoseconds(m)), self.halvings
        stages = [
            int(
                np.clip(
                    ON_SUBSAMPLES * work / halvings / self.nanoseconds(m, 0.5**k), 2, effort * LONGEST_STAGE
                )
            )
            for k in range(halvings, 0, -1)
        ]
        whole = int(work / self.nanoseconds(m))
        length = max(int((1 - ON_SUBSAMPLES - ON_BURN_IN) * whole), min(keep, FEWEST_DRAWS))
        share = ON_BURN_IN + ON_SUBSAMPLES * (not stages)
        warm_up = [*stages, max(int(share * whole), 2)]
        warm_up[0] += max(0, int(effort * FEWEST_ITERATIONS) - length - sum(warm_up))
        return Schedule(warm_up[:-1], warm_up[-1], length, min(keep, length))

    def fixed_schedule(self, iterations: int, keep: int) -> Schedule:
        halvings, length = self.halvings, max(1, int((1 - ON_SUBSAMPLES - ON_BURN_IN) * iterations))
        each = int(ON_SUBSAMPLES * iterations / max(halvings, 1))
        stages = [each] * halvings if each else []
        return Schedule(stages, iterations - length - sum(stages), length, min(keep, length))
