"""The maps of numeric columns, on random tables with ties and bounds."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from mixexp.scale import scales
from mixexp.tables.tally import Tally


def random_scale(seed):
    rng = np.random.default_rng(seed)
    values = [rng.normal(size=200), rng.lognormal(size=200), rng.beta(0.7, 2, 200), -rng.gamma(2, size=200)][
        seed % 4
    ]
    low, middle, high = np.quantile(values, [0.2, 0.5, 0.9])
    values = values.clip(*np.where(rng.random(2) < 0.5, [low, high], [-np.inf, np.inf]))
    values[: rng.choice([0, 30])] = middle
    tally = Tally(*(part.astype(float) for part in np.unique(values, return_counts=True)))
    fitted = scales(tally.numeric(), *tally)
    return fitted[rng.integers(len(fitted))][0], tally.values


@given(st.integers(0, 10**6))
def test_values_come_back_from_the_line_and_atoms_from_their_whole_interval(seed):
    scale, values = random_scale(seed)
    lower, upper = scale.intervals(values)
    assert (lower[1:] > upper[:-1]).all()
    assert ((lower < upper) == np.isin(values, scale.atoms)).all()
    for share in (0.001, 0.999):
        inside = lower.clip(-30) + share * (upper.clip(max=30) - lower.clip(-30))
        np.testing.assert_allclose(scale.from_line(inside), values, rtol=1e-6, atol=1e-8)


@given(st.integers(0, 10**6))
def test_the_jacobian_is_the_slope_of_the_map(seed):
    scale, values = random_scale(seed)
    between, step = (values[1:] + values[:-1]) / 2, np.diff(values) / 100
    slopes = (scale.to_line(between + step) - scale.to_line(between - step)) / (2 * step)
    np.testing.assert_allclose(np.exp(scale.log_jacobian(between)), slopes, rtol=2e-3)


@pytest.mark.parametrize("seed", range(8))
def test_atoms_get_their_mass_and_means_match_quadrature(seed):
    scale, values = random_scale(seed)
    lower, upper = scale.atom_edges
    np.testing.assert_allclose(stats.norm.cdf(upper) - stats.norm.cdf(lower), scale.shares[1::2])
    z = np.linspace(-8, 8, 20001)
    exact = integrate.trapezoid(scale.from_line(0.3 + 0.7 * z) * stats.norm.pdf(z), z)
    assert scale.means(np.array(0.3), 0.7) == pytest.approx(exact, abs=2e-3 * values.std())
