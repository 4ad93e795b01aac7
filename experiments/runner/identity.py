"""What determines a fit: its random streams, and the key under which it is stored.

Folders of earlier releases are resumed by these values, so nothing here may change what it returns.
"""

import hashlib
import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import BaseModel

from mixexp.experiments.config.load import Entered
from mixexp.options.validation import leaves
from mixexp.support.errors import MixexpError


class Recipe(NamedTuple):
    """An entry of a config as plain text, from which any process can build it."""

    kind: str
    options: str
    stream: str
    """Seeds its random numbers: the kind and the chosen options. Saving an input file again keeps it."""
    version: str
    """Stands for its code and the contents of its input files."""
    slug: str


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:16]


def seed_of(*parts: Any) -> int:
    return int(digest(*parts), 16)


def recipe(item: Entered, revision: int | None = None) -> Recipe:
    inputs = list(input_files(item.model_dump()))
    chosen = _canonical(item, item.chosen_options())
    words = [
        f"{keys[-1]}{value}" for keys, value in sorted(leaves(chosen)) if isinstance(value, int | float | str)
    ]
    source = file_hash(Path(inspect.getfile(type(item)))) if ":" in item.kind else None
    return Recipe(
        item.kind,
        json.dumps(item.stated_options()),
        stream=digest(item.kind, chosen),
        version=digest(revision or item.revision, source, [file_hash(path) for path in inputs]),
        slug=re.sub(r"[^\w.-]", "_", "-".join([item.kind.rpartition(":")[2], *words]), flags=re.ASCII)[:48],
    )


def fit_key(seed: int, population: Recipe, n: int, estimator: Recipe) -> str:
    """The folder under `draws/` of all replicates of one estimator on one population and sample size.

    It ends in a hash of the streams and a hash of the code and input files.
    """
    streams = digest(seed, population.stream, n, estimator.stream)[:12]
    versions = digest(population.version, estimator.version)[:12]
    return f"{population.slug}-n{n}/{estimator.slug}-{streams}-{versions}"


def without_versions(key: str) -> str:
    return key.rpartition("-")[0]


def input_files(options: Any) -> Iterator[Path]:
    if isinstance(options, Path):
        yield options
    elif isinstance(options, dict | list | tuple):
        for item in options.values() if isinstance(options, dict) else options:
            yield from input_files(item)


def file_hash(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise MixexpError(
            f"Cannot read {path}: {error.strerror}. A relative path starts from the config's folder."
        ) from None


def _canonical(value: Any, dumped: Any) -> Any:
    """Options by name, however a class orders them; mappings as written, since that may order columns.

    Where a file lies is left out, so that a project can move.
    """
    if isinstance(value, BaseModel) and isinstance(dumped, dict):
        return {name: _canonical(getattr(value, name, None), item) for name, item in dumped.items()}
    if isinstance(value, dict) and isinstance(dumped, dict):
        return list(zip(dumped, map(_canonical, value.values(), dumped.values()), strict=False))
    if isinstance(value, list | tuple) and isinstance(dumped, list):
        return list(map(_canonical, value, dumped))
    return None if isinstance(value, Path) else dumped
