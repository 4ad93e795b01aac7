"""A run's folder as its readers see it. It can be read while the run is going."""

from functools import cached_property
from itertools import groupby
from os import PathLike
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from mixexp.experiments.scoring.sketches import TruthSketch
from mixexp.experiments.storage import locks
from mixexp.experiments.storage.csv_tables import write_tables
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

    def rebuild(self) -> bool:
        """Bring the CSV files up to date with the records. False if they hold more, and so stay."""
        with locks.gate(self.path):
            self.store = Store(self.path)
            return write_tables(self._read_plan(), self.store)


def store_truth_sketches(
    folder: Path, manifest: Manifest, sketches: dict[tuple[str, int], TruthSketch], renew: bool
) -> None:
    """Unless told to `renew` them, those of fits that are still planned stay: they show what was run."""
    earlier, stored = {} if renew else truth_sketches(folder), {}
    for place, group in groupby(manifest.arms, lambda arm: (arm.population, arm.n)):
        keys = [arm.key for arm in group]
        stored[keys[0]] = next((earlier[key] for key in keys if key in earlier), sketches[place])
    write_whole(folder / TRUTHS, SKETCHES.dump_json(stored))


def truth_sketches(folder: Path) -> dict[str, TruthSketch]:
    """By the key of the first arm of each population and sample size."""
    try:
        return SKETCHES.validate_json((folder / TRUTHS).read_bytes())
    except (OSError, ValidationError):
        return {}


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
