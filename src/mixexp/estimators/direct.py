"""Estimators that give numbers and intervals, and no density."""

from __future__ import annotations

import math
import reprlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from mixexp.data import Data
from mixexp.estimate import Estimate
from mixexp.fit import Estimator
from mixexp.support.errors import MixexpError

if TYPE_CHECKING:
    import pandas as pd


class DirectEstimator(Estimator):
    """An estimator for experiments that goes straight from a sample to its numbers. Subclasses write `numbers`.

    Parameters
    ----------
    constraints : sequence of str, optional
        Not used, since there is no density to restrict.

    Examples
    --------
    >>> class SampleMean(mixexp.DirectEstimator):
    ...     def numbers(self, sample, rng):
    ...         mean, margin = sample["y"].mean(), 1.645 * sample["y"].sem()
    ...         return {"mean": (mean, mean - margin, mean + margin)}
    >>> np.round(SampleMean().numbers(pd.DataFrame({"y": [1, 3]}), None)["mean"], 3).tolist()
    [2.0, 0.355, 3.645]
    """

    @abstractmethod
    def numbers(
        self, sample: pd.DataFrame, rng: np.random.Generator
    ) -> Mapping[str, float | Sequence[float]]:
        """By the name of what each estimates: a number, or that and the two ends of its 90% interval."""

    def checked_numbers(self, sample: pd.DataFrame, rng: np.random.Generator) -> dict[str, list[float]]:
        """Each with its interval, and NaN for whatever is undefined."""
        found, checked = self.numbers(sample, rng), {}
        for name, value in found.items() if hasattr(found, "items") else [("", ())]:
            numbers = np.asarray(value, float).ravel().tolist()
            if len(numbers) not in (1, 3) or numbers[len(numbers) // 2] > numbers[-1]:
                raise MixexpError(
                    f"{self.kind} must return {{name: estimate}} or {{name: (estimate, lower, upper)}}, "
                    f"not {reprlib.repr(found)}."
                )
            estimate, *ends = numbers
            # An interval may be unbounded, as one that is robust to weak instruments is.
            checked[str(name)] = [estimate if math.isfinite(estimate) else np.nan, *(ends or [np.nan] * 2)]
        return checked

    def estimate(self, data: Data, seed: np.random.SeedSequence) -> NoReturn:
        raise MixexpError(f"{self.kind} gives no density, so it runs only in an experiment.")

    def density(self, data: Data, estimate: Estimate) -> NoReturn:
        self.estimate(data, np.random.SeedSequence(0))
