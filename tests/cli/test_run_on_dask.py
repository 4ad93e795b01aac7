"""`--scheduler`, on a real scheduler and worker processes that the tests start on loopback."""

import logging
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from runs import errors_of, finish, fit_files, rows, start, wait_until, write_config

import mixexp
from mixexp.experiments.executors.dask_cluster import DaskExecutor

distributed = pytest.importorskip("distributed")

LOOPBACK = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture
def cluster():
    with distributed.LocalCluster(n_workers=0, threads_per_worker=1, **LOOPBACK) as cluster:
        yield cluster


@contextmanager
def workers_on(cluster, folder, count):
    """With nobody to restart a dead one."""
    command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
    command += ["--nthreads=1", "--no-nanny", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
    env = os.environ | {"TOY_SLEEP": "0.05"}
    workers = [
        subprocess.Popen(command, stderr=subprocess.DEVNULL, env=env, cwd=folder) for _ in range(count)
    ]
    try:
        wait_until(lambda: len(cluster.scheduler.workers) == count)
        yield workers
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()


@pytest.fixture
def two_workers(cluster, tmp_path):
    with workers_on(cluster, tmp_path, 2) as workers:
        yield workers


def submit(cluster, folder, *options):
    config, address = write_config(folder, replicates=20), cluster.scheduler_address
    return start("run", config, "--output", folder / "out", "--scheduler", address, "--quiet", *options)


def test_a_killed_worker_changes_no_byte(cluster, two_workers, tmp_path):
    process = submit(cluster, tmp_path)
    wait_until(lambda: len(fit_files(tmp_path / "out")) > 4)
    two_workers[0].kill()
    assert finish(process) == (0, "")
    local = mixexp.run(tmp_path / "toy.yaml", output=tmp_path / "local", workers=1)
    assert errors_of(tmp_path / "out") == errors_of(local)


def test_a_fit_that_crashes_is_recorded_and_costs_the_cluster_no_worker(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("TOY_FAULT", "crash")
    with workers_on(cluster, tmp_path, 1) as (worker,):
        assert finish(submit(cluster, tmp_path, "--batch", 1))[0] == 1
        assert worker.poll() is None
    (failure,) = rows(tmp_path / "out/failures.csv")
    assert "signal 9" in failure["cause"] and len(rows(tmp_path / "out/errors.csv")) == 1


def test_a_run_whose_workers_have_all_left_says_so_and_ends(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("mixexp.experiments.executors.dask_cluster.PATIENCE_SECONDS", 1)
    config, folder = write_config(tmp_path, replicates=200), tmp_path / "out"
    with workers_on(cluster, tmp_path, 1) as (worker,), ThreadPoolExecutor() as pool:
        pool.submit(lambda: (wait_until(lambda: fit_files(folder)), worker.kill()))
        with pytest.raises(mixexp.MixexpError, match="no workers left"):
            mixexp.run(config, output=folder, scheduler=cluster.scheduler_address, max_time=100)
    status = mixexp.status(folder)
    assert status.done and not status.failed and not status.running
    assert "Every worker has left" in (folder / "run.log").read_text()


@pytest.mark.slow
def test_max_time_ends_the_wait_for_workers(cluster, tmp_path):
    assert finish(submit(cluster, tmp_path, "--max-time", "2s")) == (0, "")
    assert mixexp.status(tmp_path / "out").left == 40


@pytest.mark.slow
def test_a_lost_scheduler_is_a_clear_error_and_blames_no_fit(cluster, two_workers, tmp_path):
    process = submit(cluster, tmp_path)
    wait_until(lambda: fit_files(tmp_path / "out"))
    cluster.close()
    status, output = finish(process)
    assert status == 2 and "Lost the Dask scheduler" in output and "Traceback" not in output
    assert mixexp.status(tmp_path / "out").failed == 0 and rows(tmp_path / "out/errors.csv")


def test_a_message_sent_as_the_connection_closes_prints_no_traceback(cluster, caplog, monkeypatch):
    """The race in which a scheduler is lost, made certain."""

    async def closed(*_, **__):
        raise distributed.comm.CommClosedError

    monkeypatch.setattr(logging.getLogger("distributed"), "handlers", [caplog.handler])
    with closing(DaskExecutor(cluster.scheduler_address, print)) as executor:
        stream = executor._client.scheduler_comm
        monkeypatch.setattr(stream.comm, "write", closed)
        executor.submit(0, abs, -1)
        wait_until(stream.closed)
    # The scheduler shares this process, and its own complaints are not the user's to see.
    assert not [record for record in caplog.records if record.name == "distributed.batched"]
