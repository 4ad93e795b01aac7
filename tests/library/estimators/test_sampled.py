import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import mixexp
from mixexp.columns import Ordered
from mixexp.diagnostics.convergence import chains_agree, ess_and_rhat
from mixexp.estimators.sampled import SampledEstimator

CODES = np.random.default_rng(0).binomial(9, [[0.2]] * 100 + [[0.8]] * 100).astype(float)
DATA = mixexp.Data.from_rows([Ordered(name="y", levels=tuple(range(10)))], CODES)


def estimate(**options):
    return mixexp.Fit.compute(mixexp.Mixture(**options), DATA, 3).estimate


def test_draws_are_evenly_spaced_after_burn_in():
    result = estimate(iterations=1000, keep=60, chains=2)
    trace, m = result.trace["m"].values, result.posterior["m"].values
    assert trace.shape == (2, 900)
    np.testing.assert_array_equal(m, trace[:, 29::30])
    np.testing.assert_array_equal((~np.isnan(result.posterior["alpha"].values)).sum(axis=2), m)


def test_the_number_of_threads_does_not_change_a_fit(monkeypatch):
    results = []
    for threads in ("1", "3"):
        monkeypatch.setenv("OMP_NUM_THREADS", threads)
        results.append(estimate(iterations=300, chains=3).posterior["mu"].values)
    np.testing.assert_array_equal(*results)


def test_chains_are_lengthened_until_they_agree_or_the_budget_ends():
    enough = estimate(iterations="auto", max_iterations=3200 * 32, chains=4, keep=400).statistics
    assert chains_agree(enough) and enough["iterations"] < 3200 * 32
    scant = estimate(iterations="auto", max_iterations=100, chains=2, keep=20).statistics
    assert not chains_agree(scant) and scant["iterations"] == 100
    assert not chains_agree(
        estimate(m=2, iterations="auto", max_iterations=6400, chains=4, keep=20).statistics
    )


def test_ess_and_rhat_see_autocorrelation_and_disagreement():
    noise = np.random.default_rng(0).normal(size=(4, 4000))
    sticky = np.repeat(noise[:, :400], 10, axis=1)
    ess, rhat = ess_and_rhat(np.array([noise, sticky, noise + np.arange(4)[:, None], 0 * noise]))
    assert ess[:2] == pytest.approx([16_000, 1600], rel=0.15)
    assert rhat[0] < 1.01 and rhat[2] > 1.4 and np.isnan(rhat[3])


@pytest.mark.parametrize("chains", [1, 4])
def test_ctrl_c_ends_a_chain_that_would_run_for_hours(chains):
    script = f"""
import threading, numpy as np, mixexp
from mixexp.columns import Continuous
data = mixexp.Data.from_rows([Continuous(name="x")], np.random.default_rng(0).normal(size=(2000, 1)))
estimator = mixexp.Mixture(iterations=10**8, chains={chains})
threading.Timer(0.5, lambda: print(flush=True)).start()
mixexp.Fit.compute(estimator, data, 0)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as child:
        try:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            assert b"KeyboardInterrupt" in child.communicate(timeout=60)[1]
        finally:
            child.kill()


class CoinChain:
    """Exact draws of the chance of heads. `drift` moves a traced quantity that the draws do not show."""

    def __init__(self, data, coin, rng):
        self.heads, self.n, self.coin, self.rng = data.counts @ data.rows[:, 0], data.n, coin, rng
        self.offset = coin.drift * rng.normal()

    def advance(self, iterations, burning_in):
        self.p = self.rng.beta(1 + self.heads, 1 + self.n - self.heads, iterations)
        if self.coin.only_m:
            return np.ones(iterations, np.int32)
        return {"p": self.p, "odds": self.p / (1 - self.p) + self.offset}

    def draw(self):
        return {"p": mixexp.Variable(self.p[-1], ())}

    def acceptance(self):
        return {}


class CoinDensity(mixexp.Density):
    def __init__(self, columns, p):
        self.columns, self.p, self.draws = columns, p.reshape(-1, 1), p.size

    def log_prob(self, rows):
        return np.nan_to_num(rows.T * np.log(self.p) + (1 - rows.T) * np.log1p(-self.p))


class Coin(SampledEstimator):
    drift: float = 0
    only_m: bool = False

    def start(self, data, parameters, rng):
        return CoinChain(data, self, rng)

    def density(self, data, estimate):
        return CoinDensity(data.columns, estimate.posterior["p"].values)


TOSSES = pd.DataFrame({"heads": [0, 1, 1] * 20})


def test_a_users_chain_is_judged_on_its_own_traces(tmp_path):
    fit = Coin().fit(TOSSES, seed=1)
    trace, diagnosis = fit.estimate.trace["p"].values, fit.diagnose()
    assert trace.mean() == pytest.approx(41 / 62, abs=4 * trace.std() / np.sqrt(trace.size))
    assert list(diagnosis.convergence.index[:2]) == ["p", "odds"] and diagnosis.converged
    assert "odds" in str(diagnosis) and diagnosis.m_posterior.empty
    diagnosis.plot(tmp_path / "coin.svg")
    assert "Trace of odds" in (tmp_path / "coin.svg").read_text()
    assert "disagree" in Coin(drift=5, iterations=2000).fit(TOSSES, seed=1).diagnose().verdict


def test_compare_warns_of_a_users_chains_that_disagree(caplog):
    coins = {"sound": Coin(iterations=2000), "adrift": Coin(iterations=2000, drift=5)}
    assert np.isfinite(mixexp.compare(TOSSES, coins, folds=2, seed=1)["log_score"]).all()
    assert "adrift have not converged" in caplog.text and "sound have not" not in caplog.text


def test_a_bare_array_is_the_trace_of_m():
    assert Coin(only_m=True).fit(TOSSES, seed=1).diagnose().m_posterior.to_dict() == {1: 1.0}
