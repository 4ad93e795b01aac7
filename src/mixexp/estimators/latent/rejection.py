"""Rejection sampling from pools of weighted simulations, for rows of which many may share a state."""

import numpy as np

from mixexp.support.arrays import Floats, Integers


class Rejection:
    """A pool serves rows of one state, each with a simulation of its own. Its largest weight stands in for the bound.

    A pool that has missed a narrow peak would accept too many. So none serves more rows than any pool of its state has
    accepted, nor more than one plus the rows served before.
    """

    def __init__(self, states: int, rng: np.random.Generator) -> None:
        self.rng, self.served, self.fewest = rng, np.zeros(states), np.full(states, np.inf)

    def choose(self, log_weights: Floats, states: Integers, pool: Integers) -> Integers:
        """For each row, a position in the flattened weights, or -1 if it must wait for another pool.

        The weights have shape (pool, simulation). `states` has each pool's state, and `pool` each row's pool, in
        rising order.
        """
        keys = log_weights.max(axis=1, keepdims=True) - log_weights
        keys -= self.rng.standard_exponential(keys.shape)
        self.fewest[states] = np.minimum(self.fewest[states], (keys < 0).sum(axis=1).clip(min=1))
        turn = np.arange(len(pool)) - pool.searchsorted(pool)
        is_served = turn < np.minimum(self.fewest[states], self.served[states] + 1)[pool]
        self.served[states] += np.bincount(pool, is_served)
        chosen = pool * keys.shape[1] + keys.argsort(axis=1)[pool, turn * is_served]
        return np.asarray(np.where(is_served, chosen, -1))
