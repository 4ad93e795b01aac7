"""Files of format version 1, as the first release wrote them. Every later release must open them.

Never write them again: add a folder for a new version instead.
"""

import json
import shutil
from pathlib import Path

import pytest

import mixexp
from mixexp.experiments.folder import RunFolder

FROZEN = Path(__file__).parents[1] / "frozen/version_1"
EXPECTED = json.loads((FROZEN / "log_probabilities.json").read_text())


@pytest.mark.parametrize("kind", EXPECTED)
def test_a_frozen_fit_still_gives_its_probabilities(kind):
    fit = mixexp.load(FROZEN / f"{kind}.h5")
    assert fit.density.log_mean_prob(fit.data.rows[:3]) == pytest.approx(EXPECTED[kind], rel=1e-9)


def test_a_frozen_run_still_gives_its_table_and_config(tmp_path):
    folder = RunFolder(shutil.copytree(FROZEN / "run", tmp_path / "run"))
    (folder.path / "errors.csv").unlink()
    assert not folder.tables().partial and list(folder.config.estimators) == ["frequency"]
    assert (folder.path / "errors.csv").read_bytes() == (FROZEN / "run/errors.csv").read_bytes()
