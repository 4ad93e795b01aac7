"""Files of each format version, as its release wrote them. Every later release must open them.

Never write them again: add a folder for a new version instead.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from runs import errors_of, fit_files, invoke

import mixexp
from mixexp.experiments.storage.results import read_results

FROZEN = Path(__file__).parents[1] / "frozen/version_1"
EXPECTED = json.loads((FROZEN / "log_probabilities.json").read_text())
ANSWERS = json.loads((FROZEN / "every_kind_answers.json").read_text())
RUNS = pytest.mark.parametrize(
    "name", ["run", "run_game", "run_curves", "run_truths", "../version_2/run", "../version_4/run"]
)


@pytest.mark.parametrize("kind", EXPECTED)
def test_a_frozen_fit_still_gives_its_probabilities(kind):
    fit = mixexp.load(FROZEN / f"{kind}.h5")
    assert fit.density.log_mean_prob(fit.data.rows[:3]) == pytest.approx(EXPECTED[kind], rel=1e-9)


@pytest.mark.parametrize("kind", ANSWERS)
def test_a_frozen_fit_of_every_column_kind_and_missing_values_still_gives_its_answers(kind):
    fit = mixexp.load(FROZEN / f"every_kind_{kind}.h5")
    for asked in ANSWERS[kind]:
        table = fit.predict(FROZEN / "every_kind_rows.csv", **asked["question"])
        found = table[["estimate", "lower", "upper"]].to_numpy(float)
        expected = np.array(asked["answer"], float)
        # These questions sum out regressors, which both releases simulate, each with an error of its own.
        simulated = 0.1 * (expected[:, 2:] - expected[:, 1:2]) if kind == "regression_mixture" else 0
        assert (np.isclose(found, expected, rtol=1e-6, atol=simulated, equal_nan=True)).all()


@RUNS
def test_a_frozen_run_still_gives_its_table(name, tmp_path):
    folder = shutil.copytree(FROZEN / name, tmp_path / "run")
    (folder / "errors.csv").unlink()
    assert not read_results(folder).partial and errors_of(folder) == errors_of(FROZEN / name)


def test_a_frozen_run_of_a_revised_estimator_stops_and_keeps_its_results(tmp_path):
    folder = shutil.copytree(FROZEN / "run_curves", tmp_path / "run")
    files = fit_files(folder)
    result = invoke("run", folder / "config.yaml")
    assert result.exit_code == 2 and "--replace" in result.stderr
    assert errors_of(folder) == errors_of(FROZEN / "run_curves") and fit_files(folder) == files


@RUNS
@pytest.mark.usefixtures("first_revisions")
def test_a_frozen_run_resumes_with_no_fit_to_do(name, tmp_path):
    folder = shutil.copytree(FROZEN / name, tmp_path / "run")
    files = fit_files(folder)
    result = invoke("run", folder / "config.yaml")
    assert result.exit_code == 0 and " 0 to do now" in result.stderr
    assert errors_of(folder) == errors_of(FROZEN / name) and fit_files(folder) == files
    assert all(mixexp.load(path).data.n in (30, 40, 60) for path in files)


def test_a_frozen_run_of_format_2_draws_from_what_it_stored(tmp_path):
    folder = shutil.copytree(FROZEN / "../version_2/run", tmp_path / "run")
    shutil.rmtree(folder / "draws")
    (folder / "config.yaml").unlink()
    mixexp.summarize(folder)
    assert {"marginals", "conditionals", "posterior_of_m"} <= {path.stem for path in folder.glob("figures/*")}


def test_a_frozen_fit_of_format_2_keeps_its_missing_codes():
    fit = mixexp.load(FROZEN / "../version_2/missing_codes.h5")
    assert [(column.missing, column.spelling) for column in fit.data.columns] == [
        (("-9",), None),
        ((), "TRUE"),
    ]
    asked = pd.DataFrame({"kids": [-9, 0], "union": [True, True]})
    assert fit.predict(asked)["estimate"].tolist() == pytest.approx([2 / 3, 1 / 3])


@pytest.mark.parametrize("name", ["ensemble", "ensemble_target", "experts", "spline", "cosine"])
def test_a_frozen_fit_of_format_3_still_gives_its_draws(name):
    folder = FROZEN / "../version_3"
    fit, expected = (
        mixexp.load(folder / f"{name}.h5"),
        json.loads((folder / "first_and_last_draws.json").read_text()),
    )
    np.testing.assert_allclose(fit.density.log_prob(fit.data.rows[:3])[[0, -1]], expected[name], rtol=1e-8)


@pytest.mark.parametrize("name", ["ensemble", "spline", "kernel", "logit"])
def test_a_frozen_fit_of_format_4_keeps_its_clusters_and_weights(name):
    folder = FROZEN / "../version_4"
    fit = mixexp.load(folder / f"{name}.h5")
    target, given = ("y", "b") if name == "spline" else ("b", "y")
    found = fit.predict(folder / "rows.csv", target=target, given=given)[["estimate", "lower", "upper"]]
    np.testing.assert_allclose(found, json.loads((folder / "answers.json").read_text())[name], rtol=1e-7)


def test_a_frozen_run_of_format_3_still_gives_its_estimates(tmp_path):
    frozen = FROZEN / "../version_4/run"
    folder = shutil.copytree(frozen, tmp_path / "run")
    (folder / "estimates.csv").unlink()
    read_results(folder)
    assert (folder / "estimates.csv").read_bytes() == (frozen / "estimates.csv").read_bytes()
