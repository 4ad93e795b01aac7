"""Chooses a column's latent scale given the earlier columns, and frees a discrete column's cut points."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from mixexp.columns import is_discrete
from mixexp.core_cython.numerics.normal import log_interval_probs
from mixexp.estimators.latent.coordinates import Coordinate, standardized
from mixexp.estimators.latent.cut_points import EVIDENCE_NEEDED, levels_below_knots
from mixexp.estimators.latent.probit import POINT_WIDTH
from mixexp.support.arrays import Floats, Integers
from mixexp.support.shrinkage import shrunk_shares

EM_STEPS = 3
LEAST_SD = 0.02


class Spacings:
    """A column's candidate scales, of which the first is the plainest."""

    def __init__(
        self, candidates: Sequence[Coordinate], values: Floats, counts: Integers, tally: tuple[Floats, Floats]
    ) -> None:
        self.candidates, self.tally, self.seen = candidates, tally, ~np.isnan(values)
        self.values, self.counts = values[self.seen], counts[self.seen]
        self.ends = np.stack([c.intervals(self.values) for c in candidates], axis=1)
        self.evidence = np.array([self.counts @ c.log_jacobian(self.values) for c in candidates])
        self.evidence -= np.log(POINT_WIDTH) * (np.equal(*self.ends) @ self.counts)
        self.evidence[0] += EVIDENCE_NEEDED

    def best(self, x: Floats) -> Coordinate:
        if len(self.candidates) == 1 or not self.seen.any():
            return self.candidates[0]
        regression = Regression(x[self.seen], self.counts)
        means, sd, log_likelihoods, _ = regression.fit(*self.ends)
        best = int(np.argmax(log_likelihoods + self.evidence))
        smooth = self.candidates[best]
        return (
            self._freed(smooth, regression, means[best], sd[best]) if is_discrete(smooth.column) else smooth
        )

    def latents(self, x: Floats) -> Floats:
        """What to expect of the latents of the rows that have this column, on its best scale given x."""
        ends = np.array(self.best(x).intervals(self.values))[:, None]
        return np.asarray(Regression(x[self.seen], self.counts).fit(*ends).latents[0])

    def _freed(self, smooth: Coordinate, regression: "Regression", means: Floats, sd: Floats) -> Coordinate:
        """With cut points at which the regression gives the frequencies, shrunk toward the smooth spacing's."""
        codes, counts = self.tally
        size = min(smooth.last_code + 1, 2 * codes[-1] + 4)
        every = (
            np.union1d(
                levels_below_knots(smooth.column, size), np.clip([codes[0], codes[-1] + 1], 1, size - 1)
            )
            - 0.5
        )
        knots = every[(every > codes[0] - 1) & (every < codes[-1] + 1)]
        observed = np.bincount(np.searchsorted(knots, codes), counts, len(knots) + 1).astype(float)
        below = regression.shares_below(smooth.to_latent(knots), means, sd)
        wanted = shrunk_shares(observed, np.diff(below, prepend=0, append=1)).cumsum()[:-1]
        freed = replace(smooth, knots=knots, knot_latents=regression.cuts_for(wanted, means, sd))
        (means,), (sd,), *_ = regression.fit(*np.array(freed.intervals(self.values))[:, None])
        cuts = regression.cuts_for(wanted, means, sd)
        # Beyond the levels that were seen, the smooth spacing goes on.
        moves = np.interp(every, knots, cuts - smooth.to_latent(knots))
        freed = replace(smooth, knots=every, knot_latents=smooth.to_latent(every) + moves)
        return replace(freed, knot_latents=standardized(freed.knot_latents, freed.to_latent(codes), counts))


class Fitted(NamedTuple):
    means: Floats
    sd: Floats
    log_likelihoods: Floats
    latents: Floats


class Regression:
    """Normal regressions of latents that are seen only within intervals, by a few steps of EM."""

    def __init__(self, x: Floats, counts: Integers) -> None:
        self.x, self.counts, self.shares = x, counts, counts / counts.sum()
        self.solver = np.linalg.solve((counts * x.T) @ x + np.eye(x.shape[1]), counts * x.T).T

    def fit(self, lower: Floats, upper: Floats) -> Fitted:
        """For ends of shape (regressions, rows)."""
        upper = upper + POINT_WIDTH * (lower == upper)
        means, sd = np.zeros(lower.shape), np.ones((len(lower), 1))
        for step in range(EM_STEPS + 1):
            low, high = (lower - means) / sd, (upper - means) / sd
            log_probs = log_interval_probs(low.ravel(), high.ravel()).reshape(low.shape)
            if step == EM_STEPS:
                break
            at_low, at_high = (np.exp(-z * z / 2 - log_probs) / np.sqrt(2 * np.pi) for z in (low, high))
            shift = at_low - at_high
            variances = sd**2 * (1 + low * at_low - high * at_high - shift**2).clip(0, 1)
            latents = np.clip(means + sd * shift, lower, upper)
            means = latents @ self.solver @ self.x.T
            sd = np.sqrt((variances + (latents - means) ** 2) @ self.shares)[:, None].clip(min=LEAST_SD)
        return Fitted(means, sd, log_probs @ self.counts, latents)

    def shares_below(self, cuts: Floats, means: Floats, sd: Floats) -> Floats:
        """Averaged over groups of rows with similar means."""
        groups = np.floor((means - means.min()) / (sd / 4)).astype(int)
        weights = np.bincount(groups, self.shares)
        centres = np.bincount(groups, self.shares * means)[weights > 0] / weights[weights > 0]
        return np.asarray(ndtr((cuts[:, None] - centres) / sd) @ weights[weights > 0])

    def cuts_for(self, shares: Floats, means: Floats, sd: Floats) -> Floats:
        grid = np.linspace(means.min() - 7 * sd[0], means.max() + 7 * sd[0], 200)
        cuts = np.interp(ndtri(shares), ndtri(self.shares_below(grid, means, sd).clip(max=1 - 1e-15)), grid)
        return np.asarray(cuts + 1e-9 * np.arange(len(cuts)))  # no level's interval may be empty
