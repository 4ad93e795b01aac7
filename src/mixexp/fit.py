"""A fitted estimator, as users hold it."""

from dataclasses import dataclass
from functools import cached_property
from os import PathLike

import numpy as np

from mixexp.data import Data
from mixexp.density import Density
from mixexp.estimators.base import Estimate, Estimator


@dataclass(frozen=True, eq=False)
class Fit:
    estimator: Estimator
    data: Data
    seed: int
    estimate: Estimate

    @classmethod
    def compute(cls, estimator: Estimator, data: Data, seed: int) -> "Fit":
        """Fit with exactly these options. Experiments and users' own tables both come through here."""
        estimator.check(data.columns)
        return cls(estimator, data, seed, estimator.estimate(data, np.random.SeedSequence(seed)))

    @cached_property
    def density(self) -> Density:
        return self.estimator.density(self.data, self.estimate)

    def save(self, path: str | PathLike[str]) -> None:
        """Write the fit as HDF5. The file appears whole or not at all."""
        from mixexp.fit_file import save

        save(self, path)
