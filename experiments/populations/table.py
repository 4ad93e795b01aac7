"""A user's table as the truth."""

from pathlib import Path

import numpy as np

from mixexp.columns import is_discrete
from mixexp.estimators.missing import require_complete_rows
from mixexp.experiments.populations.base import Population, Truth
from mixexp.experiments.populations.listed import ListedTruth
from mixexp.options.base import Texts
from mixexp.support.errors import MixexpError
from mixexp.tables.read import read_table
from mixexp.tables.to_data import to_data


class Table(Population):
    """Each cell has its share of the table's rows. Samples are drawn with replacement."""

    path: Path

    count: str | None = None
    """A column of frequencies."""

    columns: tuple[str, ...] | None = None
    """Each as `NAME[:KIND[:RANGE]]`. By default all, with their kinds inferred."""

    missing: Texts | dict[str, Texts] = ()
    """Codes that stand for a missing value. If there are any, incomplete rows are left out."""

    def truth(self, n: int) -> Truth:
        data = to_data(read_table(self.path), self.columns, self.count, self.missing, is_population=True)
        if self.missing:
            data = require_complete_rows(data, f"The population {self.path}", least=1)
        for column, lacking in zip(data.columns, data.counts @ np.isnan(data.rows), strict=True):
            if not is_discrete(column):
                raise MixexpError(
                    f"{self.path}: the column '{column.name}' is {column.kind}, but a table has no density "
                    f"to score against. In `columns`, leave it out or write {column.name}:binned."
                )
            if lacking:
                raise MixexpError(
                    f"{self.path}: the column '{column.name}' is empty in {lacking:,} of {data.n:,} rows, and a "
                    "truth must be complete. Leave out the column, or those rows with `missing: NA`."
                )
        return ListedTruth(data.columns, data.rows, data.counts.astype(float))
