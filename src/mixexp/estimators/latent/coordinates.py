"""A column's place on the latent scale: its values as intervals or points there, and back again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from mixexp.columns import (
    Column,
    Continuous,
    Count,
    Levelled,
    Numeric,
    Ordered,
    Semicontinuous,
    Unordered,
    is_discrete,
    numbers_of,
)
from mixexp.core_cython.mixture.spec import FAR, Regressor
from mixexp.data import Data
from mixexp.estimate import Variable
from mixexp.estimators.latent.mean_table import MeanTable
from mixexp.scale import Scale, likeliest_scale
from mixexp.support.arrays import Booleans, Floats
from mixexp.support.errors import MixexpError


def _empty() -> Floats:
    return np.empty(0)


@dataclass(frozen=True, eq=False)
class Coordinate:
    """latent = (value on the line - shift) / unit, where a level's place on the line is its rank."""

    column: Column
    position: int
    """Among the data's columns."""

    shift: float = 0.0
    unit: float = 1.0

    knots: Floats = field(default_factory=_empty)
    knot_latents: Floats = field(default_factory=_empty)
    """If given, a discrete column's cut points are interpolated between these instead."""

    terms: int = 0
    """Regressors that it gives to later columns."""

    is_gate: bool = False
    """Whether it is a given column of experts, which depends on no other. An ordered one is then continuous."""

    step_ends: Floats = field(default_factory=_empty)
    """The last code of each step of a discrete regressor, but for the last step."""

    scores: Floats = field(default_factory=_empty)
    """A discrete regressor's value on each step, each category's dummy, or a continuous one's range."""

    score_knots: Floats = field(default_factory=_empty)
    """If given, a continuous regressor has its scores at these latents, and is interpolated between them."""

    scale_numbers: Floats = field(default_factory=_empty)
    """A numeric column's `Scale`, which gives its latent directly."""

    projection: Floats = field(default_factory=_empty)
    residual_range: Floats = field(default_factory=_empty)
    """If given, later columns see the score's residual on the earlier regressors; see `Regressor`."""

    @property
    def last_code(self) -> float:
        return self.column.size - 1 if isinstance(self.column, Levelled) else np.inf

    @cached_property
    def scale(self) -> Scale | None:
        return (
            Scale.from_numbers(self.column, self.scale_numbers) if isinstance(self.column, Numeric) else None
        )

    def to_latent(self, values: Floats) -> Floats:
        if self.scale:
            return self.scale.to_line(values)
        if self.knots.size:
            return _interpolate(values, self.knots, self.knot_latents)
        on_line = self.column.to_line(values) if isinstance(self.column, Continuous) else values
        return (on_line - self.shift) / self.unit

    def intervals(self, codes: Floats) -> tuple[Floats, Floats]:
        """The two ends of what each code says about the latent."""
        column = self.column
        if isinstance(column, Unordered):
            lower = upper = codes.clip(0, self.last_code)
        elif isinstance(column, Ordered | Count):
            lower = np.where(codes <= 0, -FAR, self.to_latent(codes - 0.5))
            upper = np.where(codes >= self.last_code, FAR, self.to_latent(codes + 0.5))
        elif self.scale:
            lower, upper = self.scale.intervals(codes)
            lower, upper = lower.clip(-FAR, FAR / 2), upper.clip(-FAR / 2, FAR)
        else:
            lower = upper = self.to_latent(codes).clip(-FAR / 2, FAR / 2)
            if isinstance(column, Semicontinuous):
                lower = np.where(codes <= column.bound, -FAR, lower)
        missing = np.isnan(codes)
        return np.where(missing, -FAR, lower), np.where(missing, FAR, upper)

    def codes(self, latents: Floats) -> Floats:
        """What is observed of these latents."""
        column = self.column
        if self.scale:
            values = self.scale.from_line(latents)
            return np.rint(values) if self.scale.column.whole else values
        if self.knots.size:
            values = _interpolate(latents, self.knot_latents, self.knots)
        else:
            values = latents * self.unit + self.shift
        if isinstance(column, Continuous):
            return column.from_line(values)
        if isinstance(column, Semicontinuous):
            return np.maximum(values, column.bound)
        return np.asarray(np.rint(values.clip(0, self.last_code)))

    def latent_ends(self, values: Floats) -> Floats:
        """Up to which the latent gives at most these values, which may lie anywhere."""
        column = self.column
        if is_discrete(column):
            return np.where(values < 0, -FAR, self.intervals(np.floor(values))[1])
        ends = self.to_latent(values).clip(-FAR, FAR)
        return np.where(values < column.bound, -FAR, ends) if isinstance(column, Semicontinuous) else ends

    def numbers(self, latents: Floats) -> Floats:
        """The values that these latents add to a mean."""
        return self.scale.near_values(latents) if self.scale else numbers_of(self.column, self.codes(latents))

    @cached_property
    def mean_table(self) -> MeanTable:
        return MeanTable(self.numbers)

    def log_jacobian(self, codes: Floats) -> Floats:
        """From the latent scale to the user's units; -inf for a value that the column cannot take."""
        column = self.column
        if self.scale:
            is_interval = self.scale.column.whole and np.less(*self.scale.intervals(codes))
            return np.where(is_interval, 0.0, self.scale.log_jacobian(codes))
        if isinstance(column, Continuous):
            return np.asarray(column.log_jacobian(codes) - np.log(self.unit) * ~np.isnan(codes))
        if isinstance(column, Semicontinuous):
            return np.where(codes < column.bound, -np.inf, -np.log(self.unit) * (codes > column.bound))
        return np.where((codes < 0) | (codes > self.last_code), -np.inf, 0.0)

    @cached_property
    def regressor(self) -> Regressor:
        if not self.terms:
            return Regressor()
        own = Regressor(self.terms, projection=self.projection, residual_clip=_pair(self.residual_range))
        if is_discrete(self.column):
            return replace(own, cuts=self.to_latent(self.step_ends + 0.5), scores=self.scores)
        if self.score_knots.size:
            return replace(own, cuts=self.score_knots, scores=self.scores)
        floor = self.scores[0] if isinstance(self.column, Semicontinuous) else -FAR
        return replace(own, clip=_pair(self.scores), floor=floor)

    def steps(self) -> tuple[Floats, Floats]:
        """The intervals on which a discrete column's regressors are constant. A continuous one gets its mean."""
        if isinstance(self.column, Unordered):
            return self.column.codes(), self.column.codes()
        if not is_discrete(self.column):
            return np.zeros(1), np.zeros(1)
        return np.append(-FAR, self.regressor.cuts), np.append(self.regressor.cuts, FAR)


def _pair(ends: Floats) -> tuple[float, float]:
    return (ends[0], ends[1]) if ends.size else (-FAR, FAR)


def _interpolate(x: Floats, knots: Floats, values: Floats) -> Floats:
    """Piecewise linear, and continued in a straight line beyond the ends."""
    piece = np.searchsorted(knots, x).clip(1, len(knots) - 1) - 1
    return np.asarray(values[piece] + (x - knots[piece]) * (np.diff(values) / np.diff(knots))[piece])


def stack_intervals(coordinates: Sequence[Coordinate], rows: Floats) -> tuple[Floats, Floats]:
    """Lower and upper ends, of shape (coordinate, row)."""
    lower, upper = np.empty((2, len(coordinates), len(rows)))
    for j, coordinate in enumerate(coordinates):
        lower[j], upper[j] = coordinate.intervals(rows[:, coordinate.position])
    return lower, upper


def missing_regressors(coordinates: Sequence[Coordinate], rows: Floats) -> Booleans:
    """Shape (coordinate, row): the missing values on which an observed column's mean depends."""
    needed = np.zeros((len(coordinates), len(rows)), dtype=bool)
    observed_later = np.zeros(len(rows), dtype=bool)
    for j, coordinate in reversed(list(enumerate(coordinates))):
        missing = np.isnan(rows[:, coordinate.position])
        needed[j] = missing & observed_later & (coordinate.terms > 0)
        observed_later |= ~missing & (not isinstance(coordinate.column, Unordered))
    return needed


def _moments(values: Floats, counts: Floats) -> tuple[float, float]:
    n = counts.sum()
    mean = counts @ values / n
    return float(mean), float(np.sqrt(counts @ (values - mean) ** 2 / max(n - 1, 1)))


def standardized(values: Floats, sample: Floats, counts: Floats) -> Floats:
    mean, sd = _moments(sample, counts)
    return (values - mean) / sd


def line_moments(data: Data, j: int) -> tuple[float, float]:
    """The sample mean and standard deviation of a column's observed values on the line."""
    column = data.columns[j]
    codes, counts = data.tally(j)
    if not is_discrete(column):
        if len(codes) < 2:
            raise MixexpError(
                f"Column '{column.name}' never varies, so it has no density. Leave it out or make it ordered."
            )
        return _moments(column.to_line(codes) if isinstance(column, Continuous) else codes, counts)
    if not len(codes):
        return 0.0, 1.0
    mean, sd = _moments(codes, counts)
    # No discrete column that varies has a smaller one.
    return mean, max(sd, counts.sum() ** -0.5)


def plain_coordinate(data: Data, j: int) -> Coordinate:
    """A column on a latent of about unit variance, with no regard to the other columns."""
    column = data.columns[j]
    if isinstance(column, Unordered):
        return Coordinate(column, j)
    moments = line_moments(data, j)
    if isinstance(column, Numeric):
        return Coordinate(column, j, scale_numbers=likeliest_scale(column, *data.tally(j)).numbers())
    return Coordinate(column, j, *moments)


def with_ordered_pairs(columns: Sequence[Column]) -> tuple[Column, ...]:
    """Two labels lose nothing by an order, and with it they get regressors of their own."""
    return tuple(
        Ordered(name=c.name, levels=c.levels) if isinstance(c, Unordered) and c.size <= 2 else c
        for c in columns
    )


def as_gate(column: Column) -> Column:
    return column if isinstance(column, Unordered) else Continuous(name=column.name)


NUMBERS = {"position": int, "shift": float, "unit": float, "terms": int, "is_gate": bool}
VECTORS = (
    "knots",
    "knot_latents",
    "step_ends",
    "scores",
    "score_knots",
    "scale_numbers",
    "projection",
    "residual_range",
)


def to_parameters(coordinates: Sequence[Coordinate]) -> dict[str, Variable]:
    """Arrays for a fit's file, in the model's order of columns. Vectors are padded with NaN."""
    parameters = {
        name: Variable(np.array([getattr(c, name) for c in coordinates]), ("column",)) for name in NUMBERS
    }
    for name in VECTORS:
        vectors = [getattr(coordinate, name) for coordinate in coordinates]
        if longest := max(map(len, vectors)):
            padded = [np.append(vector, np.full(longest - len(vector), np.nan)) for vector in vectors]
            parameters[name] = Variable(np.array(padded), ("column", f"{name}_index"))
    return parameters


def from_parameters(columns: Sequence[Column], parameters: Mapping[str, Variable]) -> list[Coordinate]:
    coordinates = []
    for j, position in enumerate(parameters["position"].values):
        numbers = {
            name: kind(parameters[name].values[j]) for name, kind in NUMBERS.items() if name in parameters
        }
        padded = {name: parameters[name].values[j] for name in VECTORS if name in parameters}
        vectors = {name: vector[~np.isnan(vector)] for name, vector in padded.items()}
        column = as_gate(columns[position]) if numbers.get("is_gate") else columns[position]
        coordinates.append(Coordinate(column, **numbers, **vectors))
    return coordinates
