"""What `mixexp run` itself costs. Run it on an idle machine: python benchmarks/overhead.py [fits|workers]"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CONFIG = "sample_sizes: [500]\npopulation: {kind: entry_exit, draws: 1e6}\nestimators: [frequency]\n"
LOADS = {
    "frequency": ("estimators=frequency", 2000),
    "mixture": ("estimators={kind: mixture, m: 15}", 40),
}
REPEATS = 3


def measure(*commands: list[str]) -> tuple[float, float, float]:
    """Of commands run side by side: elapsed seconds, CPU seconds, and megabytes of the largest process."""
    began = time.perf_counter()
    mixexp = [sys.executable, "-m", "mixexp"]
    processes = [subprocess.Popen([*mixexp, *command], stdout=subprocess.DEVNULL) for command in commands]
    ends = [os.wait4(process.pid, 0) for process in processes]
    if any(status for _, status, _ in ends):
        sys.exit(f"One of these failed: {commands}")
    cpu = sum(usage.ru_utime + usage.ru_stime for *_, usage in ends)
    peak = max(usage.ru_maxrss for *_, usage in ends) / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - began, cpu, peak


def run(folder: str, replicates: int, workers: int = 1, load: str = "frequency") -> list[str]:
    settings = ["--set", f"replicates={replicates}", "--set", LOADS[load][0]]
    return ["run", "overhead.yaml", "--quiet", "--output", folder, "--workers", str(workers), *settings]


def many_fits() -> None:
    for fits in (2000, 20_000):
        _, cpu, peak = measure(run(f"many-{fits}", fits))
        print(f"{fits:,} frequency fits: {1000 * cpu / fits:.1f} ms of CPU each, {peak:.0f} MB")
    print(f"then nothing left to do: {measure(run('many-20000', 20_000))[1]:.2f} s of CPU")
    print(f"then status: {measure(['status', 'many-20000'])[1]:.2f} s of CPU")


def two_workers() -> None:
    for load, (_, each) in LOADS.items():
        ratios = []
        for repeat in range(REPEATS):
            name = f"{load}-{repeat}"
            together = measure(run(name, 2 * each, 2, load))[0]
            apart = measure(run(f"{name}-a", each, 1, load), run(f"{name}-b", each, 1, load))[0]
            ratios.append(together / apart)
        print(
            f"{load}: two workers take {statistics.median(ratios):.2f} of the time of two independent runs "
            f"({min(ratios):.2f} to {max(ratios):.2f})"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        Path("overhead.yaml").write_text(CONFIG)
        for part in sys.argv[1:] or ["fits", "workers"]:
            {"fits": many_fits, "workers": two_workers}[part]()
