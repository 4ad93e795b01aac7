"""Norets and Petterson's conditional density: the square of a series of orthogonal polynomials."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal
from weakref import WeakValueDictionary

import numpy as np
from pydantic import Field

from mixexp.columns import Column, Continuous, Unordered
from mixexp.data import Data
from mixexp.density import Density
from mixexp.estimate import Estimate, Variable
from mixexp.estimators.chains import Chain
from mixexp.estimators.conditional import ConditionalEstimator
from mixexp.estimators.polynomial.basis import FAMILIES, MAX_DEGREE, Covariates, list_terms, total_degrees
from mixexp.estimators.polynomial.chain import BasisValues, SeriesChain, TermPrior
from mixexp.estimators.polynomial.model import SeriesDensity, SeriesModel
from mixexp.estimators.polynomial.target import Detrended, Linear
from mixexp.estimators.sampled import Iterations, SampledEstimator
from mixexp.support.arrays import Integers
from mixexp.support.errors import MixexpError

Degree = Annotated[int, Field(ge=1, le=MAX_DEGREE)]

# The default `max_degree` is the highest of these that gives at most DEFAULT_TERMS terms.
DEFAULT_DEGREES = range(15, 1, -1)
DEFAULT_TERMS = 500
MAX_TERMS = 3_000
# Of distinct rows × functions of the covariates: 2 GB.
MAX_DESIGN = 500_000_000
WARM_UP = 300

# The chains of a fit share one design, which goes when they do.
_designs: WeakValueDictionary[tuple["Polynomial", Data], BasisValues] = WeakValueDictionary()


class Polynomial(SampledEstimator, ConditionalEstimator):
    """The density of a continuous target given other columns, as the square of a polynomial series.

    Parameters
    ----------
    target : str
    given : sequence of str, optional
        The columns to condition on. By default all others.
    m : int or "variable", default "variable"
        A fixed degree, or any subset of the terms up to `max_degree`.
    max_degree : int, optional
        By default 15, or less where more covariates would give over 500 terms; the target alone keeps 15.
    family : {"legendre", "cosine"}, default "legendre"
        The orthonormal functions.
    basis : {"complete", "tensor"}, default "complete"
        Whether the degree limits the sum of a term's degrees, or each of them.
    prior : {"decaying", "standard"}, default "decaying"
        Normal coefficients that shrink with the degree, or the poster's N(0, 1).
    transform : {"linear", "detrended"}, optional
        The target's map onto [-1, 1]. By default linear if it has both bounds.
    positive : bool, default True
        Keep the series above zero at every row, as the root of a density is. Chains mix far worse without.
    iterations, max_iterations, burn_in, keep, chains, constraints
        As for `mixexp.estimators.sampled.SampledEstimator`, with 4,000 iterations in an experiment.

    Examples
    --------
    >>> fit = mixexp.Polynomial(target="y", m=3, iterations=300).fit(mixexp.simulate("sine", 200, seed=1))
    >>> medians = fit.predict(pd.DataFrame({"x": [-0.5, 0.5]}), target="y", quantiles=0.5)
    >>> medians["estimate"].is_monotonic_increasing
    True
    """

    m: Degree | Literal["variable"] = "variable"
    max_degree: Degree | None = None
    family: Literal["legendre", "cosine"] = "legendre"
    basis: Literal["complete", "tensor"] = "complete"
    prior: Literal["decaying", "standard"] = "decaying"
    transform: Literal["linear", "detrended"] | None = None
    positive: bool = True
    iterations: Iterations | Literal["auto"] = 4_000

    revision: ClassVar[int] = 2

    def check(self, columns: Sequence[Column]) -> None:
        target = columns[self.places(columns)[0]]
        if not isinstance(target, Continuous):
            raise MixexpError(
                f"The polynomial estimator needs a continuous target, and '{target.name}' is {target.kind}. "
                "Use a mixture, the kernel or the logit."
            )
        self._terms(columns)

    def numbers_per_draw(self, columns: Sequence[Column]) -> int:
        return len(self._terms(columns))

    def _terms(self, columns: Sequence[Column]) -> Integers:
        columns, tensor = [columns[j] for j in self.places(columns)], self.basis == "tensor"
        degree = self.max_degree if self.m == "variable" else self.m
        if degree is None:
            fitting = (
                d for d in DEFAULT_DEGREES if list_terms(columns, d, tensor, DEFAULT_TERMS) is not None
            )
            degree = next(fitting, DEFAULT_DEGREES[-1])
        terms = list_terms(columns, degree, tensor, MAX_TERMS)
        if terms is None:
            raise MixexpError(
                f"A {self.basis} basis of degree {degree} on these {len(columns)} columns has over "
                f"{MAX_TERMS:,} terms. Lower the degree, give fewer columns, or group their levels."
            )
        if self.m == "variable" and self.max_degree is None:
            # However many covariates there are, the target's own shape costs few terms.
            own = np.outer(DEFAULT_DEGREES, np.arange(len(columns)) == 0)
            terms = np.unique(np.vstack([terms, own]), axis=0)
        return terms

    def parameters(self, data: Data) -> dict[str, Variable]:
        terms, data = self._terms(data.columns), self.rows_to_fit(data)
        column, covariates = data.columns[0], Covariates.of(data)
        assert isinstance(column, Continuous)
        if not np.ptp(data.rows[:, 0]):
            raise MixexpError(f"'{column.name}' never varies, so it has no density. Choose another target.")
        if len(data.rows) * np.count_nonzero(terms[:, 0] == 0) > MAX_DESIGN:
            raise MixexpError(
                f"{len(terms):,} terms on {len(data.rows):,} rows would take over 2 GB. "
                "Lower the degree, or give fewer columns or rows."
            )
        bounded = column.lower is not None and column.upper is not None
        linear = bounded if self.transform is None else self.transform == "linear"
        target = Linear.of(column, data) if linear else Detrended.of(column, data, covariates)
        return SeriesModel(target, covariates, terms, FAMILIES[self.family]).stored()

    def _prior(self, columns: Sequence[Column], terms: Integers) -> TermPrior:
        degrees = total_degrees(columns, terms)
        decaying = 1 / (1 + degrees) if self.m == "variable" else 0.5 * 0.7**degrees
        sd = decaying if self.prior == "decaying" else np.ones(len(terms))
        if self.m != "variable":
            return TermPrior(sd, None, self.positive)
        # Each covariate in a term is one of many, and so is an unordered one's level. Their number must
        # not raise the odds that some such term enters.
        rivals = [(len(columns) - 1) * (c.size - 1 if isinstance(c, Unordered) else 1) for c in columns[1:]]
        return TermPrior(
            sd, 2 - 0.4 * degrees - (terms[:, 1:] > 0) @ np.log(np.maximum(rivals, 1)), self.positive
        )

    def start(self, data: Data, parameters: dict[str, Variable], rng: np.random.Generator) -> Chain:
        columns = [data.columns[j] for j in self.places(data.columns)]
        model = SeriesModel.restore(columns, parameters, FAMILIES[self.family])
        design = _designs.get((self, data)) or BasisValues(model, self.fitted_rows(data))
        _designs[self, data] = design
        return SeriesChain(
            design, self._prior(columns, model.terms), None if self.m == "variable" else self.m, rng
        )

    def default_burn_in(self, iterations: int) -> int:
        return max(iterations // 10, min(WARM_UP, iterations // 2))

    def iteration_budget(self, data: Data, m: float | None) -> int:
        return min(max(64_000_000 // len(data.rows), 1_000), 32_000)

    def density(self, data: Data, estimate: Estimate) -> Density:
        a = estimate.posterior["a"].values
        places = self.places(data.columns)
        model = SeriesModel.restore(
            [data.columns[j] for j in places], estimate.parameters, FAMILIES[self.family]
        )
        return SeriesDensity(data.columns, places, model, a.reshape(-1, a.shape[-1]))
