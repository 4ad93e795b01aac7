"""Means and quantiles of a discrete column in given states, summed over its codes a block at a time."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from mixexp.columns import Levelled
from mixexp.data import Data
from mixexp.density import Density
from mixexp.probability.rows import COUNT_TAIL, Answer, draw_weights, log_marginal, pooled, with_values
from mixexp.support.arrays import BLOCK_NUMBERS, Floats, blocks, log_mean_exp

# A cumulative probability that equals a share but for rounding reaches it.
SLACK = 1e-12
FIRST_BLOCK = 16
# Up to this many codes, all their probabilities are held at once.
FEW_CODES = 64
# A count's values are taken in runs of this share of their size: within twice the data's range, and beyond.
RUN_WITHIN, RUN_BEYOND = 1e-4, 0.004
LARGEST_COUNT = 1e15


class Piece(NamedTuple):
    runs: slice
    logs: Floats
    """The log probability of each state together with each run: shape (draws, states, runs)."""


class Summation:
    """Codes are grouped in runs, for which the middle one stands. Only a long count has runs of more than one."""

    def __init__(self, density: Density, data: Data, position: int) -> None:
        self.density, self.position = density, position
        column = data.columns[position]
        self.is_endless = not isinstance(column, Levelled)
        self.largest_seen = np.fmax.reduce(data.rows[:, position], initial=0)
        edges = (
            np.arange(column.size + 1.0) if isinstance(column, Levelled) else _count_edges(self.largest_seen)
        )
        self.starts, self.widths = edges[:-1], np.diff(edges)
        self.middles = self.starts + self.widths // 2

    def blocks(self, states: int) -> Iterator[slice]:
        return blocks(states, self.density.draws * min(len(self.starts), FEW_CODES))

    def cdf(self, states: Floats, codes: Floats) -> Answer:
        return self._averaged(
            states, lambda part: ((codes[part, None] + 1 - self.starts) / self.widths).clip(0, 1)
        )

    def expected(self, states: Floats, values: Floats) -> Answer:
        """Of a value for each run."""
        return self._averaged(states, lambda _: values)

    def _averaged(self, states: Floats, values_in: Callable[[slice], Floats]) -> Answer:
        answers = []
        for part in self.blocks(len(states)):
            log_totals, means = self._totals_and_means(self._pieces(states[part]), values_in(part))
            answers.append(pooled(means, draw_weights(log_totals)))
        return Answer(*map(np.hstack, zip(*answers, strict=True)))

    def quantiles(self, states: Floats, share: float, draws_needed: int) -> tuple[Floats, Floats]:
        """In codes, less the unused share of the last one's probability. Rounded up, they are the quantiles.

        It stops once so many draws have reached the share, and leaves the others infinite.
        """
        pieces: Iterable[Piece] = self._pieces(states)
        if len(self.starts) <= FEW_CODES:
            pieces = list(pieces)
            log_totals, _ = self._totals_and_means(pieces, self.middles)
        elif self.density.is_exact(states):
            log_totals = log_marginal(self.density, states)
        else:
            log_totals, _ = self._totals_and_means(self._pieces(states), self.middles)
        # The predictive distribution goes along as one more draw.
        log_totals = _with_mean(log_totals)
        found = np.where(np.isfinite(log_totals), np.inf, np.nan)
        below = np.zeros(found.shape)
        for runs, logs in pieces:
            with np.errstate(invalid="ignore"):
                masses = np.exp(_with_mean(logs) - log_totals[..., None])
            cumulative = below[..., None] + masses.cumsum(axis=-1)
            below = cumulative[..., -1]
            new = np.nonzero(np.isinf(found) & (below >= share - SLACK))
            run = (cumulative[new] < share - SLACK).sum(axis=-1)
            unused = ((cumulative[*new, run] - share) / masses[*new, run]).clip(0, 1 - 1e-6)
            widths = self.widths[runs][run]
            found[new] = self.starts[runs][run] + widths - 1 - unused * widths
            if (
                not np.isinf(found[-1]).any()
                and np.isinf(found[:-1]).sum(axis=0).max() <= len(logs) - draws_needed
            ):
                break
        return found[-1], found[:-1]

    def _pieces(self, states: Floats) -> Iterator[Piece]:
        """In blocks that double, up to a size that suits memory."""
        start, most = (
            0,
            max(FIRST_BLOCK, BLOCK_NUMBERS // (len(states) * max(self.density.draws, states.shape[1]))),
        )
        while start < len(self.starts):
            runs = slice(start, start + min(max(start, FIRST_BLOCK), most))
            logs = self.density.log_prob(with_values(states, self.position, self.middles[runs]))
            yield Piece(runs, logs.reshape(len(logs), len(states), -1) + np.log(self.widths[runs]))
            start = runs.stop

    def _totals_and_means(self, pieces: Iterable[Piece], values: Floats) -> tuple[Floats, Floats]:
        """Each draw's log probability of each state, and its mean. A count's sum ends when its tail is empty."""
        log_totals, means = np.array(-np.inf), np.array(0.0)
        for runs, logs in pieces:
            before = log_totals
            log_totals = np.logaddexp(before, log_mean_exp(np.moveaxis(logs, -1, 0)) + np.log(logs.shape[-1]))
            unit = np.nan_to_num(log_totals, neginf=0.0)
            earlier, masses = np.exp(before - unit), np.exp(logs - unit[..., None])
            added = np.vecdot(masses, values[..., runs])
            means = (means * earlier + added) / np.maximum(earlier + masses.sum(axis=-1), 0.5)
            if self.is_endless and self.starts[runs.start] > self.largest_seen:
                weights, gains = draw_weights(log_totals), np.maximum(added, masses.sum(axis=-1))
                if not (
                    (weights * gains).sum(axis=0) > COUNT_TAIL * (1 + (weights * means).sum(axis=0))
                ).any():
                    break
        return log_totals, np.where(np.isfinite(log_totals), means, np.nan)


def _with_mean(logs: Floats) -> Floats:
    return np.concatenate([logs, log_mean_exp(logs)[None]])


def _count_edges(largest_seen: float) -> Floats:
    """Runs of odd lengths, so that each has a middle."""
    edges = [0.0]
    while (last := edges[-1]) < LARGEST_COUNT:
        edges.append(
            last + 1 + 2 * (last * (RUN_WITHIN if last < 2 * largest_seen + 100 else RUN_BEYOND) // 2)
        )
    return np.array(edges)
