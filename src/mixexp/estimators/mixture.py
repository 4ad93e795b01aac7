"""The latent normal mixture of Norets and Pelenis."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from mixexp.arrays import Floats
from mixexp.columns import is_discrete
from mixexp.core_cython.spec import ColumnSpec, Moves
from mixexp.data import Data
from mixexp.estimators.base import Estimate
from mixexp.estimators.latent.coordinates import Coordinate, from_parameters, line_moments
from mixexp.estimators.latent.diagonal import DiagonalDensity
from mixexp.estimators.latent.estimator import LatentMixture, gamma_from_mode

SAMPLERS = {
    "collapsed": Moves(split_merges=10, birth_deaths=3),
    "reversible_jump": Moves(reversible_jumps=1),
    "split_merge": Moves(jain_neals=1),
}
# With many rows the sweep takes short steps at a high cost, so more of the work goes to these moves.
COLLAPSED_ON_COUNTS = Moves(split_merges=20, birth_deaths=6, resplits=80)


class Mixture(LatentMixture):
    """A mixture of normals with diagonal covariances, seen through each column's intervals (Section 2.1)."""

    sampler: Literal["collapsed", "reversible_jump", "split_merge"] = "collapsed"
    """How a variable m moves. All three have the same posterior; the first mixes fastest."""

    def coordinates(self, data: Data) -> list[Coordinate]:
        """Discrete columns keep the scale of their ranks, as in the paper; the others are standardised."""
        return [
            Coordinate(column, j) if is_discrete(column) else Coordinate(column, j, *line_moments(data, j))
            for j, column in enumerate(data.columns)
        ]

    def latent_prior(
        self, data: Data, coordinate: Coordinate, earlier: Sequence[Coordinate], spec: ColumnSpec
    ) -> tuple[ColumnSpec, Floats, Floats]:
        mean, sd = 0.0, 1.0
        if is_discrete(coordinate.column):
            mean, sd = line_moments(data, coordinate.position)
        root_h = gamma_from_mode(self.prior.root_h_mode / sd, self.prior.root_h_variance)
        return (
            replace(spec, shared_prior=root_h),
            np.array([mean]),
            np.array([(self.prior.mu_scale * sd) ** -2]),
        )

    def moves_for_m(self, on_counts: bool) -> Moves:
        return COLLAPSED_ON_COUNTS if on_counts and self.sampler == "collapsed" else SAMPLERS[self.sampler]

    def starting_m(self, data: Data) -> int:
        return 10

    def density(self, data: Data, estimate: Estimate) -> DiagonalDensity:
        return DiagonalDensity(
            data.columns, from_parameters(data.columns, estimate.parameters), estimate.posterior
        )
