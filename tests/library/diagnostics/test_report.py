from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from own_tables import market_fit, markets, worker_fit, workers

import mixexp
from mixexp.diagnostics.marginals import SIMULATED_ROWS


def test_a_default_fit_is_sound_and_says_so():
    diagnosis = mixexp.Mixture().fit(markets(200), ["size", "firms"], seed=1).diagnose()
    assert diagnosis.is_sound
    assert diagnosis.verdict.startswith("The chains agree")
    assert diagnosis.m_posterior.sum() == pytest.approx(1)
    assert (diagnosis.convergence["rhat"] < 1.05).all()


def test_chains_that_disagree_are_called_that():
    fit = mixexp.Mixture(m=1, iterations=300).fit(markets(), ["firms"], seed=1)
    statistics = fit.estimate.statistics | {"prob_rhat": 1.4}
    diagnosis = replace(fit, estimate=replace(fit.estimate, statistics=statistics)).diagnose()
    assert not diagnosis.converged
    assert "The chains disagree" in diagnosis.verdict


def test_a_handful_of_draws_is_not_called_agreement():
    assert not mixexp.Mixture(iterations=3).fit(markets(), seed=1).diagnose().converged


def test_the_marginals_that_one_normal_misses_are_named(caplog):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "bell": rng.normal(size=2000),
            "humps": rng.normal(rng.choice([-3, 3], 2000)),
            "saw": rng.choice(4, 2000, p=[0.4, 0.1, 0.4, 0.1]),
        }
    )
    fit = mixexp.Mixture(m=1, iterations=200, keep=100).fit(frame, ["bell", "humps", "saw"], seed=1)
    assert fit.diagnose().misses == ["humps", "saw"]
    assert "miss the data: humps" in caplog.text


def test_the_verdict_stays_short_when_many_marginals_miss():
    frame = pd.DataFrame(np.random.default_rng(0).choice(4, (1000, 25), p=[0.4, 0.1, 0.4, 0.1]))
    diagnosis = mixexp.Mixture(m=1, iterations=200).fit(frame.add_prefix("x"), seed=1).diagnose()
    assert len(diagnosis.misses) == 25
    assert diagnosis.verdict.endswith("; also x3, x4, x5, x6, ..., x23, x24.")


def test_marginals_are_the_predicted_and_the_counted_ones():
    cells = market_fit().diagnose().marginals.query("column == 'firms'")
    np.testing.assert_allclose(cells["fitted"], market_fit().predict(target="firms")["estimate"])
    np.testing.assert_allclose(
        cells["observed"], markets()["firms"].value_counts(normalize=True).sort_index()
    )
    at_zero = worker_fit().diagnose().marginals.query("column == 'hours'").iloc[0]
    assert at_zero["observed"] == pytest.approx((workers()["hours"] == 0).mean())
    assert at_zero["fitted"] == pytest.approx(worker_fit().predict(target="hours")["estimate"][0])


def test_simulated_marginals_are_the_predicted_ones():
    fit = worker_fit("regression_mixture")
    fitted = fit.diagnose().marginals.query("column == 'kids'")["fitted"]
    largest_se = 0.5 / np.sqrt(SIMULATED_ROWS)
    np.testing.assert_allclose(
        fitted, fit.predict(target="kids")["estimate"][: len(fitted)], atol=4 * largest_se
    )


def test_labels_stay_text_in_the_plot(tmp_path):
    frame = pd.DataFrame({r"$\bad{$": [r"$\nope$", "<b>"] * 5})
    mixexp.Frequency().fit(frame).diagnose().plot(tmp_path / "plot.svg")
    assert r"$\nope$" in (tmp_path / "plot.svg").read_text()
