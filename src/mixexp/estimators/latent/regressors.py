"""How a column enters the means of later ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtr, ndtri

from mixexp.columns import Column, Semicontinuous, Unordered, atoms_of, is_discrete
from mixexp.core_cython.mixture.spec import FAR
from mixexp.data import Data
from mixexp.estimators.latent import probit
from mixexp.estimators.latent.coordinates import Coordinate, standardized
from mixexp.estimators.latent.cut_points import EVIDENCE_NEEDED, respaced
from mixexp.support.arrays import Floats, Integers

# A discrete regressor with more levels than this takes one value on each of so many runs of them.
MAX_STEPS = 256
# A continuous regressor is interpolated between so many of its values, and its atoms.
NODES = 25
# Rarer categories share the intercept.
MAX_DUMMIES = 20
# A residual is scaled up by at most the inverse of this, so that a near copy of an earlier column adds little.
LEAST_RESIDUAL_SD = 0.25
# A regressor's scale is judged on so many of the columns that follow it.
JUDGES = 3
# Above this skewness a column is presumed to act through its logarithm, as counts usually do.
SKEWED = 0.3


def as_regressor(
    coordinate: Coordinate,
    earlier: Sequence[Coordinate],
    later: Sequence[Coordinate],
    data: Data,
    degree: int,
) -> Coordinate:
    """The column with its regressors. A discrete one is scored on the spacing that best explains what follows."""
    column = coordinate.column
    codes, counts = data.tally(coordinate.position)
    judges = [c for c in later if not isinstance(c.column, Unordered)][:JUDGES]
    if len(codes) < 2 or not judges:
        return coordinate
    if isinstance(column, Unordered):
        return with_dummies(coordinate, codes, counts)
    coordinate = replace(coordinate, terms=min(degree, len(codes) - 1))
    rows, weights = probit.rows_with(data, coordinate.position)
    if is_discrete(column):
        steps = score_nodes(column, codes, counts)
        scales = [
            (steps, codes),
            *[(c.to_latent(steps), c.to_latent(codes)) for c in respaced(coordinate, data)],
        ]
        if len(scales) > 1 and np.average(standardized(codes, codes, counts) ** 3, weights=counts) > SKEWED:
            scales.insert(0, scales.pop(2))  # log spacing comes first, so another must beat it
        candidates = [with_scores(coordinate, steps, standardized(*scale, counts)) for scale in scales]
    elif coordinate.scale:
        nodes, line = score_nodes(column, codes, counts), coordinate.scale.bend.to_line
        candidates = [with_scores(coordinate, nodes, standardized(line(nodes), line(codes), counts))]
    else:
        ends = np.array([column.bound if isinstance(column, Semicontinuous) else codes[0], codes[-1]])
        candidates = [replace(coordinate, scores=coordinate.to_latent(ends))]
    if len(codes) > 2 and any(c.terms for c in earlier):
        x = probit.design(earlier, rows)
        candidates = [as_residual(c, probit.design([c], rows)[:, 1], x, weights) for c in candidates]

    def evidence(candidate: Coordinate) -> float:
        x = probit.design([*earlier, candidate], rows)
        fits = (probit.log_likelihood(judge, x, rows, weights) for judge in judges)
        return sum(fits) + EVIDENCE_NEEDED * (candidate is candidates[0])

    return max(candidates, key=evidence) if len(candidates) > 1 else candidates[0]


def with_dummies(coordinate: Coordinate, codes: Floats, counts: Floats) -> Coordinate:
    common = codes[np.argsort(-counts, kind="stable")[:MAX_DUMMIES]].astype(int)
    dummies = np.full(int(coordinate.last_code) + 1, -1.0)
    dummies[common] = np.arange(len(common))
    return replace(coordinate, terms=len(common), scores=dummies)


def with_scores(coordinate: Coordinate, nodes: Floats, scores: Floats) -> Coordinate:
    """A discrete column's score is that of the nearest node. Another's is interpolated, and flat on an atom."""
    if is_discrete(coordinate.column):
        return replace(coordinate, step_ends=np.floor((nodes[:-1] + nodes[1:]) / 2), scores=scores)
    lower, upper = coordinate.intervals(nodes)
    # An interval without an end still needs two knots.
    ends = np.append(np.where(lower > -FAR, lower, upper - 1), np.where(upper < FAR, upper, lower + 1))
    knots, first = np.unique(ends, return_index=True)
    return replace(coordinate, score_knots=knots, scores=np.tile(scores, 2)[first])


def score_nodes(column: Column, codes: Floats, counts: Floats) -> Floats:
    """The codes at which a regressor is given its values. Beyond them it stays at its last one."""
    if not is_discrete(column):
        shares = ndtr(np.linspace(-1, 1, NODES) * ndtri(1 - 0.5 / counts.sum()))
        inner = codes[np.searchsorted(counts.cumsum(), shares * counts.sum())]
        return np.union1d(inner, atoms_of(column))
    if codes[-1] - codes[0] < MAX_STEPS:
        return np.arange(codes[0], codes[-1] + 1)
    return np.unique(np.quantile(codes, np.linspace(0, 1, MAX_STEPS), method="nearest"))


def as_residual(
    coordinate: Coordinate, score: Floats, x: Floats, counts: Integers, farthest: float = np.inf
) -> Coordinate:
    """Replace the score by what the earlier regressors `x` leave unexplained of it.

    Where two columns move together, the gap between them is often what matters. Independent priors on the
    columns themselves would shrink its effect, and their squares would miss its curvature.
    """
    size = x.shape[1]
    # The ridge matters only where regressors are nearly as many as rows.
    slopes = np.linalg.solve((counts * x.T) @ x + size * np.eye(size), (counts * x.T) @ score)
    residuals = score - x @ slopes
    sd = max(np.sqrt(np.average(residuals**2, weights=counts)), LEAST_RESIDUAL_SD)
    ends = np.array([residuals.min(), residuals.max()])
    return replace(
        coordinate,
        projection=np.append(1, -slopes) / sd,
        residual_range=(ends / sd).clip(-farthest, farthest),
    )
