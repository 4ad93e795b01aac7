import numpy as np
import pytest
from pydantic import ValidationError
from scipy import integrate, stats

from mixexp.density import grid_rows
from mixexp.experiments.populations.bumps import Bumps, wave
from mixexp.experiments.populations.latent_mixture import LatentMixture
from mixexp.experiments.populations.table import Table
from mixexp.support.errors import MixexpError

NAN = np.nan


def assert_samples_follow_probabilities(truth):
    """A chi-squared test over the cells of a discrete truth."""
    shape = [column.size for column in truth.columns]
    expected = 100_000 * truth.grid([column.codes() for column in truth.columns]).ravel()
    data = truth.draw_data(100_000, np.random.default_rng(0))
    seen = np.bincount(np.ravel_multi_index(data.rows.astype(int).T, shape), data.counts, len(expected))
    common = expected > 5
    assert expected.sum() == pytest.approx(100_000)
    assert stats.chi2.sf(((seen - expected)[common] ** 2 / expected[common]).sum(), common.sum()) > 1e-3


def table_of(tmp_path, text, **options):
    (tmp_path / "t.csv").write_text(text)
    return Table(path=tmp_path / "t.csv", **options).truth(10)


def test_a_table_adds_up_its_frequencies(tmp_path):
    truth = table_of(tmp_path, "a,b,w\n1,u,1\n2,v,2\n1,u,4\n2,u,3\n", count="w")
    assert truth.grid([np.arange(2.0)] * 2) == pytest.approx(np.array([[0.5, 0], [0.3, 0.2]]))
    assert_samples_follow_probabilities(truth)


def test_a_table_must_be_discrete_and_complete(tmp_path):
    with pytest.raises(MixexpError, match="x:binned"):
        table_of(tmp_path, "x\n0.1\n0.25\n0.7\n", columns=["x:continuous"])
    with pytest.raises(MixexpError, match="'b' is empty in 1 of 4 rows"):
        table_of(tmp_path, "a,b\n1,0\n1,\n2,1\n2,1\n")


@pytest.mark.parametrize("correlation", [-0.8, 0, 0.5, 0.97])
def test_latent_cells_match_the_bivariate_normal(correlation):
    component = {"mean": {"a": 0.4, "b": 0.6}, "sd": 0.2, "correlation": correlation}
    truth = LatentMixture(columns={"a": {"levels": 4}, "b": {"levels": 5}}, components=[component]).truth(1)

    def strip(a):
        mean, sd = 0.6 + correlation * (a - 0.4), 0.2 * np.sqrt(1 - correlation**2)
        return stats.norm.pdf(a, 0.4, 0.2) * np.diff(stats.norm.cdf([0.4, 0.6], mean, sd))[0]

    expected = [integrate.quad(strip, -2, 0.25)[0], integrate.quad(strip, 0.25, 0.5)[0]]
    assert np.exp(truth.log_prob(np.array([[0, 2.0], [1, 2]])))[0] == pytest.approx(expected, abs=1e-7)


def test_a_latent_density_matches_the_multivariate_normal():
    pairs = {"x": {"y": 0.6, "z": -0.3}, "y": {"z": 0.2}}
    components = [{"weight": 3, "correlation": pairs}, {"mean": 0.2, "sd": 0.1}]
    truth = LatentMixture(columns={"x": {}, "y": {}, "z": {}}, components=components).truth(1)
    rows = truth.sample(50, np.random.default_rng(0))
    matrix = np.array([[1, 0.6, -0.3], [0.6, 1, 0.2], [-0.3, 0.2, 1]])
    expected = 0.75 * stats.multivariate_normal.pdf(rows, [0.5] * 3, 0.15**2 * matrix)
    expected += 0.25 * stats.multivariate_normal.pdf(rows, [0.2] * 3, 0.01)
    assert np.exp(truth.log_prob(rows))[0] == pytest.approx(expected, rel=1e-5)


def test_a_latent_support_grows_and_its_samples_follow_it():
    columns = {"a": {"levels": {"scale": 0.5, "power": 0.5}}, "b": {"levels": 3}, "c": {"levels": 2}}
    population = LatentMixture(columns=columns, components=[{"correlation": 0.4}, {"mean": 0.1}])
    assert [population.truth(n).columns[0].size for n in (100, 1000)] == [5, 16]
    truth = population.truth(100)
    assert_samples_follow_probabilities(truth)
    axes = [np.arange(5.0), None, np.arange(2.0)]
    assert truth.grid(axes).ravel() == pytest.approx(np.exp(truth.log_prob(grid_rows(axes)))[0])


@pytest.mark.parametrize(
    ("component", "message"),
    [
        ({"correlation": -0.6}, "positive definite"),
        ({"mean": {"a": 0, "b": 0}}, "column 'c' too"),
        ({"correlation": {"a": {"d": 0.1}}}, "no column 'd'"),
        ({"correlation": {"a": {"b": 0.1}, "b": {"a": 0.2}}}, "one correlation"),
    ],
)
def test_a_bad_component_is_refused(component, message):
    with pytest.raises(ValidationError, match=message):
        LatentMixture(columns={name: {} for name in "abc"}, components=[component])


def test_bumps_follow_equation_16():
    """At n = 4000, Γ = (4 / n)^(1/3) = 0.1: bandwidths 2/4, 2 (⌊0.1^½ · 30 / 2⌋ + 1) / 30 and 0.1^½."""
    columns = {
        "a": {"levels": 4, "smoothness": 0},
        "b": {"levels": 30, "smoothness": 2},
        "x": {"smoothness": 2},
    }
    population = Bumps(columns=columns, amplitude=5)
    truth = population.truth(4000)
    assert population.minimax_rate(4000) == pytest.approx(0.1)
    assert truth.heights.shape == (2, 3, 3)

    def g(u):
        k0 = lambda v: np.exp(-1 / (1 - v * v)) if abs(v) < 1 else 0  # noqa: E731
        return np.e * (k0(4 * (u + 0.25)) - k0(4 * (u - 0.25)))

    i, j, k = np.argwhere(truth.heights)[-1]
    along_a = integrate.quad(lambda z: g(z / 0.5 - 0.5), 0.25, 0.5)[0]
    along_b = integrate.quad(lambda z: g(z * 3 - 0.5), 1 / 30, 2 / 30)[0]
    row = [2 * i + 1, 10 * j + 1, (k + 0.3) * 0.1**0.5]
    expected = [1 / 120 + 0.5 * along_a * along_b * g(-0.2), 1 / 4, 0]
    rows = np.array([row, [0, NAN, 0.2], [0, 0, 1.1]])
    assert np.exp(truth.log_prob(rows))[0] == pytest.approx(expected, rel=1e-7)


def test_samples_of_bumps_follow_them():
    columns = {"a": {"levels": 5, "smoothness": 0}, "b": {"levels": 41, "smoothness": 1}}
    assert_samples_follow_probabilities(Bumps(columns=columns, amplitude=4).truth(1000))
    truth = Bumps(columns={"x": {"smoothness": 1}}, amplitude=8).truth(1001)
    x = (np.arange(20_000) + 0.5) / 20_000
    cumulative = truth.grid([x]).cumsum() / len(x)
    sample = truth.sample(20_000, np.random.default_rng(0))[:, 0]
    assert stats.kstest(sample, lambda v: np.interp(v, x, cumulative)).pvalue > 1e-3
    assert stats.kstest(sample, "uniform").pvalue < 1e-3
    assert wave(np.array([-0.5, -0.25, 0, 0.25])) == pytest.approx([0, 1, 0, -1])


def test_frozen_bumps_do_not_change_with_n():
    population = Bumps(columns={"a": {"levels": {"power": 0.5}, "smoothness": 0}}, frozen_at=100)
    small, large = (population.truth(n).grid([np.arange(10.0)]) for n in (50, 10_000))
    assert np.array_equal(small, large)
    assert population.minimax_rate(10_000) == pytest.approx((10 / 10_000) ** 0.5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": {"x": {"smoothness": 1}}, "amplitude": 10.1}, "amplitude below 10"),
        ({"columns": {"a": {"levels": 1, "smoothness": 0}}}, "no bump fits"),
        ({"columns": {"x": {"smoothness": 0}}, "amplitude": 0.5}, "no bump fits"),
        ({"columns": {"a": {"levels": 2, "smoothness": 0}}, "seed": 1}, "every weight is 0"),
        ({"columns": {"x": {"smoothness": 0.01}, "a": {"levels": {"power": 2}, "smoothness": 1}}}, "levels"),
    ],
)
def test_bumps_that_cannot_be_are_refused(options, message):
    with pytest.raises(MixexpError, match=message):
        Bumps(**options).truth(1000)
