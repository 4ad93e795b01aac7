"""From labelled estimands to named estimates with intervals. Experiments and users' fits both come through here."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from mixexp.estimands.base import STATE, Estimand
from mixexp.estimands.subject import BeyondColumn, Subject
from mixexp.support.arrays import Floats
from mixexp.support.errors import MixexpError

INTERVAL = 0.9
"""The level of every interval and band in an experiment."""


class Estimated(NamedTuple):
    """Each is NaN where it is undefined. A point estimate has no interval."""

    estimate: float
    lower: float
    upper: float
    draws: Floats


def applies(estimand: Estimand, subject: Subject) -> bool:
    return subject.density.only is None or estimand.takes(subject.density.only)


def evaluate(
    estimands: Mapping[str, Estimand], subject: Subject, level: float = INTERVAL, is_inferred: bool = False
) -> dict[str, Estimated]:
    """Of those that the density determines. If the columns are inferred from each sample, they may lack a value."""
    found, uses = {}, Counter(estimand.kind for estimand in estimands.values())
    for label, estimand in estimands.items():
        if not applies(estimand, subject):
            continue
        try:
            values = _estimated(estimand, subject, level)
        except MixexpError as error:
            if not (is_inferred and isinstance(error, BeyondColumn)):
                raise MixexpError(f"The estimand '{label}': {error}") from error
            values = {"": Estimated(np.nan, np.nan, np.nan, np.empty(0))}
        is_plain = uses[estimand.kind] == 1 and label.split()[0] in (estimand.kind, type(estimand).__name__)
        for name, value in values.items():
            name = name if is_plain and name and not name.startswith(STATE) else f"{label} {name}".strip()
            if name in found:
                raise MixexpError(f"Two estimands give a value named '{name}'. Relabel or rename one.")
            found[name] = value
    return found


def _estimated(estimand: Estimand, subject: Subject, level: float) -> dict[str, Estimated]:
    density, allowed = subject.density.thinned(estimand.draws), estimand.range(subject.data.columns)
    answers = estimand.answers(replace(subject, density=density))
    values = np.column_stack([*answers.values()])
    values = np.where(np.isfinite(values) & np.isfinite(values[0]), values, np.nan)
    draws = estimand.widened(values, density, allowed)[1:]
    if density is not subject.density and len(draws) > 1:
        # One more draw falls between the quantiles of a few less often than their level says.
        level = min(level * (len(draws) + 1) / (len(draws) - 1), 1)
    ends = (
        estimand.interval(draws, level, allowed, density.near_a_bound)
        if len(draws) > 1
        else np.full((2, len(answers)), np.nan)
    )
    return {
        name: Estimated(float(values[0, k]), float(ends[0, k]), float(ends[1, k]), draws[:, k])
        for k, name in enumerate(answers)
    }
