"""What the estimators of one conditional distribution share."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from mixexp.arrays import Floats
from mixexp.columns import Column, positions
from mixexp.data import Data
from mixexp.density import Conditional, Density
from mixexp.errors import MixexpError
from mixexp.estimators.base import Estimator
from mixexp.estimators.missing import complete_rows, require_complete_rows


class ConditionalEstimator(Estimator):
    """An estimator of `target` given other columns, from the rows that have all of them."""

    target: str | None = None

    given: tuple[str, ...] | None = None
    """By default every other column."""

    needs_conditional: ClassVar[bool] = True

    def places(self, columns: Sequence[Column]) -> list[int]:
        """The position of the target, then those of the given columns."""
        if self.target is None:
            raise MixexpError(
                f"The {self.kind} estimator fits one conditional distribution, not a joint one. "
                "Name its column with --target, or with the option `target`."
            )
        others = [column.name for column in columns if column.name != self.target]
        names = [self.target, *(others if self.given is None else self.given)]
        if len(set(names)) < len(names):
            raise MixexpError(f"A column stands twice in the target and given columns: {', '.join(names)}.")
        return positions(columns, names)

    def rows_to_fit(self, data: Data) -> Data:
        """The complete rows of the target, in first place, and the given columns."""
        return require_complete_rows(data.select(self.places(data.columns)), f"The {self.kind} estimator", 2)

    def fitted_rows(self, data: Data) -> Data:
        """The same rows without the warning, for reading a stored fit."""
        return complete_rows(data.select(self.places(data.columns)))


class ConditionalDensity(Density):
    """One conditional distribution. Subclasses write `log_conditional`."""

    def __init__(self, columns: Sequence[Column], places: Sequence[int]) -> None:
        self.columns = tuple(columns)
        self.places = list(places)
        target, *given = (columns[j].name for j in places)
        self.only = Conditional(target=target, given=tuple(given))

    @abstractmethod
    def log_conditional(self, rows: Floats) -> Floats:
        """Shape (draws, rows), for rows of the target and then the given columns."""

    def log_prob(self, rows: Floats) -> Floats:
        asked = ~np.isnan(rows[:, self.places[0]])
        if asked.all():
            return self.log_conditional(rows[:, self.places])
        result = np.zeros((self.draws, len(rows)))
        if asked.any():
            result[:, asked] = self.log_conditional(rows[asked][:, self.places])
        return result
