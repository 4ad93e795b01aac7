"""What an estimator delivers: probabilities of rows under each posterior draw."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from mixexp.columns import Column
from mixexp.data import distinct_rows, without
from mixexp.options.base import Options, Texts
from mixexp.sandwich import Sandwich
from mixexp.support.arrays import Floats, Integers, blocks, evenly, log_mean_exp
from mixexp.support.errors import MixexpError

Axes = Sequence[Floats | None]
"""A product grid: codes for each column, or None for a column that is summed out."""


STRETCHES = 8


class Conditional(Options):
    """The distribution of one column given others."""

    target: str
    given: Texts = ()

    def __str__(self) -> str:
        return self.target + (f" given {', '.join(self.given)}" if self.given else "")

    def matches(self, other: "Conditional | None") -> bool:
        """Whether it is the same but for the order of the given columns."""
        return other is not None and (self.target, set(self.given)) == (other.target, set(other.given))


def conditional_at(columns: Sequence[Column], places: Sequence[int]) -> Conditional:
    """From the position of the target, then those of the given columns."""
    target, *given = (columns[j].name for j in places)
    return Conditional(target=target, given=tuple(given))


class Distribution(ABC):
    """One column's distribution in some states, under each draw. Results have shape (draws, states)."""

    log_states: Floats
    """The log probability of each state, which weights the draws."""

    tolerance: float = 1e-8
    """To which its quantiles are worth finding, in standard deviations."""

    @abstractmethod
    def means(self) -> Floats | None:
        """None leaves them to summation or quadrature."""

    @abstractmethod
    def cdf(self, values: Floats, index: Integers) -> Floats | None:
        """At each value, in the state of that index. The same goes for None."""


class Density(ABC):
    """A distribution over rows of codes, one per posterior draw.

    Subclasses set `columns` and write `log_prob`. Conditionals, intervals, metrics and log scores are built on
    that. The other methods are faster or exact routes to the same numbers.

    Attributes
    ----------
    columns : tuple of Column
    draws : int, default 1
        Draws of all chains together, chain by chain. A point estimate has one.
    only : Conditional, optional
        Set when just this conditional is estimated. `log_prob` then gives the conditional, or 0 where the
        target is NaN, so that the usual ratio of a joint to a marginal still holds.
    marginal_error : float, default 0
        A bound on the relative error of the posterior mean, where summing a column out is not exact.

    Examples
    --------
    >>> density = mixexp.Frequency().fit(pd.DataFrame({"x": [0, 0, 1, 1], "y": [0, 1, 1, 1]})).density
    >>> np.exp(density.log_prob(np.array([[0, 1], [np.nan, 1]]))).round(2).tolist()
    [[0.25, 0.75]]
    """

    columns: tuple[Column, ...]
    draws: int = 1
    only: Conditional | None = None
    marginal_error: float = 0.0
    state_cost: float = 1.0
    """How many times the usual memory its `distribution` takes for a state."""
    near_a_bound: float = 0.0
    """An end of an interval moves onto a bound that is within this share of its length."""
    sandwich: Sandwich | None = None
    """Set by a fit whose sample has clusters or weights, for which the posterior's draws are too close together."""

    @abstractmethod
    def log_prob(self, rows: Floats) -> Floats:
        """Log probability or density, shape (draws, rows). Columns that are NaN in a row are summed out."""

    def log_mean_prob(self, rows: Floats) -> Floats:
        """The log of the posterior mean of each row's probability or density."""
        result = np.empty(len(rows))
        for block in blocks(len(rows), self.draws):
            result[block] = log_mean_exp(self.log_prob(rows[block]))
        return result

    def is_exact(self, rows: Floats) -> bool:
        """Whether `log_prob` sums out what these rows lack without any error of simulation."""
        return not self.marginal_error

    def select(self, draws: Integers) -> "Density":
        """Only these draws, in rising order."""
        return _Selected(self, draws)

    def thinned(self, most: int | None) -> "Density":
        """At most so many draws, evenly spaced."""
        if most is not None and self.sandwich:
            most = max(most, self.sandwich.fewest_draws)
        if most is None or most >= self.draws:
            return self
        pool = self.sandwich.draws if self.sandwich else np.arange(self.draws)
        chosen = evenly(len(pool), most)
        thinned = self.select(pool[chosen])
        thinned.sandwich = self.sandwich.of(chosen) if self.sandwich else None
        return thinned

    def log_likelihood(self, rows: Floats) -> Floats:
        """What each fitted row added to the log posterior of each draw."""
        return self.log_prob(rows)

    def stretches(self) -> list[int]:
        """The lengths of runs of posterior draws that are about independent of each other.

        Any draws after them are a bootstrap's, which knows the sample's design.
        """
        return [len(run) for run in np.array_split(np.arange(self.draws), min(STRETCHES, self.draws))]

    def grid(self, axes: Axes) -> Floats:
        """The posterior mean on a product grid, with an axis for each column that is not summed out."""
        shape = [len(axis) for axis in axes if axis is not None]
        return np.exp(self.log_mean_prob(grid_rows(axes))).reshape(shape)

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        """Rows from the posterior predictive distribution."""
        raise MixexpError("This estimator cannot simulate whole rows. Fit a mixture to do so.")

    def complete(self, states: Floats, rng: np.random.Generator) -> Floats:
        """The rows with their NaNs drawn given their values. What stays NaN is drawn a column at a time."""
        return states.copy()

    def distribution(self, states: Floats, target: int) -> Distribution | None:
        """Of a column of any ordered kind, in states that all lack the same columns. None leaves it to what follows."""
        return None

    def conditional_cdf(self, rows: Floats, target: int) -> Floats | None:
        """P(target <= its value in the row | the row's other values), shape (draws, rows).

        For a continuous or semicontinuous target. None leaves it to quadrature.
        """
        states, index = distinct_rows(without(rows, [target]))
        found = self.distribution(states, target)
        return found.cdf(rows[:, target], index) if found else None

    def conditional_mean(self, rows: Floats, target: int) -> Floats | None:
        """E(target | the row's other values), shape (draws, rows).

        For a continuous or semicontinuous target. None leaves it to quadrature.
        """
        found = self.distribution(without(rows, [target]), target)
        return found.means() if found else None


class View(Density):
    """A density that is worked out from another on the same columns."""

    def __init__(self, base: Density, draws: int) -> None:
        self.base, self.draws = base, draws
        self.columns, self.only, self.marginal_error = base.columns, base.only, base.marginal_error
        self.state_cost = base.state_cost

    def is_exact(self, rows: Floats) -> bool:
        return self.base.is_exact(rows)


class _Selected(View):
    def __init__(self, base: Density, draws: Integers) -> None:
        super().__init__(base, len(draws))
        self.chosen = draws

    def log_prob(self, rows: Floats) -> Floats:
        return self.base.log_prob(rows)[self.chosen]


def grid_rows(axes: Axes) -> Floats:
    """Every row of a product grid, the last column varying fastest."""
    filled = [np.array([np.nan]) if axis is None else axis for axis in axes]
    return np.stack(np.meshgrid(*filled, indexing="ij"), axis=-1).reshape(-1, len(axes)).astype(float)
