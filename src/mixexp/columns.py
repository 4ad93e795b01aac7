"""Column kinds. A column owns its levels, its encoding and its Jacobian.

Inside the library a row is a vector of float *codes*: the rank from 0 of an ordered or unordered
level, the count itself, or the continuous value in the user's units. NaN is a missing value in data,
and a column summed out in a query.
"""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.special import expit

from mixexp.options.base import Options
from mixexp.support.arrays import Floats
from mixexp.support.errors import MixexpError, suggest

Level = bool | int | float | str


class BaseColumn(Options):
    name: str

    spelling: Annotated[str, Field(pattern=r"^(%(0\d{1,2})?\.\d{1,2}f|TRUE|true)$")] | None = None
    """How the user's file writes this column's values, where that is not the plain way: 1.00, 007 or TRUE."""

    missing: tuple[str, ...] = ()
    """Codes that the user declared to stand for a missing value. They do so in queries too."""


class Levelled(BaseColumn):
    """A column with a finite list of levels."""

    levels: tuple[Level, ...] = Field(min_length=1)

    labels: tuple[tuple[str, Level], ...] = ()
    """Stata's value labels, each with the level that it stands for."""

    @property
    def size(self) -> int:
        return len(self.levels)

    @property
    def has_numbers(self) -> bool:
        """Whether the levels are numbers rather than labels. False and true count as 0 and 1."""
        return not any(isinstance(level, str) for level in self.levels)

    def codes(self) -> Floats:
        return np.arange(self.size, dtype=float)


class Bins(Options):
    """The least, greatest and mean value that the data have in each bin."""

    lows: tuple[float, ...]
    highs: tuple[float, ...]
    means: tuple[float, ...]


class Ordered(Levelled):
    """Finitely many levels in order. A value's code is its level's rank from 0.

    Parameters
    ----------
    name : str
    levels : sequence of numbers or labels
    bins : Bins, optional
        Set when each level is the median of a range of values, and stands for all of them.
    inferred : bool, default False
        Set when the levels are just the numbers that a table held. A query may then give others.

    Examples
    --------
    >>> Ordered(name="grade", levels=("low", "mid", "high")).codes().tolist()
    [0.0, 1.0, 2.0]
    """

    kind: Literal["ordered"] = "ordered"
    bins: Bins | None = None
    inferred: bool = False


class Unordered(Levelled):
    """Labels without an order. A value's code is its level's position from 0.

    Parameters
    ----------
    name : str
    levels : sequence of numbers or labels

    Examples
    --------
    >>> Unordered(name="sector", levels=("farm", "mill")).size
    2
    """

    kind: Literal["unordered"] = "unordered"


class Count(BaseColumn):
    """0, 1, 2, ... with no last level. A value is its own code.

    Parameters
    ----------
    name : str
    inferred : bool, default False
        As for `Ordered`.

    Examples
    --------
    >>> is_discrete(Count(name="visits"))
    True
    """

    kind: Literal["count"] = "count"
    inferred: bool = False


class Continuous(BaseColumn):
    """A real number, which is its own code. Smoothers see a bounded one after a log or logit map.

    Parameters
    ----------
    name : str
    lower, upper : float, optional
        Values lie strictly between these.

    Examples
    --------
    >>> Continuous(name="share", lower=0, upper=1).to_line(np.array([0.5])).tolist()
    [0.0]
    """

    kind: Literal["continuous"] = "continuous"
    lower: float | None = None
    upper: float | None = None

    @model_validator(mode="after")
    def _bounds_are_in_order(self) -> Self:
        if self.lower is not None and self.upper is not None and self.lower >= self.upper:
            raise ValueError("the lower bound must be below the upper bound")
        return self

    def _log_gaps(self, values: Floats) -> tuple[Floats, Floats]:
        """Log distances to the two bounds: zero where there is no bound, -inf at or beyond one."""
        none = values * 0.0
        with np.errstate(divide="ignore"):
            below = none if self.lower is None else np.log(np.maximum(values - self.lower, 0))
            above = none if self.upper is None else np.log(np.maximum(self.upper - values, 0))
        return below, above

    def to_line(self, values: Floats) -> Floats:
        """The increasing map onto the real line. Values at or beyond a bound go to ±inf."""
        if self.lower is None and self.upper is None:
            return values
        below, above = self._log_gaps(values)
        return below - above

    def from_line(self, mapped: Floats) -> Floats:
        if self.lower is None:
            return mapped if self.upper is None else self.upper - np.exp(-mapped)
        if self.upper is None:
            return self.lower + np.exp(mapped)
        return np.asarray(self.lower + (self.upper - self.lower) * expit(mapped))

    def log_jacobian(self, values: Floats) -> Floats:
        """What a log density on the line gains in the user's units: 0 at NaN, -inf out of bounds."""
        total = -np.add(*self._log_gaps(values))
        if self.lower is not None and self.upper is not None:
            total += np.log(self.upper - self.lower)
        return np.nan_to_num(total, nan=0.0, posinf=-np.inf)


class Semicontinuous(BaseColumn):
    """A point mass at a bound and a density above it. A value is its own code.

    Parameters
    ----------
    name : str
    bound : float, default 0

    Examples
    --------
    >>> is_discrete(Semicontinuous(name="hours"))
    False
    """

    kind: Literal["semicontinuous"] = "semicontinuous"
    bound: float = 0.0


class Numeric(BaseColumn):
    """Numbers as a table holds them: point masses at heavily tied values, and a density elsewhere.

    A value is its own code. Estimators learn a map from it to the real line.

    Parameters
    ----------
    name : str
    lower, upper : float, optional
        No value lies beyond these.
    atoms : sequence of float, optional
        The values that have a probability of their own, in rising order.
    whole : bool, default False
        Each whole number stands for the unit cell around it, so it has a probability.

    Examples
    --------
    >>> atoms_of(Numeric(name="share", lower=0, upper=1, atoms=(1,))).tolist()
    [1.0]
    """

    kind: Literal["numeric"] = "numeric"
    lower: float | None = None
    upper: float | None = None
    atoms: tuple[float, ...] = ()
    whole: bool = False

    @property
    def bounds(self) -> tuple[float, float]:
        """Of the values before any rounding."""
        lower, upper = (
            -np.inf if self.lower is None else self.lower,
            np.inf if self.upper is None else self.upper,
        )
        return lower - self.whole / 2, upper + self.whole / 2


Column = Annotated[
    Ordered | Unordered | Count | Continuous | Semicontinuous | Numeric, Field(discriminator="kind")
]


def is_discrete(column: Column) -> bool:
    return isinstance(column, Levelled | Count)


def is_whole(column: Column) -> bool:
    """Whether its codes are whole numbers that stand for themselves."""
    return isinstance(column, Count) or (isinstance(column, Numeric) and column.whole)


def atoms_of(column: Column) -> Floats:
    """The values at which a column with a density has a point mass."""
    if isinstance(column, Semicontinuous):
        return np.array([column.bound])
    return np.array(column.atoms if isinstance(column, Numeric) else (), dtype=float)


def bins_of(column: Column) -> Bins | None:
    return column.bins if isinstance(column, Ordered) else None


def numbers_of(column: Column, codes: Floats) -> Floats:
    """The values that codes stand for: a bin's mean, and for labels the codes themselves."""
    if not (isinstance(column, Levelled) and column.has_numbers):
        return codes
    levels = np.array([*(bins.means if (bins := bins_of(column)) else column.levels), np.nan], float)
    return np.asarray(levels[np.nan_to_num(codes, nan=-1).astype(int)])


def positions(columns: Sequence[Column], names: Sequence[str]) -> list[int]:
    """Where the named columns stand."""
    known = [column.name for column in columns]
    for name in names:
        if name not in known:
            raise MixexpError(f"There is no column '{name}'. {suggest(name, known)}")
    return [known.index(name) for name in names]
