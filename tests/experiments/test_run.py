"""Resuming, batches, changes of config and failures. Fits run in this process, to keep the tests quick."""

import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from runs import TOY, InProcess, errors_of, fit_files, invoke, rows, write_config

import mixexp
from mixexp.experiments.storage.folder import latest_run
from mixexp.experiments.storage.results import read_results

OUT = Path("results/toy")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("mixexp.experiments.runner.run.LocalPool", InProcess)
    write_config(tmp_path)


def run(*options, status=0):
    result = invoke("run", "toy.yaml", *options)
    assert result.exit_code == status, result.stderr
    return result


def fresh(*options):
    """The errors of an unbroken run."""
    shutil.rmtree("fresh", ignore_errors=True)
    run("--output", "fresh", *options)
    return errors_of(Path("fresh"))


def attempts():
    return sum(journal.read_bytes().count(b"\n") for journal in OUT.glob("records/*.journal"))


def test_the_tables_describe_the_stored_fits():
    run("--set", "estimators.toy.prior.a=[1, 2]", "--set", "estimators.toy.tags=[[a], [b]]")
    errors, diagnostics = rows(OUT / "errors.csv"), rows(OUT / "diagnostics.csv")
    assert ",".join(errors[0]).startswith("population,n,replicate,estimator,kind,m,a,gamma,tags,l1,")
    assert [row["replicate"] for row in errors] == [str(r) for r in range(1, 7) for _ in range(5)]
    samples = {}
    for error, diagnostic in zip(errors, diagnostics, strict=True):
        fit = mixexp.load(OUT / diagnostic["file"])
        estimate = fit.density.grid([np.arange(6.0)])
        assert float(error["l1"]) == pytest.approx(np.abs(estimate - 1 / 6).sum(), abs=1e-14)
        samples.setdefault(error["replicate"], set()).add(tuple(fit.data.counts))
        if error["kind"] != "frequency":
            assert float(error["a"]) == fit.estimator.prior.a
            assert float(diagnostic["first"]) == pytest.approx(estimate[0])
    assert len(set.union(*samples.values())) == 6 and all(len(seen) == 1 for seen in samples.values())
    assert not (OUT / "failures.csv").exists()


def test_additions_do_only_their_own_fits_and_change_no_result():
    write_config(Path(), replicates=10, estimators=TOY["estimators"][1:])
    run()
    files, before = fit_files(OUT), [row["l1"] for row in rows(OUT / "errors.csv")]
    write_config(Path(), replicates=20, sample_sizes=[10, 40])
    run()
    run()
    assert attempts() == 80 and files.items() <= fit_files(OUT).items()
    assert errors_of(OUT) == fresh()
    after = [row["l1"] for row in rows(OUT / "errors.csv") if (row["n"], row["estimator"]) == ("40", "toy")]
    assert after[:10] == before


def test_batches_add_up_to_an_unbroken_run():
    write_config(Path(), replicates=8)
    for done in (6, 12, 16):
        assert run("--batch", 3, "--quiet").output == ""
        assert (mixexp.status(OUT).done, read_results(OUT).partial) == (done, done < 16)
    assert errors_of(OUT) == fresh()
    assert (OUT / "run.log").read_text().count("to do now") == 3


def test_max_time_stops_early_but_always_gets_on():
    run("--max-time", "0s")
    printed = invoke("status").stdout
    assert "partial" in printed and "12 fits: 1 done, 0 failed, 11 left" in printed
    assert "Time still needed" in printed and "6 fits of unknown cost" in printed


def test_many_truths_are_visited_in_turn_without_losing_a_fit():
    write_config(
        Path(), replicates=21, sample_sizes=list(range(10, 19)), estimators=["frequency"], store_draws=0
    )
    run()
    assert len(rows(OUT / "errors.csv")) == attempts() == 21 * 9


@pytest.mark.parametrize(
    "change", ["seed=8", "estimators.toy.prior.a=2", "replicates=2", "estimators=frequency"]
)
def test_a_change_neither_drops_nor_mixes_nor_deletes_unasked(change):
    run()
    before, files = errors_of(OUT), fit_files(OUT)
    for options in ([], ["--prune"], ["--dry-run"]):
        assert "--replace" in run("--set", change, *options, status=2).stderr
    assert errors_of(OUT) == before

    run("--set", change, "--replace")
    assert errors_of(OUT) == fresh("--set", change) != before
    done = attempts()
    run("--replace")
    assert (errors_of(OUT), attempts()) == (before, done) and files.items() <= fit_files(OUT).items()

    run("--set", change, "--replace", "--prune")
    assert errors_of(OUT) == errors_of(Path("fresh"))
    assert attempts() == len(fit_files(OUT)) == len(fit_files(Path("fresh")))


def test_an_input_file_counts_by_its_contents_not_its_place():
    Path("w.txt").write_text("1 2 3")
    write_config(Path(), population={"kind": "toys:Die", "weights": "w.txt", "label": "die"})
    run()
    Path("w.txt").rename("moved.txt")
    run("--set", "population.weights=moved.txt")
    assert attempts() == 12
    Path("w.txt").write_text("3 2 1")
    assert "an input file has changed" in run(status=2).stderr


def test_editing_a_users_class_is_noticed():
    source = Path(shutil.copy(Path(TOY["import_path"], "toys.py"), "my_toys.py"))
    write_config(Path(), import_path=".", population="my_toys:Die", estimators=["frequency"])
    run()
    before = errors_of(OUT)
    source.write_text(source.read_text().replace("np.ones(self.sides)", "1.0 + np.arange(self.sides)"))
    assert "its code" in run(status=2).stderr
    run("--replace")
    assert errors_of(OUT) != before


def test_the_saved_config_resumes_its_folder_from_anywhere(monkeypatch):
    run("--batch", 2, "--output", "a b/é")
    expected = fresh()
    monkeypatch.chdir("a b")
    assert mixexp.run("é/config.yaml") == Path("é")
    assert errors_of(Path("é")) == expected and not Path("results").exists()


def test_store_draws_changes_no_result():
    for wanted, files in (("none", 0), (2, 4), ("all", 12), ("none", 12)):
        run("--set", f"store_draws={wanted}")
        assert len(fit_files(OUT)) == files and errors_of(OUT) == fresh()


def test_a_new_conditional_is_scored_from_the_stored_fits(monkeypatch):
    run()
    files, setting = fit_files(OUT), "conditionals={target: y}"
    expected = fresh("--set", setting)
    monkeypatch.setenv("TOY_FAULT", "raise")
    run("--set", setting)
    assert errors_of(OUT) == expected and b"conditional_l1" in expected
    assert fit_files(OUT) == files and mixexp.status(OUT).left == 0


def test_a_new_conditional_without_stored_draws_redoes_the_fits():
    write_config(Path(), store_draws="none")
    run()
    run("--set", setting := "conditionals={target: y}")
    assert errors_of(OUT) == fresh("--set", setting)


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [Path.unlink, flip_a_byte, lambda path: os.truncate(path, 100)])
def test_a_damaged_file_is_noticed_and_redone(damage):
    run()
    victim = min(fit_files(OUT))
    content = victim.read_bytes()
    damage(victim)
    assert mixexp.status(OUT).damaged == 1
    assert "damaged" in run().stderr
    assert victim.read_bytes() == content and attempts() == 13


@pytest.mark.parametrize("damage", [flip_a_byte, lambda path: os.truncate(path, path.stat().st_size - 9)])
def test_a_damaged_record_is_redone(damage):
    run()
    damage(OUT / "records/run.journal")
    assert mixexp.status(OUT).left >= 1
    run()
    assert errors_of(OUT) == fresh()


def test_a_copied_folder_redoes_nothing():
    run()
    shutil.copytree(OUT, "copy", copy_function=shutil.copyfile)
    assert "0 to do" in run("--output", "copy").stderr


@pytest.mark.parametrize(("fault", "cause"), [("raise", "ZeroDivisionError: on purpose"), ("nan", "NaN")])
def test_failures_are_recorded_and_the_rest_go_on(monkeypatch, fault, cause):
    expected = fresh()
    monkeypatch.setenv("TOY_FAULT", fault)
    firsts = [float(row["first"]) for row in rows(Path("fresh/diagnostics.csv")) if row["first"]]
    monkeypatch.setenv("TOY_ABOVE", str(np.median(firsts)))
    assert cause in run("--quiet", status=1).stderr
    failures = rows(OUT / "failures.csv")
    assert (len(failures), len(rows(OUT / "errors.csv"))) == (3, 9)
    assert all(cause in row["cause"] and row["estimator"] == "toy" for row in failures)
    assert mixexp.status(OUT).failed == len(failures) and "Traceback" in (OUT / "run.log").read_text()
    replay = shlex.split(failures[0]["replay"])[1:]
    with pytest.raises(ArithmeticError):
        invoke(*replay)

    monkeypatch.delenv("TOY_FAULT")
    assert invoke(*replay).stdout.split()[1].encode() in expected
    run()
    assert errors_of(OUT) == expected and not (OUT / "failures.csv").exists()


def test_failures_wait_for_untried_replicates_and_then_take_turns(monkeypatch):
    monkeypatch.setenv("TOY_FAULT", "raise")
    for _ in range(5):
        run("--batch", 2, status=1)
    failed = re.findall(r"/000(\d) failed", (OUT / "run.log").read_text())
    assert "".join(failed) == "1234561234"


def test_fail_fast_stops_at_the_first_failure(monkeypatch):
    monkeypatch.setenv("TOY_FAULT", "raise")
    run("--fail-fast", status=1)
    assert (mixexp.status(OUT).done, mixexp.status(OUT).failed) == (1, 1)


def test_verify_finds_a_drift_and_redo_never_mixes_it_in(monkeypatch):
    run()
    assert "12 fits were recomputed" in run("--verify", 99).stderr
    monkeypatch.setenv("TOY_FAULT", "drift")
    assert "6 of 12 fits" in run("--verify", 12, status=1).stderr
    run("--redo", "toy", "--batch", 2)
    assert len(rows(OUT / "errors.csv")) == 6 + 2
    run()
    run("--verify", 12)


def test_labels_stay_text_and_inside_the_folder(tmp_path):
    labels = ["../../../x", "=1+1", 'a, "b"', "-0.5"]
    write_config(Path(), replicates=1, estimators=[{"kind": "frequency", "label": label} for label in labels])
    run()
    assert [row["estimator"] for row in rows(OUT / "errors.csv")] == [labels[0], "'=1+1", *labels[2:]]
    assert list(read_results(OUT).errors.estimator) == labels
    outside = [path for path in Path().rglob("*") if path.is_file() and OUT not in path.parents]
    assert outside == [Path("toy.yaml")] and attempts() == 1


def test_a_folder_with_other_peoples_files_is_left_alone():
    Path("config.yaml").write_text("mine")
    assert "not a run's folder" in run("--output", ".", status=2).stderr
    assert "Cannot work in" in run("--output", "config.yaml/out", status=2).stderr
    assert Path("config.yaml").read_text() == "mine"


def test_the_latest_run_is_the_default():
    assert invoke("status").exit_code == 2
    for name in ("b", "c", "a"):
        run("--set", f"name={name}", "--batch", 1)
        assert latest_run() == Path("results", name)


def test_the_worked_example_of_the_manual():
    page = (Path(__file__).parents[2] / "docs/extending.md").read_text(encoding="utf-8")
    page = page[page.index("## With a density") :]
    for language, name in (("python", "dice.py"), ("yaml", "dice.yaml")):
        Path(name).write_text(re.search(f"```{language}\n(.*?)```", page, re.DOTALL)[1])
    errors = read_results(mixexp.run("dice.yaml")).errors.groupby("estimator").l1.mean()
    assert errors["smoothed extra=2"] < errors["smoothed extra=0.5"] < errors["frequency"]
    assert mixexp.simulate("dice:Dice", 3, seed=1).shape == (3, 2)


def test_one_class_that_reseeds_the_global_generators_fixes_no_other_class_s_draws():
    drawn = []
    for others in (["toys:Reseeding"], []):
        write_config(Path(), estimators=[*others, "toys:Careless"])
        run("--output", len(others))
        found = [row for row in rows(Path(f"{len(others)}/diagnostics.csv")) if row["numpy"]]
        drawn.append([row[name] for row in found for name in ("numpy", "python")])
    assert drawn[0] == drawn[1] and len(set(drawn[0])) == 12
