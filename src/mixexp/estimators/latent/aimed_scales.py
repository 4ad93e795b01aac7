"""Free scales for one conditional: each given column's scores are the best for an additive model of the target."""

from dataclasses import replace

import numpy as np

from mixexp.columns import Column, Continuous, Ordered, is_discrete
from mixexp.data import Data
from mixexp.estimators.latent.coordinates import Coordinate, as_gate
from mixexp.estimators.latent.free_cut_points import Spacings
from mixexp.estimators.latent.free_scales import (
    MAX_OPTIMAL_NODES,
    FreeScales,
    Scores,
    coefficients,
    log_evidence,
    powers,
    spaced,
)
from mixexp.estimators.latent.regressors import with_dummies
from mixexp.scale import scales
from mixexp.support.arrays import Floats

BACKFITTING_ROUNDS = 2
# A target's bend is so many times as wide as the likeliest, which is sharp to fit a peak that a mixture can fit
# itself, and so makes the upper quantiles grow too fast.
MILDER = 4
# Optimal scores are fitted to the very target that judges them, so each degree of freedom costs this much.
CHARGE = 3


class AimedScales(FreeScales):
    """The target is the first column, and no row lacks it."""

    def __init__(self, data: Data, degree: int) -> None:
        super().__init__(data)
        self.degree = degree
        self.rising = {j: scores.candidates[0] for j, scores in self.scores.items()}
        """Each column's best scores of those that keep its order."""
        if 0 in self.scores:
            self._soften_target(self._backfit())

    def _backfit(self) -> Floats:
        """Returns the design. Later rounds explain the target on the scale that the first has shown to suit it."""
        response, ones = self.normal_scores[0], np.ones((len(self.rows), 1))
        terms = dict(enumerate(self.normal_scores[1:], 1))
        for _ in range(BACKFITTING_ROUNDS):
            for j in sorted(terms.keys() & self.scores.keys()):
                others = np.hstack([ones, *(own for k, own in terms.items() if k != j)])
                terms[j] = self._choose(j, response, others, terms[j])
            x = np.hstack([ones, *terms.values()])
            response = self.spacings[0].latents(x)[:, None]
        return x

    def _choose(self, j: int, response: Floats, others: Floats, own: Floats) -> Floats:
        """Keep a column's best scores beside the other terms, and return its own terms."""
        column, nodes, values, codes = (
            self.data.columns[j],
            self.scores[j].nodes,
            self.rows[:, j],
            self.tallies[j][0],
        )
        lines = spaced(self.spacings[j].candidates, nodes) + _own_numbers(column, nodes)
        rising, seen = len(lines), ~np.isnan(values)
        charges = [0.0] + [1.0] * (rising - 1)
        if is_discrete(column) and 2 < len(nodes) <= MAX_OPTIMAL_NODES and seen.any():
            partial = (
                response
                - others @ coefficients(np.hstack([others, own]), response, self.counts)[: others.shape[1]]
            )
            line, freedom = self._smoothed_means(j, nodes, values[seen], partial[seen, 0], self.counts[seen])
            if np.ptp(np.interp(codes, nodes, line)):
                lines, charges = [*lines, line], [*charges, 1 + CHARGE * freedom]
        candidates = np.array([self._standardized(j, nodes, line) for line in lines])
        degree = min(self.degree, len(codes) - 1)
        options = [np.nan_to_num(powers(np.interp(values, nodes, scores), degree)) for scores in candidates]
        evidence = log_evidence(options, others, response, self.counts) - charges
        best = np.argmax(evidence)
        self.scores[j], self.rising[j] = (
            Scores(nodes, candidates[[best]], np.zeros(1)),
            candidates[np.argmax(evidence[:rising])],
        )
        return options[best]

    def _soften_target(self, x: Floats) -> None:
        if best := self.spacings[0].best(x).scale:
            ranked = (scale for scale, _ in scales(best.column, *self.tallies[0]))
            milder = next((scale for scale in ranked if scale.bend.width >= MILDER * best.bend.width), best)
            only = replace(self.spacings[0].candidates[0], scale_numbers=milder.numbers())
            self.spacings[0] = Spacings([only], self.rows[:, 0], self.counts, self.tallies[0])

    def experts(self) -> list[Coordinate]:
        """Every given column as a gate and a regressor, and then the target."""
        gates, x = [], np.ones((len(self.rows), 1))
        for j, column in enumerate(self.data.columns[1:], 1):
            gate, levels = Coordinate(as_gate(column), j, is_gate=True), len(self.tallies[j][0])
            if j in self.scores:
                # Flat beyond the data, where the widest gate would otherwise take all.
                nodes = self.scores[j].nodes
                knots = np.concatenate([nodes[:1] - np.ptp(nodes), nodes, nodes[-1:] + np.ptp(nodes)])
                gate = replace(
                    gate,
                    knots=knots,
                    knot_latents=np.pad(self.rising[j], 1, mode="edge"),
                    terms=min(self.degree, levels - 1),
                )
                gate, terms = self._as_regressor(gate, x, self.normal_scores[0], False)
            elif levels > 1:
                gate, terms = with_dummies(gate, *self.tallies[j]), self.normal_scores[j]
            else:
                gate, terms = replace(gate, knots=np.array([0.0, 1]), knot_latents=np.zeros(2)), x[:, :0]
            gates.append(gate)
            x = np.hstack([x, terms])
        if 0 in self.spacings:
            return [*gates, self.spacings[0].best(x)]
        return [*(replace(gate, terms=0) for gate in gates), Coordinate(self.data.columns[0], 0)]


def _own_numbers(column: Column, nodes: Floats) -> list[Floats]:
    """The values themselves and their logarithms, where the column's latent scales do not already offer them."""
    if isinstance(column, Continuous) and (column.lower, column.upper) != (None, None):
        return [nodes]
    if not (isinstance(column, Ordered) and column.has_numbers and column.size > 2):
        return []
    numbers = np.array(column.levels, float)
    if np.ptp(np.diff(numbers)) == 0 or np.diff(numbers).min() <= 0:
        return []
    values = numbers[nodes.astype(int)]
    return [values, np.log(values)] if values[0] > 0 else [values]
