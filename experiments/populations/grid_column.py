"""Columns on the paper's grid in [0, 1], whose supports may grow with the sample size."""

from typing import Annotated

from pydantic import Field, NonNegativeFloat, PositiveFloat

from mixexp.columns import Column, Continuous, Ordered
from mixexp.options.base import Options
from mixexp.support.errors import MixexpError

MAX_LEVELS = 100_000


class Growing(Options):
    """round(scale · n^power) levels."""

    scale: PositiveFloat = 1.0
    power: Annotated[NonNegativeFloat, Field(le=2)]


class GridColumn(Options):
    levels: Annotated[int, Field(ge=1, le=MAX_LEVELS)] | Growing | None = None
    """Level k of N stands for the latent interval ((k - 1) / N, k / N]. Without levels, it is continuous."""

    def column(self, name: str, n: int, lower: float | None = None, upper: float | None = None) -> Column:
        if self.levels is None:
            return Continuous(name=name, lower=lower, upper=upper)
        size = self.levels if isinstance(self.levels, int) else self.levels.scale * n**self.levels.power
        if not 0.5 < size <= MAX_LEVELS:
            raise MixexpError(
                f"At n = {n} the column '{name}' would have {size:.0f} levels. "
                f"Choose a scale and a power that give 1 to {MAX_LEVELS:,}."
            )
        return Ordered(name=name, levels=tuple(range(1, round(size) + 1)))
