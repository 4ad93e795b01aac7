"""What `make` does before anything is installed. `.ci/check-install` tries the installs themselves."""

import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("make"), reason="needs make")


@pytest.fixture
def checkout(tmp_path):
    """With a `python3.9` that passes no test of its version, but would gladly make an environment."""
    for name in ("Makefile", "pyproject.toml", "setup.py"):
        shutil.copy(Path(__file__).parents[1] / name, tmp_path)
    (tmp_path / "core_cython").mkdir()
    (tmp_path / "python3.9").write_text('#!/bin/sh\n[ "$1" = -m ] && mkdir .venv\n')
    (tmp_path / "python3.9").chmod(0o755)
    return tmp_path


def make(folder, *arguments):
    return subprocess.run(["make", "run", *arguments], cwd=folder, capture_output=True, text=True)


def test_an_old_python_is_named_and_leaves_nothing_behind(checkout):
    result = make(checkout, "PYTHON=./python3.9")
    assert result.returncode and "Python 3.11 or later" in result.stderr and "PYTHON=python3" in result.stderr
    assert not (checkout / ".venv").exists()


def test_an_environment_that_an_old_python_left_is_named(checkout):
    (checkout / ".venv/bin").mkdir(parents=True)
    for name in ("python", "pip"):
        shutil.copy(checkout / "python3.9", checkout / ".venv/bin" / name)
    assert "rm -r .venv" in make(checkout).stderr
