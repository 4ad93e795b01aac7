"""Means, quantiles and CDFs of continuous columns, against SciPy's closed forms."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from own_tables import WithoutShortcuts, worker_fit, workers
from scipy import stats

from mixexp import Data, Density, RegressionMixture
from mixexp.columns import Continuous, Count, Semicontinuous
from mixexp.data import keeping
from mixexp.probability.conditionals import Target
from mixexp.probability.rows import COUNT_TAIL

STATE = np.array([[np.nan]])
SHARES = np.array([0.01, 0.3, 0.5, 0.9, 0.999])


class Known(Density):
    """One column, with a draw for each list of (weight, SciPy distribution)."""

    def __init__(self, column, *draws):
        self.columns, self.parts, self.draws = (column,), draws, len(draws)

    def log_prob(self, rows):
        def log_part(law, y):
            if isinstance(self.columns[0], Count):
                return law.logpmf(y)
            is_bound = y == getattr(self.columns[0], "bound", np.nan)
            return np.where(is_bound, law.logcdf(y), law.logpdf(y))

        with np.errstate(all="ignore"):
            logs = [[np.log(w) + log_part(law, rows[:, 0]) for w, law in draw] for draw in self.parts]
            return np.array([np.logaddexp.reduce(each) for each in logs])


def target_of(column, *draws, seen=(0.2, 0.4, 0.6, 0.9)):
    return Target(Known(column, *draws), Data.from_rows([column], np.array(seen)[:, None]), 0)


@pytest.mark.parametrize(
    ("column", "parts"),
    [
        (Continuous(name="y"), [(1, stats.norm(0.3, 1))]),
        (Continuous(name="y"), [(1, stats.norm(0.123, 1e-7))]),
        (Continuous(name="y"), [(1, stats.norm(5000, 0.01))]),
        (Continuous(name="y"), [(0.7, stats.norm(0, 1)), (0.3, stats.norm(0.777, 5e-4))]),
        (Continuous(name="y"), [(0.999, stats.norm(0, 1)), (0.001, stats.norm(1e4, 1e3))]),
        (Continuous(name="y"), [(1, stats.t(2, loc=3))]),
        (Continuous(name="y"), [(1, stats.uniform(0.1, 0.63))]),
        (Continuous(name="y", lower=0), [(1, stats.lognorm(3))]),
        (Continuous(name="y", lower=0), [(1, stats.pareto(1.5, loc=-1))]),
        (Continuous(name="y", upper=1), [(1, stats.weibull_max(0.7, loc=1))]),
        (Continuous(name="y", lower=0, upper=1), [(1, stats.beta(0.5, 0.6))]),
    ],
)
def test_quadrature_holds_for_narrow_and_heavy_tailed_densities(column, parts):
    target = target_of(column, parts)
    mean = sum(weight * law.mean() for weight, law in parts)
    width = min(law.ppf(0.75) - law.ppf(0.25) for _, law in parts)
    assert target.means(STATE).estimate[0] == pytest.approx(mean, abs=1e-5 * max(width, abs(mean) / 10))
    quantiles = target.predictive_quantiles(STATE.repeat(len(SHARES), axis=0), SHARES)
    np.testing.assert_allclose(sum(w * law.cdf(quantiles) for w, law in parts), SHARES, atol=2e-5)
    np.testing.assert_allclose(target.predictive_cdf(STATE, quantiles)[0], SHARES, atol=1e-7)


def test_what_cannot_be_integrated_is_left_empty():
    cauchy = target_of(Continuous(name="y"), [(1, stats.cauchy(1))])
    assert np.isnan(cauchy.means(STATE).estimate[0])
    assert cauchy.quantiles(STATE, 0.75).estimate[0] == pytest.approx(2, abs=1e-5)
    needle = target_of(Continuous(name="y"), [(0.5, stats.norm()), (0.5, stats.norm(0.4321, 1e-10))])
    assert np.isnan(needle.means(STATE).estimate[0])


@given(st.floats(-3, 3), st.floats(0.01, 10))
def test_a_censored_normal(mu, sigma):
    target = target_of(Semicontinuous(name="y"), [(1, stats.norm(mu * sigma, sigma))])
    mean = sigma * (mu * stats.norm.cdf(mu) + stats.norm.pdf(mu))
    assert target.means(STATE).estimate[0] == pytest.approx(mean, rel=1e-5)
    median = target.quantiles(STATE, 0.5).estimate[0]
    assert median == pytest.approx(max(mu * sigma, 0), abs=1e-4 * sigma)


def test_each_draw_has_its_own_answer_and_the_estimate_is_the_predictive_one():
    laws = [stats.norm(0, 1), stats.norm(4, 0.1), stats.norm(5, 2)]
    target = target_of(Continuous(name="y"), *([(1, law)] for law in laws))
    estimate, draws = target.quantiles(STATE, 0.2)
    np.testing.assert_allclose(draws[:, 0], [law.ppf(0.2) for law in laws], atol=1e-5)
    assert np.mean([law.cdf(estimate[0]) for law in laws]) == pytest.approx(0.2, abs=1e-6)
    assert target.means(STATE).estimate[0] == pytest.approx(3)


def test_the_mean_of_a_log_mapped_column_is_the_median_of_the_draws():
    laws = [stats.lognorm(sigma) for sigma in (0.5, 1, 9)]
    estimate, draws = target_of(Continuous(name="y", lower=0), *([(1, law)] for law in laws)).means(STATE)
    np.testing.assert_allclose(draws[:, 0], [law.mean() for law in laws], rtol=1e-5)
    assert estimate[0] == pytest.approx(laws[1].mean())


def test_a_count_is_summed_far_beyond_the_data():
    law = stats.nbinom(0.5, 0.01)
    target = target_of(Count(name="y"), [(1, law)], seen=(0, 1, 2))
    lost = 2 * COUNT_TAIL * law.isf(COUNT_TAIL)
    assert target.means(STATE).estimate[0] == pytest.approx(law.mean(), abs=lost)
    assert target.rounded(target.quantiles(STATE, 0.99).estimate)[0] == law.ppf(0.99)


@pytest.mark.parametrize("kind", ["mixture", "regression_mixture", "kernel"])
@pytest.mark.parametrize("position", [2, 3, 4])
def test_estimators_shortcuts_agree_with_quadrature(kind, position):
    fit = worker_fit(kind)
    states = keeping(fit.data.rows[::120], [j for j in range(5) if j != position])
    quick, plain = (Target(d, fit.data, position) for d in (fit.density, WithoutShortcuts(fit.density)))
    ranks = np.array([0, fit.density.draws // 2])
    pairs = [(each.means(states), each.quantiles(states, 0.7, ranks)) for each in (quick, plain)]
    for one, other in zip(*pairs, strict=True):
        assert np.isfinite(one.estimate).all()
        np.testing.assert_allclose(one.estimate, other.estimate, rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(one.draws, other.draws, rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("target", "known"), [(2, [0]), (1, [2]), (1, [0])])
def test_means_with_unobserved_regressors_agree_with_quadrature(target, known):
    columns = ["score", "wage:continuous:0..", "hours:semicontinuous"]
    estimator = RegressionMixture(order=["score", "wage", "hours"], iterations=200, keep=10, chains=1)
    fit = estimator.fit(workers(), columns, seed=1)
    states = keeping(fit.data.rows[[100, 250]], known)
    quick, plain = (
        Target(d, fit.data, target).means(states) for d in (fit.density, WithoutShortcuts(fit.density))
    )
    # The error of simulation may widen an interval by 5% at most.
    errors = ((quick.draws - plain.draws) ** 2).mean(axis=0)
    assert (np.sqrt(1 + errors / plain.draws.var(axis=0)) < 1.05).all()


class Counting(Known):
    asked = 0

    def log_prob(self, rows):
        self.asked += len(rows)
        return super().log_prob(rows)


def test_a_counts_quantile_stops_at_its_share_and_its_mean_reaches_a_far_tail():
    laws = [[(0.99, stats.poisson(rate)), (0.01, stats.geom(1e-8, loc=-1))] for rate in (20, 30)]
    density = Counting(Count(name="y"), *laws)
    target = Target(density, Data.from_rows(density.columns, np.array([[3.0], [4000]])), 0)
    assert (
        target.rounded(target.quantiles(STATE, 0.495).draws).tolist() == [[20], [30]] and density.asked <= 64
    )
    np.testing.assert_allclose(target.means(STATE).draws, 1e6, rtol=1e-4)
    np.testing.assert_allclose(target.quantiles(STATE, 0.995).estimate, np.log(2) * 1e8, rtol=1e-4)
