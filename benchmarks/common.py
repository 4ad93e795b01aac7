"""What the benchmarks share: timing whole processes, and the NumPy sweep that speeds are stated against."""

import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
MIXEXP = [sys.executable, "-m", "mixexp"]
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


class Usage(NamedTuple):
    elapsed: float
    cpu: float
    megabytes: float


def measure(*commands: list[object], env: dict[str, str] | None = None) -> Usage:
    """Of commands run side by side. The memory is the largest process's, and at least this one's."""
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": os.environ | (env or {})}
    processes = [subprocess.Popen([str(word) for word in command], **quiet) for command in commands]
    ends = [os.wait4(process.pid, 0) for process in processes]
    if any(status for _, status, _ in ends):
        sys.exit(f"One of these failed: {commands}")
    cpu = sum(usage.ru_utime + usage.ru_stime for *_, usage in ends)
    peak = max(usage.ru_maxrss for *_, usage in ends) / (2**20 if sys.platform == "darwin" else 2**10)
    return Usage(time.perf_counter() - began, cpu, peak)


def cpu_seconds(job):
    """The job's result and its CPU time."""
    began = time.process_time()
    return job(), time.process_time() - began


def baseline_seconds(sweeps: int = 1000) -> float:
    """One NumPy sweep at m = 15 and n = 500."""
    from numpy_sweep import microseconds_per_sweep

    data, _ = paper_sample()
    return microseconds_per_sweep(data.rows.repeat(data.counts, axis=0), 15, sweeps) / 1e6


@cache
def paper_sample():
    """A sample of 500 from the entry/exit game, and its population."""
    import numpy as np

    from mixexp.experiments.populations.entry_exit import EntryExit

    truth = EntryExit(draws=10**6).truth(500)
    return truth.draw_data(500, np.random.default_rng(0)), truth
