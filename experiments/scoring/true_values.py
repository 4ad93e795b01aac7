"""Estimands of a truth, whose effects are averaged over its own distribution of the given columns."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from mixexp.columns import is_discrete
from mixexp.data import Data, keeping
from mixexp.estimands.base import Estimand
from mixexp.estimands.evaluation import applies, evaluate
from mixexp.estimands.subject import States, Subject, matches
from mixexp.experiments.populations.saved_fit import FittedTruth
from mixexp.experiments.scoring.points import SIMULATED_ROWS, Integrator
from mixexp.support.arrays import Floats
from mixexp.support.errors import MixexpError

logger = logging.getLogger(__name__)

# A saved fit's true effect may take so many evaluations of a row under a draw, and at least so many states.
MOST_EVALUATIONS = 50_000_000
FEWEST_STATES = 2000
QUADRATURE_NODES = 250


@dataclass(frozen=True)
class TrueSubject(Subject):
    integrator: Integrator = field(kw_only=True)

    def states(self, given: Sequence[int], target: int, among: Floats) -> States:
        truth = self.integrator.truth
        if isinstance(truth, FittedTruth) and truth.only:
            return Subject(truth, truth.data).states(given, target, among)
        used = sorted({*given, *np.flatnonzero(~np.isnan(among)).tolist()})
        points = self.integrator.points(used)
        if isinstance(truth, FittedTruth) and points.weights.size > (
            most := _affordable(truth, points.rows, target)
        ):
            logger.warning(
                "A true effect is averaged over %s simulated rows. For more, lower the population's `draws`.",
                f"{most:,}",
            )
            sample = self.integrator.sample
            seen = Data.from_rows(truth.columns, keeping(sample[matches(sample, among)][:most], given))
            return States(seen.rows, seen.counts / seen.n)
        masses = np.ravel(points.weights * points.values(truth, used)) * matches(points.rows, among)
        return States(keeping(points.rows[masses > 0], given), masses[masses > 0] / masses.sum())


def _affordable(truth: FittedTruth, states: Floats, target: int) -> int:
    is_quick = is_discrete(truth.columns[target]) or truth.conditional_mean(states[:1], target) is not None
    each = truth.base.draws * (1 if is_quick else QUADRATURE_NODES)
    return int(np.clip(MOST_EVALUATIONS // each, FEWEST_STATES, SIMULATED_ROWS))


def true_values(estimands: Mapping[str, Estimand], integrator: Integrator) -> dict[str, float]:
    truth = integrator.truth
    subject = TrueSubject(
        truth,
        Data.from_rows(truth.columns, integrator.sample),
        typical=lambda: integrator.sample,
        integrator=integrator,
    )
    for label, estimand in estimands.items():
        if not applies(estimand, subject):
            raise MixexpError(f"It is a fit of {truth.only} alone, which does not determine '{label}'.")
    values = {name: found.estimate for name, found in evaluate(estimands, subject).items()}
    if undefined := [name for name, value in values.items() if np.isnan(value)]:
        raise MixexpError(
            f"The estimand '{undefined[0]}' has no true value. Check that the population gives every state that it "
            "asks about some probability, also after a change."
        )
    return values
