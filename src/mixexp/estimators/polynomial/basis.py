"""Orthonormal functions of the covariates, and the sets of terms that are built from them.

A term is a row of indices, one for each of its variables. Index 0 is the constant. For an unordered
covariate, index j is the contrast of level j - 1 with the rest, and has degree 1; elsewhere it is the
family's function of degree j.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy.special import roots_legendre

from mixexp.columns import Column, Continuous, Levelled, Unordered
from mixexp.data import Data
from mixexp.support.arrays import Floats, Integers

MAX_DEGREE = 50


def legendre(points: Floats, degree: int) -> Floats:
    """p_0 to p_degree, orthonormal on [-1, 1], along a new last axis."""
    return np.asarray(legvander(points, degree) * np.sqrt(np.arange(degree + 1) + 0.5))


def cosines(points: Floats, degree: int) -> Floats:
    """The same for 1 / √2 and cos(kπ(u + 1) / 2)."""
    orders = np.arange(degree + 1)
    return np.asarray(
        np.cos(np.multiply.outer((points + 1) * np.pi / 2, orders)) / np.sqrt(1 + (orders == 0))
    )


class Family(NamedTuple):
    functions: Callable[[Floats, int], Floats]
    nodes_per_degree: int
    """With so many nodes, Gauss's rule integrates the product of two functions and a line to rounding."""

    def rule(self, degree: int) -> tuple[Floats, Floats]:
        nodes, weights = roots_legendre(
            self.nodes_per_degree * (degree + 1) + 4 * (self.nodes_per_degree > 1)
        )
        return nodes, weights


FAMILIES = {"legendre": Family(legendre, 1), "cosine": Family(cosines, 3)}


def function_degrees(column: Column) -> Integers:
    """The degree of each function that a column offers."""
    if isinstance(column, Unordered) and column.size > 2:
        return np.minimum(np.arange(column.size + 1), 1)
    return np.arange(min(column.size, MAX_DEGREE + 1) if isinstance(column, Levelled) else MAX_DEGREE + 1)


def list_terms(columns: Sequence[Column], degree: int, tensor: bool, most: int) -> Integers | None:
    """The terms up to this degree, sorted, shape (terms, columns). None if there are over `most`."""
    terms, totals = np.zeros((1, 0), dtype=np.int64), np.zeros(1, dtype=np.int64)
    for column in columns:
        degrees = function_degrees(column)
        earlier, index = np.nonzero(degrees + totals[:, None] * (not tensor) <= degree)
        if len(index) > most:
            return None
        terms, totals = np.column_stack([terms[earlier], index]), totals[earlier] + degrees[index]
    return terms


def total_degrees(columns: Sequence[Column], terms: Integers) -> Integers:
    totals = np.zeros(len(terms), dtype=np.int64)
    for column, indices in zip(columns, terms.T, strict=True):
        totals += function_degrees(column)[indices]
    return totals


@dataclass(frozen=True, eq=False)
class Covariates:
    """The maps of the given columns onto [-1, 1]."""

    columns: Sequence[Column]
    ranges: Floats
    """For each column: the least and greatest value fitted, and the centre and scale of its asinh map."""

    @classmethod
    def of(cls, data: Data) -> Self:
        """From rows whose first column is the target."""
        ranges = np.empty((len(data.columns) - 1, 4))
        for row, codes in zip(ranges, data.rows.T[1:], strict=True):
            low, first, median, third, high = np.quantile(
                codes, [0, 0.25, 0.5, 0.75, 1], weights=data.counts, method="inverted_cdf"
            )
            row[:] = low, high, median, 2 * (third - first) or (high - low) or 1
        return cls(data.columns[1:], ranges)

    def functions(self, states: Floats, terms: Integers, family: Family = FAMILIES["legendre"]) -> Floats:
        """Each term at each state, shape (states, terms), scaled so that the constant is 1."""
        product = np.ones((len(states), len(terms)))
        for j, indices in enumerate(terms.T):
            product *= self._own_functions(j, states[:, j], indices.max(), family)[:, indices]
        return product

    def _own_functions(self, j: int, codes: Floats, last: int, family: Family) -> Floats:
        column = self.columns[j]
        if isinstance(column, Unordered) and column.size > 2:
            contrasts = ((codes[:, None] == column.codes()) * column.size - 1) / math.sqrt(column.size - 1)
            return np.column_stack([np.ones(len(codes)), contrasts]) + 0 * codes[:, None]
        return family.functions(self.to_interval(j, codes), last) * math.sqrt(2)

    def to_interval(self, j: int, codes: Floats) -> Floats:
        column, (low, high, centre, scale) = self.columns[j], self.ranges[j]
        if isinstance(column, Levelled):
            return (2 * codes + 1) / column.size - 1
        codes = codes.clip(low, high)  # polynomials explode beyond the data
        if isinstance(column, Continuous) and column.lower is not None and column.upper is not None:
            return 2 * (codes - column.lower) / (column.upper - column.lower) - 1
        # Nearly linear for most of the data, and logarithmic in a long tail, which would squeeze the rest.
        ends = np.arcsinh((np.array([low, high]) - centre) / scale)
        return np.asarray((2 * np.arcsinh((codes - centre) / scale) - ends.sum()) / (np.ptp(ends) or 1))
