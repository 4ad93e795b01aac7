"""Latent scales and regressors that follow the data freely, and are quick enough to learn for many orders.

A single normal regression on the earlier columns is the yardstick. It picks a column's spacing, and moves a
discrete column's cut points until it reproduces their frequencies. A regressor's scores are those that explain
most of the later columns, and one candidate is an optimal scaling.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.polynomial.hermite_e import hermevander
from scipy.special import ndtri

from mixexp.columns import Numeric, Unordered
from mixexp.data import Data
from mixexp.estimators.latent.coordinates import Coordinate, plain_coordinate, standardized
from mixexp.estimators.latent.cut_points import respaced
from mixexp.estimators.latent.free_cut_points import Spacings
from mixexp.estimators.latent.regressors import as_residual, score_nodes, with_dummies, with_scores
from mixexp.scale import scales
from mixexp.support.arrays import Floats, Integers

MAX_ROWS = 4000
# Of a numeric column's scales, so many of the likeliest are tried given the earlier columns.
SCALES_TRIED = 6
# A regressor's scores are judged on so many of the columns that follow it.
JUDGES = 10
# In standard deviations. A power of a farther score would give a few rows all the leverage.
FARTHEST_SCORE = 6.0
MAX_OPTIMAL_NODES = 64


class Scores(NamedTuple):
    """What a column may stand for in the means of later ones."""

    nodes: Floats
    candidates: Floats
    """Shape (candidates, nodes), standardised."""
    charges: Floats
    """The log likelihood by which each must beat the first."""


class FreeScales:
    """The candidates for each column, which all orders of the columns share."""

    def __init__(self, data: Data) -> None:
        self.data = data
        step = math.ceil(len(data.rows) / MAX_ROWS)
        self.rows, self.counts = data.rows[::step], data.counts[::step]
        self.tallies = [data.tally(j) for j in range(len(data.columns))]
        self.normal_scores = [self._normal_scores(j) for j in range(len(data.columns))]
        self.spacings: dict[int, Spacings] = {}
        self.scores: dict[int, Scores] = {}
        for j, column in enumerate(data.columns):
            if not isinstance(column, Unordered):
                candidates = self._candidates(j)
                self.spacings[j] = Spacings(candidates, self.rows[:, j], self.counts, self.tallies[j])
                if len(self.tallies[j][0]) > 1:
                    self.scores[j] = self._scores(j, candidates)

    def coordinates(self, order: Sequence[int], degree: int, residuals: bool) -> list[Coordinate]:
        """With `residuals`, a regressor is what the earlier ones leave unexplained of its score."""
        coordinates, x = [], np.ones((len(self.rows), 1))
        for place, j in enumerate(order):
            judges = [self.normal_scores[k] for k in order[place + 1 :] if k in self.spacings][:JUDGES]
            coordinate = (
                self.spacings[j].best(x) if j in self.spacings else Coordinate(self.data.columns[j], j)
            )
            if judges and (levels := len(self.tallies[j][0])) > 1:
                if j in self.scores:
                    coordinate = replace(coordinate, terms=min(degree, levels - 1))
                    is_residual = residuals and levels > 2 and x.shape[1] > 1
                    coordinate, terms = self._as_regressor(coordinate, x, np.hstack(judges), is_residual)
                else:
                    coordinate, terms = with_dummies(coordinate, *self.tallies[j]), self.normal_scores[j]
                x = np.hstack([x, terms])
            coordinates.append(coordinate)
        return coordinates

    def _normal_scores(self, j: int) -> Floats:
        """Of each row's rank, or its dummies: shape (rows, terms), and zero where it is missing."""
        (codes, counts), values = self.tallies[j], self.rows[:, j, None]
        if isinstance(column := self.data.columns[j], Unordered):
            dummies = with_dummies(Coordinate(column, j), codes, counts)
            return np.asarray(
                values == np.argsort(dummies.scores)[column.size - dummies.terms :], dtype=float
            )
        if len(codes) < 2:
            return np.zeros(values.shape)
        return np.nan_to_num(np.interp(values, codes, _normal_scores(counts)))

    def _candidates(self, j: int) -> list[Coordinate]:
        """The first is the plainest."""
        column, plain = self.data.columns[j], plain_coordinate(self.data, j)
        if not isinstance(column, Numeric):
            return [plain, *respaced(plain, self.data)]
        ranked = [scale for scale, _ in scales(column, *self.tallies[j])]
        straight = max(ranked, key=lambda scale: scale.bend.width)
        tried = [straight, *(scale for scale in ranked[:SCALES_TRIED] if scale is not straight)]
        return [replace(plain, scale_numbers=scale.numbers()) for scale in tried]

    def _scores(self, j: int, candidates: Sequence[Coordinate]) -> Scores:
        codes, counts = self.tallies[j]
        nodes = score_nodes(self.data.columns[j], codes, counts)
        lines = spaced(candidates, nodes)
        charges = [0.0] + [1.0] * (len(lines) - 1)
        if 2 < len(nodes) <= MAX_OPTIMAL_NODES and len(self.data.columns) > 1:
            line, freedom = self._optimal_scores(j, nodes)
            if np.ptp(np.interp(codes, nodes, line)):
                lines, charges = [*lines, line], [*charges, 1 + freedom / 2]
        scores = np.array([self._standardized(j, nodes, line) for line in lines])
        return Scores(nodes, scores, np.array(charges))

    def _standardized(self, j: int, nodes: Floats, line: Floats) -> Floats:
        codes, counts = self.tallies[j]
        return standardized(line, np.interp(codes, nodes, line), counts).clip(-FARTHEST_SCORE, FARTHEST_SCORE)

    def _optimal_scores(self, j: int, nodes: Floats) -> tuple[Floats, float]:
        """From what the other columns predict of this one."""
        seen = ~np.isnan(self.rows[:, j])
        others = np.hstack([np.ones((len(seen), 1)), *self.normal_scores[:j], *self.normal_scores[j + 1 :]])[
            seen
        ]
        predicted = others @ coefficients(others, self.normal_scores[j][seen, 0], self.counts[seen])
        return self._smoothed_means(j, nodes, self.rows[seen, j], predicted, self.counts[seen])

    def _smoothed_means(
        self, j: int, nodes: Floats, values: Floats, response: Floats, counts: Integers
    ) -> tuple[Floats, float]:
        """The mean response at each node of a column, smoothed toward a straight line."""
        codes, totals = self.tallies[j]
        nearest = np.searchsorted((nodes[:-1] + nodes[1:]) / 2, values)
        sizes = np.bincount(nearest, counts, len(nodes)) + 1e-6
        means = np.bincount(nearest, counts * response, len(nodes)) / sizes
        noise = counts @ (response - means[nearest]) ** 2 / max(counts.sum() - len(nodes), 1) + 1e-9
        return _smoothed(means, noise / sizes, np.interp(nodes, codes, _normal_scores(totals)))

    def _as_regressor(
        self, coordinate: Coordinate, x: Floats, judges: Floats, is_residual: bool
    ) -> tuple[Coordinate, Floats]:
        """The column with its regressors, and their values in the rows."""
        values, (nodes, candidates, charges) = (
            self.rows[:, coordinate.position],
            self.scores[coordinate.position],
        )
        seen = ~np.isnan(values)
        x, counts, scores = (
            x[seen],
            self.counts[seen],
            [np.interp(values[seen], nodes, each) for each in candidates],
        )
        evidence = log_evidence(
            [powers(score, coordinate.terms) for score in scores], x, judges[seen], counts
        )
        best = np.argmax(evidence - charges)
        coordinate, score = with_scores(coordinate, nodes, candidates[best]), scores[best]
        if is_residual and seen.any():
            coordinate = as_residual(coordinate, score, x, counts, FARTHEST_SCORE)
            score = (np.column_stack([score, x]) @ coordinate.projection).clip(*coordinate.residual_range)
        terms = np.zeros((len(seen), coordinate.terms))
        terms[seen] = powers(score, coordinate.terms)
        return coordinate, terms


def spaced(candidates: Sequence[Coordinate], nodes: Floats) -> list[Floats]:
    """Each candidate's spacing of some values, without the gaps that atoms open."""
    return [c.scale.bend.to_line(nodes) if c.scale else c.to_latent(nodes) for c in candidates]


def _normal_scores(counts: Floats) -> Floats:
    scores = ndtri((counts.cumsum() - counts / 2) / counts.sum())
    return standardized(scores, scores, counts)


def powers(scores: Floats, degree: int) -> Floats:
    """As the core makes them."""
    return np.asarray(hermevander(scores, degree) / np.sqrt([*map(math.factorial, range(degree + 1))]))[:, 1:]


def coefficients(x: Floats, y: Floats, counts: Integers) -> Floats:
    weighted = counts * x.T
    return np.asarray(np.linalg.solve(weighted @ x + np.eye(x.shape[1]), weighted @ y))


def log_evidence(candidates: Sequence[Floats], x: Floats, judges: Floats, counts: Integers) -> Floats:
    """The log likelihood, up to a constant, of a normal regression of the judges on x and each candidate's terms."""
    both = np.hstack([judges, *candidates])
    both -= x @ coefficients(x, both, counts)
    products, own = (counts * both.T) @ both + np.eye(both.shape[1]), np.arange(judges.shape[1])
    evidence: list[float] = []
    for terms in np.split(np.arange(len(own), len(products)), len(candidates)):
        joint, alone = (
            np.linalg.slogdet(products[np.ix_(part, part)])[1] for part in (np.r_[own, terms], terms)
        )
        evidence.append(counts.sum() / 2 * (alone - joint))
    return np.array(evidence)


def _smoothed(means: Floats, variances: Floats, line: Floats) -> tuple[Floats, float]:
    """The posterior mean under `line` plus a random walk of the likeliest variance, and its degrees of freedom."""
    times = np.linspace(0, 1, len(line))
    straight, walk = 1 + np.outer(line, line), np.minimum.outer(times, times)
    priors = straight + np.geomspace(1e-5, 3, 12)[:, None, None] * walk
    totals = priors + np.diag(variances)
    weights = np.linalg.solve(totals, means[:, None])[..., 0]
    best = np.argmin(weights @ means + np.linalg.slogdet(totals)[1])
    return priors[best] @ weights[best], np.trace(np.linalg.solve(totals[best], priors[best])) - 2
