"""Maps from a numeric column onto the real line, under which a tied value is an interval.

A `Scale` is a rough distribution F of the column, and a value x stands at Φ⁻¹(F(x)). F has the column's atoms,
and otherwise is a normal on a `Bend` of the values, cut off at the column's bounds. Estimators mend the rest.
A whole number is the interval of its unit cell, and the cell of an atom holds nothing else.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from mixexp.columns import Numeric, atoms_of
from mixexp.support.arrays import Floats, Integers

# Scales are fitted to so many evenly spaced groups of a column's values.
MAX_VALUES = 1000
# The straight line is given up only for this much log likelihood.
EVIDENCE_NEEDED = 2.0
# Φ underflows soon after.
FARTHEST = 36.0
# A narrower cell is a point, whose density is its probability to seven digits.
NARROWEST_CELL = 1e-3
NODES = np.linspace(-5, 5, 81)
WEIGHTS = np.exp(-(NODES**2) / 2) / np.exp(-(NODES**2) / 2).sum()


class Bend(NamedTuple):
    """asinh((x - origin) / width), which is straight within the width and logarithmic far beyond it.

    It goes straight on outside the data's range, from `low` to `high`, so that means stay finite.
    """

    origin: float
    width: float
    low: float
    high: float

    def slope(self, values: Floats) -> Floats:
        return np.asarray(1 / np.hypot(self.width, np.clip(values, self.low, self.high) - self.origin))

    def to_line(self, values: Floats) -> Floats:
        inside = np.clip(values, self.low, self.high)
        return np.asarray(
            np.arcsinh((inside - self.origin) / self.width) + (values - inside) * self.slope(inside)
        )

    def from_line(self, mapped: Floats) -> Floats:
        inside = np.clip(mapped, *self.to_line(np.array([self.low, self.high])))
        values = self.origin + self.width * np.sinh(inside)
        return np.asarray(values + (mapped - inside) / self.slope(values))


def bends(values: Floats) -> Iterator[Bend]:
    """For sorted distinct values: straight; then for two long tails, for one on either side, and from zero."""
    low, first, median, third, high = np.quantile(values, [0, 0.25, 0.5, 0.75, 1])
    tried = [(median, 1e4 * (high - low))]
    tried += [(median, share * (third - first)) for share in (0.25, 1)]
    tried += [(end, share * abs(median - end)) for end in (low, high) for share in (0.1, 0.4, 1.5)]
    tried += [(0.0, share * np.median(np.abs(values))) for share in (0.003, 0.1, 0.5)]
    return (Bend(origin, width, low, high) for origin, width in tried if width > 0)


@dataclass(frozen=True, eq=False)
class Scale:
    column: Numeric
    bend: Bend
    centre: float
    spread: float
    """Of the normal on the bent values."""

    masses: Floats
    """Of the column's atoms."""

    @classmethod
    def from_numbers(cls, column: Numeric, numbers: Floats) -> Self:
        centre, spread = numbers[4:6].tolist()
        return cls(column, Bend(*numbers[:4].tolist()), centre, spread, numbers[6 : 6 + len(column.atoms)])

    def numbers(self) -> Floats:
        return np.array([*self.bend, self.centre, self.spread, *self.masses])

    def off_atoms(self) -> Self:
        return replace(self, masses=0 * self.masses)

    @cached_property
    def atoms(self) -> Floats:
        return atoms_of(self.column)

    def _standard(self, values: Floats) -> Floats:
        return (self.bend.to_line(_closed_up(self.column, values)) - self.centre) / self.spread

    @cached_property
    def _ends(self) -> Floats:
        return self._standard(np.array(self.column.bounds))

    @property
    def cut_off(self) -> float:
        """The normal's mass beyond the bounds."""
        return float(ndtr(self._ends[0]) + ndtr(-self._ends[1]))

    @cached_property
    def _height(self) -> float:
        """The density off the atoms, as a multiple of the normal's."""
        return float((1 - self.masses.sum()) / (1 - self.cut_off))

    @cached_property
    def _beside(self) -> tuple[Floats, Floats]:
        """The mass of the atoms below and above each stretch between them."""
        return np.append(0, self.masses.cumsum()), np.append(self.masses[::-1].cumsum()[::-1], 0)

    def _place(self, z: Floats, stretch: Integers) -> Floats:
        """Φ⁻¹(F), from the nearer tail so that no digits are lost."""
        if not (self.atoms.size or self.cut_off):
            return z
        z, tails = z.clip(*self._ends), []
        with np.errstate(divide="ignore", invalid="ignore"):
            for sign, end, beside in zip((1, -1), self._ends, self._beside, strict=True):
                own = log_ndtr(sign * z)
                own += np.log(-np.expm1(np.fmin(log_ndtr(sign * end) - own, 0)) * self._height)
                tails.append(np.logaddexp(np.log(beside[stretch]), own))
        return np.asarray(np.sign(tails[1] - tails[0]) * ndtri_exp(np.minimum(*tails)))

    @cached_property
    def atom_edges(self) -> tuple[Floats, Floats]:
        z, each = self._standard(self.atoms), np.arange(len(self.atoms))
        return self._place(z, each), self._place(z, each + 1)

    def to_line(self, values: Floats) -> Floats:
        """The increasing map. An atom goes to the upper end of its interval, and what is out of bounds to ±inf."""
        return self._place(self._standard(values), np.searchsorted(self.atoms, values, side="right"))

    def intervals(self, values: Floats) -> tuple[Floats, Floats]:
        upper = self.to_line(values)
        lower, is_atom = upper.copy(), np.isin(values, self.atoms)
        lower[is_atom] = self.atom_edges[0][np.searchsorted(self.atoms, values[is_atom])]
        if self.column.whole:
            below, above = self.to_line(values - 0.5), self.to_line(values + 0.5)
            is_cell = (values == np.floor(values)) & (above > below + NARROWEST_CELL) & ~is_atom
            lower[is_cell], upper[is_cell] = below[is_cell], above[is_cell]
        return lower, upper

    def from_line(self, mapped: Floats) -> Floats:
        stretch = np.searchsorted(self.atom_edges[1], mapped)
        z = mapped
        if self.atoms.size or self.cut_off:
            sign = np.where(mapped > 0, -1.0, 1.0)
            beside = np.where(sign > 0, self._beside[0][stretch], self._beside[1][stretch])
            cut_off = np.where(sign > 0, ndtr(self._ends[0]), ndtr(-self._ends[1]))
            tail = (ndtr(-np.abs(mapped).clip(max=FARTHEST)) - beside) / self._height + cut_off
            z = sign * ndtri(tail.clip(1e-300, 1 - 1e-16))
        ends = np.concatenate([self.column.bounds[:1], self.atoms, self.column.bounds[1:]])
        values = self.bend.from_line(self.centre + self.spread * z) - self.column.whole * (
            len(self.atoms) - stretch
        )
        values = values.clip(ends[stretch], ends[stretch + 1])
        return np.where(mapped >= np.append(self.atom_edges[0], np.inf)[stretch], ends[stretch + 1], values)

    def means(self, centres: Floats, sd: Floats | float) -> Floats:
        """The mean value under each of some normals on the line, by the trapezoid rule, since the map has kinks."""
        total = np.zeros(np.broadcast(centres, sd).shape)
        for node, weight in zip(NODES, WEIGHTS, strict=True):
            total += weight * np.interp(centres + sd * node, *self._table)
        return total

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        edges = np.concatenate(self.atom_edges)
        mapped = np.union1d(
            np.sinh(np.linspace(-1, 1, 4001) * np.arcsinh(FARTHEST)), edges[np.isfinite(edges)]
        )
        return mapped, self.from_line(mapped)

    def log_density(self, values: Floats) -> Floats:
        """Of F off its atoms, up to the constant of a normal density."""
        slope = self.bend.slope(_closed_up(self.column, values)) * self._height / self.spread
        return np.asarray(np.log(slope) - self._standard(values) ** 2 / 2)

    def log_jacobian(self, values: Floats) -> Floats:
        """What a log density on the line gains in the user's units: 0 at NaN and atoms, -inf out of bounds."""
        lower, upper = self.column.bounds
        mapped = self.to_line(values)
        with np.errstate(invalid="ignore", over="ignore"):
            total = self.log_density(values) + mapped**2 / 2
        # Far out those two cancel, digits and all, and the map is as steep as the bend.
        total = np.where(np.abs(mapped) > 1e4, np.log(self.bend.slope(values) / self.spread), total)
        total[(values <= lower) | (values >= upper) | np.isinf(mapped)] = -np.inf
        total[self.column.whole & np.isin(np.rint(values), self.atoms)] = -np.inf
        total[np.isnan(values) | np.isin(values, self.atoms)] = 0
        return total


def _closed_up(column: Numeric, values: Floats) -> Floats:
    """Whole numbers with the cells of atoms taken out, so that the values below each one move up."""
    if not (column.whole and column.atoms):
        return values
    edges, above = np.add.outer(column.atoms, [-0.5, 0.5]), np.arange(len(column.atoms), 0.0, -1)
    return np.asarray(values + np.interp(values, edges.ravel(), np.add.outer(above, [0, -1]).ravel()))


def scales(column: Numeric, values: Floats, counts: Floats) -> list[tuple[Scale, float]]:
    """A scale for each bend, with its log likelihood, best first. `values` are distinct and sorted."""
    atoms = atoms_of(column)
    is_atom = np.isin(values, atoms)
    # Half a row each, since a part of the sample may lack an atom, or all else.
    masses = ((atoms[:, None] == values[is_atom]) @ counts[is_atom] + 0.5) / (
        counts.sum() + (len(atoms) + 1) / 2
    )
    # An atom at a bound holds what was censored there, so it counts toward the others' ranks.
    closed = _closed_up(column, values)
    ranked = counts * (~is_atom | np.isin(closed, _closed_up(column, np.array(column.bounds))))
    normal_scores = ndtri((ranked.cumsum() - ranked / 2) / max(ranked.sum(), 1))
    free = np.flatnonzero(~is_atom)
    starts = np.arange(0, len(free), 1 + len(free) // MAX_VALUES)
    weights = np.add.reduceat(counts[free], starts) if len(free) else np.empty(0)
    free = free[(starts + np.append(starts, len(free))[1:]) // 2]
    fitted = []
    for bend in bends(values):
        everywhere = bend.to_line(values)
        centre, spread = everywhere.mean(), everywhere.std()
        if len(free) > 2:
            slope, centre = np.polyfit(normal_scores[free], bend.to_line(closed[free]), 1, w=np.sqrt(weights))
            spread = max(slope, spread / 2)
        scale = Scale(column, bend, float(centre), float(spread), masses)
        # A normal that a bound cuts short is wider than the values that are left.
        fitted += [scale, replace(scale, spread=3 * scale.spread)] if scale.cut_off > 0.01 else [scale]
    evidence = [
        float(weights @ scale.log_density(values[free])) + EVIDENCE_NEEDED * (scale.bend is fitted[0].bend)
        for scale in fitted
    ]
    return sorted(zip(fitted, evidence, strict=True), key=lambda pair: -pair[1])
