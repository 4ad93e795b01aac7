"""Maps from a numeric column onto the real line, under which a tied value is an interval.

A `Scale` is a rough distribution F of the column, and a value x stands at Φ⁻¹(F(x)). F has the column's atoms,
and the share of each stretch between them and the bounds. Within a stretch it has the shape of a normal on a
`Bend` of the values. Estimators mend the rest.
A whole number is the interval of its unit cell, and the cell of an atom holds nothing else.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_ndtr, ndtr, ndtri, ndtri_exp

from mixexp.columns import Numeric, atoms_of
from mixexp.support.arrays import Floats, Integers, normalized
from mixexp.support.shrinkage import shrunk_shares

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

    shares: Floats
    """Of the first stretch, the first atom, the stretch after it, and so on."""

    @classmethod
    def from_numbers(cls, column: Numeric, numbers: Floats) -> Self:
        centre, spread = numbers[4:6].tolist()
        return cls(column, Bend(*numbers[:4].tolist()), centre, spread, numbers[6:])

    def numbers(self) -> Floats:
        return np.array([*self.bend, self.centre, self.spread, *self.shares])

    def off_atoms(self) -> Self:
        shares = self.shares * (np.arange(len(self.shares)) % 2 == 0)
        return replace(self, shares=shares / shares.sum())

    @cached_property
    def atoms(self) -> Floats:
        return atoms_of(self.column)

    def _standard(self, values: Floats) -> Floats:
        return (self.bend.to_line(_closed_up(self.column, values)) - self.centre) / self.spread

    @cached_property
    def _ends(self) -> Floats:
        """Of the stretches."""
        return np.concatenate([self.column.bounds[:1], self.atoms, self.column.bounds[1:]])

    @cached_property
    def _standard_ends(self) -> Floats:
        return np.maximum.accumulate(self._standard(self._ends))

    @cached_property
    def log_normal_shares(self) -> Floats:
        """The normal's own mass in each stretch."""
        return _log_between(self._standard_ends[:-1], self._standard_ends[1:])

    @cached_property
    def _log_heights(self) -> Floats:
        """The density in each stretch, as a multiple of the normal's."""
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(self.shares[::2]) - np.nan_to_num(self.log_normal_shares, neginf=0))

    @cached_property
    def _beside(self) -> tuple[Floats, Floats]:
        """The mass below and above each stretch."""
        return np.append(0, self.shares.cumsum())[::2], np.append(self.shares[::-1].cumsum()[::-1], 0)[1::2]

    @cached_property
    def _is_plain(self) -> bool:
        return not self.atoms.size and self.log_normal_shares[0] == 0

    def _place(self, z: Floats, stretch: Integers) -> Floats:
        """Φ⁻¹(F), from the nearer tail so that no digits are lost."""
        if self._is_plain:
            return z
        left, right = self._standard_ends[stretch], self._standard_ends[stretch + 1]
        with np.errstate(divide="ignore", invalid="ignore"):
            below, above = (
                np.logaddexp(np.log(beside)[stretch], self._log_heights[stretch] + _log_between(*ends))
                for beside, ends in zip(self._beside, [(left, z), (z, right)], strict=True)
            )
        return np.where(np.isnan(z), np.nan, np.sign(above - below) * ndtri_exp(np.minimum(below, above)))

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
        if not self._is_plain:
            tails = []
            for sign, beside, end in zip((1, -1), self._beside, (stretch, stretch + 1), strict=True):
                within = (ndtr(sign * mapped.clip(-FARTHEST, FARTHEST)) - beside[stretch]).clip(min=0)
                with np.errstate(divide="ignore", invalid="ignore"):
                    own = np.log(within) - self._log_heights[stretch]
                    tails.append(np.logaddexp(log_ndtr(sign * self._standard_ends)[end], own))
            z = np.where(tails[0] < tails[1], 1, -1) * ndtri_exp(np.fmin(*tails).clip(max=-0.5))
        ends = self._ends
        values = self.bend.from_line(self.centre + self.spread * z) - self.column.whole * (
            len(self.atoms) - stretch
        )
        values = values.clip(ends[stretch], ends[stretch + 1])
        return np.where(mapped >= np.append(self.atom_edges[0], np.inf)[stretch], ends[stretch + 1], values)

    def means(self, centres: Floats, sd: Floats | float) -> Floats:
        """The mean value under each of some normals on the line. The trapezoid rule bears kinks better than Gauss's."""
        return np.asarray(
            sum(w * self.near_values(centres + sd * node) for node, w in zip(NODES, WEIGHTS, strict=True))
        )

    def near_values(self, mapped: Floats) -> Floats:
        """`from_line` by interpolation, which is far quicker."""
        return np.interp(mapped, *self._table)

    @cached_property
    def _table(self) -> tuple[Floats, Floats]:
        edges = np.concatenate(self.atom_edges)
        mapped = np.union1d(
            np.sinh(np.linspace(-1, 1, 4001) * np.arcsinh(FARTHEST)), edges[np.isfinite(edges)]
        )
        return mapped, self.from_line(mapped)

    def log_density(self, values: Floats) -> Floats:
        """Of F off its atoms, up to the constant of a normal density."""
        slope = self.bend.slope(_closed_up(self.column, values)) / self.spread
        height = self._log_heights[np.searchsorted(self.atoms, values)]
        return np.asarray(np.log(slope) + height - self._standard(values) ** 2 / 2)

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


def _log_between(lower: Floats, upper: Floats) -> Floats:
    """log(Φ(upper) - Φ(lower)), and -inf unless upper is the greater."""
    near, far = np.minimum(upper, -lower), np.minimum(lower, -upper)
    with np.errstate(divide="ignore", invalid="ignore"):
        top = log_ndtr(near)
        return np.asarray(top + np.log(-np.expm1(np.fmin(log_ndtr(far) - top, 0))))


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
    in_stretches = np.bincount(np.searchsorted(atoms, values[free]), counts[free], len(atoms) + 1).astype(
        float
    )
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
        scale = Scale(column, bend, float(centre), float(spread), np.empty(0))
        # A normal that a bound cuts short is wider than the values that are left.
        is_cut = np.exp(scale.log_normal_shares).sum() < 0.99
        for each in [scale, replace(scale, spread=3 * scale.spread)][: 1 + is_cut]:
            shares, is_open = np.zeros(2 * len(atoms) + 1), np.isfinite(each.log_normal_shares)
            expected = normalized(each.log_normal_shares[is_open], axis=0)
            shares[::2][is_open] = (1 - masses.sum()) * shrunk_shares(in_stretches[is_open], expected)
            shares[1::2] = masses
            fitted.append(replace(each, shares=shares))
    evidence = [
        float(weights @ scale.log_density(values[free])) + EVIDENCE_NEEDED * (scale.bend is fitted[0].bend)
        for scale in fitted
    ]
    return sorted(zip(fitted, evidence, strict=True), key=lambda pair: -pair[1])


def likeliest_scale(column: Numeric, values: Floats, counts: Floats) -> Scale:
    return scales(column, values, counts)[0][0]
