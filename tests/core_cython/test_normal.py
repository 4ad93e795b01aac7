import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.special import log_ndtr, ndtr

from mixexp.core_cython.mixture.spec import FAR
from mixexp.core_cython.numerics.normal import interval_tables, log_interval_probs, truncated_draws


def test_tails_match_scipy_to_twelve_digits():
    z = np.concatenate([np.linspace(-40, 40, 40_001), -np.geomspace(40, 3000, 100)])
    logs = log_interval_probs(np.full(len(z), -FAR), z)
    np.testing.assert_allclose(logs, log_ndtr(z), rtol=1e-13, atol=1e-13)
    np.testing.assert_array_equal(log_interval_probs(-z, np.full(len(z), FAR))[z < 0], logs[z < 0])


@given(st.floats(-200, 200), st.floats(1e-4, 50))
def test_an_interval_matches_scipy_however_far_out(low, width):
    near, far = sorted([-abs(low), -abs(low + width)], reverse=True)
    expected = log_ndtr(near) + np.log(-np.expm1(log_ndtr(far) - log_ndtr(near))) if near > far else -np.inf
    if low < 0 < low + width:
        expected = np.log(ndtr(low + width) - ndtr(low))
    assert log_interval_probs(np.array([low]), np.array([low + width]))[0] == pytest.approx(
        expected, abs=1e-8
    )


def test_tables_hold_probabilities_of_intervals_and_densities_of_points():
    mean, root = np.linspace(-30, 30, 700), np.geomspace(0.05, 1.2, 700)
    table = interval_tables(np.array([-FAR, 0.3]), np.array([-1.0, 0.3]), mean, root)
    normal = stats.norm(mean, 1 / root)
    np.testing.assert_allclose(table, [normal.cdf(-1), normal.pdf(0.3)], rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize(
    ("low", "high"),
    [(-FAR, FAR), (-0.5, 2), (-FAR, -3), (10, 11), (11.3, FAR), (-11.5, -11.4), (38, FAR), (100, 101)],
)
def test_truncated_draws_have_the_right_distribution(low, high):
    draws = truncated_draws(low, high, 20_000, np.random.default_rng(0))
    assert low - 1e-4 <= draws.min() and draws.max() <= high + 1e-4
    assert stats.kstest(draws, stats.truncnorm(max(low, -200), min(high, 200)).cdf).pvalue > 1e-5


@pytest.mark.parametrize("z", [-11.0, -6.0, -2.0, -0.3, 0.0, 0.01, 1.0, 4.0, 9.0])
def test_the_quantile_inverts_the_tail(z):
    draw = truncated_draws(z, z + 1e-6, 1, np.random.default_rng(0))[0]
    assert draw == pytest.approx(z, abs=1e-6 * (2 + abs(z)))
