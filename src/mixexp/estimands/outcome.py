"""What the estimands of one column's distribution share: `at`, `change` and `given`."""

import logging
from abc import abstractmethod
from collections.abc import Sequence
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from mixexp.columns import Column, Level, Levelled, Unordered, is_discrete, positions
from mixexp.data import Data, keeping
from mixexp.density import Conditional, Density
from mixexp.estimands.asked import code_of, shifted, state_at
from mixexp.estimands.averaged import Averaged
from mixexp.estimands.base import STATE, Estimand, Values
from mixexp.estimands.subject import States, Subject, one_state
from mixexp.options.base import Texts
from mixexp.probability.conditionals import Target
from mixexp.probability.intervals import ANY, Range, range_of
from mixexp.probability.rows import Answer, required_columns
from mixexp.support.arrays import Floats
from mixexp.support.errors import MixexpError
from mixexp.tables.encoding import decode_rows
from mixexp.tables.raw_column import match_name, spell

logger = logging.getLogger(__name__)

# States times draws that take a joint fit over ten seconds.
SLOW_STATES = 1_000_000


class OutcomeEstimand(Estimand):
    """Subclasses write `target_name` and `summary`."""

    at: dict[str, Level] = Field(default={})
    """Values to condition on."""

    change: dict[str, float | tuple[Level, Level]] = Field(default={})
    """The effect of setting a column to the second value rather than the first, or of shifting it."""

    given: Texts | None = None
    """The columns that a change holds fixed, and is averaged over. By default all others."""

    among: dict[str, Level] = Field(default={})
    """Average a change over only the rows with these values, such as the treated."""

    states: Annotated[int, Field(ge=1, le=10_000)] | None = None
    """Give a value in each of so many typical states of the `given` columns."""

    names_a_value: ClassVar[bool] = False
    """Whether it is about one value of the target, which a typical row then supplies."""

    @model_validator(mode="after")
    def _asks_one_thing(self) -> Self:
        if self.states and (self.at or self.change or not self.given):
            raise ValueError("`states` needs `given` beside it, and neither `at` nor `change`")
        if self.given is not None and not (self.change or self.states):
            raise ValueError("`given` belongs to a `change` or to `states`. To condition on values, use `at`")
        if self.among and not self.change:
            raise ValueError("`among` belongs to a `change`. To condition on values, use `at`")
        if self.at and (self.given or self.among):
            raise ValueError(
                "a change is either `at` one state, or averaged over `given` and `among`. Keep one"
            )
        if any(self.at and isinstance(to, float) != (name in self.at) for name, to in self.change.items()):
            raise ValueError(
                "with `at`, a column that is shifted needs its value there, and one that is set to two values must not "
                "stand there. For the effect on the treated, use `among`"
            )
        return self

    @abstractmethod
    def target_name(self, names: Sequence[str]) -> str:
        """Among the columns that have these names."""

    @abstractmethod
    def summary(self, target: Target, rows: Floats) -> Answer:
        """In these states. With `names_a_value`, a typical row has its target too."""

    def range(self, columns: Sequence[Column]) -> Range:
        return ANY if self.change else range_of(columns[self.place(columns)])

    def finished(self, values: Floats, target: Target) -> Floats:
        """From a column of `summary`'s numbers for each state or counterfactual, the estimates first."""
        return values

    def place(self, columns: Sequence[Column]) -> int:
        return positions(columns, [self.target_name([column.name for column in columns])])[0]

    def spelt_as(self, names: Sequence[str]) -> Self:
        def spelt(value: Any) -> Any:
            if isinstance(value, dict):
                return {spelt(name): item for name, item in value.items()}
            return tuple(map(spelt, value)) if isinstance(value, tuple) else match_name(value, names) or value

        naming = self.model_fields_set & {"target", "at", "change", "given", "among"}
        return self.model_copy(
            update={name: spelt(value) for name in naming if (value := getattr(self, name))}
        )

    def takes(self, conditional: Conditional) -> bool:
        names, fixed = [conditional.target, *conditional.given], {*self.at, *self.change, *(self.given or ())}
        if self.target_name(names) != conditional.target:
            return False
        return (
            fixed == set(conditional.given)
            if self.at or self.given is not None
            else fixed <= set(conditional.given)
        )

    def values(self, density: Density, data: Data) -> Values:
        found = self.answers(Subject(density, data))
        return {name: values[1 : 1 + density.draws] for name, values in found.items()}

    def answers(self, subject: Subject) -> Values:
        density, data, j = subject.density, subject.data, self.place(subject.data.columns)
        if j in positions(data.columns, [*self.at, *self.change, *self.among, *(self.given or ())]):
            raise MixexpError(
                f"'{data.columns[j].name}' is the target, so it cannot be fixed or changed too."
            )
        if self.states:
            return self._in_typical_states(subject, j, self.states)
        states = self._states(subject, j)
        _warn_if_slow(density, j, states)
        arms = np.column_stack([self._in_arm(density, data, j, arm) for arm in self._arms(data, states)])
        found = self.finished(arms, Target(density, data, j)).T
        return {"": found[1] - found[0] if self.change else found[0]}

    def _in_arm(self, density: Density, data: Data, j: int, arm: States) -> Floats:
        if len(arm.rows) == 1:
            return np.append(*self.summary(Target(density, data, j), arm.rows))
        averaged = Averaged(density, j, arm)
        return self.summary(Target(averaged, data, j), averaged.nothing).draws[:, 0]

    def _in_typical_states(self, subject: Subject, j: int, count: int) -> Values:
        columns, given = subject.data.columns, positions(subject.data.columns, self.given or ())
        named = [*given, *[j] * self.names_a_value]
        rows = keeping(subject.typical_rows(count, [j, *given]), named)
        shown = decode_rows(columns, rows, named).to_dict("records")
        states = (" ".join(f"{name}={spell(value)}" for name, value in state.items()) for state in shown)
        target = Target(subject.density, subject.data, j)
        found = self.finished(np.vstack(self.summary(target, rows)), target)
        return {f"{STATE}{k + 1}: {state}": found[:, k] for k, state in enumerate(states)}

    def _states(self, subject: Subject, target: int) -> States:
        columns, only = subject.data.columns, subject.density.only
        if dense := [
            columns[j].name for j in positions(columns, list(self.among)) if not is_discrete(columns[j])
        ]:
            raise MixexpError(
                f"`among` takes discrete columns, and '{dense[0]}' is not one. Add a column for the group."
            )
        if self.at or not (self.change or only):
            return one_state(state_at(subject.data, self.at))
        others = required_columns(subject.density) if only else set(range(len(columns))) - {target}
        given = others if self.given is None else positions(columns, self.given)
        moved = dict(zip(positions(columns, list(self.change)), self.change.values(), strict=True))
        averaged = sorted(j for j in {*given, *moved} if not isinstance(moved.get(j), tuple))
        if not averaged:
            return one_state(state_at(subject.data, {}))
        states = subject.states(averaged, target, state_at(subject.data, self.among))
        if not len(states.rows):
            raise MixexpError(
                "No row has the values of `among`, and all of the given columns. Choose a larger group."
                if self.among
                else "No row has all of the given columns. Name fewer in `given`."
            )
        return states

    def _arms(self, data: Data, states: States) -> list[States]:
        """The states before and after the change."""
        before, after = states.rows.copy(), states.rows.copy()
        for j, to in zip(positions(data.columns, list(self.change)), self.change.values(), strict=True):
            if isinstance(to, tuple):
                before[:, j], after[:, j] = (code_of(data.columns[j], value) for value in to)
                if before[0, j] == after[0, j]:
                    raise MixexpError(
                        f"{to[0]} and {to[1]} are the same level or bin of '{data.columns[j].name}'."
                    )
            else:
                after[:, j] = shifted(data.columns[j], before[:, j], to)
        return [states._replace(rows=rows) for rows in (before, after)][: 1 + bool(self.change)]


class TargetEstimand(OutcomeEstimand):
    target: str

    def target_name(self, names: Sequence[str]) -> str:
        return self.target


def require_numbers(column: Column, what: str) -> None:
    if (isinstance(column, Levelled) and not column.has_numbers) or (
        isinstance(column, Unordered) and column.size > 2
    ):
        raise MixexpError(
            f"'{column.name}' holds labels, which have no {what}. Ask for the probability of one, as in "
            f"{{kind: probability, event: {column.name} == {column.levels[0]}}}."
        )


def _warn_if_slow(density: Density, j: int, states: States) -> None:
    if len(states.rows) * density.draws > SLOW_STATES and not (
        density.only or density.is_exact(states.rows[:1])
    ):
        logger.info(
            "Averaging over %s states takes a while in a joint fit. A fit with --target %s is far quicker.",
            *(f"{len(states.rows):,}", density.columns[j].name),
        )
