"""The protocol of a population: options, and the true distribution that they give at each sample size."""

from abc import abstractmethod

import numpy as np

from mixexp.data import Data
from mixexp.density import Axes, Conditional, Density
from mixexp.experiments.populations import KINDS
from mixexp.options import Kind, kind_of


class Truth(Density):
    """A known distribution: a density with one draw. Subclasses write `log_prob` and `sample`."""

    implied: Conditional | None = None
    """The conditional that the design is about: the default `target` and `given` of estimators."""

    ripples: int = 0
    """How often the density rises and falls along a continuous column, so that metrics can resolve it."""

    def draw_data(self, n: int, rng: np.random.Generator) -> Data:
        return Data.from_rows(self.columns, self.sample(n, rng))

    def mae_grids(self) -> dict[str, Axes]:
        """For each metric of mean absolute error in the implied conditional, where it is measured."""
        return {}


class Population(Kind):
    """Frozen options of a data-generating process. Options of type `Path` are input files."""

    @property
    def kind(self) -> str:
        return kind_of(self, KINDS)

    @abstractmethod
    def truth(self, n: int) -> Truth:
        """The distribution from which samples of size n come. It must be the same in every process."""

    def minimax_rate(self, n: int) -> float | None:
        """Γ_n of the paper's Theorem 1, where the population knows its smoothness."""
        return None
