import os
from pathlib import Path

import pytest
from hypothesis import settings

import mixexp

# Tests run side by side, so each keeps to one BLAS thread.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shared():
    """The folder of outside data and reference answers, which is not part of the project."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the outside data and reference answers are absent")
    return folder


@pytest.fixture
def first_revisions(monkeypatch):
    """As when the frozen runs were made, so that their fits count as done."""
    for kind in ("Mixture", "RegressionMixture", "Experts", "Ensemble", "Polynomial"):
        monkeypatch.setattr(getattr(mixexp, kind), "revision", 1)
