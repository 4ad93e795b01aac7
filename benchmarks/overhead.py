"""What `mixexp run` itself costs. Run it on an idle machine: python benchmarks/overhead.py [fits|workers]"""

import os
import statistics
import sys
import tempfile
from pathlib import Path

from common import MIXEXP, measure

CONFIG = "sample_sizes: [500]\npopulation: {kind: entry_exit, draws: 1e6}\nestimators: [frequency]\n"
LOADS = {
    "frequency": ("estimators=frequency", 2000),
    "mixture": ("estimators={kind: mixture, m: 15}", 40),
}
REPEATS = 3


def run(folder: str, replicates: int, workers: int = 1, load: str = "frequency") -> list[str]:
    settings = ["--set", f"replicates={replicates}", "--set", LOADS[load][0]]
    return [
        *MIXEXP,
        "run",
        "overhead.yaml",
        "--quiet",
        "--output",
        folder,
        "--workers",
        str(workers),
        *settings,
    ]


def many_fits() -> None:
    for fits in (2000, 20_000):
        _, cpu, peak = measure(run(f"many-{fits}", fits))
        print(f"{fits:,} frequency fits: {1000 * cpu / fits:.1f} ms of CPU each, {peak:.0f} MB")
    print(f"then nothing left to do: {measure(run('many-20000', 20_000))[1]:.2f} s of CPU")
    print(f"then status: {measure([*MIXEXP, 'status', 'many-20000'])[1]:.2f} s of CPU")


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
