"""The terms of a series together with the maps of its columns, and the densities that they give."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from mixexp.columns import Column, Continuous
from mixexp.data import distinct_rows
from mixexp.estimate import Variable
from mixexp.estimators.conditional import ConditionalDensity
from mixexp.estimators.polynomial.basis import Covariates, Family
from mixexp.estimators.polynomial.target import Detrended, Linear
from mixexp.support.arrays import Floats, Integers, blocks


@dataclass(frozen=True, eq=False)
class SeriesModel:
    target: Linear | Detrended
    covariates: Covariates
    terms: Integers
    """Shape (terms, columns), the target's degree first."""
    family: Family

    def stored(self) -> dict[str, Variable]:
        return {
            "terms": Variable(self.terms, ("term", "variable")),
            "covariate_ranges": Variable(self.covariates.ranges, ("covariate", "range")),
            **self.target.stored(),
        }

    @classmethod
    def restore(cls, columns: Sequence[Column], stored: Mapping[str, Variable], family: Family) -> Self:
        """`columns` are the target and then the given ones."""
        arrays = {name: variable.values for name, variable in stored.items()}
        covariates = Covariates(columns[1:], arrays["covariate_ranges"])
        if "support" in arrays:
            return cls(Linear(*arrays["support"]), covariates, arrays["terms"], family)
        assert isinstance(columns[0], Continuous)
        trend = arrays["trend_terms"], arrays["trend"], float(arrays["spread"])
        return cls(Detrended(columns[0], covariates, *trend), covariates, arrays["terms"], family)

    @cached_property
    def k(self) -> Integers:
        """Each term's degree in the target."""
        return np.ascontiguousarray(self.terms[:, 0])

    @property
    def degree(self) -> int:
        return int(self.k[-1])

    @cached_property
    def x_terms(self) -> Integers:
        """The distinct functions of the covariates. Each stands once among the terms with k = 0."""
        return self.terms[self.k == 0, 1:]

    @cached_property
    def x_function(self) -> Integers:
        """Each term's place among them."""
        return distinct_rows(self.terms[:, 1:].astype(float))[1]

    def x_basis(self, states: Floats) -> Floats:
        return self.covariates.functions(states, self.x_terms, self.family)

    def y_basis(self, mapped: Floats) -> Floats:
        return self.family.functions(mapped, self.degree)


class SeriesDensity(ConditionalDensity):
    """g² / Z for each draw of the coefficients `a`, shape (draws, terms)."""

    def __init__(
        self, columns: Sequence[Column], places: Sequence[int], model: SeriesModel, a: Floats
    ) -> None:
        super().__init__(columns, places)
        self.model, self.a, self.draws = model, a, len(a)

    def _c(self, states: Floats) -> Iterator[Floats]:
        """c_k for each k in turn, shape (states, draws)."""
        x_basis = self.model.x_basis(states)
        for k in range(self.model.degree + 1):
            own = self.model.k == k
            yield x_basis[:, self.model.x_function[own]] @ self.a[:, own].T

    def log_conditional(self, rows: Floats) -> Floats:
        model, result = self.model, np.empty((self.draws, len(rows)))
        for block in blocks(len(rows), max(self.a.shape)):
            mapped, log_jacobian = model.target.to_interval(rows[block])
            states, state = distinct_rows(rows[block, 1:])
            design = model.y_basis(mapped)[:, model.k] * model.x_basis(states)[state][:, model.x_function]
            z = np.asarray(sum(np.square(c) for c in self._c(states)))
            with np.errstate(divide="ignore"):
                result[:, block] = np.log(np.square(design @ self.a.T) / z[state]).T + log_jacobian
        return result

    def _integrate(self, states: Floats, products: Floats) -> Floats:
        """c' products c / Z, where `products` has the integrals of p_k p_k' for each state."""
        distinct, state = distinct_rows(states)
        c = np.stack(list(self._c(distinct)), axis=1)
        c = (c / np.linalg.norm(c, axis=1, keepdims=True))[state]
        return np.asarray(np.einsum("skd,skd->ds", products @ c, c))

    def conditional_cdf(self, rows: Floats, target: int) -> Floats:
        """Exact to rounding, by Gauss's rule on [-1, y]."""
        rows, degree = rows[:, self.places], self.model.degree
        nodes, weights = self.model.family.rule(degree)
        result = np.empty((self.draws, len(rows)))
        for block in blocks(len(rows), (degree + 1) * max(self.a.shape)):
            half = (self.model.target.to_interval(rows[block])[0][:, None] + 1) / 2
            basis = self.model.y_basis(half * (nodes + 1) - 1)
            result[:, block] = self._integrate(
                rows[block, 1:], basis.mT @ ((half * weights)[..., None] * basis)
            )
        return result.clip(0, 1)

    def conditional_mean(self, rows: Floats, target: int) -> Floats:
        states, degree = rows[:, self.places[1:]], self.model.degree
        basis = self.model.y_basis(self.model.target.mean_rule(states[:0], degree, self.model.family)[0])
        pairs = (basis[:, :, None] * basis[:, None]).reshape(len(basis), -1)
        result = np.empty((self.draws, len(rows)))
        for block in blocks(len(rows), len(basis) + (degree + 1) * max(self.a.shape)):
            products = self.model.target.mean_rule(states[block], degree, self.model.family)[1] @ pairs
            result[:, block] = self._integrate(states[block], products.reshape(-1, degree + 1, degree + 1))
        return result
