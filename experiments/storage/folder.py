"""A run's folder as its readers see it. It can be read while the run is going."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mixexp.experiments.storage import locks
from mixexp.experiments.storage.csv_tables import TABLES, Row, TableRows, write_tables
from mixexp.experiments.storage.journal import Store
from mixexp.experiments.storage.manifest import Manifest, read_manifest
from mixexp.support.errors import MixexpError

if TYPE_CHECKING:
    import pandas as pd

    from mixexp.experiments.config.load import Config

RESULTS = Path("results")


@dataclass(frozen=True)
class Tables:
    """The CSV files' contents. A failed fit has a row in `failures` alone."""

    errors: pd.DataFrame
    diagnostics: pd.DataFrame
    failures: pd.DataFrame
    metrics: list[str]
    """The columns of `errors` that are metrics."""
    planned: int

    @property
    def partial(self) -> bool:
        """Whether some fits have neither finished nor failed."""
        return len(self.errors) + len(self.failures) < self.planned


class RunFolder:
    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.plan = self._read_plan()
        self.name, self.replicates, self.arms = self.plan.name, self.plan.replicates, self.plan.arms

    def _read_plan(self) -> Manifest:
        if manifest := read_manifest(self.path):
            return manifest
        raise MixexpError(
            f"{self.path} is not a run's folder. Give one that `mixexp run` wrote: results/NAME."
        )

    @property
    def manifest(self) -> dict[str, Any]:
        """What made the run: versions, machine and hashes of input files."""
        return self.plan.model_dump(include={"format_version", "versions", "machine", "inputs"})

    @cached_property
    def config(self) -> Config:
        """Loading it imports the user's own modules, which nothing else here does."""
        from mixexp.experiments.config.load import load_config

        return load_config(self.path / "config.yaml")

    @cached_property
    def store(self) -> Store:
        return Store(self.path)

    @property
    def running(self) -> bool:
        return locks.is_running(self.path)

    def rebuild(self) -> None:
        """Bring the CSV files up to date with the records."""
        with locks.gate(self.path):
            self.store = Store(self.path)
            write_tables(TableRows(self._read_plan(), self.store), self.path)

    def tables(self) -> Tables:
        """The tables as they stand now. Their files are rebuilt too, where the folder can be written."""
        import pandas as pd

        with suppress(OSError, MixexpError):
            self.rebuild()
        source = TableRows(self.plan, self.store)
        rows: dict[str, list[Row]] = {name: [] for name in TABLES}
        for name, row in source:
            rows[name].append(row)
        frames = {name: pd.DataFrame(rows[name], columns=source.headers[name]) for name in TABLES}
        frames["errors"]["m"] = frames["errors"]["m"].fillna("")
        return Tables(**frames, metrics=source.metrics, planned=len(self.arms) * self.replicates)

    def fit_path(self, population: str, n: int, estimator: str, replicate: int) -> Path | None:
        """The file of one fit, if it was stored and is intact."""
        for arm in self.arms:
            if (arm.population, arm.n, arm.estimator) == (population, n, estimator):
                record = self.store.record(arm.key, replicate)
                if record and self.store.is_intact(arm.key, replicate, record.file):
                    return self.store.path(arm.key, replicate)
        return None


def is_run(folder: Path) -> bool:
    return (folder / "manifest.json").exists() or any(folder.glob("records/*.journal"))


def latest_run() -> Path:
    """The folder under `results/` in which a run last worked."""
    manifests = list(RESULTS.glob("*/manifest.json"))
    if not manifests:
        raise MixexpError(
            f"There is no run under {RESULTS.absolute()}. Name its folder, or run a config first."
        )

    def changed(manifest: Path) -> int:
        return max(path.stat().st_mtime_ns for path in (manifest, *manifest.parent.glob("records/*.journal")))

    return max(manifests, key=changed).parent
