"""Where to cut a column's latent scale, so that few cells resolve its distribution in each state.

Edges have shape (states, cells + 1), and masses (states, cells).
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from mixexp.columns import Count, Levelled, is_discrete
from mixexp.estimators.latent.coordinates import Coordinate
from mixexp.support.arrays import Booleans, Floats

# The outer cells have no ends, but are placed as if they ended here.
REACH = 40.0
# Cells per unit follow this power of the density. A third is best for the bulk, and less favours the tails.
POWER = 0.2
# So many cells are spread evenly for each that is placed by need, since some draws may lie elsewhere.
EVEN_SHARE = 0.2
# A cell is too coarse with this many times its share of the mass.
LUMPY = 6
# A column with up to so many levels has a cell for each. So has a count with about half as many in the data.
FEW_LEVELS, FEW_COUNTS = 44, 24


@dataclass(frozen=True)
class Cells:
    """Widths are measured in asinh((latent - centre) / unit), which resolves the bulk even beside an outlier."""

    coordinate: Coordinate
    centre: float
    unit: float

    @classmethod
    def of(cls, coordinate: Coordinate, sample: Floats) -> Self:
        if coordinate.scale or is_discrete(coordinate.column):  # its latent has been made about normal
            return cls(coordinate, 0.0, 1.0)
        low, middle, high = np.quantile(coordinate.to_latent(np.unique(sample)), [0.25, 0.5, 0.75])
        return cls(coordinate, middle, min(high - low, 1) or 1)

    @property
    def extent(self) -> float:
        """Of the scale, against that of a column without outliers."""
        return float(np.arcsinh(REACH / self.unit) / np.arcsinh(REACH))

    def _places(self, edges: Floats) -> Floats:
        return np.arcsinh((edges - self.centre) / self.unit)

    def _edges(self, places: Floats) -> Floats:
        return self.centre + self.unit * np.sinh(places)

    def even(self, count: int) -> Floats:
        return self._edges(np.linspace(-1, 1, count + 1) * np.arcsinh(REACH / self.unit))

    def of_levels(self) -> Floats | None:
        """The edges for every state, if the column has few levels. A count's cells widen beyond them."""
        column, last_seen = self.coordinate.column, self.coordinate.step_ends.max(initial=0)
        if isinstance(column, Levelled) and column.size <= FEW_LEVELS:
            codes = column.codes()[:-1]
        elif isinstance(column, Count) and 0 < last_seen < FEW_COUNTS:
            beyond = np.rint(FEW_COUNTS * 1.25 ** np.arange(FEW_LEVELS - FEW_COUNTS))
            codes = np.append(np.arange(FEW_COUNTS), beyond)
        else:
            return None
        cuts = self.coordinate.latent_ends(codes)
        return np.concatenate([[cuts.min(initial=0) - 1], cuts, [cuts.max(initial=0) + 1]])

    def _off_atoms(self, edges: Floats, masses: Floats) -> Floats:
        """A cell within an atom is exact, since neither the column's value nor its score changes there."""
        if not self.coordinate.scale:
            return masses
        starts, ends = self.coordinate.scale.atom_edges
        atom = starts.searchsorted(edges[:, :-1], side="right") - 1
        return np.where(edges[:, 1:] <= np.append(ends, -np.inf)[atom], 0, masses)

    def _needs(self, edges: Floats, masses: Floats) -> Floats:
        """The share of all cells that each present one should get."""
        needs = self._off_atoms(edges, masses) ** POWER * np.diff(self._places(edges)) ** (1 - POWER) + 1e-30
        return np.asarray(needs / needs.sum(axis=1, keepdims=True))

    def are_coarse(self, edges: Floats, masses: Floats) -> Booleans:
        return np.asarray(self._off_atoms(edges, masses).max(axis=1) > LUMPY / masses.shape[1])

    def placed(self, edges: Floats, masses: Floats, count: int) -> Floats:
        places, needs = self._places(edges), np.pad(self._needs(edges, masses), [(0, 0), (1, 1)])
        # The middle of a wide cell may have missed what its neighbour saw.
        needs = np.maximum(needs[:, 1:-1], np.maximum(needs[:, :-2], needs[:, 2:]) / 4)
        needs += EVEN_SHARE * needs.sum(axis=1, keepdims=True) * np.diff(places) / np.ptp(places)
        reached = np.pad(needs.cumsum(axis=1), [(0, 0), (1, 0)]) / needs.sum(axis=1, keepdims=True)
        # One interpolation for all states: state s covers 2s to 2s + 1.
        offsets = 2.0 * np.arange(len(edges))[:, None]
        wanted = offsets + np.linspace(0, 1, count + 1)
        return self._at_atoms(self._edges(np.interp(wanted, (offsets + reached).ravel(), places.ravel())))

    def _at_atoms(self, edges: Floats) -> Floats:
        """The end of an atom, where a column's score turns sharply, draws in the edge that is nearest to it."""
        if not (self.coordinate.scale and self.coordinate.scale.atoms.size):
            return edges
        marks = np.sort(np.concatenate([*self.coordinate.scale.atom_edges, [-np.inf, np.inf]]))
        inner, middles = edges[:, 1:-1], (edges[:, :-1] + edges[:, 1:]) / 2
        nearest = _nearer(inner, *(marks[marks.searchsorted(inner) + by] for by in (-1, 0)))
        edges[:, 1:-1] = np.where((middles[:, :-1] < nearest) & (nearest <= middles[:, 1:]), nearest, inner)
        return edges

    def at_cuts(self, edges: Floats) -> Floats:
        """Each inner edge moves to the nearest cut point of a discrete column."""
        codes, last = self.coordinate.codes(edges[:, 1:-1]), self.coordinate.last_code - 1
        cuts = (self.coordinate.latent_ends((codes + by).clip(0, last)) for by in (-1, 0))
        edges[:, 1:-1] = _nearer(edges[:, 1:-1], *cuts).clip(-REACH, REACH)
        return edges


def _nearer(values: Floats, below: Floats, above: Floats) -> Floats:
    return np.where(values - below < above - values, below, above)
