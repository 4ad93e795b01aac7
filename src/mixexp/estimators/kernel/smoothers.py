"""One-dimensional kernels, all of the form k(x, X) = exp(height(X) - rate · distance(x, X)).

A column has one smoother. One with atoms has two: which atom a value is at, if any, and else where it is.
The search for bandwidths moves `width`, which is the log of the kernel's variance up to a constant.
Methods broadcast over their arguments.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, roots_hermitenorm

from mixexp.columns import Continuous, Count, Numeric, Ordered, Semicontinuous, Unordered, atoms_of
from mixexp.core_cython.kernel_sums import Distance
from mixexp.data import Data
from mixexp.scale import Scale
from mixexp.support.arrays import Floats
from mixexp.support.errors import MixexpError

# Beyond these widths a kernel is a spike, or flat, to about ten digits.
NARROWEST = -25.0
FLAT_MARGIN = 25.0
HERMITE_NODES = 40
WIDE_CELL = 0.02


@dataclass(frozen=True, eq=False)
class Smoother(ABC):
    column: int
    name: str

    @property
    @abstractmethod
    def kind(self) -> int:
        """Its `Distance`."""

    def centres(self, codes: Floats) -> Floats:
        """Where observations lie on this smoother's axis."""
        return codes

    def points(self, codes: Floats) -> Floats:
        """Where queries lie on this smoother's axis; NaN where it has no say."""
        return self.centres(codes)

    def log_jacobian(self, codes: Floats) -> Floats:
        """From this smoother's axis to the user's units: 0 where it has no say, -inf off the support."""
        return self.log_tilt(self.points(codes))

    def log_tilt(self, points: Floats) -> Floats:
        """A factor of the kernel that depends on the query alone."""
        return np.zeros(points.shape)

    def codes(self, drawn: Floats) -> Floats:
        """Of what `draw` gave. NaN leaves the value to the column's next smoother."""
        return drawn

    def narrowest(self, centres: Floats) -> float:
        return NARROWEST

    def rate(self, width: Floats) -> Floats:
        # A two-sided geometric kernel has variance 2λ / (1 - λ)², with λ = exp(-rate).
        return 2 * np.arcsinh(np.exp(-width / 2) / math.sqrt(2))

    def bandwidth(self, rate: float) -> float:
        """λ or h."""
        return math.exp(-rate)

    def reported_bandwidth(self, rate: float) -> float:
        return self.bandwidth(rate)

    def rate_of(self, bandwidth: float) -> float:
        self._require_at_most(bandwidth, 1)
        return max(-math.log(max(bandwidth, 1e-300)), 1e-100)

    def _require_at_most(self, bandwidth: float, most: float) -> None:
        if bandwidth > most:
            raise MixexpError(
                f"The bandwidth of '{self.name}' must be from 0 to {most:g}, not {bandwidth:g}."
            )

    def log_kernel(self, rate: Floats, points: Floats, centres: Floats) -> Floats:
        return self.height(rate, centres) - rate * self.distance(points, centres)

    @abstractmethod
    def distance(self, points: Floats, centres: Floats) -> Floats: ...

    @abstractmethod
    def height(self, rate: Floats, centres: Floats) -> Floats:
        """The log of a kernel at its own centre."""

    def overlap(self, rate: Floats, first: Floats, second: Floats) -> Floats:
        """The sum or integral over x of exp(-rate · (distance(x, first) + distance(x, second)))."""
        raise NotImplementedError

    @abstractmethod
    def draw(self, rate: float, centres: Floats, rng: np.random.Generator) -> Floats:
        """A code from the kernel of each centre."""


@dataclass(frozen=True, eq=False)
class Geometric(Smoother):
    """λ^distance on the integers from `lowest` to `highest`: Li and Racine's kernel if those are infinite."""

    lowest: float = -np.inf
    highest: float = np.inf
    values: Floats | None = None
    """The levels' own numbers, where distances are not in ranks."""

    kind = Distance.ABSOLUTE

    def centres(self, codes: Floats) -> Floats:
        if self.values is None:
            return codes
        return np.asarray(np.interp(codes, np.arange(len(self.values)), self.values) + 0 * codes)

    def distance(self, points: Floats, centres: Floats) -> Floats:
        return np.abs(points - centres)

    def height(self, rate: Floats, centres: Floats) -> Floats:
        return -np.log1p(_side(rate, centres - self.lowest) + _side(rate, self.highest - centres))

    def overlap(self, rate: Floats, first: Floats, second: Floats) -> Floats:
        low, high = np.minimum(first, second), np.maximum(first, second)
        outside = _side(2 * rate, low - self.lowest) + _side(2 * rate, self.highest - high)
        return np.asarray(np.exp(-rate * (high - low)) * (high - low + 1 + outside))

    def draw(self, rate: float, centres: Floats, rng: np.random.Generator) -> Floats:
        if np.isinf(self.lowest):
            raise MixexpError(
                f"With `normalize: false` the kernel puts mass outside the levels of '{self.name}', "
                "so it cannot simulate rows. Fit it without that option."
            )
        below, above = centres - self.lowest, self.highest - centres
        left, right = _side(rate, below), _side(rate, above)
        choice = rng.random(len(centres)) * (left + 1 + right)
        direction = np.select([choice < left, choice > left + 1], [-1.0, 1.0])
        room = np.where(direction < 0, below, above)
        steps = np.floor(-np.log1p(rng.random(len(centres)) * np.expm1(-rate * room)) / rate) + 1
        return np.asarray(centres + direction * np.minimum(steps, room))


def _side(rate: Floats | float, steps: Floats) -> Floats:
    """λ + λ² + ... + λ^steps."""
    return np.asarray(np.exp(-rate) * np.expm1(-rate * steps) / np.expm1(-rate))


@dataclass(frozen=True, eq=False)
class Matching(Smoother):
    """Aitchison and Aitken's kernel: 1 - λ at the centre, and λ shared by the `others` levels."""

    others: int

    kind = Distance.UNEQUAL

    def bandwidth(self, rate: float) -> float:
        odds = self.others * math.exp(-rate)
        return odds / (1 + odds)

    def rate_of(self, bandwidth: float) -> float:
        self._require_at_most(bandwidth, self.others / (self.others + 1))
        return super().rate_of(bandwidth and min(1, bandwidth / (1 - bandwidth) / self.others))

    def distance(self, points: Floats, centres: Floats) -> Floats:
        return np.where(points == centres, 0.0, 1.0)

    def height(self, rate: Floats, centres: Floats) -> Floats:
        return np.asarray(0 * centres - np.log1p(self.others * np.exp(-rate)))

    def overlap(self, rate: Floats, first: Floats, second: Floats) -> Floats:
        away = np.exp(-rate)
        return np.asarray((self.others - 1) * away**2 + np.where(first == second, 1 + away**2, 2 * away))

    def draw(self, rate: float, centres: Floats, rng: np.random.Generator) -> Floats:
        moves = rng.random(len(centres)) < self.bandwidth(rate)
        return (centres + moves * np.ceil(rng.random(len(centres)) * self.others)) % (self.others + 1)


@dataclass(frozen=True, eq=False)
class WhichAtom(Matching):
    """The position of a value among its column's atoms, or their number if it is none of them."""

    atoms: Floats

    def centres(self, codes: Floats) -> Floats:
        return (
            np.where(np.isin(codes, self.atoms), np.searchsorted(self.atoms, codes), self.others) + 0 * codes
        )

    def codes(self, drawn: Floats) -> Floats:
        return np.asarray(np.append(self.atoms, np.nan)[drawn.astype(int)])


@dataclass(frozen=True, eq=False)
class Gaussian(Smoother):
    """The normal kernel on a column's line, in standard deviations of the sample."""

    line: Continuous | Scale
    scale: float

    kind = Distance.SQUARED

    def centres(self, codes: Floats) -> Floats:
        return self.line.to_line(codes) / self.scale

    def log_jacobian(self, codes: Floats) -> Floats:
        return self.line.log_jacobian(codes) - math.log(self.scale) * ~np.isnan(codes)

    def narrowest(self, centres: Floats) -> float:
        # Ties would drive h to zero. At half the usual gap, a rounded column's density is still smooth.
        gaps = np.diff(np.unique(centres))
        return 2 * math.log(np.median(gaps) / 2) if len(gaps) else 0.0

    def rate(self, width: Floats) -> Floats:
        return np.exp(-width) / 2

    def bandwidth(self, rate: float) -> float:
        return self.scale / math.sqrt(2 * rate)

    def rate_of(self, bandwidth: float) -> float:
        if not 1e-100 < bandwidth / self.scale < 1e100:
            raise MixexpError(f"The bandwidth of '{self.name}' must be above 0, and near its own scale.")
        return (self.scale / bandwidth) ** 2 / 2

    def distance(self, points: Floats, centres: Floats) -> Floats:
        return np.square(points - centres)

    def height(self, rate: Floats, centres: Floats) -> Floats:
        return np.log(rate / np.pi) / 2 + 0 * centres

    def overlap(self, rate: Floats, first: Floats, second: Floats) -> Floats:
        return np.asarray(np.exp(-rate / 2 * self.distance(first, second)) * np.sqrt(np.pi / 2 / rate))

    def draw(self, rate: float, centres: Floats, rng: np.random.Generator) -> Floats:
        return self.line.from_line(rng.normal(centres * self.scale, self.bandwidth(rate)))

    def means(self, rate: float, centres: Floats) -> Floats:
        """Of each centre's kernel, in the user's units."""
        nodes, weights = roots_hermitenorm(HERMITE_NODES)
        moves = zip(self.bandwidth(rate) * nodes, weights / weights.sum(), strict=True)
        return np.asarray(sum(share * self.line.from_line(centres * self.scale + by) for by, share in moves))

    def cdf(self, rate: float, codes: Floats, centres: Floats) -> Floats:
        return np.asarray(ndtr((self.centres(codes) - centres) * math.sqrt(2 * rate)))


@dataclass(frozen=True, eq=False)
class Excess(Gaussian):
    """How far a semicontinuous value is above its bound: the normal kernel, cut off there."""

    bound: float

    def centres(self, codes: Floats) -> Floats:
        return (codes - self.bound) / self.scale

    def points(self, codes: Floats) -> Floats:
        return np.where(codes > self.bound, self.centres(codes), np.nan)

    def log_jacobian(self, codes: Floats) -> Floats:
        return np.select([codes > self.bound, codes < self.bound], [-math.log(self.scale), -np.inf])

    def height(self, rate: Floats, centres: Floats) -> Floats:
        return np.asarray(super().height(rate, centres) - log_ndtr(centres * np.sqrt(2 * rate)))

    def overlap(self, rate: Floats, first: Floats, second: Floats) -> Floats:
        return np.asarray(super().overlap(rate, first, second) * ndtr((first + second) * np.sqrt(rate)))

    def draw(self, rate: float, centres: Floats, rng: np.random.Generator) -> Floats:
        sd = 1 / math.sqrt(2 * rate)
        excess = centres - sd * ndtri((1 - rng.random(len(centres))) * ndtr(centres / sd))
        return np.asarray(self.bound + self.scale * excess)

    def means(self, rate: float, centres: Floats) -> Floats:
        at_bound = np.exp(self.log_kernel(np.array(rate), np.zeros(()), centres))
        return np.asarray(self.bound + self.scale * (centres + at_bound / (2 * rate)))

    def cdf(self, rate: float, codes: Floats, centres: Floats) -> Floats:
        cut_off = super().cdf(rate, np.array(self.bound), centres)
        return np.asarray((super().cdf(rate, codes, centres) - cut_off).clip(min=0) / (1 - cut_off))


@dataclass(frozen=True, eq=False)
class OffAtoms(Gaussian):
    """The normal kernel on a numeric column's scale, for the values that are no atom."""

    line: Scale
    reach: tuple[float, float]
    """Where the data end on the line. An atom at a bound, which is infinitely far, stands there instead."""

    grain: float
    """The widest gap between neighbours that are both tied. A narrower kernel would put a spike on each."""

    shrinkage: float = 1.0
    """Multiplies the centres."""

    cells: tuple[Floats, Floats] | None = None
    """Whole numbers with wide cells, and the log of what turns the density at each into its probability."""

    @classmethod
    def of(cls, data: Data, j: int, scale: Scale) -> Self:
        line, (values, counts) = scale.off_atoms(), data.tally(j)
        places, is_free = line.to_line(values), ~np.isin(values, line.atoms)
        is_tied = counts[is_free] > 2
        grain = np.diff(places[is_free])[is_tied[1:] & is_tied[:-1]].max(initial=0)
        places = places[np.isfinite(places)]
        return cls(j, line.column.name, line, 1.0, (places.min(initial=0), places.max(initial=0)), grain)

    def centres(self, codes: Floats) -> Floats:
        return np.asarray(self.shrinkage * self.line.to_line(codes).clip(*self.reach))

    def points(self, codes: Floats) -> Floats:
        return np.where(np.isin(codes, self.line.atoms), np.nan, self.line.to_line(codes))

    def log_jacobian(self, codes: Floats) -> Floats:
        total = self.line.log_jacobian(codes)
        if self.cells:
            is_listed = np.isin(codes, self.cells[0])
            total[is_listed] += self.cells[1][np.searchsorted(self.cells[0], codes[is_listed])]
        return total

    def wide_cells(self) -> Floats:
        values = np.setdiff1d(np.rint(self.line.from_line(np.arange(-4, 4, WIDE_CELL))), self.line.atoms)
        lower, upper = self.line.intervals(values)
        return np.asarray(values[upper > lower + WIDE_CELL])

    def narrowest(self, centres: Floats) -> float:
        return max(super().narrowest(centres), 2 * math.log(0.6 * self.grain) if self.grain else NARROWEST)

    def reported_bandwidth(self, rate: float) -> float:
        """In the user's units, at the middle of the scale."""
        return float(np.ptp(self.line.from_line(self.bandwidth(rate) * np.array([-0.5, 0.5]))))

    def means(self, rate: float, centres: Floats) -> Floats:
        return self.line.means(centres, self.bandwidth(rate))

    def cdf(self, rate: float, codes: Floats, centres: Floats) -> Floats:
        return np.asarray(ndtr((self.line.to_line(codes) - centres) * math.sqrt(2 * rate)))


def smoothers_of(data: Data, normalize: bool, scales: Mapping[int, Scale]) -> list[Smoother]:
    """`scales` has one for each numeric column, by position."""
    smoothers: list[Smoother] = []
    for j, column in enumerate(data.columns):
        name = column.name
        match column:
            case Ordered() if normalize:
                smoothers.append(Geometric(j, name, 0, column.size - 1))
            case Ordered():
                whole = all(not isinstance(level, str) and level % 1 == 0 for level in column.levels)
                smoothers.append(Geometric(j, name, values=np.array(column.levels, float) if whole else None))
            case Count():
                smoothers.append(Geometric(j, name, 0 if normalize else -np.inf))
            case Unordered():
                smoothers.append(Matching(j, name, column.size - 1))
            case Continuous():
                scale = spread(column.to_line(data.rows[:, j]), data)
                if not scale:
                    raise MixexpError(f"'{name}' never varies, so it has no density. Leave that column out.")
                smoothers.append(Gaussian(j, name, column, scale))
            case Semicontinuous():
                scale = spread(data.rows[:, j], data) or 1.0
                smoothers.append(WhichAtom(j, f"{name}>bound", 1, atoms_of(column)))
                smoothers.append(Excess(j, name, Continuous(name=name), scale, column.bound))
            case Numeric():
                if column.atoms:
                    smoothers.append(WhichAtom(j, f"{name}=atom", len(column.atoms), atoms_of(column)))
                smoothers.append(OffAtoms.of(data, j, scales[j]))
    return smoothers


def spread(values: Floats, data: Data) -> float:
    """The standard deviation of a value for each distinct row, missing ones left out."""
    seen = ~np.isnan(values)
    values, counts = values[seen] - values[seen][0], data.counts[seen]
    return math.sqrt(np.average(np.square(values - np.average(values, weights=counts)), weights=counts))
