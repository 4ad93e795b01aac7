"""The options and steps that both latent mixtures share."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from mixexp.columns import Column, Unordered, is_discrete
from mixexp.core_cython.mixture.spec import MAX_COMPONENTS, ColumnSpec, Gamma, Moves, WeightPrior
from mixexp.data import Data
from mixexp.estimate import Variable
from mixexp.estimators.latent.chain import LatentChain, LatentModel, leading_stages
from mixexp.estimators.latent.coordinates import Coordinate, from_parameters, to_parameters
from mixexp.estimators.latent.layout import Layout
from mixexp.estimators.sampled import DEFAULT_BUDGET, SampledEstimator
from mixexp.options.base import Options
from mixexp.support.arrays import Floats, Integers
from mixexp.support.errors import MixexpError

Positive = Annotated[float, Field(ge=1e-6, le=1e6)]

MAX_COLUMNS = 200
# The sweep on latents lists every observation.
MAX_OBSERVATIONS_LISTED = 100_000_000
ROWS_PER_DISTINCT_FOR_COUNTS = 8
# The default budget of automatic lengthening.
NANOSECONDS_PER_CHAIN = 2.5e10


class Prior(Options):
    """Section 3 and Appendix A.1 of Norets and Pelenis. Each Gamma is given by its mode and variance."""

    a: Positive = 15.0
    """The weights are Dirichlet(a/m, ..., a/m)."""

    gamma: Annotated[float, Field(ge=1e-3, le=1e3)] = 0.5
    """Π(m) is proportional to exp(-gamma m (log m)^tau1)."""

    tau1: Annotated[float, Field(ge=0, le=10)] = 0.0

    nu_mode: Positive = 1.0
    nu_variance: Positive = 1.0

    mu_scale: Positive = 1.0
    """Given ν = 1, the prior standard deviation of a mean, in sample standard deviations."""

    root_h_mode: Positive = 1.0
    """The mode of √h, times the sample standard deviation."""

    root_h_variance: Positive = 1.0

    kappa_mean: Positive = 1.0
    """An unordered column's probabilities are Dirichlet(κ, ..., κ), and κ is Gamma."""

    kappa_shape: Positive = 1.0


def suits_counts(n: float, listed: float) -> bool:
    """Whether the sweep on counts is the faster, for so many observations in so many listed rows."""
    return n > ROWS_PER_DISTINCT_FOR_COUNTS * listed


def gamma_from_mode(mode: float, variance: float) -> Gamma:
    ratio = mode / variance**0.5
    shape = ((ratio + (ratio**2 + 4) ** 0.5) / 2) ** 2
    return Gamma(shape, (shape / variance) ** 0.5)


class MixtureBase(SampledEstimator):
    """What `Mixture` and `RegressionMixture` share. They describe the options."""

    m: Annotated[int, Field(ge=1, le=1000)] | Literal["variable"] = "variable"
    sweep: Literal["auto", "latents", "counts"] = "auto"
    prior: Prior = Prior()

    revision: ClassVar[int] = 2

    @abstractmethod
    def coordinates(self, data: Data) -> list[Coordinate]:
        """The columns' latent scales, in the model's order."""

    @abstractmethod
    def latent_prior(
        self, data: Data, coordinate: Coordinate, earlier: Sequence[Coordinate], spec: ColumnSpec
    ) -> tuple[ColumnSpec, Floats, Floats]:
        """A latent column's spec with its prior filled in, and its coefficients' centres and precisions."""

    @abstractmethod
    def moves_for_m(self, on_counts: bool) -> Moves: ...

    @abstractmethod
    def starting_m(self, data: Data) -> int:
        """Where a chain with variable m starts."""

    def takes_numeric(self, name: str) -> bool:
        return True

    def check(self, columns: Sequence[Column]) -> None:
        super().check(columns)
        if len(columns) > MAX_COLUMNS:
            raise MixexpError(
                f"A mixture takes at most {MAX_COLUMNS} columns, not {len(columns)}. Pick fewer."
            )

    def numbers_per_draw(self, columns: Sequence[Column]) -> int:
        width = sum(column.size if isinstance(column, Unordered) else 2 for column in columns)
        return (1 + width) * (20 if self.m == "variable" else self.m)

    def m_prior(self, m: Integers) -> Floats:
        """Π(m)."""
        every = np.arange(1, 10 * MAX_COMPONENTS)
        log_prior = -self.prior.gamma * every * np.log(every) ** self.prior.tau1
        prior = np.exp(log_prior - log_prior[0])
        return np.asarray(prior[np.asarray(m) - 1] / prior.sum())

    def parameters(self, data: Data) -> dict[str, Variable]:
        return to_parameters(self.coordinates(data))

    def model(self, data: Data, coordinates: Sequence[Coordinate]) -> LatentModel:
        prior, parts = self.prior, []
        for j, spec in enumerate(Layout(coordinates).specs):
            if spec.categories:
                kappa_prior = Gamma(prior.kappa_shape, prior.kappa_shape / prior.kappa_mean)
                parts.append(
                    (replace(spec, shared_prior=kappa_prior), np.zeros(spec.width), np.zeros(spec.width))
                )
            else:
                with_nu = replace(spec, nu_prior=gamma_from_mode(prior.nu_mode, prior.nu_variance))
                filled, centre, precision = self.latent_prior(data, coordinates[j], coordinates[:j], with_nu)
                parts.append((filled, np.append(centre, 0), np.append(precision, 0)))
        specs, centres, precisions = zip(*parts, strict=True)
        weight_prior = WeightPrior(prior.a, prior.gamma, prior.tau1)
        return LatentModel(
            coordinates, specs, weight_prior, np.concatenate(centres), np.concatenate(precisions)
        )

    def start(self, data: Data, parameters: dict[str, Variable], rng: np.random.Generator) -> LatentChain:
        model = self.model(data, from_parameters(data.columns, parameters))
        stages = leading_stages(data.n, self.first_burn_in(data))
        return LatentChain(model, data, self._first_m(data), self._moves, *stages, rng)

    def imputed_values(self, data: Data) -> int:
        """About how many missing values a chain fills in. Each row with one is listed by itself."""
        return 0

    def _first_m(self, data: Data) -> int:
        return min(self.starting_m(data), data.n) if self.m == "variable" else self.m

    def _moves(self, data: Data) -> Moves:
        n, listed = data.n, len(data.rows) + self.imputed_values(data)
        on_counts = self.sweep == "counts" or (self.sweep == "auto" and suits_counts(n, listed))
        moves = self.moves_for_m(on_counts) if self.m == "variable" else Moves()
        moves = moves._replace(on_counts=on_counts)
        if listed > MAX_OBSERVATIONS_LISTED:
            raise MixexpError(
                f"At most {MAX_OBSERVATIONS_LISTED:,} missing values can be imputed. Use the estimator `mixture`."
            )
        if n > MAX_OBSERVATIONS_LISTED and (
            moves.reversible_jumps or moves.jain_neals or not moves.on_counts
        ):
            raise MixexpError(
                f"Drawing latents is limited to {MAX_OBSERVATIONS_LISTED:,} rows, and there are {n:,}. "
                "Set sweep to counts and sampler to collapsed."
            )
        return moves

    def iteration_budget(self, data: Data, m: float | None) -> int:
        """From a rough model of an iteration's cost."""
        d, imputed = len(data.columns), self.imputed_values(data)
        distinct = min(data.n, len(data.rows) + imputed)
        m = m or self._first_m(data)
        moves = self._moves(data)
        # Likelihoods of one component at every distinct row. A move that holds the latents costs about 50.
        evaluations = m + 1.5 * moves.split_merges + 2 * moves.resplits
        evaluations += 50 * (moves.reversible_jumps + moves.jain_neals)
        # The rest are nanoseconds for one column.
        per_value = self.nanoseconds_per_value(data.columns)
        likelihoods = per_value * evaluations * distinct
        if moves.on_counts:
            newton_step, expansions = 300, 3 * per_value * distinct
            sweep = m * (newton_step + expansions)
        else:
            latents, conjugate_draws = (3 + 3 * per_value) * data.n, 10 * m * per_value**2
            sweep = latents + conjugate_draws
        imputations = 150 * imputed
        nanoseconds = d * (likelihoods + sweep + imputations)
        return int(np.clip(NANOSECONDS_PER_CHAIN / nanoseconds, 500, DEFAULT_BUDGET))

    def nanoseconds_per_value(self, columns: Sequence[Column]) -> float:
        """The cost of one component's likelihood of one value."""
        return 0.3 if all(map(is_discrete, columns)) else 1.0
