"""The protocol of an estimator: options, arrays estimated from data, and a density read from them."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import field_validator

from mixexp.columns import Column
from mixexp.constraints import split
from mixexp.data import Data
from mixexp.density import Density
from mixexp.estimators import KINDS
from mixexp.options import Kind, kind_of

if TYPE_CHECKING:
    from mixexp.fit import Fit
    from mixexp.reading import Table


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

    constraints: tuple[str, ...] = ()
    """Such as `exits <= firms`. Cells that break one get no probability, and each draw is renormalised."""

    needs_conditional: ClassVar[bool] = False
    """Whether it has the options `target` and `given`, and cannot do without a target."""

    fit_defaults: ClassVar[dict[str, Any]] = {}
    """Defaults that differ when a user fits their own table rather than runs an experiment."""

    @field_validator("constraints", mode="before")
    @classmethod
    def _one_constraint_is_a_list(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value

    @field_validator("constraints")
    @classmethod
    def _constraints_are_comparisons(cls, texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(" ".join(split(text)) for text in texts)

    @property
    def kind(self) -> str:
        return kind_of(self, KINDS)

    def fit(
        self,
        table: "Table",
        columns: Sequence[str] | None = None,
        *,
        count: str | None = None,
        seed: int | None = None,
    ) -> "Fit":
        """Fit a DataFrame or a file.

        `columns` are written `NAME[:KIND[:RANGE]]`; by default all are used and their kinds inferred. `count`
        names a column of row frequencies. Without a `seed`, one is picked and kept in the fit.
        """
        from mixexp.fit import fit_table

        return fit_table(self, table, columns, count, seed)

    def for_own_data(self, **changes: Any) -> Self:
        """These options with some changed, and with `fit_defaults` for those that the user left unset."""
        from mixexp.settings import build

        chosen = {name: getattr(self, name) for name in self.model_fields_set}
        return build(type(self), self.fit_defaults | chosen | changes, self.kind)

    def check(self, columns: Sequence[Column]) -> None:
        """Raise a MixexpError, before any work starts, if these columns cannot be fitted."""

    def stored_bytes(self, columns: Sequence[Column]) -> int:
        """About how large an estimate is, so that one too large for memory is refused in advance."""
        return 0

    @abstractmethod
    def estimate(self, data: Data, seed: np.random.SeedSequence) -> Estimate: ...

    @abstractmethod
    def density(self, data: Data, estimate: Estimate) -> Density: ...
