"""The distribution of a continuous column in one state, by adaptive quadrature of `log_prob`.

All draws share Gauss-Legendre panels on a coordinate u in which even Cauchy tails die out quickly. A panel
is halved while a polynomial fits it badly. The total mass is known, so a peak that all nodes miss is noticed.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.polynomial import legendre, polynomial

from mixexp.columns import Continuous, Numeric, Semicontinuous, atoms_of
from mixexp.data import Data
from mixexp.density import Density
from mixexp.probability.rows import draw_weights, log_marginal, with_values
from mixexp.support.arrays import Booleans, Floats, blocks, log_mean_exp

ORDER = 10
NODES, WEIGHTS = legendre.leggauss(ORDER)
# From values at the nodes to the last two Legendre coefficients, and to the power series of the integral.
TO_TAIL = np.linalg.inv(legendre.legvander(NODES, ORDER - 1))[-2:].T
TO_INTEGRAL = polynomial.polyint(np.linalg.inv(polynomial.polyvander(NODES, ORDER - 1)), lbnd=-1).T

PANEL_TOLERANCE = 1e-6
MASS_TOLERANCE = 1e-5
MAX_PANELS = 1500
MAX_ROUNDS = 60
# In u: the first panels' edges on each side. The data lie within BULK, and beyond the last edge is the far tail.
FIRST_EDGES = np.array([0.3, 0.6, 1, 1.5, 2, 3, 5, 8, 13, 21])
BULK = 5


class Line:
    """The coordinate u of a column: its values, mapped to the real line, are centre + scale · sinh(u)."""

    def __init__(self, data: Data, column: int) -> None:
        kind = data.columns[column]
        self.column = column
        self.atoms = atoms_of(kind)
        jumps = self.atoms
        if isinstance(kind, Numeric):
            lower, upper = (bound if np.isfinite(bound) else None for bound in kind.bounds)
            self.map = Continuous(name=kind.name, lower=lower, upper=upper)
            jumps = np.add.outer(self.atoms, [-kind.whole / 2, kind.whole / 2]).ravel()
        elif isinstance(kind, Semicontinuous):
            self.map = Continuous(name=kind.name, lower=kind.bound)
        else:
            self.map = kind if isinstance(kind, Continuous) else Continuous(name=kind.name)
        seen = self.map.to_line(data.rows[:, column])
        seen = np.unique(seen[np.isfinite(seen)])
        low, self.centre, high = np.quantile(seen if len(seen) else [0.0], [0.25, 0.5, 0.75])
        self.scale = high - low or 1.0
        is_mapped = (self.map.lower, self.map.upper) != (None, None)
        self.reach = float(np.arcsinh((700 - abs(self.centre)) / self.scale)) if is_mapped else 32.0
        half = np.append(FIRST_EDGES[: FIRST_EDGES.searchsorted(self.reach)], self.reach)
        # Many densities have a kink where the data end, and a jump at an atom, or at its cell's ends.
        ends = np.arcsinh((np.append(seen[:1], seen[-1:]) - self.centre) / self.scale)
        ends = np.append(ends, self.coordinates(jumps))
        self.edges = np.union1d(np.concatenate([-half, [0], half]), ends.clip(-self.reach, self.reach))

    def values(self, u: Floats) -> Floats:
        return self.map.from_line(self.centre + self.scale * np.sinh(u))

    def coordinates(self, values: Floats) -> Floats:
        return np.asarray(np.arcsinh((self.map.to_line(values) - self.centre) / self.scale))


@dataclass(frozen=True)
class Curves:
    """A distribution function for each draw, as a polynomial on each panel. NaN where it is unknown."""

    line: Line
    edges: Floats
    series: Floats
    """Shape (draws, panels, powers), in a variable that runs from -1 to 1 across the panel.

    It leaves out the atoms.
    """
    atom_masses: Floats
    """Shape (draws, atoms)."""
    means: Floats
    weights: Floats

    def pooled(self) -> "Curves":
        """The posterior predictive distribution, as a single draw."""
        used = self.weights != 0
        parts = (
            np.tensordot(self.weights[used], part[used], 1)[None]
            for part in (self.series, self.atom_masses, self.means)
        )
        series, atom_masses, means = parts
        return replace(self, series=series, atom_masses=atom_masses, means=means, weights=np.ones(1))

    def cdf(self, values: Floats) -> Floats:
        """Shape (draws, values)."""
        u = np.clip(self.line.coordinates(values), self.edges[0], self.edges[-1])
        panel = np.searchsorted(self.edges[1:-1], u)
        x = 2 * (u - self.edges[panel]) / np.diff(self.edges)[panel] - 1
        between = polynomial.polyval(x, np.moveaxis(self.series[:, panel], -1, 0), tensor=False)
        return np.asarray(between + self.atom_masses @ (self.line.atoms[:, None] <= values))

    def quantiles(self, shares: Floats) -> Floats:
        """Shape (draws, shares)."""
        masses, tops = self.atom_masses[..., None], self.cdf(self.line.atoms)[..., None]
        passed = tops < shares
        on_atom = ~passed & (shares > tops - masses)
        shares = shares - (masses * passed).sum(axis=1)
        ends = np.maximum.accumulate(self.series.sum(axis=-1), axis=1)
        panel = (ends[:, :-1, None] < shares[:, None]).sum(axis=1)
        series = np.moveaxis(np.take_along_axis(self.series, panel[..., None], axis=1), -1, 0).copy()
        x = np.zeros(panel.shape)
        for step in 0.5 ** np.arange(1, 31):
            x += step * np.sign(shares - polynomial.polyval(x, series, tensor=False))
        values = self.line.values(self.edges[panel] + (x + 1) / 2 * np.diff(self.edges)[panel])
        return np.where(on_atom.any(axis=1), self.line.atoms @ on_atom, values)


def integrate(density: Density, line: Line, state: Floats, for_mean: bool = False) -> Curves:
    """`for_mean` also resolves the far tails, which weigh in a mean but not in a probability."""
    stated, is_exact = log_marginal(density, state[None]), density.is_exact(state[None])
    with np.errstate(all="ignore"):
        log_atoms = np.zeros((density.draws, 0))
        if line.atoms.size:
            log_atoms = density.log_prob(with_values(state[None], line.column, line.atoms))
        edges, logs = line.edges, _log_masses(density, line, state, line.edges[:-1], line.edges[1:])
        for rounds_left in range(MAX_ROUNDS, -1, -1):
            log_total = stated if is_exact else _plausible_total(stated, logs, log_atoms)
            weights, atoms = draw_weights(log_total)[:, 0], np.exp(log_atoms - log_total)
            masses = np.exp(logs - log_total[..., None])
            found = atoms.sum(axis=1) + (masses @ WEIGHTS).sum(axis=1)
            lost = np.nansum(weights * (1 - found)) - density.marginal_error
            rough = _errors(logs, line, edges, for_mean) > max(PANEL_TOLERANCE, density.marginal_error / 500)
            if lost > MASS_TOLERANCE and not rough.any():
                rough = _hiding_mass(density, line, state, edges, masses, atoms)
            if not (rough.any() and rounds_left) or len(rough) + rough.sum() > MAX_PANELS:
                break
            edges = np.sort(np.append(edges, _middles(edges)[rough]))
            fresh, logs = rough.repeat(1 + rough), logs.repeat(1 + rough, axis=1)
            logs[:, fresh] = _log_masses(density, line, state, edges[:-1][fresh], edges[1:][fresh])
        if lost > 10 * MASS_TOLERANCE and is_exact:
            found = found * np.nan
        return _curves(line, edges, masses / found[:, None, None], atoms / found[:, None], weights)


def _plausible_total(simulated: Floats, logs: Floats, log_atoms: Floats) -> Floats:
    """The integral itself, where a simulation has missed most of it: a narrow peak, as when y is nearly 2x."""
    terms = np.hstack([(logs + np.log(WEIGHTS)).reshape(len(logs), -1), log_atoms]).T
    own = log_mean_exp(terms)[:, None] + np.log(len(terms))
    return np.where(own > simulated + np.log(2), own, simulated)


def _middles(edges: Floats) -> Floats:
    return (edges[:-1] + edges[1:]) / 2


def _nodes(starts: Floats, ends: Floats) -> Floats:
    return starts[:, None] + (ends - starts)[:, None] * (NODES + 1) / 2


def _log_masses(density: Density, line: Line, state: Floats, starts: Floats, ends: Floats) -> Floats:
    """The log density per unit of each panel's own variable, shape (draws, panels, nodes)."""
    u = _nodes(starts, ends)
    values = line.values(u)
    slopes = np.log(line.scale * np.cosh(u) * (ends - starts)[:, None] / 2) - line.map.log_jacobian(values)
    rows = with_values(state[None], line.column, values.ravel())
    logs = np.hstack([density.log_prob(rows[block]) for block in blocks(len(rows), density.draws)])
    logs = logs.reshape(-1, *u.shape) + slopes
    # Far out, values round to a bound.
    return np.where(np.isfinite(logs), logs, -np.inf)


def _errors(logs: Floats, line: Line, edges: Floats, for_mean: bool) -> Floats:
    """Errors count against the mass found so far, so that the foot of a narrow peak leads to its top."""
    if for_mean:
        low, middle, high = line.values(np.array([-0.5, 0, 0.5]))
        logs = logs + np.log1p(np.abs(line.values(_nodes(edges[:-1], edges[1:])) - middle) / (high - low))
    heights = np.exp(logs - logs.max(axis=(1, 2), keepdims=True))
    errors = np.abs(heights @ TO_TAIL).sum(axis=-1) / (heights @ WEIGHTS).sum(axis=1, keepdims=True)
    return np.asarray(np.nansum(errors, axis=0) / len(errors))


def _hiding_mass(
    density: Density, line: Line, state: Floats, edges: Floats, masses: Floats, atoms: Floats
) -> Booleans:
    """The panels that may hold what the nodes missed: all but the far tails, unless a CDF says which."""
    exact = density.conditional_cdf(with_values(state[None], line.column, line.values(edges)), line.column)
    if exact is None:
        return np.abs(_middles(edges)) < BULK
    exact = exact - atoms @ (line.atoms[:, None] <= line.values(edges))
    return np.asarray(np.abs(np.diff(exact) - masses @ WEIGHTS).mean(axis=0) > PANEL_TOLERANCE)


def _curves(line: Line, edges: Floats, masses: Floats, atoms: Floats, weights: Floats) -> Curves:
    series, totals = masses @ TO_INTEGRAL, masses @ WEIGHTS
    series[..., 0] += totals.cumsum(axis=1) - totals
    values = line.values(_nodes(edges[:-1], edges[1:]))
    means = ((masses * values) @ WEIGHTS).sum(axis=1) + atoms @ line.atoms
    # Where the last stretch of a tail still counts, the mean does not exist.
    sizes = (masses * np.abs(values)) @ WEIGHTS
    is_far = np.abs(_middles(edges)) > FIRST_EDGES[-1]
    means[sizes[:, is_far].sum(axis=1) > 1e-3 * sizes.sum(axis=1)] = np.nan
    return Curves(line, edges, series, atoms, means, weights)
