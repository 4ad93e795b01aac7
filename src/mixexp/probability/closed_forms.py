"""A column's distribution from a density's own `conditional_mean` and `conditional_cdf`."""

from functools import cached_property

from mixexp.columns import is_discrete
from mixexp.density import Density, Distribution
from mixexp.probability.rows import log_marginal
from mixexp.support.arrays import Floats, Integers


class ClosedForms(Distribution):
    def __init__(self, density: Density, states: Floats, target: int) -> None:
        self.density, self.states, self.target = density, states, target

    @cached_property
    def log_states(self) -> Floats:  # type: ignore[override]
        return log_marginal(self.density, self.states)

    def means(self) -> Floats | None:
        return self.density.conditional_mean(self.states, self.target)

    def cdf(self, values: Floats, index: Integers) -> Floats | None:
        rows = self.states[index]
        rows[:, self.target] = values
        return self.density.conditional_cdf(rows, self.target)


def distribution_of(density: Density, states: Floats, target: int) -> Distribution | None:
    found = density.distribution(states, target)
    return found if found or is_discrete(density.columns[target]) else ClosedForms(density, states, target)
