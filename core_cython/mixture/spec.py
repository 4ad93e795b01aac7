"""What the mixture's core is told, and the state that it advances.

A row comes from component k with probability α_k. Given k, column j has a latent normal with precision
h_j ν_kj and mean b_kj · (1, regressors), or else is a category with probabilities g_kj / Σ g_kj. The regressors
are made from earlier columns; without any, b_kj is the paper's μ_kj. The prior is

    α ~ Dirichlet(a/m),   Π(m) ∝ exp(-γ m (log m)^τ1),   √h_j ~ Gamma,   ν_kj ~ Gamma,
    b_kjl | ν_kj ~ N(centre_jl, 1 / (ν_kj precision_jl)),   g_kjc ~ Gamma(κ_j, 1),   κ_j ~ Gamma.

A mixture of experts is the same model for the last column given the others, its *gates*. Each row is then listed
once more, without its last value and with a negative count, which divides the likelihood by that of the gates.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixexp.core_cython.numerics import normal

Floats = NDArray[np.float64]

FAR = normal.far()
"""The end of an unbounded interval."""

MAX_COMPONENTS = 5000


class TooManyComponents(Exception):
    """The chain went beyond MAX_COMPONENTS."""


class Gamma(NamedTuple):
    shape: float
    rate: float


class Pooling(NamedTuple):
    """A prior on each coefficient's centre, which is normal, and on its precision, which is Gamma.

    For slopes, the centre's variance and the precision's rate are both multiplied by the column's overall scale,
    whose log is nearly flat between 1e-5 and 1. It falls where most regressors are idle.
    """

    centre_mean: Floats
    centre_precision: Floats
    precision_shape: float
    precision_rate: Floats


@dataclass(frozen=True)
class Regressor:
    """How a column enters the means of later ones."""

    terms: int = 0
    """Powers of its score, or dummies for a category."""

    cuts: Floats = field(default_factory=lambda: np.empty(0))
    """Where a discrete column's latent passes from one step of its score to the next."""

    scores: Floats = field(default_factory=lambda: np.empty(0))
    """The score of each step, or each category's dummy (-1 for none). Empty where the latent is the score.

    With as many cuts as scores, the score is interpolated between the cuts, and is flat beyond them.
    """

    clip: tuple[float, float] = (-FAR, FAR)
    floor: float = -FAR
    """A semicontinuous column's bound."""

    projection: Floats = field(default_factory=lambda: np.empty(0))
    """If given, the score is replaced by this times (score, 1, earlier regressors), within `residual_clip`."""

    residual_clip: tuple[float, float] = (-FAR, FAR)


@dataclass(frozen=True)
class ColumnSpec:
    shared_prior: Gamma
    """Of √h, or of κ for a categorical column."""

    categories: int = 0
    coefficients: int = 1
    nu_prior: Gamma = Gamma(1.0, 1.0)  # noqa: RUF009 (a tuple)
    pooling: Pooling | None = None
    regressor: Regressor = field(default_factory=Regressor)

    @property
    def width(self) -> int:
        """Its share of a component's parameters: b then ν, or log g."""
        return self.categories or self.coefficients + 1


class WeightPrior(NamedTuple):
    a: float
    gamma: float
    tau1: float


class Rows(NamedTuple):
    """Arrays of shape (column, row). Equal ends are a point or a category; (-FAR, FAR) is missing."""

    lower: Floats
    upper: Floats
    counts: NDArray[np.int64]
    """In falling order. Negative only for experts."""

    imputed: NDArray[np.bool_] | None = None
    """Missing regressors, in rows of count 1. Their intervals are the chain's starting values."""

    @classmethod
    def once_each(cls, lower: Floats, upper: Floats) -> "Rows":
        return cls(lower, upper, np.ones(lower.shape[1], dtype=np.int64))


class ChainState(NamedTuple):
    log_alpha: Floats
    theta: Floats
    """A row per component, the columns' shares side by side."""

    shared: Floats
    """h, or κ, for each column."""

    centre: Floats
    precision: Floats
    """Of the coefficients' prior. Both are laid out like a row of theta, with ν's place unused."""

    slope_scale: Floats
    """The overall scale of each column whose components are pooled."""


class Swarm(NamedTuple):
    """Particles: components of draws, listed draw by draw. A component stands once for each simulation of it."""

    theta: Floats
    shared: Floats
    """A row for each component of all draws, and a row for each draw."""

    component: NDArray[np.int64]
    draw: NDArray[np.int64]
    log_weight: Floats

    simulated: list[int]
    uniforms: Floats
    """The missing regressors, and the quantiles at which they are filled in: shape (column, particle)."""


class Moves(NamedTuple):
    """What an iteration does besides the sweep, and which sweep that is."""

    on_counts: bool = False
    split_merges: int = 0
    birth_deaths: int = 0
    resplits: int = 0
    reversible_jumps: int = 0
    jain_neals: int = 0
    gate_steps: int = 0
    """For experts alone: Metropolis steps on each component's weight and gates, which the sweep then leaves be."""
