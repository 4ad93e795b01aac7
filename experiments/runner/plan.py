"""From a config to independent fits, with every check that can be made before work starts."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from mixexp.columns import Numeric
from mixexp.estimands.base import Estimand
from mixexp.estimators.direct import DirectEstimator
from mixexp.experiments.config.entries import blaming
from mixexp.experiments.config.load import Config
from mixexp.experiments.populations.base import Population
from mixexp.experiments.runner.identity import Recipe, file_hash, fit_key, input_files, recipe
from mixexp.experiments.runner.job import Job, Scoring
from mixexp.experiments.scoring.metrics import Scorer
from mixexp.experiments.scoring.own_metric import Metric
from mixexp.experiments.scoring.scene import Scene
from mixexp.experiments.scoring.sketches import TruthSketch
from mixexp.experiments.storage.environment import this_environment
from mixexp.experiments.storage.manifest import Arm, Described, Manifest
from mixexp.fit import Estimator, refuse_in_advance
from mixexp.options.base import Kind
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


def make_plan(config: Config, stored: Collection[str] = ()) -> Plan:
    """To read a run rather than add to it, give its `stored` keys, which may be of estimators' earlier revisions."""
    populations, estimators, estimands, metrics = (_recipes(config, section) for section in config.sections)
    scoring = Scoring(config.distances, config.conditionals, tuple(metrics.items()), tuple(estimands.items()))
    options = {label: _flat_options(estimator) for label, estimator in config.estimators.items()}

    arms, jobs = [], {}
    for population_label, drawn in populations.items():
        for n in config.sample_sizes:
            for label, fitted in estimators.items():
                estimator = config.estimators[label]
                earlier = (
                    recipe(estimator, revision) for revision in range(1, estimator.revision if stored else 0)
                )
                keys = (fit_key(config.seed, drawn, n, each) for each in earlier)
                key = next((each for each in keys if each in stored), fit_key(config.seed, drawn, n, fitted))
                jobs[key] = Job(key, config.seed, drawn, n, fitted, scoring, config.import_path)
                names = {"population": population_label, "estimator": label, "kind": fitted.kind}
                has_file = not isinstance(estimator, DirectEstimator)
                arms.append(Arm(**names, n=n, options=options[label], key=key, has_file=has_file))
    return Plan(config, _manifest(config, scoring, arms), jobs)


def _recipes(config: Config, section: str) -> dict[str, Recipe]:
    recipes = {}
    for label, item in config.sections[section].items():
        with blaming(f"{config.path}, {section.removesuffix('s')} '{label}'"):
            recipes[label] = recipe(item)
    return recipes


def _flat_options(item: Kind) -> dict[str, Any]:
    return {".".join(keys): value for keys, value in leaves(item.stated_options())}


def _described(population: Population) -> Described:
    """An input file goes by its name, so that the tables do not depend on where a project lies."""
    names = {str(path): path.name for path in input_files(population.model_dump())}
    options = {key: names.get(str(value), value) for key, value in _flat_options(population).items()}
    return Described(kind=population.kind, options=options)


def _manifest(config: Config, scoring: Scoring, arms: list[Arm]) -> Manifest:
    chosen = [item.model_dump() for section in config.sections.values() for item in section.values()]
    return Manifest(
        name=config.name,
        **dict(this_environment()),
        inputs={str(path): file_hash(path) for path in dict.fromkeys(input_files(chosen))},
        replicates=config.replicates,
        stored_replicates=config.stored_replicates,
        scoring=scoring.digest,
        scorer=Scorer.revision,
        populations={label: _described(each) for label, each in config.populations.items()},
        arms=arms,
    )


def check(config: Config) -> dict[tuple[str, int], TruthSketch]:
    """Build every truth, refuse what could not be fitted or scored on it, and sketch it for the figures."""
    sketches = {}
    for population_label, population in config.populations.items():
        for n in config.sample_sizes:
            where = f"population '{population_label}' at n = {n}"
            scene = Scene(
                population, n, config.distances, config.conditionals, config.metrics, config.estimands
            )
            with blaming(f"{config.path}, {where}"):
                sketches[population_label, n] = _check_scene(scene)
            for label, estimator in config.estimators.items():
                if not isinstance(estimator, DirectEstimator):
                    with blaming(f"{config.path}, estimator '{label}' on {where}"):
                        _check_estimator(scene.aimed(estimator), scene)
    return sketches


def _check_scene(scene: Scene) -> TruthSketch:
    if scene.truth and scene.n * len(scene.truth.columns) > MAX_SAMPLE_VALUES:
        raise MixexpError(f"A sample may hold {MAX_SAMPLE_VALUES:,} values. Lower `sample_sizes`.")
    scene.true_values  # noqa: B018 (an estimand that the population does not have is refused here)
    rate = scene.population.minimax_rate(scene.n)
    return scene.sketcher.of_truth(rate) if scene.sketcher else TruthSketch(minimax_rate=rate)


def _check_estimator(estimator: Estimator, scene: Scene) -> None:
    if scene.truth is None:
        if not scene.estimands:
            raise MixexpError(
                "Nothing would score it, since the population has no density. List some `estimands`."
            )
        return
    columns = scene.truth.columns
    refuse_in_advance(estimator, columns)
    for column in columns:
        if isinstance(column, Numeric) and not estimator.takes_numeric(column.name):
            raise MixexpError(
                f"It needs a declared kind for '{column.name}'. Make the population's fit with one, as in "
                f"-c {column.name}:continuous or -c {column.name}:ordered."
            )
    own = estimator.conditional(columns)
    judges: list[Metric | Estimand] = [*scene.metrics.values(), *scene.estimands.values()]
    scored = [*scene.conditionals, scene.truth.implied if scene.distances else None]
    if own and not (any(map(own.matches, scored)) or any(judge.takes(own) for judge in judges)):
        raise MixexpError(
            f"No metric would score it, since it fits only {own}. "
            "Add that to `conditionals`, or change its `given`."
        )
    if not (own or scene.distances or scene.conditionals or judges):
        raise MixexpError("Nothing would score it. List some `estimands`, or leave out `distances: false`.")
