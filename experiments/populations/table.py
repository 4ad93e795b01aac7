"""A user's table as the truth."""

from pathlib import Path

import numpy as np

from mixexp.columns import is_discrete
from mixexp.experiments.populations.base import Population, Truth
from mixexp.experiments.populations.listed import ListedTruth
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

    def truth(self, n: int) -> Truth:
        data = to_data(read_table(self.path), self.columns, self.count)
        for column, missing in zip(data.columns, data.counts @ np.isnan(data.rows), strict=True):
            if not is_discrete(column):
                raise MixexpError(
                    f"{self.path}: the column '{column.name}' is {column.kind}, but a table has no density "
                    f"to score against. In `columns`, leave it out or write {column.name}:binned."
                )
            if missing:
                raise MixexpError(
                    f"{self.path}: the column '{column.name}' is empty in {missing:,} of {data.n:,} rows, "
                    "and a truth must be complete. Remove those rows, or leave the column out of `columns`."
                )
        return ListedTruth(data.columns, data.rows, data.counts.astype(float))
