"""The latent normal mixture of Norets and Pelenis."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np

from mixexp.columns import is_discrete
from mixexp.core_cython.mixture.spec import ColumnSpec, Moves
from mixexp.data import Data
from mixexp.estimate import Estimate
from mixexp.estimators.latent.coordinates import Coordinate, from_parameters, line_moments, plain_coordinate
from mixexp.estimators.latent.diagonal import DiagonalDensity
from mixexp.estimators.latent.estimator import MixtureBase, gamma_from_mode
from mixexp.support.arrays import Floats

SAMPLERS = {
    "collapsed": Moves(split_merges=10, birth_deaths=3),
    "reversible_jump": Moves(reversible_jumps=1),
    "split_merge": Moves(jain_neals=1),
}
# With many rows the sweep takes short steps at a high cost, so more of the work goes to these moves.
COLLAPSED_ON_COUNTS = Moves(split_merges=20, birth_deaths=6, resplits=80)


class Mixture(MixtureBase):
    """The mixture of Norets and Pelenis: normals with diagonal covariances, seen through columns' intervals.

    Parameters
    ----------
    m : int or "variable", default "variable"
        The number of components.
    sweep : {"auto", "latents", "counts"}, default "auto"
        Both sweeps have the same posterior. "counts" is for samples with many rows per distinct row.
    prior : dict, optional
        Hyperparameters, such as `{"a": 10, "gamma": 1}`. docs/config.md lists them.
    sampler : {"collapsed", "reversible_jump", "split_merge"}, default "collapsed"
        How a variable m moves. All three have the same posterior; the first mixes fastest.
    iterations, max_iterations, burn_in, keep, chains, constraints
        As for `mixexp.estimators.sampled.SampledEstimator`.

    Examples
    --------
    >>> markets = mixexp.simulate("entry_exit", 200, seed=1)
    >>> fit = mixexp.Mixture(m=5, iterations=500, keep=100).fit(markets, seed=1)
    >>> fit.estimate.posterior["mu"].values.shape  # chain, draw, component, column
    (4, 25, 5, 4)
    """

    sampler: Literal["collapsed", "reversible_jump", "split_merge"] = "collapsed"

    def coordinates(self, data: Data) -> list[Coordinate]:
        """Discrete columns keep the scale of their ranks, as in the paper; the others are standardised."""
        return [
            Coordinate(column, j) if is_discrete(column) else plain_coordinate(data, j)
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
            data.columns, from_parameters(data.columns, estimate.parameters), estimate.posterior, data.n
        )
