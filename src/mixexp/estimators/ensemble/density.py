"""Several densities as one, whose draws are theirs in turn."""

from collections.abc import Sequence

import numpy as np

from mixexp.data import distinct_rows
from mixexp.density import Axes, Density, Distribution
from mixexp.support.arrays import Floats, Integers, choose_in_groups, log_mean_exp, normalized


class Pooled(Density):
    """A member's weight is its share of the draws."""

    # No smoother's draws reach a probability of zero, which may be the truth. For a binomial share, this is
    # where at most two events were seen.
    near_a_bound = 0.15

    def __init__(self, members: Sequence[Density]) -> None:
        self.members, self.columns, self.only = members, members[0].columns, members[0].only
        self.draws = sum(member.draws for member in members)
        self.weights = np.array([member.draws / self.draws for member in members])
        self.marginal_error = max(member.marginal_error for member in members)
        self.state_cost = max(member.state_cost for member in members)

    def log_prob(self, rows: Floats) -> Floats:
        return np.vstack([member.log_prob(rows) for member in self.members])

    def log_likelihood(self, rows: Floats) -> Floats:
        return np.vstack(
            [
                m.log_likelihood(rows) if m.stretches() else np.zeros((m.draws, len(rows)))
                for m in self.members
            ]
        )

    def stretches(self) -> list[int]:
        chains = [member for member in self.members if member.stretches()]
        return chains[0].stretches() if len(chains) == 1 else [chain.draws for chain in chains]

    def select(self, draws: Integers) -> "Pooled":
        firsts = np.cumsum([0, *(member.draws for member in self.members[:-1])])
        parts = zip(self.members, firsts, np.split(draws, draws.searchsorted(firsts[1:])), strict=True)
        return Pooled([member.select(own - first) for member, first, own in parts if len(own)])

    def _log_shares(self, rows: Floats) -> Floats:
        """Each member's part of each row's probability: shape (members, rows)."""
        return np.array(
            [m.log_mean_prob(rows) + np.log(w) for w, m in zip(self.weights, self.members, strict=True)]
        )

    def log_mean_prob(self, rows: Floats) -> Floats:
        return np.asarray(log_mean_exp(self._log_shares(rows)) + np.log(len(self.members)))

    def is_exact(self, rows: Floats) -> bool:
        return all(member.is_exact(rows) for member in self.members)

    def grid(self, axes: Axes) -> Floats:
        return np.asarray(
            sum(w * member.grid(axes) for w, member in zip(self.weights, self.members, strict=True))
        )

    def sample(self, n: int, rng: np.random.Generator) -> Floats:
        sizes = rng.multinomial(n, self.weights).tolist()
        return rng.permutation(
            np.vstack([member.sample(size, rng) for member, size in zip(self.members, sizes, strict=True)])
        )

    def complete(self, states: Floats, rng: np.random.Generator) -> Floats:
        distinct, which = distinct_rows(states)
        chosen = choose_in_groups(
            normalized(self._log_shares(distinct), axis=0).T, which, rng.random(len(states))
        )
        rows = states.copy()
        for index in np.unique(chosen[chosen >= 0]):
            rows[chosen == index] = self.members[index].complete(states[chosen == index], rng)
        return rows

    def distribution(self, states: Floats, target: int) -> Distribution | None:
        parts = []
        for member in reversed(self.members):  # only the kernel, which is last, may have none
            if not (found := member.distribution(states, target)):
                return None
            parts.append(found)
        return _Stacked(parts[::-1])


class _Stacked(Distribution):
    def __init__(self, parts: Sequence[Distribution]) -> None:
        self.parts, self.tolerance = parts, max(part.tolerance for part in parts)
        self.log_states = np.vstack([part.log_states for part in parts])

    def means(self) -> Floats | None:
        return _stacked([part.means() for part in self.parts])

    def cdf(self, values: Floats, index: Integers) -> Floats | None:
        return _stacked([part.cdf(values, index) for part in self.parts])


def _stacked(answers: Sequence[Floats | None]) -> Floats | None:
    found = [answer for answer in answers if answer is not None]
    return np.vstack(found) if len(found) == len(answers) else None
