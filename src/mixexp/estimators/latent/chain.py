"""Starts a chain of the core on a sample, and leads it up to a large one through subsamples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mixexp.core_cython.mixture.chain import Chain
from mixexp.core_cython.mixture.spec import (
    FAR,
    MAX_COMPONENTS,
    ChainState,
    ColumnSpec,
    Moves,
    Rows,
    TooManyComponents,
    WeightPrior,
)
from mixexp.data import Data, without
from mixexp.estimate import Variable
from mixexp.estimators.chains import Traces
from mixexp.estimators.latent.coordinates import Coordinate, missing_regressors, stack_intervals
from mixexp.estimators.latent.layout import Layout
from mixexp.support.arrays import Floats
from mixexp.support.errors import MixexpError

SETTLING_ROUNDS = 50


@dataclass(frozen=True, eq=False)
class LatentModel:
    """A mixture with its prior, ready to be sampled."""

    coordinates: Sequence[Coordinate]
    specs: Sequence[ColumnSpec]
    weight_prior: WeightPrior
    centre: Floats
    precision: Floats
    """Of the coefficients' prior, laid out like a component; where pooled, the starting values."""

    def start_state(self, data: Data, m: int, rng: np.random.Generator) -> ChainState:
        """Components as wide as the sample, each centred on a random row."""
        rows = data.rows[rng.choice(len(data.rows), size=m, p=data.counts / data.n)]
        theta, shared, start = np.tile(self.centre, (m, 1)), np.ones(len(self.specs)), 0
        for j, (coordinate, spec) in enumerate(zip(self.coordinates, self.specs, strict=True)):
            if not spec.categories:
                latents = coordinate.to_latent(rows[:, coordinate.position])
                theta[:, start] = np.where(np.isfinite(latents), latents, theta[:, start])
                theta[:, start + spec.coefficients] = 1
                shared[j] = 1.0 if spec.pooling else self.precision[start]
            start += spec.width
        return ChainState(np.zeros(m), theta, shared, self.centre, self.precision, np.ones(len(self.specs)))

    def core_rows(self, data: Data, rng: np.random.Generator) -> Rows:
        """Rows with missing regressors are listed once per observation, since each is imputed apart."""
        needed = missing_regressors(self.coordinates, data.rows)
        repeats = np.where(needed.any(axis=0), data.counts, 1)
        which, counts = (
            np.repeat(np.arange(len(repeats)), repeats),
            np.repeat(data.counts // repeats, repeats),
        )
        if self.coordinates[0].is_gate:
            states = Data.from_rows(
                data.columns, without(data.rows, [self.coordinates[-1].position]), data.counts
            )
            signed = np.append(data.counts, -states.counts)
            order = np.argsort(-signed, kind="stable")
            return Rows(
                *stack_intervals(self.coordinates, np.vstack([data.rows, states.rows])[order]), signed[order]
            )
        order = np.argsort(-counts, kind="stable")
        lower, upper = stack_intervals(self.coordinates, data.rows[which[order]])
        imputed = needed[:, which[order]]
        for j in np.flatnonzero(needed.any(axis=1)).tolist():
            donors = np.flatnonzero((lower[j] > -FAR) | (upper[j] < FAR))
            # A subsample may hold no observed value of the column at all.
            ends = (lower[j, donors], upper[j, donors]) if len(donors) else self.coordinates[j].steps()
            picks = rng.integers(len(ends[0]), size=imputed[j].sum())
            lower[j, imputed[j]], upper[j, imputed[j]] = ends[0][picks], ends[1][picks]
        return Rows(lower, upper, counts[order], imputed)


def halvings_of(n: int, smallest: int = 500) -> int:
    """How many subsamples lead up to a sample of this size."""
    return max(0, int(np.log2(n / smallest)))


def leading_stages(n: int, burn_in: int) -> tuple[list[int], int]:
    """The first half of burn-in on subsamples, and the rounds in which imputations settle on each."""
    length = burn_in // 2 // max(halvings_of(n), 1)
    return [length] * halvings_of(n) if length else [], length


class LatentChain:
    """Its first iterations run on subsamples that double up to the whole, as long on each as `stages` says.

    Components find their places quickly on few rows, and are then near the mode that more rows sharpen.
    """

    def __init__(
        self,
        model: LatentModel,
        data: Data,
        m: int,
        moves: Callable[[Data], Moves],
        stages: Sequence[int],
        settling_rounds: int,
        rng: np.random.Generator,
    ) -> None:
        self.model, self.data, self.moves, self.rng = model, data, moves, rng
        self.layout = Layout(model.coordinates)
        self.stages, self.settling_rounds = stages, settling_rounds
        self._enter_stage(len(stages), model.start_state(data, m, rng))

    def _enter_stage(self, halvings: int, state: ChainState) -> None:
        data, model = self.data, self.model
        if halvings:
            data = data.with_counts(self.rng.binomial(data.counts, 0.5**halvings))
        moves = self.moves(data)
        rows = model.core_rows(data, self.rng)
        self.core = Chain(model.specs, rows, model.weight_prior, moves, state, self.rng)
        self.core.settle_imputations(min(SETTLING_ROUNDS, self.settling_rounds))
        self.halvings, self.left_in_stage = halvings, self.stages[-halvings] if halvings else 0

    def advance(self, iterations: int, burning_in: bool) -> Traces:
        traces = []
        while iterations:
            step = min(iterations, self.left_in_stage) if self.halvings else iterations
            try:
                traces.append(self.core.advance(step))
            except TooManyComponents:
                raise MixexpError(
                    f"The chain went beyond {MAX_COMPONENTS} components. Raise prior.gamma or fix m."
                ) from None
            iterations -= step
            self.left_in_stage -= step
            if self.halvings and not self.left_in_stage:
                self._enter_stage(self.halvings - 1, self.core.get_state())
        if burning_in:
            self.core.forget_tries()
        return {"m": np.concatenate(traces)}

    def draw(self) -> dict[str, Variable]:
        return self.layout.variables(self.core.get_state())

    def acceptance(self) -> dict[str, float]:
        return self.core.acceptance()
