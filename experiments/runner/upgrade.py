"""Resuming under another release, which may read an unchanged input file differently."""

import math
from pathlib import Path

from mixexp.experiments.executors.base import execute
from mixexp.experiments.executors.local import LocalPool
from mixexp.experiments.runner.identity import input_files
from mixexp.experiments.runner.job import Success, Task, attempt
from mixexp.experiments.runner.plan import Plan
from mixexp.experiments.storage.journal import Store
from mixexp.experiments.storage.manifest import read_manifest
from mixexp.support.arrays import Booleans
from mixexp.support.errors import MixexpError

ROUNDING = 1e-6


def refuse_reread_inputs(plan: Plan, folder: Path, withdrawn: Booleans) -> None:
    """On a release's first visit, repeat the quickest finished fit of each population that reads a file."""
    earlier, release = read_manifest(folder), plan.manifest.versions["mixexp"]
    if earlier is None or any(each.versions.get("mixexp") == release for each in earlier.environments):
        return
    store, redone = Store(folder), {key: withdrawn[:, j].all() for j, key in enumerate(plan.jobs)}
    for label, population in plan.config.populations.items():
        keys = [arm.key for arm in plan.manifest.arms if arm.population == label and not redone[arm.key]]
        finished = [
            (record.total_seconds, key, replicate, record.metrics)
            for key in (keys if any(input_files(population.model_dump())) else [])
            for replicate in store.replicates(key)
            if (record := store.record(key, replicate)) and record.metrics
        ]
        if not finished:
            continue
        _, key, replicate, stored = min(finished, key=lambda fit: fit[0])
        ((_, result),) = execute(LocalPool(1), attempt, iter([Task(plan.jobs[key], replicate)]))
        if not isinstance(result, Success):
            raise MixexpError(
                f"mixexp {release} cannot repeat a fit of {folder} on '{label}': {result.cause}"
            )
        if not all(
            math.isclose(result.metrics.get(name, value), value, rel_tol=ROUNDING)
            for name, value in stored.items()
        ):
            raise MixexpError(
                f"mixexp {release} gives other errors on the population '{label}' than those in {folder}, most "
                "likely as it reads its file differently. Give another --output, or --redo every estimator."
            )
