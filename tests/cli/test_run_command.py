"""`mixexp run` as real processes: workers, signals, locks, shards, Dask and a hostile environment."""

import os
import random
import resource
import signal
import subprocess
import sys
import time
from importlib.resources import files
from pathlib import Path

import pytest
from runs import (
    errors_of,
    finish,
    fit_files,
    invoke,
    is_gone,
    rows,
    start,
    wait_until,
    workers_of,
    write_config,
)

import mixexp
from mixexp.experiments.config.load import load_config
from mixexp.experiments.runner.plan import check

SLOWLY = {"TOY_SLEEP": "0.05"}
FITS = 40


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    return write_config(tmp_path_factory.mktemp("a folder é"), replicates=FITS // 2)


@pytest.fixture(scope="module")
def unbroken(config):
    return errors_of(mixexp.run(config, output=config.parent / "unbroken", workers=1))


@pytest.fixture
def launch(config, tmp_path):
    """Starts runs into `tmp_path`, and leaves none behind."""
    started = []

    def launch(*options, workers=1, **keywords):
        started.append(start("run", config, "--output", tmp_path, "--workers", workers, *options, **keywords))
        return started[-1]

    yield launch
    for process in started:
        process.kill()
        process.communicate()


def resumed(config, folder):
    files = fit_files(folder)
    mixexp.run(config, output=folder, workers=1)
    assert files.items() <= fit_files(folder).items() and not list(folder.rglob("*.partial"))
    return errors_of(folder)


def test_two_quiet_workers_in_a_bare_environment_give_the_same_bytes(config, unbroken, tmp_path):
    folder = tmp_path / "ré sultats"
    command = [sys.executable, "-m", "mixexp", "run", config, "--output", folder, "--workers", "2", "--quiet"]
    done = subprocess.run(command, env={"LC_ALL": "C", "TOY_FAULT": "print"}, cwd="/", capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
    assert errors_of(folder) == unbroken and "chatter" in (folder / "run.log").read_text(encoding="utf-8")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_leaves_tables_that_resume(config, unbroken, launch, tmp_path, number):
    process = launch(env={"TOY_SLEEP": "1"}, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    wait_until(lambda: fit_files(tmp_path))
    os.killpg(process.pid, number)
    status, output = finish(process)
    assert status == 128 + number and "Traceback" not in output
    assert 0 < len(rows(tmp_path / "errors.csv")) < FITS and not (tmp_path / "failures.csv").exists()
    assert resumed(config, tmp_path) == unbroken


@pytest.mark.parametrize("kills", [2, pytest.param(20, marks=pytest.mark.slow)])
def test_kills_at_random_moments_change_nothing(tmp_path, kills):
    config = write_config(tmp_path, replicates=100 * kills)
    folder, moments = tmp_path / "killed", random.Random(0)
    for kill in range(kills):
        before = len(fit_files(folder))
        process = start("run", config, "--output", folder, "--workers", 1 + kill % 2)
        if kill % 4 == 3:  # somewhere in the start, while the folder is set up
            time.sleep(moments.uniform(0.1, 0.5))
        else:
            wait_until(lambda before=before: len(fit_files(folder)) > before)
            time.sleep(moments.uniform(0, 0.05))
        os.killpg(process.pid, signal.SIGKILL)
        assert finish(process)[0] == -signal.SIGKILL
    assert resumed(config, folder) == errors_of(mixexp.run(config, output=tmp_path / "whole", workers=1))


def test_a_killed_worker_costs_nothing(unbroken, launch, tmp_path):
    process = launch(env=SLOWLY)
    wait_until(lambda: fit_files(tmp_path))
    workers_of(process)[0].kill()
    assert finish(process)[0] == 0 and errors_of(tmp_path) == unbroken


def test_a_fit_that_kills_its_worker_is_recorded(launch, tmp_path):
    assert finish(launch("--batch", 1, env={"TOY_FAULT": "crash"}))[0] == 1
    (failure,) = rows(tmp_path / "failures.csv")
    assert failure["estimator"] == "toy" and "signal 9" in failure["cause"]
    assert len(rows(tmp_path / "errors.csv")) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere a worker must get the GIL to leave")
def test_a_run_excludes_others_and_takes_its_workers_and_lock_with_it(config, unbroken, launch, tmp_path):
    process = launch(env={"TOY_FAULT": "hold the GIL"})
    wait_until(lambda: fit_files(tmp_path) and "holding" in (tmp_path / "run.log").read_text())
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*") if path.is_file()}
    for options in ([], ["--shard", "1/2"], ["--set", "seed=1", "--replace", "--prune"]):
        assert invoke("run", config, "--output", tmp_path, *options).exit_code == 75
    assert before == {path: path.read_bytes() for path in before}
    assert "partial, running now" in invoke("status", tmp_path).stdout

    (worker,) = workers_of(process)
    process.kill()
    wait_until(lambda: is_gone(worker))
    assert not mixexp.status(tmp_path).running and resumed(config, tmp_path) == unbroken


def test_three_shards_at_once_do_each_fit_once(unbroken, launch, tmp_path):
    shards = [launch("--shard", f"{i}/3", env=SLOWLY) for i in (1, 2, 3)]
    assert [finish(shard)[0] for shard in shards] == [0, 0, 0]
    assert errors_of(tmp_path) == unbroken
    assert sorted(path.read_bytes().count(b"\n") for path in tmp_path.glob("records/*.journal")) == [
        13,
        13,
        14,
    ]
    logs = {path.name: path.read_text() for path in tmp_path.rglob("*.log")}
    assert sorted(logs) == [f"shard-{i}-of-3.log" for i in (1, 2, 3)]
    assert all(text.count("to do now") == 1 for text in logs.values())


def test_a_shard_excludes_its_twin_a_plain_run_and_another_config(config, launch, tmp_path):
    process = launch("--shard", "1/2", env={"TOY_SLEEP": "60"})
    wait_until(lambda: workers_of(process))
    for options in (["--shard", "1/2"], [], ["--shard", "2/2", "--set", "seed=1", "--replace"]):
        assert invoke("run", config, "--output", tmp_path, *options).exit_code == 75
    assert invoke("run", config, "--output", tmp_path, "--shard", "2/2", "--workers", 1).exit_code == 0


def test_running_out_of_room_is_a_clear_error_and_harms_no_fit(config, unbroken, launch, tmp_path):
    mixexp.run(config, output=tmp_path, batch=2, workers=1)
    status, output = finish(
        launch(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)))
    )
    assert status == 2 and "room" in output and "Traceback" not in output
    assert resumed(config, tmp_path) == unbroken


def test_a_dry_run_counts_and_writes_nothing(config, tmp_path):
    def dry_run():
        return invoke("run", config, "--output", tmp_path / "out", "--dry-run", "--workers", 1).stdout

    printed = dry_run()
    assert (
        f"{FITS} of {FITS} fits to do" in printed and "Time: about" in printed and not any(tmp_path.iterdir())
    )
    mixexp.run(config, output=tmp_path / "out", batch=5, workers=1)
    assert f"{FITS - 10} of {FITS} fits to do" in dry_run()
    disk = float(printed.split("Disk: about ")[1].split()[0]) * 1e6
    assert disk == pytest.approx(
        4 * sum(path.stat().st_size for path in fit_files(tmp_path / "out")), rel=0.3
    )


def test_init_writes_valid_configs_and_overwrites_no_edit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = [line.split()[0] for line in invoke("init").stdout.splitlines()]
    assert "quick" in names
    for name in names:
        assert invoke("init", name).exit_code == 0
        assert Path(f"{name}.yaml").read_bytes() == (files("mixexp.configs") / f"{name}.yaml").read_bytes()
        check(load_config(f"{name}.yaml"))
    Path("quick.yaml").write_text("mine")
    assert invoke("init", "quick").exit_code == 2 and Path("quick.yaml").read_text() == "mine"
    assert "Did you mean 'quick'?" in invoke("init", "quik").stderr


def test_a_path_object_on_the_import_path_is_no_obstacle(config, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, tmp_path])
    assert len(rows(mixexp.run(config, output=tmp_path, batch=1, workers=1) / "errors.csv")) == 2
