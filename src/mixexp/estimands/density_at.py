"""A column's density at one value."""

from collections.abc import Sequence
from typing import ClassVar, Self

from pydantic import model_validator

from mixexp.columns import Column, is_discrete
from mixexp.estimands.asked import code_of
from mixexp.estimands.outcome import TargetEstimand
from mixexp.probability.conditionals import Target, probabilities
from mixexp.probability.intervals import ANY, DENSITY, PROBABILITY, Range
from mixexp.probability.rows import Answer
from mixexp.support.arrays import Floats


class DensityAt(TargetEstimand):
    value: float | None = None

    names_a_value: ClassVar[bool] = True

    @model_validator(mode="after")
    def _has_a_value(self) -> Self:
        if (self.value is None) == (self.states is None):
            raise ValueError("give either the target's `value`, or `states`, which have their own")
        return self

    def range(self, columns: Sequence[Column]) -> Range:
        return ANY if self.change else PROBABILITY if is_discrete(columns[self.place(columns)]) else DENSITY

    def summary(self, target: Target, rows: Floats) -> Answer:
        rows = rows.copy()
        if self.value is not None:
            rows[:, target.position] = code_of(target.column, self.value)
        return probabilities(target.density, rows, [target.position])
