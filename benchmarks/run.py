"""Runs every speed benchmark, each in a process of its own: python benchmarks/run.py [NAME...]"""

import subprocess
import sys
from pathlib import Path

NAMES = (
    "sweep",
    "scaling",
    "growth",
    "overhead",
    "kernel",
    "polynomial",
    "peers",
    "real_tables",
    "conditional",
    "queries",
    "estimands",
)

if __name__ == "__main__":
    for name in sys.argv[1:] or NAMES:
        print(f"\n## {name}\n", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)
