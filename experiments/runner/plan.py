"""From a config to independent fits, with every check that can be made before work starts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from mixexp.columns import Column
from mixexp.density import Conditional
from mixexp.experiments.config.entries import blaming
from mixexp.experiments.config.load import Config
from mixexp.experiments.runner.identity import Recipe, digest, file_hash, fit_key, input_files, recipe
from mixexp.experiments.runner.job import Job, aimed
from mixexp.experiments.scoring.metrics import Scorer
from mixexp.experiments.scoring.sketcher import Sketcher
from mixexp.experiments.scoring.sketches import TruthSketch
from mixexp.experiments.storage.environment import this_environment
from mixexp.experiments.storage.manifest import Arm, Manifest
from mixexp.fit import Estimator, refuse_in_advance
from mixexp.options.validation import leaves
from mixexp.support.errors import MixexpError

MAX_SAMPLE_VALUES = 100_000_000


@dataclass(frozen=True)
class Plan:
    config: Config
    manifest: Manifest
    jobs: dict[str, Job]
    """By key, in the order of the tables."""
    sketches: dict[tuple[str, int], TruthSketch] = field(default_factory=dict)
    """By population and sample size, once the plan has been checked."""


def make_plan(config: Config) -> Plan:
    populations: dict[str, Recipe] = {}
    estimators: dict[str, Recipe] = {}
    for label, population in config.populations.items():
        with blaming(f"{config.path}, population '{label}'"):
            populations[label] = recipe(population)
    for label, estimator in config.estimators.items():
        with blaming(f"{config.path}, estimator '{label}'"):
            estimators[label] = recipe(estimator)
    options = {
        label: {".".join(keys): value for keys, value in leaves(estimator.model_dump(mode="json"))}
        for label, estimator in config.estimators.items()
    }

    arms, jobs = [], {}
    for population_label, drawn in populations.items():
        for n in config.sample_sizes:
            for label, fitted in estimators.items():
                key = fit_key(config.seed, drawn, n, fitted)
                jobs[key] = Job(key, config.seed, drawn, n, fitted, config.conditionals, config.import_path)
                names = {"population": population_label, "estimator": label, "kind": fitted.kind}
                arms.append(Arm(**names, n=n, options=options[label], key=key))
    return Plan(config, _manifest(config, arms), jobs)


def _manifest(config: Config, arms: list[Arm]) -> Manifest:
    chosen = [item.model_dump() for item in (*config.populations.values(), *config.estimators.values())]
    return Manifest(
        name=config.name,
        **dict(this_environment()),
        inputs={str(path): file_hash(path) for path in dict.fromkeys(input_files(chosen))},
        replicates=config.replicates,
        stored_replicates=config.stored_replicates,
        scoring=digest(Scorer.revision, [[each.target, each.given] for each in config.conditionals]),
        scorer=Scorer.revision,
        arms=arms,
    )


def check(config: Config) -> dict[tuple[str, int], TruthSketch]:
    """Build every truth, refuse what could not be fitted or scored on it, and sketch it for the figures."""
    sketches = {}
    for population_label, population in config.populations.items():
        for n in config.sample_sizes:
            where = f"population '{population_label}' at n = {n}"
            with blaming(f"{config.path}, {where}"):
                truth = population.truth(n)
                if n * len(truth.columns) > MAX_SAMPLE_VALUES:
                    raise MixexpError(
                        f"A sample may hold {MAX_SAMPLE_VALUES:,} values. Lower `sample_sizes`."
                    )
                sketcher = Sketcher(Scorer(truth, config.conditionals).integrator)
                sketches[population_label, n] = sketcher.of_truth(population.minimax_rate(n))
                scored = [*config.conditionals, *filter(None, [truth.implied])]
            for label, estimator in config.estimators.items():
                with blaming(f"{config.path}, estimator '{label}' on {where}"):
                    _check_estimator(aimed(estimator, truth), truth.columns, scored)
    return sketches


def _check_estimator(estimator: Estimator, columns: Sequence[Column], scored: Sequence[Conditional]) -> None:
    refuse_in_advance(estimator, columns)
    if (own := estimator.conditional(columns)) and not any(map(own.matches, scored)):
        raise MixexpError(
            f"No metric would score it, since it fits only {own}. "
            "Add that to `conditionals`, or change its `given`."
        )
