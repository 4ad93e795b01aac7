"""Finds a run's sketches. A folder of format 1 has none, so they are redone where that is safe."""

import logging
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from mixexp.experiments.config.load import load_config
from mixexp.experiments.populations.base import Population
from mixexp.experiments.runner.plan import Plan, make_plan
from mixexp.experiments.runner.upgrade import has_the_same_sample, older_fits
from mixexp.experiments.scoring.points import Integrator
from mixexp.experiments.scoring.sketcher import Sketcher, components
from mixexp.experiments.scoring.sketches import FitSketch, TruthSketch
from mixexp.experiments.storage.folder import RunFolder, truth_sketches
from mixexp.experiments.storage.manifest import Arm
from mixexp.fit import load
from mixexp.support.errors import MixexpError

logger = logging.getLogger(__name__)


class StoredSketches:
    """Each lookup says what it is for, and that is named once if it must be left out."""

    def __init__(self, path: Path, run: RunFolder | None) -> None:
        self.path, self.run = path, run
        self._truths = truth_sketches(path) if run else {}
        self._sketchers: dict[tuple[str, int], Sketcher] = {}
        self._named: set[str | None] = {None}

    def truth(self, arms: Collection[Arm], purpose: str | None) -> TruthSketch | None:
        """Of the population and sample size that these arms share."""
        first = next(iter(arms))
        try:
            if first.key not in self._truths:
                sketcher = self._sketcher(first)
                rate = self._plan.config.populations[first.population].minimax_rate(first.n)
                self._truths[first.key] = sketcher.of_truth(rate)
        except MixexpError as error:
            self._leave_out(purpose, error)
        return self._truths.get(first.key)

    def fit(self, arm: Arm, replicate: int, purpose: str) -> FitSketch | None:
        try:
            store = self._folder().store
            record = store.record(arm.key, replicate)
            if record and record.sketch:
                return record.sketch
            if not (record and store.is_intact(arm.key, replicate, record.file)):
                if replicate == 1:
                    raise MixexpError(f"The first fit of {arm.estimator} is not there.")
                return None
            if ":" in arm.kind and arm.key not in self._plan.jobs:
                raise MixexpError(f"The code of {arm.kind} has changed since the run.")
            fit = load(store.path(arm.key, replicate))
        except MixexpError as error:
            self._leave_out(purpose, error)
            return None
        try:
            return self._sketcher(arm).of_fit(fit, replicate)
        except MixexpError:  # m needs no truth
            return FitSketch(m=components(fit))

    def _folder(self) -> RunFolder:
        if self.run is None:
            raise MixexpError("It needs the run's whole folder, not the tables alone.")
        return self.run

    @cached_property
    def _plan(self) -> Plan:
        """What the stored config would run today, but for revisions of its estimators."""
        run = self._folder()
        return make_plan(
            load_config(run.path / "config.yaml", may_import=False), {arm.key for arm in run.plan.arms}
        )

    def _sketcher(self, arm: Arm) -> Sketcher:
        if (place := (arm.population, arm.n)) not in self._sketchers:
            self._sketchers[place] = Sketcher(Integrator(self._population(arm).truth(arm.n)))
        return self._sketchers[place]

    def _population(self, arm: Arm) -> Population:
        """Only if it is still the one that was run."""
        keys = {each.key for each in self._folder().plan.arms if each.population == arm.population}
        if not any(
            each.key in keys and each.population == arm.population for each in self._plan.manifest.arms
        ):
            raise MixexpError(
                f"The population '{arm.population}' or its input file has changed since the run."
            )
        store = self._folder().store
        older = older_fits(self._plan, arm.population, store, keys)
        if older and not has_the_same_sample(self._plan, arm.population, store, older):
            raise MixexpError(
                f"No stored fit shows that '{arm.population}' is still read as it was for the run."
            )
        return self._plan.config.populations[arm.population]

    def _leave_out(self, purpose: str | None, error: MixexpError) -> None:
        if purpose not in self._named:
            self._named.add(purpose)
            logger.warning("%s: leaving out %s. %s", self.path, purpose, error)
