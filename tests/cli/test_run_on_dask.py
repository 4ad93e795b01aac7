"""`--scheduler`, on a real scheduler and worker processes that the tests start on loopback."""

import logging
import os
import subprocess
import sys
from contextlib import closing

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


@pytest.fixture
def two_workers(cluster, tmp_path):
    """With nobody to restart a dead one."""
    command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
    command += ["--nthreads=1", "--no-nanny", "--host=127.0.0.1", "--dashboard-address=127.0.0.1:0"]
    env = os.environ | {"TOY_SLEEP": "0.05"}
    workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL, env=env, cwd=tmp_path) for _ in range(2)]
    try:
        wait_until(lambda: len(cluster.scheduler.workers) == 2)
        yield workers
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()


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


@pytest.mark.slow
def test_a_fit_that_kills_every_worker_is_recorded(cluster, tmp_path):
    cluster.new_spec["options"]["env"] = {"TOY_FAULT": "crash"}
    cluster.scale(2)
    assert finish(submit(cluster, tmp_path, "--batch", 1))[0] == 1
    (failure,) = rows(tmp_path / "out/failures.csv")
    assert "KilledWorker" in failure["cause"] and len(rows(tmp_path / "out/errors.csv")) == 1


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
    with closing(DaskExecutor(cluster.scheduler_address)) as executor:
        stream = executor._client.scheduler_comm
        monkeypatch.setattr(stream.comm, "write", closed)
        executor.submit(0, abs, -1)
        wait_until(stream.closed)
    assert "Traceback" not in caplog.text
