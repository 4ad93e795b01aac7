"""The probability of an event, which compares a column with a value or with another column."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from pydantic import field_validator

from mixexp.columns import (
    Column,
    Ordered,
    Unordered,
    atoms_of,
    bins_of,
    is_discrete,
    is_whole,
    numbers_of,
    positions,
)
from mixexp.density import Conditional
from mixexp.estimands.asked import code_of, state_at
from mixexp.estimands.averaged import Averaged
from mixexp.estimands.base import Values
from mixexp.estimands.outcome import OutcomeEstimand, require_numbers
from mixexp.estimands.subject import Subject, one_state
from mixexp.options.yaml_text import DECIMAL
from mixexp.probability.conditionals import Target
from mixexp.probability.constraints import RELATIONS, split
from mixexp.probability.intervals import ANY, PROBABILITY, Range
from mixexp.probability.marginal import marginal_codes
from mixexp.probability.rows import Answer, with_values
from mixexp.support.arrays import Floats
from mixexp.support.errors import MixexpError
from mixexp.tables.raw_column import match_name

MIRROR = str.maketrans("<>", "><")


class Probability(OutcomeEstimand):
    event: str

    @field_validator("event")
    @classmethod
    def _is_a_comparison(cls, text: str) -> str:
        return " ".join(split(text))

    def _sides(self, names: Sequence[str]) -> tuple[str, str, str]:
        """With a column that is not fixed on the left."""
        left, relation, right = (word.strip("'\"") for word in split(self.event))
        is_mirrored = right in names and right not in self.at and (left not in names or left in self.at)
        return (right, relation.translate(MIRROR), left) if is_mirrored else (left, relation, right)

    def target_name(self, names: Sequence[str]) -> str:
        return self._sides(names)[0]

    def takes(self, conditional: Conditional) -> bool:
        other = self._sides([conditional.target, *conditional.given])[2]
        return super().takes(conditional) and (other in self.at or other not in conditional.given)

    def range(self, columns: Sequence[Column]) -> Range:
        return ANY if self.change else PROBABILITY

    def spelt_as(self, names: Sequence[str]) -> Self:
        left, relation, right = split(self.event)
        sides = [match_name(word, names) or word for word in (left, right)]
        return super().spelt_as(names).model_copy(update={"event": f" {relation} ".join(sides)})

    def summary(self, target: Target, rows: Floats) -> Answer:
        _, relation, other = self._sides([column.name for column in target.data.columns])
        return _chance(target, rows, relation, self.at.get(other, other))

    def answers(self, subject: Subject) -> Values:
        density, data = subject.density, subject.data
        names = [column.name for column in data.columns]
        left, relation, right = self._sides(names)
        if right not in names or (right in self.at and not self.change):
            return super().answers(subject)
        if self.change or self.states or density.only or left == right:
            raise MixexpError(
                f"The event '{self.event}' compares two columns, which must differ, and needs a joint fit without "
                "`change` or `states`. Compare a column with a number."
            )
        inner, outer = positions(data.columns, [left, right])
        if is_discrete(data.columns[inner]):
            inner, outer, relation = outer, inner, relation.translate(MIRROR)
        for j in (inner, outer):
            require_numbers(data.columns[j], "order")
            if bins_of(data.columns[j]):
                raise MixexpError(
                    f"'{data.columns[j].name}' holds bins, which cannot be compared with another column."
                )
        state = state_at(data, self.at)
        listed = Averaged(density, outer, one_state(state))
        codes, masses = marginal_codes(listed, data, outer, listed.nothing[0])
        total = 0 * masses.sum(axis=1)
        parts = zip(
            with_values(state[None], outer, codes),
            numbers_of(data.columns[outer], codes),
            masses.T,
            strict=True,
        )
        for row, number, mass in parts:
            if mass.any():
                chance = np.append(*_chance(Target(density, data, inner), row[None], relation, number))
                total += np.where(mass > 0, mass * chance, 0)
        return {"": total}


def _chance(target: Target, states: Floats, relation: str, value: Any) -> Answer:
    column, holds, j = target.column, RELATIONS[relation], target.position
    if isinstance(column, Ordered | Unordered):
        return target.expected(states, _levels_in(column, relation, value))
    number = _number(column.name, value)
    if is_whole(column):
        limits = np.array([np.ceil(number) - 1, np.floor(number)])
    else:
        limits = np.array([np.nextafter(number, -np.inf) if number in atoms_of(column) else number, number])
    less, equal, more = (float(holds(side, 1)) for side in range(3))
    # From the chances of being below the number, and of being at most that.
    cdfs = target.cdf(with_values(states, j, limits))
    return Answer(
        *(more + each.reshape(*each.shape[:-1], -1, 2) @ [less - equal, equal - more] for each in cdfs)
    )


def _levels_in(column: Ordered | Unordered, relation: str, value: Any) -> Floats:
    """One for each level at which the comparison holds, and zero for the others."""
    holds = RELATIONS[relation]
    if not (column.has_numbers and DECIMAL.fullmatch(str(value))):
        if isinstance(column, Unordered) and holds(0, 1) != holds(2, 1):
            raise MixexpError(f"The labels of '{column.name}' have no order. Compare them with == or !=.")
        return np.asarray(holds(column.codes(), code_of(column, value)), float)
    number, bins = float(value), bins_of(column)
    lows, highs = np.array((bins.lows, bins.highs) if bins else (column.levels, column.levels), float)
    inside = (lows < number) & (number < highs)
    if (inside | (holds(lows, number) != holds(highs, number))).any():
        raise MixexpError(f"{value} cuts a bin of '{column.name}'. Fit the column without bins.")
    return np.asarray(holds(lows, number), float)


def _number(name: str, value: Any) -> float:
    if not DECIMAL.fullmatch(str(value)):
        raise MixexpError(f"'{name}' is compared with '{value}', which is neither a column nor a number.")
    return float(value)
