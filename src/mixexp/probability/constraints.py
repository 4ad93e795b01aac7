"""Constraints such as `exits <= firms`: impossible cells get no probability, and draws are renormalised."""

import math
import operator
import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from mixexp.columns import Column, Count, Levelled, bins_of, numbers_of, positions
from mixexp.data import Data, distinct_rows, without
from mixexp.density import Density, Distribution, grid_rows
from mixexp.options.yaml_text import DECIMAL
from mixexp.probability.closed_forms import distribution_of
from mixexp.probability.rows import required_columns, support, typical_states
from mixexp.support.arrays import Booleans, Floats, Integers, blocks, log_mean_exp
from mixexp.support.errors import MixexpError, suggest

RELATIONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "=": operator.eq,
}
SYNTAX = re.compile(rf"([^<>=!]+)({'|'.join(RELATIONS)})([^<>=!]+)")
MAX_CELLS = 1_000_000
MAX_TRIES = 20


def split(text: str) -> list[str]:
    """The left side, the relation and the right side."""
    if not (match := SYNTAX.fullmatch(text)):
        raise ValueError(f"'{text}' should compare a column with another or a number, as in exits <= firms")
    return [part.strip() for part in match.groups()]


class Constraint:
    def __init__(self, text: str, columns: Sequence[Column]) -> None:
        self.text, self.columns = text, columns
        left, self.relation, right = split(text)
        self.sides = [self._side(left), self._side(right)]
        self.places = {side for side in self.sides if isinstance(side, int)}
        if not self.places:
            raise MixexpError(f"The constraint '{text}' names no column. Write one like exits <= firms.")

    def _side(self, word: str) -> int | float:
        """A column's position as an int, or a number as a float."""
        names = [column.name for column in self.columns]
        if word not in names:
            if DECIMAL.fullmatch(word):
                return float(word)
            raise MixexpError(
                f"In the constraint '{self.text}', '{word}' is neither a column nor a number. "
                + suggest(word, names)
            )
        column = self.columns[names.index(word)]
        is_numeric = column.has_numbers if isinstance(column, Levelled) else isinstance(column, Count)
        if not is_numeric or bins_of(column):
            raise MixexpError(
                f"The constraint '{self.text}' needs discrete numbers, and '{word}' does not hold them. "
                f"Declare it ordered or a count, or give it bounds, as in -c {word}:continuous:0..1."
            )
        return names.index(word)

    def _values(self, side: int | float, rows: Floats) -> Floats:
        return np.array(side) if isinstance(side, float) else numbers_of(self.columns[side], rows[:, side])

    def holds(self, rows: Floats) -> Booleans:
        """True also where a value is missing."""
        left, right = (self._values(side, rows) for side in self.sides)
        return np.asarray(RELATIONS[self.relation](left, right) | np.isnan(left + right))


def checked_constraints(texts: Sequence[str], data: Data) -> list[Constraint]:
    constraints = [Constraint(text, data.columns) for text in texts]
    for constraint in constraints:
        if broken := data.counts[~constraint.holds(data.rows)].sum():
            raise MixexpError(
                f"The data break the constraint '{constraint.text}' in {broken:,} of {data.n:,} rows. "
                "Mend those rows or the constraint."
            )
    return constraints


def constrain(density: Density, data: Data, texts: Sequence[str]) -> Density:
    constraints = checked_constraints(texts, data)
    if density.only:
        (target,) = positions(data.columns, [density.only.target])
        constraints = [constraint for constraint in constraints if target in constraint.places]
        for constraint in constraints:
            if not constraint.places <= {target, *required_columns(density)}:
                raise MixexpError(f"The constraint '{constraint.text}' needs its other column to be given.")
    return Constrained(density, data, constraints) if constraints else density


class Constrained(Density):
    """Another density restricted to the cells that constraints allow."""

    def __init__(self, base: Density, data: Data, constraints: Sequence[Constraint]) -> None:
        self.base, self.data, self.constraints = base, data, constraints
        self.columns, self.draws, self.only = base.columns, base.draws, base.only
        self.marginal_error, self.near_a_bound = base.marginal_error, base.near_a_bound
        self.state_cost = base.state_cost
        required = required_columns(base)
        self.places = sorted({j for each in constraints for j in each.places} - set(required))
        states = typical_states(data, required, 200).rows
        self.axes = {j: support(base, data, states, j) for j in self.places}
        if (cells := math.prod(map(len, self.axes.values()))) > MAX_CELLS:
            raise MixexpError(
                f"The constrained columns have {cells:,} combinations, and the limit is {MAX_CELLS:,}. "
                "Use fewer constraints, or give counts a last level, as in ordered:0..20."
            )

    def select(self, draws: Integers) -> "Constrained":
        return Constrained(self.base.select(draws), self.data, self.constraints)

    def log_likelihood(self, rows: Floats) -> Floats:
        return self.base.log_likelihood(rows)

    def stretches(self) -> list[int]:
        return self.base.stretches()

    def allows(self, rows: Floats) -> Booleans:
        return np.asarray(np.all([constraint.holds(rows) for constraint in self.constraints], axis=0))

    @cached_property
    def _log_total(self) -> Floats:
        return self._log_allowed(np.full((1, len(self.columns)), np.nan))

    def log_prob(self, rows: Floats) -> Floats:
        total = self._log_allowed(without(rows, self.places)) if self.only else self._log_total
        with np.errstate(invalid="ignore"):
            return self._log_allowed(rows) - total

    def _log_allowed(self, rows: Floats) -> Floats:
        """The log of the base's probability that a row occurs and the constraints hold."""
        patterns, which = distinct_rows(np.isnan(rows[:, self.places]).astype(float))
        if not patterns.any():
            return np.where(self.allows(rows), self.base.log_prob(rows), -np.inf)
        result = np.empty((self.draws, len(rows)))
        for index, pattern in enumerate(patterns):
            hidden = [j for j, is_hidden in zip(self.places, pattern, strict=True) if is_hidden]
            members = rows[which == index]
            result[:, which == index] = (
                self._sum_out(members, hidden) if hidden else self._log_allowed(members)
            )
        return result

    def _sum_out(self, rows: Floats, hidden: list[int]) -> Floats:
        cells = grid_rows([self.axes[j] for j in hidden])
        total = np.full((self.draws, len(rows)), -np.inf)
        pairs = len(rows) * len(cells)
        for block in blocks(pairs, self.draws + len(self.columns)):
            owner, cell = np.divmod(np.arange(*block.indices(pairs)), len(cells))
            filled = rows[owner]
            filled[:, hidden] = cells[cell]
            if (allowed := self.allows(filled)).any():
                owners, starts, sizes = np.unique(owner[allowed], return_index=True, return_counts=True)
                sums = _log_sums(self.base.log_prob(filled[allowed]), starts, sizes)
                total[:, owners] = np.logaddexp(total[:, owners], sums)
        return total

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        kept = [np.empty((0, len(self.columns)))]
        while (lacking := n - sum(map(len, kept))) > 0:
            rows = self.base.sample(
                int(min(1.1 * lacking * np.exp(-self._log_total.min()) + 10, 100_000)), rng
            )
            kept.append(rows[self._accepts(rows, rng)])
        return np.concatenate(kept)[:n]

    def complete(self, states: Floats, rng: np.random.Generator) -> Floats:
        rows, waiting = states.copy(), np.arange(0 if self.only else len(states))
        for _ in range(MAX_TRIES):
            if not len(waiting) or np.isnan(tried := self.base.complete(states[waiting], rng)).any():
                break
            accepted = self._accepts(tried, rng)
            rows[waiting[accepted]], waiting = tried[accepted], waiting[~accepted]
        return rows

    def _accepts(self, rows: Floats, rng: np.random.Generator) -> Booleans:
        """Keeping every allowed row of the base would favour the draws that put more on allowed cells."""
        accepted = self.allows(rows)
        distinct, which = distinct_rows(rows[accepted])
        chance, least = np.empty(len(distinct)), self._log_total.min()
        for block in blocks(len(distinct), self.draws):
            logs = self.base.log_prob(distinct[block])
            chance[block] = np.exp(log_mean_exp(logs - self._log_total) - log_mean_exp(logs) + least)
        accepted[accepted] = rng.random(len(which)) < chance[which]
        return accepted

    def distribution(self, states: Floats, target: int) -> Distribution | None:
        """The base's, if the states settle whether the constraints hold."""
        if np.isnan(states[:, self.places]).any() or not (
            found := distribution_of(self.base, states, target)
        ):
            return None
        found.log_states = np.where(self.allows(states), found.log_states - self._log_total, -np.inf)
        return found


def _log_sums(logs: Floats, starts: Integers, sizes: Integers) -> Floats:
    """The log of the sum of exponentials over each run of neighbouring columns."""
    tops = np.nan_to_num(np.maximum.reduceat(logs, starts, axis=1), neginf=0.0)
    sums = np.add.reduceat(np.exp(logs - tops.repeat(sizes, axis=1)), starts, axis=1)
    with np.errstate(divide="ignore"):
        return np.asarray(tops + np.log(sums))
