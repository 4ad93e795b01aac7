"""The protocol of an estimator: options, arrays estimated from data, and a density read from them."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixexp.columns import Column
from mixexp.data import Data
from mixexp.density import Density
from mixexp.estimators import KINDS
from mixexp.options import Kind, kind_of


class Variable(NamedTuple):
    """A numeric array with a name for each axis."""

    values: NDArray[Any]
    dims: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Estimate:
    """All that an estimator learns from data, and all of it that a fit's file stores."""

    parameters: dict[str, Variable] = field(default_factory=dict)
    """Point estimates and constants, such as bandwidths."""

    posterior: dict[str, Variable] = field(default_factory=dict)
    """Kept draws, with leading axes `chain` and `draw`."""

    trace: dict[str, Variable] = field(default_factory=dict)
    """`m` at every iteration after burn-in, with axes `chain` and `iteration`."""

    statistics: dict[str, float] = field(default_factory=dict)
    """Figures for `diagnostics.csv`, such as acceptance rates."""


class Estimator(Kind):
    """Frozen options with a way to estimate. Subclasses write `estimate` and `density`.

    A density is always rebuilt from the stored arrays, so a saved fit predicts exactly as it did in memory.
    """

    fit_defaults: ClassVar[dict[str, Any]] = {}
    """Defaults that differ when a user fits their own table rather than runs an experiment."""

    @property
    def kind(self) -> str:
        return kind_of(self, KINDS)

    def check(self, columns: Sequence[Column]) -> None:
        """Raise a MixexpError, before any work starts, if these columns cannot be fitted."""

    def stored_bytes(self, columns: Sequence[Column]) -> int:
        """About how large an estimate is, so that one too large for memory is refused in advance."""
        return 0

    @abstractmethod
    def estimate(self, data: Data, seed: np.random.SeedSequence) -> Estimate: ...

    @abstractmethod
    def density(self, data: Data, estimate: Estimate) -> Density: ...
