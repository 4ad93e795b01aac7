"""What the estimators of one conditional distribution share."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from mixexp.columns import Column, positions
from mixexp.data import Data, without
from mixexp.density import Conditional, Density, Distribution, conditional_at
from mixexp.estimators.missing import complete_rows, require_complete_rows
from mixexp.fit import Estimator
from mixexp.probability.rows import log_marginal
from mixexp.support.arrays import Floats, Integers
from mixexp.support.errors import MixexpError


class ConditionalEstimator(Estimator):
    """An estimator of `target` given other columns, by default all, from the rows that have all of them."""

    target: str | None = None
    given: tuple[str, ...] | None = None

    can_be_joint: ClassVar[bool] = False
    """Whether it fits the joint distribution when it has no target."""

    @model_validator(mode="after")
    def _given_has_a_target(self) -> Self:
        if self.can_be_joint and self.target is None and self.given is not None:
            raise ValueError("`given` needs a `target` beside it")
        return self

    def conditional(self, columns: Sequence[Column]) -> Conditional | None:
        if self.target is None and self.can_be_joint:
            return None
        return conditional_at(columns, self.places(columns))

    def takes_numeric(self, name: str) -> bool:
        return name != self.target

    def aimed_at(self, conditional: Conditional, *, only_if_needed: bool = False) -> Self:
        if only_if_needed and (self.can_be_joint or self.target is not None):
            return self
        return self.with_defaults(dict(conditional))

    def places(self, columns: Sequence[Column]) -> list[int]:
        """The position of the target, then those of the given columns."""
        if self.target is None:
            raise MixexpError(
                f"The {self.kind} estimator fits one conditional distribution, not a joint one. "
                "Name its `target` column."
            )
        others = [column.name for column in columns if column.name != self.target]
        names = [self.target, *(others if self.given is None else self.given)]
        if len(set(names)) < len(names):
            raise MixexpError(f"A column stands twice in the target and given columns: {', '.join(names)}.")
        return positions(columns, names)

    def rows_to_fit(self, data: Data) -> Data:
        """The complete rows of the target, in first place, and the given columns."""
        return require_complete_rows(data.select(self.places(data.columns)), f"The {self.kind} estimator", 2)

    def fitted_rows(self, data: Data) -> Data:
        """The same rows without the warning, for reading a stored fit."""
        return complete_rows(data.select(self.places(data.columns)))


class ConditionalDensity(Density):
    """One conditional distribution. Subclasses write `log_conditional`."""

    def __init__(self, columns: Sequence[Column], places: Sequence[int]) -> None:
        self.columns = tuple(columns)
        self.places = list(places)
        self.only = conditional_at(columns, places)

    @abstractmethod
    def log_conditional(self, rows: Floats) -> Floats:
        """Shape (draws, rows), for rows of the target and then the given columns."""

    def log_likelihood(self, rows: Floats) -> Floats:
        is_fitted = ~np.isnan(rows[:, self.places]).any(axis=1, keepdims=True)
        return self.log_prob(np.where(is_fitted, rows, np.nan))

    def log_prob(self, rows: Floats) -> Floats:
        asked = ~np.isnan(rows[:, self.places[0]])
        if asked.all():
            return self.log_conditional(rows[:, self.places])
        result = np.zeros((self.draws, len(rows)))
        if asked.any():
            result[:, asked] = self.log_conditional(rows[asked][:, self.places])
        return result


class Conditioned(ConditionalDensity):
    """In each draw, the ratio of a joint density, whose first column is the target, to its marginal."""

    def __init__(self, columns: Sequence[Column], places: Sequence[int], joint: Density) -> None:
        super().__init__(columns, places)
        self.joint, self.draws = joint, joint.draws

    def stretches(self) -> list[int]:
        return self.joint.stretches()

    def select(self, draws: Integers) -> Self:
        return type(self)(self.columns, self.places, self.joint.select(draws))

    def log_conditional(self, rows: Floats) -> Floats:
        with np.errstate(invalid="ignore"):
            return self.joint.log_prob(rows) - log_marginal(self.joint, without(rows, [0]))

    def distribution(self, states: Floats, target: int) -> Distribution | None:
        if found := self.joint.distribution(states[:, self.places], 0):
            found.log_states = np.zeros((self.draws, len(states)))
        return found
