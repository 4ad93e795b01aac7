"""Probabilities, grids and samples of a kernel estimate."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from mixexp.columns import Column, atoms_of, is_discrete, numbers_of
from mixexp.data import distinct_rows
from mixexp.density import Axes, Density, Distribution
from mixexp.estimators.conditional import Conditioned
from mixexp.estimators.kernel.product import Centres, column_kernels, log_jacobian, points_of
from mixexp.estimators.kernel.smoothers import Gaussian, OffAtoms
from mixexp.estimators.kernel.tilt import Tilted
from mixexp.probability.closed_forms import ClosedForms
from mixexp.probability.product_grid import sum_of_products
from mixexp.probability.rows import with_values
from mixexp.support.arrays import Floats, Integers, blocks


class KernelDensity(Density):
    """A kernel at each of the complete rows of `centres`, whose weights sum to one."""

    def __init__(self, columns: Sequence[Column], centres: Centres, rates: Floats) -> None:
        self.columns = tuple(columns)
        self.centres = centres
        self.smoothers = centres.smoothers
        self.rates = rates
        self._margins: dict[tuple[int, ...], Centres] = {}
        self._means: dict[int, Floats] = {}

    def with_whole_numbers(self) -> "KernelDensity":
        """With the probability of each whole number set to the mass that rounds to it, in its column's marginal."""
        smoothers = list(self.smoothers)
        for j, smoother in enumerate(smoothers):
            if isinstance(smoother, OffAtoms) and len(values := smoother.wide_cells()):
                nothing, column = np.full((1, len(self.columns)), np.nan), smoother.column
                below, above = (
                    self.conditional_cdf(with_values(nothing, column, values + by), column)[0]
                    for by in (-0.5, 0.5)
                )
                plain = self.log_mean_prob(with_values(nothing, column, values))
                is_seen = above - below > 1e-9
                smoothers[j] = replace(
                    smoother, cells=(values[is_seen], np.log((above - below)[is_seen]) - plain[is_seen])
                )
        return KernelDensity(self.columns, replace(self.centres, smoothers=smoothers), self.rates)

    def _margin(self, kept: tuple[int, ...]) -> Centres:
        """Centres for queries on these columns. On a few discrete ones, most rows merge."""
        if len(kept) == len(self.columns) or not all(is_discrete(self.columns[j]) for j in kept):
            return self.centres
        if kept not in self._margins:
            distinct, which = distinct_rows(self.centres.rows[:, kept])
            rows = np.zeros((len(distinct), len(self.columns)))
            rows[which] = self.centres.rows
            weights = np.bincount(which, self.centres.weights).astype(float)
            self._margins[kept] = Centres(self.smoothers, rows, weights)
        return self._margins[kept]

    def log_prob(self, rows: Floats) -> Floats:
        rows, which = distinct_rows(rows)
        kept = tuple(np.flatnonzero(~np.isnan(rows).all(axis=0)).tolist())
        if not kept:
            return np.zeros((1, len(which)))
        centres, points = self._margin(kept), points_of(self.smoothers, rows)
        total = np.full(len(rows), -np.inf)
        for block in blocks(len(centres.rows), len(self.smoothers)):
            total = np.logaddexp(total, centres.take(block).log_sums(self.rates, points))
        total += log_jacobian(self.smoothers, rows)
        return total[None, which]

    def grid(self, axes: Axes) -> Floats:
        kept = {j: axis for j, axis in enumerate(axes) if axis is not None}
        centres = self._margin(tuple(kept))

        def factors(block: slice) -> tuple[Floats, list[Floats]]:
            tables = [self._table(j, axis, centres.rows[block, j]) for j, axis in kept.items()]
            return centres.weights[block], tables

        return sum_of_products([len(axis) for axis in kept.values()], len(centres.rows), factors)

    def _table(self, column: int, axis: Floats, codes: Floats) -> Floats:
        own = self._own(column)
        smoothers = [self.smoothers[j] for j in own]
        jacobian = np.exp(sum(smoother.log_jacobian(axis) for smoother in smoothers))
        return np.asarray(jacobian[:, None] * column_kernels(smoothers, self.rates[own], axis, codes))

    def distribution(self, states: Floats, target: int) -> Distribution | None:
        has_forms = not is_discrete(self.columns[target]) or self._level_masses(target) is not None
        return ClosedForms(self, states, target) if has_forms else None

    def _level_masses(self, column: int) -> Floats | None:
        """Shape (centre's code, code), where a discrete column's kernels are tabulated."""
        smoother = self.smoothers[self._own(column)[0]]
        return smoother.shares if isinstance(smoother, Tilted) and is_discrete(self.columns[column]) else None

    def conditional_mean(self, rows: Floats, target: int) -> Floats:
        if target not in self._means:
            self._means[target] = self._centres_means(target)
        return self._average(rows, target, lambda codes: self._means[target])

    def _centres_means(self, target: int) -> Floats:
        if (shares := self._level_masses(target)) is not None:
            means = shares @ numbers_of(self.columns[target], np.arange(float(len(shares))))
            return np.asarray(means[self.centres.rows[:, target].astype(int)])
        smoother, rate, centres, masses = self._target(target)
        on_atoms = atoms_of(self.columns[target]) @ masses[:-1]
        return np.asarray(on_atoms + masses[-1] * smoother.means(rate, centres))

    def conditional_cdf(self, rows: Floats, target: int) -> Floats:
        if (shares := self._level_masses(target)) is not None:
            below, own = (
                np.pad(shares.T.cumsum(axis=0), [(1, 0), (0, 0)]),
                self.centres.rows[:, target].astype(int),
            )
            return self._average(
                rows, target, lambda codes: below[(codes + 1).clip(0, len(shares)).astype(int), own]
            )
        smoother, rate, centres, masses = self._target(target)
        atoms = atoms_of(self.columns[target])

        def cdf(codes: Floats) -> Floats:
            return np.asarray(
                (codes >= atoms) @ masses[:-1] + masses[-1] * smoother.cdf(rate, codes, centres)
            )

        return self._average(rows, target, cdf)

    def _target(self, column: int) -> tuple[Gaussian, float, Floats, Floats]:
        """A column's normal smoother, its rate and centres, and each kernel's mass on each atom, then off them."""
        *before, j = self._own(column)
        smoother, masses = self.smoothers[j], np.ones((1, len(self.centres.rows)))
        assert isinstance(smoother, Gaussian)
        for k in before:
            options = np.arange(len(atoms_of(self.columns[column])) + 1.0)[:, None]
            which = self.smoothers[k]
            masses = np.exp(
                which.log_kernel(self.rates[k], options, self.centres.places[k]) + which.log_tilt(options)
            )
        return smoother, self.rates[j], self.centres.places[j], masses

    def _average(self, rows: Floats, target: int, values: Callable[[Floats], Floats]) -> Floats:
        """Each centre's value at a row's target, weighted by its kernel at the row's other values."""
        given = rows.copy()
        given[:, target] = np.nan
        result = np.empty((self.draws, len(rows)))
        for block, affinities, _ in self.centres.affinities(self.rates, points_of(self.smoothers, given)):
            result[:, block] = self._sums(affinities * values(rows[block, target, None])) / self._sums(
                affinities
            )
        return np.where(log_jacobian(self.smoothers, given) > -np.inf, result, np.nan)

    def _sums(self, terms: Floats) -> Floats:
        """From shape (rows, centres) to (draws, rows)."""
        return np.asarray(terms.sum(axis=1)[None])

    def _own(self, column: int) -> list[int]:
        return [j for j, smoother in enumerate(self.smoothers) if smoother.column == column]

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        return self._draw_around(rng.choice(len(self.centres.rows), n, p=self.centres.weights), rng)

    def _draw_around(self, which: Integers, rng: np.random.Generator) -> Floats:
        rows = np.full((len(which), len(self.columns)), np.nan)
        for smoother, rate, places in zip(
            self.smoothers, self.rates, self.centres.places[:, which], strict=True
        ):
            drawn = rows[:, smoother.column]
            np.copyto(drawn, smoother.codes(smoother.draw(rate, places, rng)), where=np.isnan(drawn))
        return rows


class KernelConditional(Conditioned):
    def grid(self, axes: Axes) -> Floats:
        own = [axes[j] for j in self.places]
        asked = [j for j, axis in enumerate(axes) if axis is not None]
        if own[0] is None or not set(asked) <= set(self.places):
            return super().grid(axes)
        margin = self.joint.grid([None, *own[1:]])
        if margin.min(initial=1) < 1e-200:  # far from the data, only logarithms keep the ratio
            return super().grid(axes)
        order = [j for j in self.places if j in asked]
        return (self.joint.grid(own) / margin).transpose(np.argsort(order))
