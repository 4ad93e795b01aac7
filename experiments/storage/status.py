"""How far a run has come, and what the rest will cost."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from mixexp.experiments.storage.folder import RunFolder, latest_run
from mixexp.experiments.storage.journal import Progress, Store

RECORDS_AVERAGED = 50


class Cost(NamedTuple):
    """Of one fit, sampling and scoring included."""

    seconds: float
    file_bytes: float | None


@dataclass(frozen=True)
class Status:
    folder: Path
    running: bool
    done: int
    failed: int
    left: int
    damaged: int
    """Among those left."""
    seconds_left: float
    """CPU time for those left, but for the `untimed`."""
    untimed: int
    """Fits left of which no replicate has finished yet."""

    def __str__(self) -> str:
        stage = "partial" if self.left else "finished with failures" if self.failed else "complete"
        planned = self.done + self.failed + self.left
        lines = [
            f"{self.folder}: {stage}{', running now' if self.running else ''}",
            f"{planned} fits: {self.done} done, {self.failed} failed, {self.left} left",
        ]
        if self.damaged:
            lines.append(f"Among those left, with a damaged or missing file: {self.damaged}")
        if self.left > self.untimed:
            more = f", and {self.untimed} fits of unknown cost" if self.untimed else ""
            lines.append(f"Time still needed: about {duration(self.seconds_left)} on one core{more}")
        if self.failed:
            lines.append(
                f"The causes are in {self.folder / 'failures.csv'}; the next run tries these fits again"
            )
        return "\n".join(lines)


def status(run: str | PathLike[str] | None = None) -> Status:
    """Count a run's fits. It may still be going.

    Parameters
    ----------
    run : path, optional
        A run's folder. By default the one last changed under `results/`.

    Returns
    -------
    Status
        It prints as a report, and has `done`, `failed`, `left`, `running` and `seconds_left`.

    Examples
    --------
    >>> _ = Path("study.yaml").write_text("{sample_sizes: 50, population: sine, estimators: kernel}")
    >>> progress = mixexp.status(mixexp.run("study.yaml", batch=2, workers=1))
    >>> progress.done, progress.left
    (2, 48)
    """
    folder = RunFolder(latest_run() if run is None else run)
    running = folder.running
    progress = folder.store.progress(folder.plan)
    left = ((progress == Progress.UNTRIED) | (progress == Progress.DAMAGED)).sum(axis=0)
    costs = [recorded_cost(folder.store, key) for key in folder.plan.keys]
    seconds_left = float(left @ [cost.seconds if cost else 0 for cost in costs])
    untimed = int(left @ [cost is None for cost in costs])
    done, failed, damaged = (
        int((progress == stage).sum()) for stage in (Progress.DONE, Progress.FAILED, Progress.DAMAGED)
    )
    return Status(folder.path, running, done, failed, int(left.sum()), damaged, seconds_left, untimed)


def recorded_cost(store: Store, key: str) -> Cost | None:
    """The mean over a key's first finished fits."""
    records = (store.record(key, replicate) for replicate in store.replicates(key)[:RECORDS_AVERAGED])
    finished = [record for record in records if record and record.metrics is not None]
    if not finished:
        return None
    sizes = [record.file.size for record in finished if record.file]
    return Cost(fmean(record.total_seconds for record in finished), fmean(sizes) if sizes else None)


def duration(seconds: float) -> str:
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.1f} {unit}"
    return f"{seconds:.1f} s"
