import random

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

import mixexp
from mixexp.estimators.frequency import Shares
from mixexp.support.cores import usable_cores


@pytest.mark.parametrize(
    ("quota", "slurm", "expected"),
    [
        (3, {}, 3),
        (64, {"SLURM_CPUS_ON_NODE": "8"}, 8),
        (64, {"SLURM_CPUS_ON_NODE": "8", "SLURM_CPUS_PER_TASK": "4"}, 4),
        (3, {"SLURM_CPUS_PER_TASK": "4"}, 3),
    ],
)
def test_cores_stay_within_a_quota_and_an_allocation(quota, slurm, expected, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: quota)
    monkeypatch.setattr("os.environ", slurm)
    assert usable_cores() == expected


def blas_threads():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_fits_and_queries_use_one_blas_thread_and_leave_the_session_as_it_was():
    seen = set()

    class Watched(Shares):
        def log_prob(self, rows):
            seen.update(blas_threads())
            return super().log_prob(rows)

    class Watching(mixexp.Frequency):
        def estimate(self, data, seed):
            seen.update(blas_threads())
            return mixexp.Estimate()

        def density(self, data, estimate):
            return Watched(data)

    table, state = pd.DataFrame({"y": [0, 1] * 9}), random.getstate()
    with threadpool_limits(2):
        before = blas_threads()
        Watching().fit(table, seed=1).predict(target="y")
        mixexp.compare(table, [Watching()], seed=1)
        assert seen == {1} and blas_threads() == before
    assert random.getstate() == state


def test_a_large_fit_has_the_same_bytes_on_one_thread_and_on_two():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(30_000, 3)), columns=["a", "b", "c"])
    files = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            files.append(mixexp.RegressionMixture(iterations=4, chains=1, m=2).fit(table, seed=1).to_bytes())
    assert files[0] == files[1]
