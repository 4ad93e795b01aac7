"""Folders that were sent, moved, stripped or written by another release: no row is lost, and no code runs."""

import json
import re
import shutil
import sys
from pathlib import Path
from types import ModuleType

import h5py
import pandas as pd
import pytest
from runs import TOY, InProcess, errors_of, finish, fit_files, invoke, rows, start, write_config

import mixexp
from mixexp.experiments.storage.environment import this_environment
from mixexp.experiments.storage.journal import Store

OUT = Path("results/toy")
FROZEN = Path(__file__).parents[1] / "frozen/version_1"
TABLE = {"kind": "table", "path": "data/t.csv", "label": "table"}


@pytest.fixture(autouse=True)
def in_a_project(tmp_path, monkeypatch):
    (tmp_path / "project/data").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "project")
    monkeypatch.setattr("mixexp.experiments.runner.run.LocalPool", InProcess)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("data/t.csv").write_text("y\n" + "1\n2\n2\n3\n" * 3)
    write_config(Path())


def command(*arguments, status=0):
    result = invoke(*arguments)
    assert result.exit_code == status, result.stderr
    return result


def contents(*names):
    return [(OUT / name).read_bytes() for name in names]


def figures(folder):
    return {path.stem: path.read_bytes() for path in folder.glob("figures/*.png")}


def as_format_1(folder):
    """Without what format 2 adds for the figures."""
    (folder / "records/truths.json").unlink()
    store = Store(folder)
    for key in {arm["key"] for arm in json.loads((folder / "manifest.json").read_text())["cells"]}:
        for replicate in store.replicates(key):
            record = store.record(key, replicate)
            store.add("run", key, replicate, record.model_copy(update={"sketch": None, "attempt": 9}))


@pytest.mark.parametrize(
    "kept",
    [
        ["errors.csv"],
        ["errors.csv", "diagnostics.csv", "failures.csv"],
        ["errors.csv", "diagnostics.csv", "failures.csv", "manifest.json", "config.yaml"],
    ],
)
def test_the_tables_alone_give_the_same_summary_and_stay_as_they_are(kept, monkeypatch):
    estimators = [
        {"kind": "frequency", "label": "=f"},
        {"kind": "toys:Dirichlet", "m": [1, 2], "label": "NA"},
    ]
    write_config(Path(), estimators=estimators, sample_sizes=[10, 40])
    monkeypatch.setenv("TOY_FAULT", "raise")
    monkeypatch.setenv("TOY_ABOVE", "0.25")
    command("run", "toy.yaml", status=1)
    whole = mixexp.summarize(OUT, figures=False)
    Path("sent").mkdir()
    for name in kept:
        shutil.copy(OUT / name, "sent")
    printed = command("summarize", "sent").stderr
    assert "that table is summarised" in printed
    assert ("leaving out the figure marginals" in printed) == ("config.yaml" not in kept)
    assert {"error_by_n", "spread", "error_by_m_n10"} <= set(figures(Path("sent")))
    assert [Path("sent", name).read_bytes() for name in kept] == contents(*kept)
    found = mixexp.summarize("sent", figures=False)
    if "failures.csv" not in kept:
        whole = whole.assign(failed=0)
    ordered = (table.sort_values(["n", "estimator", "metric"], ignore_index=True) for table in (found, whole))
    pd.testing.assert_frame_equal(*ordered, check_exact=True)


def test_a_table_that_a_spreadsheet_has_saved_gives_the_same_means():
    whole = mixexp.summarize(mixexp.run("toy.yaml"), figures=False)
    Path("sent").mkdir()
    table = pd.read_csv(OUT / "errors.csv", dtype=str)
    text = table.to_csv(sep=";", index=False, lineterminator="\r\n").replace(".", ",")
    Path("sent/errors.csv").write_text(text, encoding="utf-8-sig")
    assert mixexp.summarize("sent", figures=False)["mean"].tolist() == whole["mean"].tolist()
    pd.concat([table, table]).to_csv("sent/errors.csv", index=False)
    assert "line 14 repeats a fit" in command("summarize", "sent", status=2).stderr


def test_a_summary_is_not_replaced_by_one_of_nothing():
    mixexp.summarize(mixexp.run("toy.yaml"), figures=False)
    before = contents("summary.csv")
    shutil.rmtree(OUT / "records")
    (OUT / "errors.csv").unlink()
    assert "neither records/" in command("summarize", OUT, status=2).stderr
    assert contents("summary.csv") == before


@pytest.mark.parametrize("lost", ["records", "records/shard-1-of-2.journal"])
def test_no_run_shortens_a_table_unasked(lost):
    for shard in ("1/2", "2/2"):
        command("run", "toy.yaml", "--shard", shard)
    before = contents("errors.csv", "diagnostics.csv")
    shutil.move(OUT / lost, "lost")
    assert mixexp.summarize(OUT, figures=False)["replicates"].eq(6).all()
    assert "stay as they are" in command("run", "toy.yaml", "--batch", 1).stderr
    for change in (["--redo", "toy"], ["--set", "seed=1"]):
        assert "--replace" in command("run", "toy.yaml", *change, status=2).stderr
    assert contents("errors.csv", "diagnostics.csv") == before
    assert "stay as they are" not in command("run", "toy.yaml").stderr and errors_of(OUT) == before[0]


def test_other_rows_do_not_take_the_place_of_those_without_records():
    command("run", "toy.yaml", "--shard", "1/2")
    before = errors_of(OUT)
    shutil.rmtree(OUT / "records")
    command("run", "toy.yaml", "--shard", "2/2")
    assert errors_of(OUT) == before


def test_a_row_stays_while_its_fit_is_scored_again_or_fails_to_be_repeated(monkeypatch):
    command("run", "toy.yaml")
    before, setting = [row["l1"] for row in rows(OUT / "errors.csv")], ["--set", "conditionals={target: y}"]
    command("run", "toy.yaml", *setting, "--batch", 2)
    assert mixexp.summarize(OUT, figures=False)["replicates"].eq(2).all()
    shutil.rmtree(OUT / "draws")
    monkeypatch.setenv("TOY_FAULT", "raise")
    command("run", "toy.yaml", *setting, "--set", "estimators.toy.label=renamed", status=1)
    assert [row["l1"] for row in rows(OUT / "errors.csv")] == before and len(rows(OUT / "failures.csv")) == 6


def test_shards_that_redo_at_once_leave_no_withdrawn_row():
    write_config(Path(), replicates=150, estimators="frequency", store_draws="none")
    command("run", "toy.yaml")
    shards = [
        start("run", "toy.yaml", "--shard", f"{i}/3", "--redo", "frequency", "--batch", 1) for i in (1, 2, 3)
    ]
    assert [finish(shard)[0] for shard in shards] == [0, 0, 0] and len(rows(OUT / "errors.csv")) == 3


def test_the_first_estimator_is_the_baseline_even_if_its_first_fit_is_missing():
    command("run", "toy.yaml")
    Path("sent").mkdir()
    pd.read_csv(OUT / "errors.csv")[1:].to_csv("sent/errors.csv", index=False)
    mixexp.summarize("sent", figures=False)
    assert rows(Path("sent/comparisons.csv"))[0]["baseline"] == "frequency"


def test_the_stored_picture_of_a_population_changes_only_when_its_fits_are_redone(monkeypatch):
    command("run", "toy.yaml")
    before = contents("records/truths.json")
    monkeypatch.setenv("TOY_TILT", "1")  # as if a file that the class imports had been edited
    command("run", "toy.yaml", "--set", "estimators.toy.label=renamed")
    assert contents("records/truths.json") == before
    command("run", "toy.yaml", "--redo", "frequency", "--redo", "toy")
    assert contents("records/truths.json") != before


@pytest.fixture
def marker():
    """A finished run of a user's classes, whose module leaves this file when it is imported."""
    source = Path(TOY["import_path"], "toys.py").read_text()
    Path("noisy.py").write_text(f"{source}\nPath({str(Path('imported').absolute())!r}).touch()\n")
    write_config(Path(), import_path=".", population="noisy:Die", estimators="noisy:Dirichlet", replicates=2)
    command("run", "toy.yaml")
    del sys.modules["noisy"]
    Path("imported").unlink()
    yield Path("imported")
    sys.modules.pop("noisy", None)


def test_reading_a_folder_or_a_fit_runs_no_code_unless_it_is_named(marker):
    fit = OUT / rows(OUT / "diagnostics.csv")[0]["file"]
    assert "leaving out" not in command("summarize", OUT).stderr and "marginals" in figures(OUT)
    with pytest.raises(mixexp.MixexpError, match="--import noisy"):
        mixexp.load(fit)
    for name, *options in (["predict"], ["sample", "-n", 1], ["diagnose"]):
        assert "--import noisy" in command(name, fit, *options, status=2).stderr
    assert not marker.exists()
    Path("numexpr.py").write_text(f"open({str(Path('stray').absolute())!r}, 'w')")
    assert (
        finish(start("predict", fit.absolute(), "--import", Path("noisy.py").absolute(), cwd="data"))[0] == 0
    )
    assert marker.exists() and not Path("stray").exists()
    command("diagnose", fit, "--no-plot", "--import", "noisy")
    assert mixexp.load(fit).estimator.kind == "noisy:Dirichlet"


def test_a_fit_cannot_reach_code_through_a_lazy_name(monkeypatch):
    monkeypatch.setitem(sys.modules, "lazy", ModuleType("lazy"))
    sys.modules["lazy"].__getattr__ = lambda name: pytest.fail("code ran") if name == "Thing" else None
    mixexp.Frequency().fit(pd.DataFrame({"y": [0, 1]})).save("f.h5")
    with h5py.File("f.h5", "r+") as file:
        file.attrs.create("kind", b"lazy:Thing", dtype=h5py.string_dtype(length=10))
    with pytest.raises(mixexp.MixexpError, match="runs no code"):
        mixexp.load("f.h5")


def test_an_older_folder_of_users_classes_names_the_figure_that_needs_them(marker):
    as_format_1(OUT)
    printed = command("summarize", OUT).stderr
    assert re.search("leaving out the figure marginals.*--import noisy", printed)
    assert not marker.exists() and "spread" in figures(OUT) and "marginals" not in figures(OUT)
    command("summarize", OUT, "--import", "noisy")
    assert "marginals" in figures(OUT)


def test_a_linked_config_does_not_end_up_in_the_report():
    command("run", "toy.yaml")
    Path("private").write_text("my password")
    (OUT / "config.yaml").unlink()
    (OUT / "config.yaml").symlink_to(Path("private").absolute())
    command("summarize", OUT, "--no-figures")
    assert "my password" not in (OUT / "report.html").read_text()


def test_an_edited_population_is_never_drawn_beside_old_errors():
    write_config(Path(), population=TABLE, estimators="frequency")
    mixexp.summarize(mixexp.run("toy.yaml"))
    before = figures(OUT)["marginals"]
    Path("data/t.csv").write_text("y\n" + "1\n1\n1\n3\n" * 3)
    mixexp.summarize(OUT)
    assert figures(OUT)["marginals"] == before
    as_format_1(OUT)
    assert re.search("leaving out the figure marginals.*has changed", command("summarize", OUT).stderr)
    assert figures(OUT)["marginals"] == before


@pytest.mark.parametrize(
    ("name", "expected"),
    [("run_game", {"marginals", "posterior_of_m_mixture"}), ("run_curves", {"conditionals_n30"})],
)
def test_a_released_folder_gives_the_figures_that_a_new_run_stores(name, expected):
    old = shutil.copytree(FROZEN / name, Path("old"))
    assert "leaving out" not in command("summarize", old).stderr
    assert expected <= set(figures(old))
    new = mixexp.run(old / "config.yaml", output="new", settings=["store_draws=none"])
    mixexp.summarize(new)
    assert set(figures(new)) == set(figures(old)) and figures(new)["marginals"] == figures(old)["marginals"]


def test_the_stored_config_resumes_a_project_that_has_moved(tmp_path, monkeypatch):
    shutil.copy(Path(TOY["import_path"], "toys.py"), "moving_toys.py")
    Path("data/t.csv").symlink_to(Path("data/t.csv").rename(tmp_path / "outside.csv"))
    write_config(Path(), import_path=".", population=TABLE, estimators="moving_toys:Dirichlet")
    command("run", "toy.yaml", "--batch", 2)
    monkeypatch.chdir(tmp_path)
    Path("elsewhere").mkdir()
    moved = Path("project").rename("elsewhere/moved")
    for done in (2, 4):
        status, printed = finish(start("run", moved / OUT / "config.yaml", "--batch", 2, "--workers", 1))
        assert status == 0 and f"{done} of 6 fits are done" in printed


def pretend(monkeypatch, **changes):
    """That later fits come from other versions, or from another `processor`."""
    now = this_environment().model_copy(deep=True)
    for name, value in changes.items():
        (now.versions if name in now.versions else now.machine)[name] = value
    for module in ("plan", "session", "job"):
        monkeypatch.setattr(f"mixexp.experiments.runner.{module}.this_environment", lambda: now)


def test_every_environment_is_kept_and_verify_names_what_changed(monkeypatch):
    for version in ("1.0", "1.1"):
        pretend(monkeypatch, numpy=version, processor="Abacus")
        command("run", "toy.yaml", "--batch", 1)
    pretend(monkeypatch, numpy="1.1", processor="Slide rule")
    command("run", "toy.yaml", "--shard", "1/6", "--batch", 1)
    manifest = json.loads((OUT / "manifest.json").read_text())
    assert [each["versions"]["numpy"] for each in (manifest, *manifest["later"])] == ["1.0", "1.1", "1.1"]
    monkeypatch.setenv("TOY_FAULT", "drift")
    first, second = re.findall("/000[12]: .*", command("run", "toy.yaml", "--verify", 99, status=1).stderr)
    assert "numpy was 1.0 and is now 1.1" in first and "numpy" not in second
    assert "processor was Abacus and is now Slide rule" in second


@pytest.mark.parametrize("draws", ["all", "none"])
def test_a_release_that_reads_a_table_differently_does_not_mix_its_rows_with_old_ones(draws, monkeypatch):
    write_config(Path(), population=TABLE, estimators=["frequency", "kernel"], store_draws=draws)
    with monkeypatch.context() as earlier:
        pretend(earlier, mixexp="0.0")
        command("run", "toy.yaml", "--batch", 2, "--output", "alike")
        earlier.setattr(
            "mixexp.experiments.populations.table.read_table",
            lambda path: pd.read_csv(path, dtype="category"),
        )
        earlier.setattr(
            "mixexp.experiments.runner.job._scene", mixexp.experiments.runner.job._scene.__wrapped__
        )
        command("run", "toy.yaml", "--batch", 2)
    command("run", "toy.yaml", "--output", "alike")
    command("run", "toy.yaml", "--set", "seed=1", "--replace")
    for options in ([], ["--dry-run"]):
        assert (
            "reads its file differently" in command("run", "toy.yaml", "--replace", *options, status=2).stderr
        )
    command("run", "toy.yaml", "--replace", "--redo", "frequency", "--redo", "kernel")
    assert errors_of(OUT) == errors_of(Path("alike"))


def test_all_that_is_stored_as_json_is_json():
    write_config(Path(), estimators={"kind": "mixture", "m": 2, "iterations": 30}, replicates=1)
    command("run", "toy.yaml")
    path = OUT / rows(OUT / "diagnostics.csv")[0]["file"]
    with h5py.File(path) as file:
        texts = [file.attrs["statistics"], (OUT / "records/run.journal").read_text().split(" ", 3)[3]]
    for text in texts:
        json.loads(text, parse_constant=pytest.fail)
    assert pd.isna(mixexp.load(path).estimate.statistics["m_rhat"])


def test_a_default_label_has_as_much_of_a_path_as_tells_files_apart():
    paths = [str(Path("data/long/way/u.csv").absolute()), "data/t.csv", "a/old/t.csv", "b/old/t.csv", "t.csv"]
    for number, path in enumerate(map(Path, paths)):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("y\n1\n" + "2\n" * (1 + number))
    population = [{"kind": "table", "path": paths[:2]}, *({"kind": "table", "path": p} for p in paths[2:])]
    write_config(Path(), population=population, estimators="frequency", replicates=1)
    command("run", "toy.yaml", "--set", "population.table path=u.csv.columns=[y]")
    labels = [row["population"].removeprefix("table path=") for row in rows(OUT / "errors.csv")]
    assert labels == ["u.csv columns=y", *paths[1:]]


def test_a_folder_whose_label_holds_the_whole_path_resumes_with_no_fit_to_do():
    write_config(Path(), population=TABLE | {"label": "table path=data/t.csv"})
    command("run", "toy.yaml")
    before, files = errors_of(OUT), fit_files(OUT)
    assert " 0 to do now" in command("run", OUT / "config.yaml").stderr and errors_of(OUT) == before
    write_config(Path(), population={"kind": "table", "path": "data/t.csv"})
    assert " 0 to do now" in command("run", "toy.yaml").stderr and fit_files(OUT) == files
    assert errors_of(OUT) == before.replace(b"data/t.csv", b"t.csv") != before


def test_a_metric_keeps_its_whole_path_since_stored_scores_go_by_its_label():
    Path("filed.py").write_text(
        "import pathlib, mixexp\nclass Loss(mixexp.Metric):\n    path: pathlib.Path\n    score = lambda *_: 1.0\n"
    )
    metrics = {"kind": "filed:Loss", "path": "data/t.csv"}
    write_config(Path(), import_path=".", population=TABLE, estimators="frequency", metrics=metrics)
    command("run", "toy.yaml")
    assert rows(OUT / "errors.csv")[0]["filed:Loss path=data/t.csv"] == "1.0"
