"""A counterfactual distribution of one column: its conditional, averaged over a distribution of states."""

from functools import cached_property

import numpy as np

from mixexp.density import Conditional, Density, Distribution, View
from mixexp.estimands.subject import States
from mixexp.probability.closed_forms import distribution_of
from mixexp.probability.rows import draw_weights, log_marginal, pooled, state_blocks, with_values
from mixexp.support.arrays import Floats, Integers, blocks

# The distributions of so many blocks of states are kept between evaluations, and the rest worked out anew.
BLOCKS_KEPT = 4
# A quantile need not be finer than this, in standard deviations, and each evaluation is dear.
TOLERANCE = 1e-4


class Averaged(View):
    """Its first draw is that of the posterior predictive distribution, and the next are the base's.

    If those must be widened for a sample's design, they follow once more, without the bootstrap of the states.
    """

    def __init__(self, base: Density, target: int, states: States) -> None:
        self.copies = 2 if base.sandwich and states.bootstrap else 1
        super().__init__(base, 1 + self.copies * base.draws)
        self.target, self.states = target, states
        self.only = Conditional(target=base.columns[target].name)
        self.nothing = np.full((1, len(self.columns)), np.nan)
        self.blocks = list(state_blocks(len(states.rows), base))

    def part(self, block: slice, values: Floats, log_states: Floats) -> Floats:
        """A block's share of the average of values of shape (draws, states, values)."""
        shares, bootstrap = self.states.shares[block], self.states.bootstrap
        with np.errstate(invalid="ignore"):
            estimate = shares @ pooled(values, draw_weights(log_states)[..., None]).estimate
        by_draw = shares * bootstrap.multipliers[block].T[bootstrap.replicate] if bootstrap else shares
        return np.vstack(
            [estimate, (by_draw[..., None, :] @ values)[:, 0], *[shares @ values] * (self.copies - 1)]
        )

    @cached_property
    def _log_states(self) -> list[Floats]:
        rows, base = self.states.rows, self.base
        return [
            np.zeros((base.draws, 1)) if base.only else log_marginal(base, rows[block])
            for block in self.blocks
        ]

    def log_prob(self, rows: Floats) -> Floats:
        asked = np.flatnonzero(~np.isnan(rows[:, self.target]))
        result, is_defined = np.ones((self.draws, len(rows))), np.ones(self.draws, dtype=bool)
        result[:, asked] = 0
        with np.errstate(divide="ignore", invalid="ignore"):
            for block, log_states in zip(self.blocks, self._log_states, strict=True):
                states, allowed = self.states.rows[block], np.isfinite(log_states)
                is_defined &= np.vstack([allowed.any(axis=0), *[allowed] * self.copies]).all(axis=1)
                for own in (asked[part] for part in blocks(len(asked), len(states) * self.base.draws)):
                    logs = self.base.log_prob(with_values(states, self.target, rows[own, self.target]))
                    values = np.exp(logs.reshape(len(logs), len(states), -1) - log_states[..., None])
                    result[:, own] += self.part(block, values, log_states)
            return np.log(np.where(is_defined[:, None], result, 0))

    def is_exact(self, rows: Floats) -> bool:
        return self.base.is_exact(self.states.rows[:1])

    def distribution(self, states: Floats, target: int) -> Distribution | None:
        found = _Average(self, len(states))
        return found if found.of_block(0) else None


class _Average(Distribution):
    tolerance = TOLERANCE

    def __init__(self, averaged: Averaged, count: int) -> None:
        self.averaged, self.log_states = averaged, np.zeros((averaged.draws, count))
        self.kept: dict[int, Distribution | None] = {}

    def of_block(self, number: int) -> Distribution | None:
        if number in self.kept:
            return self.kept[number]
        own = self.averaged
        found = distribution_of(own.base, own.states.rows[own.blocks[number]], own.target)
        if number < BLOCKS_KEPT:
            self.kept[number] = found
        return found

    def means(self) -> Floats | None:
        total = np.zeros(self.log_states.shape)
        for number, block in enumerate(self.averaged.blocks):
            if not (found := self.of_block(number)) or (means := found.means()) is None:
                return None
            total += self.averaged.part(block, means[..., None], found.log_states)
        return total

    def cdf(self, values: Floats, index: Integers) -> Floats | None:
        total = np.zeros((self.averaged.draws, len(values)))
        for number, block in enumerate(self.averaged.blocks):
            found, everyone = self.of_block(number), np.arange(len(self.averaged.states.rows[block]))
            for k, value in enumerate(values):
                if not found or (cdf := found.cdf(np.full(len(everyone), value), everyone)) is None:
                    return None
                total[:, k] += self.averaged.part(block, cdf[..., None], found.log_states)[:, 0]
        return total
