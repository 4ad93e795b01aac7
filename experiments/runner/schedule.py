"""Which fits one invocation takes on, and in what order."""

import re
from collections.abc import Iterator
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mixexp.experiments.runner.job import CACHED_TRUTHS, Job
from mixexp.experiments.runner.plan import Plan
from mixexp.experiments.storage.journal import Progress, Store
from mixexp.support.arrays import Booleans
from mixexp.support.errors import MixexpError, suggest

REPLICATES_A_VISIT = 20


class Shard(NamedTuple):
    number: int
    of: int

    @classmethod
    def parse(cls, text: str) -> Self:
        found = re.fullmatch(r"(\d{1,9})/(\d{1,9})", text)
        if not found or not 1 <= int(found[1]) <= int(found[2]):
            raise MixexpError(f"--shard {text}: write I/K with I from 1 to K, such as 2/10.")
        return cls(int(found[1]), int(found[2]))

    @property
    def name(self) -> str:
        return f"shard-{self.number}-of-{self.of}"


def share(plan: Plan, shard: Shard | None) -> Booleans:
    """Shape (replicates, keys). Dealt along diagonals, so that shards share each slow estimator."""
    diagonals = np.add.outer(np.arange(plan.config.replicates), np.arange(len(plan.jobs)))
    number, of = shard or (1, 1)
    return np.asarray(diagonals % of == number - 1)


def labelled(plan: Plan, labels: list[str]) -> Booleans:
    """For each key, whether its estimator has one of the labels. A grid's label or a kind covers many."""
    keys = set()
    for label in labels:
        arms = plan.manifest.arms
        found = [arm for arm in arms if arm.estimator == label]
        found = found or [arm for arm in arms if arm.estimator.startswith(f"{label} ") or arm.kind == label]
        if not found:
            raise MixexpError(
                f"--redo {label}: no estimator has this label. {suggest(label, plan.config.estimators)}"
            )
        keys |= {arm.key for arm in found}
    return np.array([key in keys for key in plan.jobs])


class Schedule:
    """Untried fits first, replicate by replicate; then failed ones, those tried least often first."""

    def __init__(
        self, plan: Plan, store: Store, progress: NDArray[np.int8], mine: Booleans, batch: int | None
    ) -> None:
        self._jobs = list(plan.jobs.values())
        failed = mine & (progress == Progress.FAILED)
        untried = mine & (progress != Progress.DONE) & ~failed

        def attempts(row: int) -> int:
            return min(store.next_attempt(self._jobs[j].key, row + 1) for j in np.flatnonzero(failed[row]))

        fresh = np.flatnonzero(untried.any(axis=1)).tolist()
        again = sorted(np.flatnonzero(failed.any(axis=1)).tolist(), key=attempts)
        chosen = set(list(dict.fromkeys(fresh + again))[:batch])
        self._passes = [
            (mask, [row for row in rows if row in chosen])
            for mask, rows in ((untried, fresh), (failed, again))
        ]

    def __len__(self) -> int:
        return sum(int(mask[rows].sum()) for mask, rows in self._passes)

    def __iter__(self) -> Iterator[tuple[Job, int]]:
        groups: dict[object, list[int]] = {}
        for column, job in enumerate(self._jobs):
            groups.setdefault((job.population, job.n), []).append(column)
        # With more truths than a worker keeps, stay with each for a while rather than rebuild it every time.
        step = 1 if len(groups) <= CACHED_TRUTHS else REPLICATES_A_VISIT
        for mask, rows in self._passes:
            for start in range(0, len(rows), step):
                for columns in groups.values():
                    for row in rows[start : start + step]:
                        yield from ((self._jobs[j], row + 1) for j in columns if mask[row, j])
