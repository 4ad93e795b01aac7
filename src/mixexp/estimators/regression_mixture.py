"""A mixture of triangular systems of regressions: a column's latent mean depends on the earlier columns."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from mixexp.columns import Column, Unordered, positions
from mixexp.core_cython.mixture.spec import ColumnSpec, Moves, Pooling
from mixexp.data import Data
from mixexp.estimate import Estimate
from mixexp.estimators.latent.coordinates import Coordinate, from_parameters, plain_coordinate
from mixexp.estimators.latent.cut_points import with_cut_points
from mixexp.estimators.latent.density import LatentDensity
from mixexp.estimators.latent.estimator import MixtureBase, Positive, Prior, gamma_from_mode
from mixexp.estimators.latent.regressors import as_regressor
from mixexp.estimators.sampled import Iterations
from mixexp.support.arrays import Floats
from mixexp.support.errors import MixexpError

# An iteration's cost grows with the fourth power of the number of columns.
MAX_COLUMNS = 60
# Each further power of a regressor has a prior this much narrower.
POWER_DECAY = 0.5
# The scale of t² for an intercept, against that of a slope before the column's overall scale shrinks it.
INTERCEPT_SPREAD = 0.375


class RegressionPrior(Prior):
    """Components' coefficients are pooled: b ~ N(c, t² / ν), on latents and regressors of unit variance."""

    a: Positive = 1.0

    centre_scale: Positive = 2.0
    """The standard deviation of c."""

    spread_shape: Positive = 1.0
    spread_scale: Positive = 0.2
    """t² is inverse Gamma with this shape and scale."""


class RegressionMixture(MixtureBase):
    """The paper's mixture, with each latent mean a polynomial in the observed earlier columns.

    Parameters
    ----------
    order : sequence of str, optional
        Of the columns. By default the unordered ones, then the others in falling order of entropy.
    degree : int, default 2
        The highest power of each regressor.
    cut_points : {"learnt", "equal"}, default "learnt"
        How the levels of ordered and count columns are spaced on the latent scale.
    m : int or "variable", default "variable"
        The number of components.
    sweep : {"auto", "latents", "counts"}, default "auto"
        Both sweeps have the same posterior. "counts" is for samples with many rows per distinct row.
    prior : dict, optional
        Hyperparameters, such as `{"a": 10, "gamma": 1}`. docs/config.md lists them.
    iterations, max_iterations, burn_in, keep, chains, constraints
        As for `mixexp.estimators.sampled.SampledEstimator`, with 40,000 iterations in an experiment.

    Examples
    --------
    >>> table = mixexp.simulate("two_regimes", 200, seed=1)
    >>> fit = mixexp.RegressionMixture(order=["x", "y"], iterations=500).fit(table, seed=1)
    >>> list(fit.predict(pd.DataFrame({"x": [0.5]}), target="y", given="x", mean=True))
    ['x', 'estimate', 'lower', 'upper']
    """

    order: tuple[str, ...] | None = None
    degree: Annotated[int, Field(ge=1, le=4)] = 2
    cut_points: Literal["learnt", "equal"] = "learnt"
    prior: RegressionPrior = RegressionPrior()
    iterations: Iterations | Literal["auto"] = 40_000

    def check(self, columns: Sequence[Column]) -> None:
        super().check(columns)
        if len(columns) > MAX_COLUMNS:
            raise MixexpError(
                f"regression_mixture takes at most {MAX_COLUMNS} columns, not {len(columns)}. "
                "Pick fewer, or use the estimator `mixture`."
            )
        check_order(self.order, columns)

    def coordinates(self, data: Data) -> list[Coordinate]:
        order = default_order(data) if self.order is None else positions(data.columns, self.order)
        plain = [plain_coordinate(data, j) for j in order]
        coordinates: list[Coordinate] = []
        for place, coordinate in enumerate(plain):
            spaced = (
                with_cut_points(coordinate, coordinates, data) if self.cut_points == "learnt" else coordinate
            )
            coordinates.append(as_regressor(spaced, coordinates, plain[place + 1 :], data, self.degree))
        return coordinates

    def latent_prior(
        self, data: Data, coordinate: Coordinate, earlier: Sequence[Coordinate], spec: ColumnSpec
    ) -> tuple[ColumnSpec, Floats, Floats]:
        prior, zeros = self.prior, np.zeros(spec.coefficients)
        spec = replace(spec, shared_prior=gamma_from_mode(prior.root_h_mode, prior.root_h_variance))
        if spec.coefficients == 1:
            return spec, zeros, np.array([prior.mu_scale**-2])
        powers = [0 if isinstance(c.column, Unordered) else term for c in earlier for term in range(c.terms)]
        variances = POWER_DECAY ** (2.0 * np.array([0, *powers]))
        spreads = prior.spread_scale * variances
        spreads[0] *= INTERCEPT_SPREAD
        pooling = Pooling(zeros, 1 / (prior.centre_scale**2 * variances), prior.spread_shape, spreads)
        return replace(spec, pooling=pooling), zeros, prior.spread_shape / spreads

    def moves_for_m(self, on_counts: bool) -> Moves:
        return Moves(split_merges=4, birth_deaths=2, resplits=6 * on_counts)

    def starting_m(self, data: Data) -> int:
        """Too many, since a chain sheds components more easily than it finds them, if rows can tell."""
        d = len(data.columns)
        return min(4 * d, 40, 1 + data.n // (d + 1))

    def imputed_values(self, data: Data) -> int:
        return data.missing_values

    def nanoseconds_per_value(self, columns: Sequence[Column]) -> float:
        return 1.8 + 0.05 * self.degree * len(columns)

    def numbers_per_draw(self, columns: Sequence[Column]) -> int:
        return super().numbers_per_draw(columns) * (1 + self.degree * len(columns) // 4)

    def density(self, data: Data, estimate: Estimate) -> LatentDensity:
        return LatentDensity(
            data.columns, from_parameters(data.columns, estimate.parameters), estimate.posterior, data.n
        )


def check_order(order: Sequence[str] | None, columns: Sequence[Column]) -> None:
    if order is not None and sorted(positions(columns, order)) != list(range(len(columns))):
        raise MixexpError(f"`order` must name every column once: {', '.join(c.name for c in columns)}.")


def default_order(data: Data) -> list[int]:
    """Unordered columns have no regressors of their own, and fine columns explain coarse ones best."""

    def key(j: int) -> tuple[bool, float, str]:
        return not isinstance(data.columns[j], Unordered), -round(entropy(data, j), 9), data.columns[j].name

    return sorted(range(len(data.columns)), key=key)


def entropy(data: Data, j: int) -> float:
    _, counts = data.tally(j)
    shares = counts / counts.sum()
    return float(-shares @ np.log(shares))
