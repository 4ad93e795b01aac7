"""Weights for the families and the kernel, by stacking short pilot fits on rows that they did not use."""

import math
from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from mixexp.columns import atoms_of, is_discrete
from mixexp.data import Data
from mixexp.density import Density
from mixexp.estimators.chains import side_by_side
from mixexp.estimators.ensemble.density import Pooled
from mixexp.estimators.ensemble.kernel import KernelMember
from mixexp.estimators.ensemble.mixtures import Aim, Mixtures, densities, stored
from mixexp.folds import held_out_counts
from mixexp.support.arrays import Floats, Integers, normalized

FOLDS = 3
ROWS_WANTED = 3000
# Of each family in each fold: the chains, each one's draws, and its share of a final chain's work.
PILOT_CHAINS, PILOT_DRAWS, PILOT_EFFORT = 2, 10, 0.25
EM_STEPS = 300
FEWEST_CLUSTERS = 20
MOST_LOSS = 10.0
# The kernel joins only if it raises the score by so many standard errors.
ERRORS_NEEDED = 2.0


class Pilots(NamedTuple):
    weights: Floats
    """Of each family, then of the kernel."""
    m: Floats
    """Each family's mean number of components."""


def run_pilots(
    data: Data,
    aim: Aim,
    kernel: KernelMember | None,
    rng: np.random.Generator,
    advance: Callable[[float], None],
) -> Pilots:
    """A sample that is too small to be split gives the families equal weights."""
    folds = max(FOLDS, data.n // ROWS_WANTED)
    used = min(FOLDS, math.ceil(ROWS_WANTED * folds / data.n - 0.01))
    count, places = len(aim.families), range(len(data.columns)) if aim.is_conditional else None
    is_scored = ~(np.isnan(data.rows).any(axis=1) & aim.is_conditional)
    scores, counts, m = [], [], []
    records, twins = data.records, _twins(data)
    clusters = records.cluster if records.cluster is not None or twins is None else twins[records.row]
    for out in islice(held_out_counts(records.count, clusters, folds, rng), used):
        training = data.part(records.count - out)
        held = np.bincount(records.row, out * records.weight, len(data.rows)) * is_scored
        if not (held.any() and _varies_as_much(training, data)):
            continue
        mixtures = Mixtures(training, aim)
        usual_m = np.array(
            [mixtures.workload.first_m(family.usual_m) for family in aim.families], dtype=float
        )
        schedule = mixtures.schedule(
            np.ones(count, dtype=int), usual_m, PILOT_DRAWS, PILOT_EFFORT * 2 / count
        )
        recipes = [
            recipe for family in aim.families for recipe in mixtures.recipes(family, PILOT_CHAINS, rng)
        ]
        jobs = [partial(mixtures.run, recipe, schedule) for recipe in recipes]
        parameters, posterior, _ = stored(side_by_side(jobs, lambda share: advance(share / used)))
        chains = densities(training, places, parameters, posterior)
        fits: list[Density] = [
            Pooled(chains[at : at + PILOT_CHAINS]) for at in range(0, len(chains), PILOT_CHAINS)
        ]
        fits += [kernel.on_part(training)] if kernel else []
        logs = np.array([fit.log_mean_prob(data.rows[held > 0]) for fit in fits])
        # No one row may decide, however far out it lies.
        scores.append(np.nan_to_num(logs - logs.max(axis=0)).clip(min=-MOST_LOSS))
        counts.append(held[held > 0])
        m.append(posterior["m"].values.reshape(count, -1).mean(axis=1))
    if not scores:
        return Pilots(np.append(np.full(count, 1 / count), 0), np.ones(count))
    return Pilots(_weights(np.hstack(scores), np.concatenate(counts), count), np.mean(m, axis=0))


def _weights(log_probs: Floats, counts: Floats, families: int) -> Floats:
    """Pilots are few and short, so they gain from any company. Two corrections allow for that."""
    weights, plain = stacked(log_probs[:families], counts, families)
    kernel_weight = 0.0
    if len(log_probs) > families:
        with_kernel, scores = stacked(log_probs, counts, families)
        gains = scores - plain
        if counts @ gains > ERRORS_NEEDED * np.sqrt(
            counts @ (gains - np.average(gains, weights=counts)) ** 2
        ):
            weights, kernel_weight = with_kernel[:-1], with_kernel[-1]
    return np.append((1 - kernel_weight) * weights**2 / (weights**2).sum(), kernel_weight)


def _twins(data: Data) -> Integers | None:
    """Clusters of the rows that share a value of a column with a density, as copies and a panel's rows do.

    Held out apart, they would reward a fit for collapsing onto that value. Of the columns whose values are mostly
    tied, the finest is taken, or else the finest of all.
    """
    options = []
    for j, column in enumerate(data.columns):
        values, counts = data.tally(j)
        is_free = ~np.isin(values, atoms_of(column)) & (not is_discrete(column))
        if is_free.sum() >= FEWEST_CLUSTERS:
            is_tied = counts[is_free] @ (counts[is_free] > 1) > counts[is_free].sum() / 2
            own = np.isin(data.rows[:, j], values[is_free])
            options.append(
                (is_tied, is_free.sum(), np.where(own, np.searchsorted(values[is_free], data.rows[:, j]), -1))
            )
    return max(options, key=lambda option: option[:2])[2] if options else None


def _varies_as_much(part: Data, whole: Data) -> bool:
    """Whether every column keeps two values, if it had them."""
    return all(len(part.tally(j)[0]) >= min(2, len(whole.tally(j)[0])) for j in range(len(whole.columns)))


def stacked(log_probs: Floats, counts: Floats, families: int) -> tuple[Floats, Floats]:
    """The weights of the best mixture of some fits, and its log probability of each row.

    `log_probs` has shape (fits, rows). The families come first, and count one row more so that they never vanish.
    """
    relative, weights = normalized(log_probs, axis=0), np.full(len(log_probs), 1 / len(log_probs))
    for _ in range(EM_STEPS):
        weights = weights * (relative @ (counts / (weights @ relative))) + (
            np.arange(len(weights)) < families
        )
        weights /= weights.sum()
    return weights, np.log(weights @ relative) + np.logaddexp.reduce(log_probs)
