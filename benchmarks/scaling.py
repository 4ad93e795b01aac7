"""Time and peak memory of every estimator, through the command line and through Python, as n grows.

python benchmarks/scaling.py [ESTIMATOR...]

Samplers run one chain of 20 iterations, the mixtures with m = 8. Each cell is CPU-seconds of the whole
command / of the Python call alone on a DataFrame / the command's peak megabytes.
"""

import json
import math
import subprocess
import sys
import tempfile
from pathlib import Path

from common import MIXEXP, ONE_THREAD, measure
from tables import SHAPES

SIZES = (100, 10_000, 1_000_000)
CHAIN = {"iterations": 20, "keep": 10, "chains": 1}
ESTIMATORS = {
    "frequency": {},
    "kernel": {},
    "logit": {"target": "x1"},
    "mixture": CHAIN | {"m": 8},
    "regression_mixture": CHAIN | {"m": 8},
    "polynomial": CHAIN | {"target": "x0"},
}
IN_PYTHON = """
import json, logging, sys, time, pandas, mixexp
logging.disable()
kind, options, specs = json.loads(sys.argv[1])
estimator, frame = getattr(mixexp, kind.title().replace("_", ""))(**options), pandas.read_csv(sys.argv[2])
estimator.fit(frame[:100], specs, seed=1)  # so that imports are not timed
began = time.process_time()
estimator.fit(frame, specs, seed=1)
print(time.process_time() - began)
"""


def applies(kind, levels):
    return {
        "frequency": all(levels),
        "logit": 0 < levels[1] < 100,
        "polynomial": not levels[0] and len(levels) <= 4,
    }.get(kind, True)


def time_fit(kind, levels, table):
    specs = [f"x{j}:ordered:0..{size - 1}" if size else f"x{j}:continuous" for j, size in enumerate(levels)]
    options = [f"--set={name}={value}" for name, value in ESTIMATORS[kind].items()]
    fit = [*MIXEXP, "fit", table, "-o", table.with_suffix(".h5"), "--estimator", kind, "--seed", 1]
    command = measure([*fit, *options, *(f"--column={spec}" for spec in specs)], env=ONE_THREAD)
    call = [sys.executable, "-c", IN_PYTHON, json.dumps([kind, ESTIMATORS[kind], specs]), table]
    python = subprocess.run(
        ["env", *map("=".join, ONE_THREAD.items()), *call], capture_output=True, check=True
    )
    return command.cpu, float(python.stdout), command.megabytes


def main(kinds):
    print("| table | estimator |", *(f"n = {n:,} |" for n in SIZES), "growth |")
    print("| --- " * (len(SIZES) + 3) + "|")
    for shape, levels in SHAPES.items():
        with tempfile.TemporaryDirectory() as folder:
            tables = [Path(folder) / f"{n}.csv" for n in SIZES]
            for n, table in zip(SIZES, tables, strict=True):
                measure([sys.executable, Path(__file__).with_name("tables.py"), shape, n, table])
            for kind in (kind for kind in kinds if applies(kind, levels)):
                results = [time_fit(kind, levels, table) for table in tables]
                power = math.log(results[-1][1] / results[-2][1], SIZES[-1] / SIZES[-2])
                cells = (
                    f"{whole:.1f} / {call:.2f} / {megabytes:.0f} |" for whole, call, megabytes in results
                )
                print(f"| {shape} | {kind} |", *cells, f"n^{power:.2f} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or list(ESTIMATORS))
