"""Distances between an estimate p and the truth p0."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np

from mixexp.columns import Column, is_discrete, positions
from mixexp.data import Data, keeping
from mixexp.density import Axes, Conditional, Density
from mixexp.experiments.populations.base import Truth
from mixexp.experiments.scoring.names import JOINT_METRICS, SIMULATION_ERROR
from mixexp.experiments.scoring.points import (
    SIMULATED_ROWS,
    Grid,
    Integrator,
    Points,
    RowPoints,
    probabilities,
)
from mixexp.support.arrays import Booleans, Floats
from mixexp.support.errors import MixexpError

# A probability below this may have lost digits, so ratios to it are taken in logarithms.
TINY = 1e-250


def conditional_name(conditional: Conditional) -> str:
    return f"conditional_l1[{conditional.target}~{'+'.join(conditional.given) or 1}]"


class Scorer:
    """Scores any number of estimates against one truth."""

    revision: ClassVar[int] = 1
    """Raised whenever a metric's numbers change, so that stored fits are scored again."""

    def __init__(
        self, truth: Truth, conditionals: Sequence[Conditional] = (), distances: bool = True
    ) -> None:
        """Without `distances`, only the listed conditionals are scored."""
        self.truth, self.distances = truth, distances
        self.integrator = Integrator(truth)
        if truth.only and not all(map(truth.only.matches, conditionals)):
            raise MixexpError(f"It is a fit of {truth.only} alone. List no other in `conditionals`.")
        conditionals = conditionals or [truth.only] if truth.only and distances else conditionals
        self.conditionals = {conditional_name(c): ConditionalQuery(truth.columns, c) for c in conditionals}

    @property
    def names(self) -> list[str]:
        """Every metric that `score` can give, in its order."""
        return [
            *JOINT_METRICS,
            *self.conditionals,
            *self.truth.mae_grids(),
            *self.truth.sample_grids(None),
            SIMULATION_ERROR,
        ]

    def score(self, density: Density, sample: Data | None = None) -> dict[str, float]:
        """The metrics that apply to this estimate. They are NaN only if its probabilities are."""
        scores: dict[str, float] = {}
        errors: list[float] = []
        summed = density
        if self.distances and density.only is None and self.truth.only is None:
            points, p0 = self._joint
            p = points.values(density, range(len(self.truth.columns)))
            if isinstance(points, RowPoints):
                scores |= self._unlisted_distances(density, points, p0, p, errors)
            else:
                scores |= _distances(points.weights, p0, p)
                if all(map(is_discrete, self.truth.columns)) and abs(p.sum() - 1) < 1e-12:
                    summed = _Tabulated(density, p)
        for name, (query, points, p0, p0_given) in self._conditionals.items():
            if query.applies_to(density):
                # The estimate's conditional, joined to the true distribution of the given columns.
                joined = p0_given * query.on(points, summed, needed=p0_given > 0)
                scores[name] = _l1(points, p0, joined, errors)
        by_sample = self._on_grids(self.truth.sample_grids(sample)) if sample else {}
        for name, (query, grid, p0) in (self._mae | by_sample).items():
            if query.applies_to(density):
                scores[name] = float(np.abs(query.on(grid, density) - p0).mean())
        if errors:
            scores[SIMULATION_ERROR] = max(errors)
        return {name: scores[name] for name in self.names if name in scores}

    @cached_property
    def _joint(self) -> tuple[Points, Floats]:
        everything = range(len(self.truth.columns))
        points = self.integrator.points(everything)
        return points, points.values(self.truth, everything)

    @cached_property
    def _conditionals(self) -> dict[str, tuple["ConditionalQuery", Points, Floats, Floats]]:
        prepared = {}
        for name, query in self.conditionals.items():
            points = self.integrator.points(query.involved)
            p0, p0_given = (points.values(self.truth, keep) for keep in (query.involved, query.given))
            prepared[name] = query, points, p0, p0_given
        return prepared

    @cached_property
    def _mae(self) -> dict[str, tuple["ConditionalQuery", Grid, Floats]]:
        return self._on_grids(self.truth.mae_grids())

    def _on_grids(self, named: dict[str, Axes]) -> dict[str, tuple["ConditionalQuery", Grid, Floats]]:
        if self.truth.implied is None or not self.distances:
            return {}
        query = ConditionalQuery(self.truth.columns, self.truth.implied)
        grids = {name: Grid(axes) for name, axes in named.items()}
        return {name: (query, grid, query.on(grid, self.truth)) for name, grid in grids.items()}

    def _unlisted_distances(
        self, density: Density, points: RowPoints, p0: Floats, p: Floats, errors: list[float]
    ) -> dict[str, float]:
        """The truth's rows alone give the L1 error. The rest need rows where only the estimate has mass."""
        scores = {"l1": _l1(points, p0, p, errors)}
        if not points.simulated:
            scores = _distances(points.weights, p0, p)
            del scores["l2"], scores["linf"]
        try:
            drawn = density.sample(SIMULATED_ROWS, np.random.default_rng(1))
        except MixexpError:
            return scores
        drawn_p0, drawn_p = probabilities(self.truth, drawn), probabilities(density, drawn)
        p0, p = np.append(p0, drawn_p0), np.append(p, drawn_p)
        if points.simulated:
            # Both samples together come from (p0 + p) / 2, under which every integrand is bounded.
            weights, first_random = 1 / (SIMULATED_ROWS * (p0 + p)), 0
        else:
            weights = np.append(points.weights, (drawn_p0 == 0) / (SIMULATED_ROWS * drawn_p))
            first_random = len(points.weights)
        for name, terms in _integrands(p0, p).items():
            if name not in scores:
                power = 0.5 if name in ("l2", "hellinger") else 1
                errors.append(power * _relative_error(weights * terms, first_random))
        return _distances(weights, p0, p, complete=True) | scores


class ConditionalQuery:
    """One conditional of any density: the ratio of two of its marginals."""

    def __init__(self, columns: Sequence[Column], conditional: Conditional) -> None:
        self.conditional = conditional
        self.involved = positions(columns, [conditional.target, *conditional.given])
        self.target, *self.given = self.involved
        if len(set(self.involved)) < len(self.involved):
            raise MixexpError(f"{conditional_name(conditional)} names a column twice. Name each one once.")

    def applies_to(self, density: Density) -> bool:
        return density.only is None or density.only.matches(self.conditional)

    def on(self, points: Points, density: Density, needed: Booleans | bool = True) -> Floats:
        """Where the density rules the given values out, as frequencies do, it is the target's marginal."""
        joint = points.values(density, self.involved)
        given = np.ones(()) if density.only else points.values(density, self.given)
        ratio = joint / np.maximum(given, TINY)
        doubtful = np.broadcast_to((given < TINY) & needed, ratio.shape)
        if doubtful.any():
            ratio[doubtful] = self._in_logarithms(density, points.rows[doubtful.ravel()])
        return np.asarray(ratio)

    def _in_logarithms(self, density: Density, rows: Floats) -> Floats:
        log_given = density.log_mean_prob(keeping(rows, self.given))
        undefined = np.isneginf(log_given)
        rows = np.where(undefined[:, None], keeping(rows, [self.target]), rows)
        return np.asarray(np.exp(density.log_mean_prob(rows) - np.where(undefined, 0, log_given)))


class _Tabulated(Density):
    """A discrete estimate whose whole grid is at hand, so that its marginals on that grid are sums."""

    def __init__(self, density: Density, table: Floats) -> None:
        self.columns, self.density, self.table = density.columns, density, table

    def log_prob(self, rows: Floats) -> Floats:
        return self.density.log_mean_prob(rows)[None]

    def grid(self, axes: Axes) -> Floats:
        return np.asarray(self.table.sum(axis=tuple(j for j, axis in enumerate(axes) if axis is None)))


def _integrands(p0: Floats, p: Floats) -> dict[str, Floats]:
    gap = np.abs(p - p0)
    return {
        "l1": gap,
        "l2": gap**2,
        "hellinger": (np.sqrt(p) - np.sqrt(p0)) ** 2,
        "l1_support": gap * (p0 > 0),
    }


def _distances(weights: Floats, p0: Floats, p: Floats, complete: bool = False) -> dict[str, float]:
    """Unless the points are `complete`, what p lacks on them is mass that it puts where p0 is zero."""
    sums = {name: float((weights * terms).sum()) for name, terms in _integrands(p0, p).items()}
    outside = 0.0 if complete else _mass_outside(weights, p0, p)
    return {
        "l1": sums["l1"] + outside,
        "l2": sums["l2"] ** 0.5,
        "linf": float(np.abs(p - p0).max()),
        "hellinger": (sums["hellinger"] + outside) ** 0.5,
        "l1_support": sums["l1_support"],
    }


def _mass_outside(weights: Floats, p0: Floats, p: Floats) -> float:
    missing = float((weights * (p0 - p)).sum())
    # Rounding must not count, since its square root would show in the Hellinger distance.
    return missing if missing > 1e-12 else 0.0


def _l1(points: Points, p0: Floats, p: Floats, errors: list[float]) -> float:
    if isinstance(points, RowPoints) and points.simulated:
        # Twice the mass that p lacks. Unlike |p - p0| / p0, its terms are bounded.
        terms = 2 * points.weights * np.maximum(p0 - p, 0)
        errors.append(_relative_error(terms))
        return float(terms.sum())
    return float((points.weights * np.abs(p - p0)).sum()) + _mass_outside(points.weights, p0, p)


def _relative_error(terms: Floats, first_random: int = 0) -> float:
    """The standard error of a sum over the sum, where the terms from `first_random` on are simulated."""
    random = terms[first_random:]
    return float(random.std() * np.sqrt(len(random)) / max(terms.sum(), TINY))
