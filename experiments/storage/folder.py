"""A run's folder as its readers see it. It can be read while the run is going."""

from functools import cached_property
from os import PathLike
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from mixexp.experiments.scoring.sketches import TruthSketch
from mixexp.experiments.storage import locks
from mixexp.experiments.storage.csv_tables import TableRows, write_tables
from mixexp.experiments.storage.journal import Store
from mixexp.experiments.storage.manifest import Manifest, read_manifest
from mixexp.support.errors import MixexpError
from mixexp.support.files import write_whole

RESULTS = Path("results")
TRUTHS = "records/truths.json"
SKETCHES = TypeAdapter(dict[str, TruthSketch])


class RunFolder:
    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path)
        self.plan = self._read_plan()

    def _read_plan(self) -> Manifest:
        if manifest := read_manifest(self.path):
            return manifest
        raise MixexpError(
            f"{self.path} is not a run's folder. Give one that `mixexp run` wrote: results/NAME."
        )

    @cached_property
    def store(self) -> Store:
        return Store(self.path)

    @property
    def running(self) -> bool:
        return locks.is_running(self.path)

    def rebuild(self, may_drop: bool = False) -> bool:
        """Bring the CSV files up to date with the records. False if they were ahead of those, and stay."""
        with locks.gate(self.path):
            self.store = Store(self.path)
            return write_tables(TableRows(self._read_plan(), self.store), self.path, may_drop)

    def truth_sketches(self) -> dict[str, TruthSketch]:
        """By the key of the first arm of each population and sample size."""
        try:
            return SKETCHES.validate_json((self.path / TRUTHS).read_bytes())
        except (OSError, ValidationError):
            return {}


def write_truth_sketches(
    folder: Path, manifest: Manifest, sketches: dict[tuple[str, int], TruthSketch]
) -> None:
    first_keys = {(arm.population, arm.n): arm.key for arm in reversed(manifest.arms)}
    write_whole(folder / TRUTHS, SKETCHES.dump_json({first_keys[at]: each for at, each in sketches.items()}))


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
