"""What a user asks of `predict`, checked against what was fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mixexp.columns import Column, Levelled, Unordered, positions
from mixexp.density import Density, conditional_at
from mixexp.support.errors import MixexpError
from mixexp.tables.raw_column import match_name

Names = str | Sequence[str] | None
"""One column, several with commas between them, or a list."""


def split_names(names: Names, known: Sequence[str]) -> list[str]:
    """A list of names, spelt as the known ones are."""
    texts = [str(names)] if isinstance(names, str | int) else [str(name) for name in names or []]
    parts = [part for text in texts for part in ([text] if text in known else text.split(","))]
    return [match_name(part, known) or part for part in parts if part.strip()]


def find_columns(columns: Sequence[Column], target: Names, given: Names) -> tuple[list[int], list[int]]:
    known = [column.name for column in columns]
    targets, others = (positions(columns, split_names(names, known)) for names in (target, given))
    if len({*targets, *others}) < len(targets) + len(others):
        raise MixexpError("A column stands twice among the target and given columns. Name each one once.")
    if others and not targets:
        raise MixexpError("Given columns need a target: the column whose distribution you want.")
    return targets, others


@dataclass(frozen=True)
class Request:
    targets: list[int]
    """Empty for the joint probability of whichever columns the rows have."""
    given: list[int]
    mean: bool
    quantiles: list[float]
    interval: float
    draws: bool
    cdf: bool

    @classmethod
    def ask(
        cls,
        density: Density,
        target: Names = None,
        given: Names = None,
        mean: bool = False,
        quantiles: float | Sequence[float] = (),
        interval: float = 0.9,
        draws: bool = False,
        cdf: bool = False,
    ) -> "Request":
        if (only := density.only) and not split_names(target, []):
            target = only.target
        targets, others = find_columns(density.columns, target, given)
        if only:
            others = positions(density.columns, only.given) if given is None else others
            if len(targets) != 1 or not only.matches(conditional_at(density.columns, targets + others)):
                raise MixexpError(
                    f"This fit is of one conditional distribution, so it answers only for the target {only}. "
                    "For other questions, fit all columns, without a target."
                )
        request = cls(targets, others, mean, np.ravel(quantiles).tolist(), interval, draws, cdf)
        request._check(density.columns)
        return request

    @property
    def is_summary(self) -> bool:
        return self.mean or bool(self.quantiles)

    def _check(self, columns: Sequence[Column]) -> None:
        if not all(0 < share < 1 for share in [self.interval, *self.quantiles]):
            raise MixexpError("The interval and the quantiles must be numbers between 0 and 1, such as 0.9.")
        if not (self.is_summary or self.cdf):
            return
        if len(self.targets) != 1 or self.mean + bool(self.quantiles) + self.cdf > 1:
            raise MixexpError("Ask for either the mean, quantiles or the CDF, of one target column.")
        column = columns[self.targets[0]]
        if (
            self.cdf
            and isinstance(column, Levelled)
            and column.has_numbers
            and (np.diff(np.array(column.levels, float)) < 0).any()
        ):
            raise MixexpError(
                f"The levels of '{column.name}' do not rise with their numbers, so its CDF could mean two things. "
                "Ask for their probabilities, or fit it with its levels in rising order."
            )
        has_labels = isinstance(column, Levelled) and not column.has_numbers
        if (self.mean and has_labels) or (isinstance(column, Unordered) and column.size > 2):
            raise MixexpError(
                f"'{column.name}' holds labels, which have no {'mean' if self.mean else 'order'}. "
                "Ask for their probabilities instead."
            )
