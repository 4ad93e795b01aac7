"""A column's quantile, and so a quantile effect."""

from typing import Annotated

import numpy as np
from pydantic import Field

from mixexp.columns import Column, Levelled, is_discrete, is_whole
from mixexp.density import Density
from mixexp.estimands.outcome import TargetEstimand, require_numbers
from mixexp.probability.conditionals import Target
from mixexp.probability.intervals import ANY, Range, ranks_of
from mixexp.probability.rows import Answer
from mixexp.support.arrays import Floats


class Quantile(TargetEstimand):
    level: Annotated[float, Field(gt=0, lt=1)] = 0.5

    def summary(self, target: Target, rows: Floats) -> Answer:
        require_numbers(target.column, "quantile")
        return target.quantiles(rows, self.level)

    def finished(self, values: Floats, target: Target) -> Floats:
        """Whole codes must be widened before they are rounded, and so each counterfactual by itself."""
        if not _is_stepped(column := target.column):
            return values
        codes = target.rounded(super().widened(values, target.density, ANY))
        if isinstance(column, Levelled):
            return np.asarray(np.interp(codes, column.codes(), np.array(column.levels, float)))
        return codes

    def widened(self, values: Floats, density: Density, allowed: Range) -> Floats:
        is_done = _is_stepped(density.columns[self.place(density.columns)])
        return values if is_done else super().widened(values, density, allowed)

    def interval(self, draws: Floats, level: float, values: Range, near: float) -> Floats:
        return np.where(
            np.isnan(draws).any(axis=0), np.nan, np.sort(draws, axis=0)[ranks_of(len(draws), level)]
        )


def _is_stepped(column: Column) -> bool:
    return is_discrete(column) or is_whole(column)
