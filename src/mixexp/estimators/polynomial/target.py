"""The two maps of the target onto [-1, 1]."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from mixexp.columns import Continuous
from mixexp.data import Data
from mixexp.estimate import Variable
from mixexp.estimators.polynomial.basis import Covariates, Family
from mixexp.estimators.polynomial.trend import fit_trend
from mixexp.support.arrays import Floats, Integers
from mixexp.support.errors import MixexpError

# tanh takes the residual in units of this many standard deviations.
SPREAD = 1.5


@dataclass(frozen=True)
class Linear:
    low: float
    high: float

    @classmethod
    def of(cls, column: Continuous, data: Data) -> Self:
        """A bound that is not known lies one average gap beyond the data."""
        values = data.rows[:, 0]
        gap = np.ptp(values) / (data.n - 1)
        low = values.min() - gap if column.lower is None else column.lower
        return cls(low, values.max() + gap if column.upper is None else column.upper)

    def stored(self) -> dict[str, Variable]:
        return {"support": Variable(np.array([self.low, self.high]), ("end",))}

    def to_interval(self, rows: Floats) -> tuple[Floats, Floats]:
        """The mapped first column and the log Jacobian, which is -inf off the support."""
        mapped = 2 * (rows[:, 0] - self.low) / (self.high - self.low) - 1
        return mapped.clip(-1, 1), np.where(np.abs(mapped) < 1, math.log(2 / (self.high - self.low)), -np.inf)

    def mean_rule(self, states: Floats, degree: int, family: Family) -> tuple[Floats, Floats]:
        """Nodes in [-1, 1], and weights (states, nodes) that turn a mapped density there into the mean."""
        nodes, weights = family.rule(degree)
        return nodes, np.tile(
            weights * (self.low + (nodes + 1) / 2 * (self.high - self.low)), (len(states), 1)
        )


@dataclass(frozen=True, eq=False)
class Detrended:
    """tanh((y - trend(x)) / spread), with y on the line of its column."""

    column: Continuous
    covariates: Covariates
    terms: Integers
    coefficients: Floats
    spread: float

    @classmethod
    def of(cls, column: Continuous, data: Data, covariates: Covariates) -> Self:
        trend = fit_trend(column.to_line(data.rows[:, 0]), data, covariates)
        return cls(column, covariates, trend.terms, trend.coefficients, SPREAD * trend.residual_sd)

    def stored(self) -> dict[str, Variable]:
        return {
            "trend_terms": Variable(self.terms, ("trend_term", "covariate")),
            "trend": Variable(self.coefficients, ("trend_term",)),
            "spread": Variable(np.array(self.spread), ()),
        }

    def _trend(self, states: Floats) -> Floats:
        return self.covariates.functions(states, self.terms) @ self.coefficients

    def to_interval(self, rows: Floats) -> tuple[Floats, Floats]:
        residuals = (self.column.to_line(rows[:, 0]) - self._trend(rows[:, 1:])) / self.spread
        log_jacobian = _log_tanh_slope(residuals) - math.log(self.spread)
        return np.tanh(residuals), log_jacobian + self.column.log_jacobian(rows[:, 0])

    def mean_rule(self, states: Floats, degree: int, family: Family) -> tuple[Floats, Floats]:
        """The trapezoid rule in the residual, which is exact to rounding for so smooth an integrand."""
        logged = (self.column.lower is None) != (self.column.upper is None)
        decay = 2 - self.spread * logged
        if decay < 0.1:
            raise MixexpError(
                f"The fitted tail of '{self.column.name}' is too heavy for it to have a mean. "
                "Ask for quantiles, or fit its logarithm."
            )
        step = 1 / (degree + 10)
        residuals = np.arange(-32 / decay, 32 / decay, step)
        values = self.column.from_line(self._trend(states)[:, None] + self.spread * residuals)
        return np.tanh(residuals), values * np.exp(_log_tanh_slope(residuals)) * step


def _log_tanh_slope(points: Floats) -> Floats:
    size = np.abs(points)
    return np.asarray(2 * (math.log(2) - size - np.log1p(np.exp(-2 * size))))
