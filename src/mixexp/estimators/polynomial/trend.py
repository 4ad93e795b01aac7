"""The least-squares polynomial that is taken out of a target, with its degrees chosen by BIC."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mixexp.columns import Column
from mixexp.data import Data
from mixexp.estimators.polynomial.basis import Covariates, function_degrees, list_terms, total_degrees
from mixexp.support.arrays import Floats, Integers, blocks
from mixexp.support.errors import MixexpError

HIGHEST_DEGREE = 8
# Products of covariates go up to the highest total degree that gives at most so many terms.
MOST_TERMS = 300
PASSES = 2


class Trend(NamedTuple):
    terms: Integers
    coefficients: Floats
    residual_sd: float
    bic: float


def fit_trend(target: Floats, data: Data, covariates: Covariates) -> Trend:
    """Each covariate's own degree is chosen in turn, and then the total degree of their products."""
    terms = _candidates(covariates.columns)
    degrees = total_degrees(covariates.columns, terms)
    products = len(covariates.columns)
    group = np.where(np.count_nonzero(terms, axis=1) == 1, (terms > 0) @ np.arange(products), products)
    centre = np.average(target, weights=data.counts)
    moments = np.zeros((len(terms) + 1, len(terms) + 1))
    for block in blocks(len(target), len(terms)):
        both = np.column_stack([covariates.functions(data.rows[block, 1:], terms), target[block] - centre])
        moments += both.T @ (data.counts[block, None] * both)

    def regress(kept: Integers) -> Trend:
        coefficients, _, rank, _ = np.linalg.lstsq(moments[np.ix_(kept, kept)], moments[kept, -1], 1e-11)
        squares = moments[-1, -1] - coefficients @ moments[kept, -1]
        if squares <= 1e-12 * moments[-1, -1]:
            raise MixexpError(
                f"The given columns determine '{data.columns[0].name}' exactly, so it has no conditional "
                "density. Leave out the column that it is computed from."
            )
        coefficients[0] += centre
        bic = data.n * math.log(squares) + rank * math.log(data.n)
        return Trend(terms[kept], coefficients, math.sqrt(squares / (data.n - rank)), bic)

    limits = np.zeros(products + 1, dtype=np.int64)
    best = regress(np.flatnonzero(degrees == 0))
    for chosen in list(range(products + 1)) * PASSES:
        for degree in np.union1d(0, degrees[group == chosen]):
            kept = np.flatnonzero(degrees <= np.where(group == chosen, degree, limits[group]))
            if 2 * len(kept) <= len(target) and (trial := regress(kept)).bic < best.bic:
                best, limits[chosen] = trial, degree
    return best


def _candidates(columns: Sequence[Column]) -> Integers:
    listings = (list_terms(columns, degree, False, MOST_TERMS) for degree in range(HIGHEST_DEGREE, -1, -1))
    own = [
        np.outer(np.flatnonzero(function_degrees(column) <= HIGHEST_DEGREE), unit)
        for column, unit in zip(columns, np.eye(len(columns), dtype=np.int64), strict=True)
    ]
    return np.unique(np.vstack([next(terms for terms in listings if terms is not None), *own]), axis=0)
