"""Small experiments on the classes of `toys`, run in this process or as the real command."""

import csv
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import yaml
from click.testing import CliRunner

from mixexp.cli.main import main

TOY = {
    "seed": 7,
    "replicates": 6,
    "sample_sizes": [40],
    "import_path": str(Path(__file__).parent),
    "population": {"kind": "toys:Die", "label": "die"},
    "estimators": [{"kind": "frequency"}, {"kind": "toys:Dirichlet", "label": "toy"}],
}


def write_config(folder, **changes):
    path = folder / "toy.yaml"
    path.write_text(yaml.safe_dump(TOY | changes, sort_keys=False))
    return path


def invoke(*arguments):
    """The command in this process. An exception other than an exit is a failure of the test."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def start(*arguments, env=None, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "mixexp", *map(str, arguments)],
        env=os.environ | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
        **options,
    )


def finish(process):
    output, _ = process.communicate(timeout=120)
    return process.returncode, output


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited a minute in vain"
        time.sleep(0.01)
    return found


def workers_of(process):
    return psutil.Process(process.pid).children()


def is_gone(worker):
    try:
        return worker.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def fit_files(folder):
    """Each stored fit with its inode, which changes when the fit is done again."""
    return {path: path.stat().st_ino for path in folder.glob("draws/**/*.h5")}


def errors_of(folder):
    return (folder / "errors.csv").read_bytes()


class InProcess:
    """An executor that spares a test the start of a worker."""

    def __init__(self, *_):
        self.results = []

    def capacity(self):
        return 1

    def submit(self, ticket, function, task):
        self.results.append((ticket, function(task)))

    def collect(self, timeout):
        results, self.results = self.results, []
        return results

    def close(self):
        pass
