"""From a config to independent fits, with every check that can be made before work starts."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version

from mixexp.columns import Column
from mixexp.constraints import Constraint
from mixexp.density import Conditional
from mixexp.errors import MixexpError
from mixexp.estimators.base import Estimator
from mixexp.estimators.conditional import ConditionalEstimator
from mixexp.experiments.config import Config
from mixexp.experiments.entries import blaming
from mixexp.experiments.identity import Recipe, digest, file_hash, fit_key, input_files, recipe
from mixexp.experiments.manifest import Cell, Manifest
from mixexp.experiments.metrics import Scorer
from mixexp.experiments.worker import Job, aimed
from mixexp.fit import MAX_STORED_BYTES
from mixexp.settings import leaves

MAX_SAMPLE_VALUES = 100_000_000
PACKAGES = ("mixexp", "numpy", "scipy", "pandas", "h5py")


@dataclass(frozen=True)
class Plan:
    config: Config
    manifest: Manifest
    jobs: dict[str, Job]
    """By key, in the order of the tables."""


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

    cells, jobs = [], {}
    for population_label, drawn in populations.items():
        for n in config.sample_sizes:
            for label, fitted in estimators.items():
                key = fit_key(config.seed, drawn, n, fitted)
                jobs[key] = Job(key, config.seed, drawn, n, fitted, config.conditionals, config.import_path)
                names = {"population": population_label, "estimator": label, "kind": fitted.kind}
                cells.append(Cell(**names, n=n, options=options[label], key=key))
    return Plan(config, _manifest(config, cells), jobs)


def _manifest(config: Config, cells: list[Cell]) -> Manifest:
    chosen = [item.model_dump() for item in (*config.populations.values(), *config.estimators.values())]
    return Manifest(
        name=config.name,
        versions={"python": platform.python_version(), **{name: version(name) for name in PACKAGES}},
        machine={"host": platform.node(), "system": platform.system(), "cpu": platform.machine()},
        inputs={str(path): file_hash(path) for path in dict.fromkeys(input_files(chosen))},
        replicates=config.replicates,
        stored_replicates=config.stored_replicates,
        scoring=digest(Scorer.revision, [[each.target, each.given] for each in config.conditionals]),
        cells=cells,
    )


def check(config: Config) -> None:
    """Build every truth, and refuse what could not be fitted or scored on it."""
    for population_label, population in config.populations.items():
        for n in config.sample_sizes:
            where = f"population '{population_label}' at n = {n}"
            with blaming(f"{config.path}, {where}"):
                truth = population.truth(n)
                if n * len(truth.columns) > MAX_SAMPLE_VALUES:
                    raise MixexpError(
                        f"A sample may hold {MAX_SAMPLE_VALUES:,} values. Lower `sample_sizes`."
                    )
                Scorer(truth, config.conditionals)
                scored = [*config.conditionals, *filter(None, [truth.implied])]
            for label, estimator in config.estimators.items():
                with blaming(f"{config.path}, estimator '{label}' on {where}"):
                    _check_estimator(aimed(estimator, truth), truth.columns, scored)


def _check_estimator(estimator: Estimator, columns: Sequence[Column], scored: Sequence[Conditional]) -> None:
    estimator.check(columns)
    if isinstance(estimator, ConditionalEstimator) and estimator.target is not None:
        target, *given = (columns[j].name for j in estimator.places(columns))
        if not any(each.target == target and set(each.given) == set(given) for each in scored):
            raise MixexpError(
                f"No metric would score it, since it fits only {target} given [{', '.join(given)}]. "
                "Add that to `conditionals`, or change its `given`."
            )
    for text in estimator.constraints:
        Constraint(text, columns)
    if (size := estimator.stored_bytes(columns)) > MAX_STORED_BYTES:
        raise MixexpError(
            f"One fit would hold {size / 1e9:,.1f} GB, and the limit is {MAX_STORED_BYTES / 1e9:g}. "
            "Lower `keep`, `m`, `chains` or `iterations`."
        )
