"""Starting and tuning a chain. The moves themselves are in `core_cython.polynomial.sampler`."""

import math
from typing import NamedTuple

import numpy as np

from mixexp.core_cython.numerics.memory import aligned_zeros
from mixexp.core_cython.polynomial.sampler import Sampler
from mixexp.core_cython.polynomial.series import BLOCK_ROWS, Series
from mixexp.data import Data
from mixexp.estimate import Variable
from mixexp.estimators.chains import Traces
from mixexp.estimators.polynomial.model import SeriesModel
from mixexp.support.arrays import Booleans, Floats, blocks

# The density does not change with the scale of the coefficients, so the constant's is fixed.
CONSTANT = 0.5
JUMPS_PER_TERM = 0.44  # an iteration; 60 for the default terms of one covariate
SCORING_STEPS = 50
HALVINGS = 30
# The mass matrix averages the Fisher information at every so many of the first iterations of burn-in.
MASS_EVERY = 20
MASS_UNTIL = 240


class TermPrior(NamedTuple):
    sd: Floats
    log_odds: Floats | None
    """Of each term's being included. None includes them all."""
    positive: bool


class BasisValues:
    """The basis functions at every row, padded to the core's blocks. All chains of a fit share it."""

    def __init__(self, model: SeriesModel, data: Data) -> None:
        self.k, self.x_function = model.k, model.x_function
        length = -(-len(data.rows) // BLOCK_ROWS) * BLOCK_ROWS
        self.counts = aligned_zeros(length)
        self.counts[: len(data.rows)] = data.counts
        self.y_basis = aligned_zeros((model.degree + 1, length), np.float32)
        self.x_basis = aligned_zeros((len(model.x_terms), length), np.float32)
        padded = np.resize(data.rows, (length, len(data.columns)))
        for part in blocks(length, len(model.terms)):
            self.y_basis[:, part] = model.y_basis(model.target.to_interval(padded[part])[0]).T
            self.x_basis[:, part] = model.x_basis(padded[part, 1:]).T

    def series(self, positive: bool) -> Series:
        return Series(self.y_basis, self.x_basis, self.counts, self.k, self.x_function, positive)

    def information(self, series: Series, terms: Booleans) -> Floats:
        """Fisher's, among these terms: 4 Σ_i p_l p_l' (δ_kk' - c_k c_k' / Z) / Z."""
        c, z = series.values()
        k, x_function = self.k[terms], self.x_function[terms]
        within, across = np.zeros((len(self.x_basis),) * 2), np.zeros((len(k), len(k)))
        for part in blocks(len(z), 8 * len(k)):
            scaled = self.x_basis[:, part] * np.sqrt(self.counts[part] / z[part])
            mixed = scaled[x_function] * (c[:, part] / np.sqrt(z[part]))[k]
            within += scaled @ scaled.T
            across += mixed @ mixed.T
        return np.asarray(4 * (within[np.ix_(x_function, x_function)] * (k[:, None] == k) - across))


def climb(design: BasisValues, sd: Floats, included: Booleans) -> Floats:
    """Fisher scoring from the constant function, never across a zero of g at a row.

    The likelihood vanishes on those walls, and HMC seldom crosses one, so chains from random starts stick.
    """
    series, a = design.series(positive=True), np.zeros(len(sd))
    a[0] = CONSTANT
    free = included & (a == 0)
    precision = sd[free] ** -2

    def log_posterior(a: Floats) -> tuple[float, Floats]:
        log_likelihood, gradient = series.move_to(a, included)
        return log_likelihood - precision @ a[free] ** 2 / 2, gradient[1:] - precision * a[free]

    height, gradient = log_posterior(a)
    for _ in range(SCORING_STEPS):
        step = np.zeros(len(a))
        step[free] = np.linalg.solve(design.information(series, free) + np.diag(precision), gradient)
        for _ in range(HALVINGS):
            reached, gradient = log_posterior(a + step)
            if reached > height:
                break
            step /= 2
        else:
            break
        a, gain, height = a + step, reached - height, reached
        if gain < 0.01:
            break
    return a


class SeriesChain:
    """`m` is the fixed degree, or None to trace the number of included terms."""

    def __init__(
        self, design: BasisValues, prior: TermPrior, m: int | None, rng: np.random.Generator
    ) -> None:
        self.design, self.prior, self.m = design, prior, m
        self.series = design.series(prior.positive)
        self.every_term = np.ones(len(prior.sd), dtype=bool)
        if prior.log_odds is None:
            self.jumps, log_odds, included = 0, np.zeros(len(prior.sd)), self.every_term
        else:
            self.jumps, log_odds = math.ceil(JUMPS_PER_TERM * len(prior.sd)), prior.log_odds
            included = rng.logistic(size=len(log_odds)) < log_odds
            included[0] = True
        self.series.move_to(climb(design, prior.sd, included), included)
        self.sampler = Sampler(self.series, prior.sd, log_odds, self.jumps, rng)
        self.information = np.zeros((len(prior.sd),) * 2)
        self.done = 0
        self._update_mass()

    def _update_mass(self) -> None:
        # Weights grow with time, so the start is soon forgotten.
        share = 2 / (2 + self.done // MASS_EVERY)
        self.information += share * (self.design.information(self.series, self.every_term) - self.information)
        self.sampler.set_mass(self.information + np.diag(self.prior.sd**-2))

    def advance(self, iterations: int, burning_in: bool) -> Traces:
        sizes, end = [], self.done + iterations
        while self.done < end:
            tuning = burning_in and self.done < MASS_UNTIL
            step = min(end - self.done, MASS_EVERY - self.done % MASS_EVERY if tuning else iterations)
            sizes.append(self.sampler.advance(step, burning_in))
            self.done += step
            if tuning and self.done % MASS_EVERY == 0:
                self._update_mass()
        return {"m": np.concatenate(sizes) if self.m is None else np.full(iterations, self.m, dtype=np.int32)}

    def draw(self) -> dict[str, Variable]:
        m = np.count_nonzero(self.series.included) if self.m is None else self.m
        return {"m": Variable(np.array(m), ()), "a": Variable(np.array(self.series.a), ("term",))}

    def acceptance(self) -> dict[str, float]:
        rates = {"hmc": self.sampler.hmc_accepted / self.sampler.iterations}
        if self.jumps:
            rates["jump"] = self.sampler.jumps_accepted / (self.jumps * self.sampler.iterations)
        return rates
