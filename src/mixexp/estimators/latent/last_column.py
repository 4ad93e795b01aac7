"""The distribution of a latent mixture's last column given all the others, which is a mixture of normals."""

from collections.abc import Sequence

import numpy as np

from mixexp.columns import Column, Unordered, is_discrete
from mixexp.data import distinct_rows, keeping
from mixexp.density import Distribution
from mixexp.estimators.conditional import Conditioned
from mixexp.estimators.latent.density import LatentDensity
from mixexp.estimators.latent.normals import Normals
from mixexp.probability.rows import state_blocks
from mixexp.support.arrays import Floats, choose_in_groups

# On a latent scale.
REACH = 30.0


class LastColumn(Conditioned):
    joint: LatentDensity

    def __init__(self, columns: Sequence[Column], places: Sequence[int], joint: LatentDensity) -> None:
        super().__init__(columns, places, joint)
        self.coordinate = joint.coordinates[-1]

    def _within_reach(self, rows: Floats) -> Floats:
        """Given values so far out that a conditional would lose its digits are drawn in."""
        rows = rows.copy()
        for each in self.joint.coordinates[:-1]:
            if not (is_discrete(each.column) or each.is_gate):
                rows[:, each.position] = rows[:, each.position].clip(*each.codes(np.array([-REACH, REACH])))
        return rows

    def log_conditional(self, rows: Floats) -> Floats:
        return super().log_conditional(self._within_reach(rows))

    def log_likelihood(self, rows: Floats) -> Floats:
        """Unless they are gates, the given columns were fitted too."""
        if self.joint.coordinates[0].is_gate:
            return super().log_likelihood(rows)
        own = rows[:, self.places]
        return self.joint.log_prob(np.where(np.isnan(own[:, :1]), np.nan, own))

    def distribution(self, states: Floats, target: int) -> Distribution | None:
        states = states.copy()
        states[:, self.places] = self._within_reach(states[:, self.places])
        return super().distribution(states, target)

    def complete(self, states: Floats, rng: np.random.Generator) -> Floats:
        rows, target = states.copy(), self.places[0]
        if isinstance(self.coordinate.column, Unordered):
            return rows
        distinct, which = distinct_rows(keeping(states, self.places[1:]))
        for block in state_blocks(len(distinct), self):
            normals = self.distribution(distinct[block], target)
            assert isinstance(normals, Normals)
            members = np.flatnonzero(
                (which >= block.start) & (which < block.stop) & np.isnan(states[:, target])
            )
            own = which[members] - block.start
            component = choose_in_groups(normals.shares.astype(float), own, rng.random(len(own)))
            rows[members, target] = self.coordinate.codes(
                rng.normal(normals.centres[own, component], 1 / normals.roots[component])
            )
        return rows
