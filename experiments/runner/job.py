"""One fit, from its sample to its errors. Workers touch no file of the run: they hand everything back."""

import importlib
import math
import time
import traceback
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mixexp.data import Data
from mixexp.density import Conditional
from mixexp.estimators.sampled import SampledEstimator
from mixexp.experiments.config.entries import SECTIONS, allow_imports
from mixexp.experiments.populations.base import Truth
from mixexp.experiments.runner.identity import Recipe, recipe, seed_of
from mixexp.experiments.scoring.metrics import Scorer
from mixexp.experiments.scoring.sketcher import Sketcher
from mixexp.experiments.scoring.sketches import SKETCHED_REPLICATES, FitSketch
from mixexp.experiments.storage.environment import Environment, this_environment
from mixexp.fit import Estimator, Fit
from mixexp.options.base import find_class
from mixexp.support.cores import one_blas_thread
from mixexp.support.errors import MixexpError
from mixexp.support.seeds import global_seed

CACHED_TRUTHS = 8


class Job(NamedTuple):
    """All that a worker needs for any replicate of one key."""

    key: str
    seed: int
    population: Recipe
    n: int
    estimator: Recipe
    conditionals: tuple[Conditional, ...]
    import_path: Path

    def seed_for(self, replicate: int, *purpose: str) -> int:
        return seed_of(self.seed, self.population.stream, self.n, replicate, *purpose)

    def sample(self, truth: Truth, replicate: int) -> Data:
        with global_seed(seed := self.seed_for(replicate)):
            return truth.draw_data(self.n, np.random.default_rng(seed))


class Task(NamedTuple):
    job: Job
    replicate: int
    store: bool = False
    stored: bytes | None = None
    """The fit's file, when only its metrics are out of date."""


@dataclass(frozen=True)
class Success:
    metrics: dict[str, float]
    statistics: dict[str, float]
    seconds: float
    """CPU time of the fit alone."""
    total_seconds: float
    file: bytes | None = field(repr=False)
    environment: Environment
    sketch: FitSketch | None = field(repr=False)


class Failure(NamedTuple):
    cause: str
    details: str = ""


def attempt(task: Task) -> Success | Failure:
    try:
        return perform(task)
    except Exception as error:  # one fit must not stop the others
        return Failure(" ".join(f"{type(error).__name__}: {error}".split())[:500], traceback.format_exc())


def perform(task: Task) -> Success:
    job = task.job
    truth, scorer, sketcher = _scene(job.population, job.n, job.conditionals, job.import_path)
    estimator = aimed(built("estimators", job.estimator, job.import_path), truth)
    if isinstance(estimator, SampledEstimator):
        importlib.import_module("arviz_stats.base")  # or a worker's first fit would be timed with it
    with one_blas_thread():
        return _fit_and_score(task, estimator, truth, scorer, sketcher)


def _fit_and_score(
    task: Task, estimator: Estimator, truth: Truth, scorer: Scorer, sketcher: Sketcher
) -> Success:
    job = task.job
    began = time.thread_time()
    data = job.sample(truth, task.replicate)
    sampled = time.thread_time()
    if task.stored is None:
        fit = Fit.compute(estimator, data, job.seed_for(task.replicate, job.estimator.stream))
    else:
        fit = Fit.from_bytes(task.stored, job.key)
    seconds = time.thread_time() - sampled
    with global_seed(0):
        metrics = {name: float(value) for name, value in scorer.score(fit.density, fit.data).items()}
    if undefined := [name for name, value in metrics.items() if not math.isfinite(value)]:
        raise FloatingPointError(f"the estimate gives NaN or infinity in {', '.join(undefined)}")
    file = fit.to_bytes() if task.store and task.stored is None else None
    statistics = {name: float(value) for name, value in fit.estimate.statistics.items()}
    total_seconds = time.thread_time() - began
    sketch = sketcher.of_fit(fit, task.replicate) if task.replicate <= SKETCHED_REPLICATES else None
    return Success(metrics, statistics, seconds, total_seconds, file, this_environment(), sketch)


def aimed(estimator: Estimator, truth: Truth) -> Estimator:
    """An estimator of one conditional takes the population's own, unless the config names another."""
    return estimator.aimed_at(truth.implied, only_if_needed=True) if truth.implied else estimator


@lru_cache(CACHED_TRUTHS)
def _scene(
    population: Recipe, n: int, conditionals: tuple[Conditional, ...], import_path: Path
) -> tuple[Truth, Scorer, Sketcher]:
    # Built anew for each n, so that an input file is checked whenever it may be read.
    truth = built.__wrapped__("population", population, import_path).truth(n)
    scorer = Scorer(truth, conditionals)
    return truth, scorer, Sketcher(scorer.integrator)


@cache
def built(section: str, planned: Recipe, import_path: Path) -> Any:
    """The estimator or population of a recipe, if its code and input files are still those planned."""
    allow_imports(import_path, [planned.kind])
    item = find_class(planned.kind, *SECTIONS[section]).model_validate_json(planned.options)
    if recipe(item).version != planned.version:
        raise MixexpError(
            f"The code or an input file of '{planned.kind}' is not what this run started with. "
            "Undo the edit, or give every worker the same files and the same mixexp."
        )
    return item
