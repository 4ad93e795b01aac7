import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from mixexp.columns import Continuous, Count, Ordered, Semicontinuous
from mixexp.density import Conditional
from mixexp.experiments.populations.base import Truth
from mixexp.experiments.populations.bumps import Bumps
from mixexp.experiments.populations.latent_mixture import LatentMixture
from mixexp.experiments.populations.listed import ListedTruth
from mixexp.experiments.scoring import points
from mixexp.experiments.scoring.metrics import Scorer
from mixexp.experiments.scoring.names import JOINT_METRICS
from mixexp.support.errors import MixexpError

C_GIVEN_A = Conditional(target="c", given=("a",))
NAME = "conditional_l1[c~a]"


def listed(table):
    columns = [
        Ordered(name=name, levels=tuple(range(size))) for name, size in zip("abc", table.shape, strict=True)
    ]
    return ListedTruth(columns, np.argwhere(table > 0).astype(float), table[table > 0])


def random_table(rng, share, shape=(6, 3, 4)):
    table = rng.random(shape) * (rng.random(shape) < share)
    table[0, 0, 0] = 1
    return table / table.sum()


def normal(columns, **component):
    return LatentMixture(columns=columns, components=[component]).truth(1)


class Formula(Truth):
    """A density from a function of each row, for the cases that no population covers."""

    def __init__(self, columns, log_prob, sample=None, only=None):
        self.columns, self._log_prob, self.only = tuple(columns), log_prob, only
        if sample:
            self.sample = sample

    def log_prob(self, rows):
        return self._log_prob(*rows.T)[None]


@given(st.integers(0, 10**6), st.floats(0.05, 1), st.floats(0.05, 1))
def test_discrete_metrics_match_their_definitions(seed, share0, share):
    rng = np.random.default_rng(seed)
    p0, p = random_table(rng, share0), random_table(rng, share)
    conditional = 0
    for true, estimated in zip(p0.sum(axis=1), p.sum(axis=1), strict=True):
        guess = estimated / estimated.sum() if estimated.any() else p.sum(axis=(0, 1))
        conditional += np.abs(true - true.sum() * guess).sum()
    expected = {
        "l1": np.abs(p - p0).sum(),
        "l2": np.linalg.norm(p - p0),
        "linf": np.abs(p - p0).max(),
        "hellinger": np.linalg.norm(np.sqrt(p) - np.sqrt(p0)),
        "l1_support": np.abs(p - p0)[p0 > 0].sum(),
        NAME: conditional,
    }
    scores = Scorer(listed(p0), [C_GIVEN_A]).score(listed(p))
    assert list(scores) == list(expected)
    assert scores == pytest.approx(expected)


def test_mass_outside_the_grid_counts():
    truth = ListedTruth([Count(name="k")], np.array([[0.0], [1]]), np.ones(2))
    scores = Scorer(truth).score(Formula(truth.columns, lambda k: stats.poisson.logpmf(k, 5)))
    inside = stats.poisson.pmf([0, 1], 5)
    assert scores["l1"] == pytest.approx(2 - 2 * inside.sum())
    assert scores["l1_support"] == pytest.approx(1 - inside.sum())
    assert scores["hellinger"] ** 2 == pytest.approx(2 - 2 * np.sqrt(inside / 2).sum())


def shifted_normal_distances(d, gap):
    """Between normals with sd 0.1 in d dimensions, `gap` standard deviations apart."""
    return {
        "l1": 4 * stats.norm.cdf(gap / 2) - 2,
        "l2": np.sqrt(2 * (4 * np.pi * 0.01) ** (-d / 2) * (1 - np.exp(-(gap**2) / 4))),
        "hellinger": np.sqrt(2 - 2 * np.exp(-(gap**2) / 8)),
    }


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("shift", [0.005, 0.03])
def test_quadrature_is_within_two_parts_in_a_thousand(d, shift):
    columns = {name: {} for name in "abc"[:d]} | {"k": {"levels": 1}}
    scores = Scorer(normal(columns, sd=0.1)).score(normal(columns, sd=0.1, mean=0.5 + shift))
    for name, value in shifted_normal_distances(d, 10 * shift * np.sqrt(d)).items():
        assert scores[name] == pytest.approx(value, rel=2e-3)
    assert "simulation_error" not in scores


def test_simulated_metrics_are_within_their_stated_error():
    columns = {name: {} for name in "abcde"}
    rest = Conditional(target="a", given=tuple("bcde"))
    scores = Scorer(normal(columns, sd=0.1), [rest]).score(normal(columns, sd=0.1, mean=0.52))
    expected = shifted_normal_distances(5, 0.2 * np.sqrt(5))
    expected["conditional_l1[a~b+c+d+e]"] = shifted_normal_distances(1, 0.2)["l1"]
    assert 0.001 < scores["simulation_error"] < 0.01
    for name, value in expected.items():
        assert scores[name] == pytest.approx(value, rel=4 * scores["simulation_error"])


def test_a_grid_too_large_to_list_gives_the_same_metrics(monkeypatch):
    rng = np.random.default_rng(0)
    truth, estimate = listed(random_table(rng, 0.5)), listed(random_table(rng, 0.5))
    exact = Scorer(truth, [C_GIVEN_A]).score(estimate)
    monkeypatch.setattr(points, "MAX_GRID_CELLS", 10)
    scores = Scorer(truth, [C_GIVEN_A]).score(estimate)
    assert scores.pop("l2") == pytest.approx(exact.pop("l2"), rel=4 * scores.pop("simulation_error"))
    assert scores == pytest.approx(exact)

    cannot_sample = Formula(truth.columns, lambda *row: estimate.log_prob(np.array(row).T)[0])
    assert list(Scorer(truth).score(cannot_sample)) == ["l1", "hellinger", "l1_support"]


def test_many_small_bumps_are_resolved():
    truth = Bumps(columns={"x": {"smoothness": 0.5}}, amplitude=5).truth(65_536 + 1)
    x = (np.arange(2_000_000) + 0.5) / 2_000_000
    uniform = Formula(truth.columns, np.zeros_like)
    assert Scorer(truth).score(uniform)["l1"] == pytest.approx(np.abs(truth.grid([x]) - 1).mean(), rel=2e-3)


def test_a_narrow_peak_refines_the_grid():
    wide = {"sd": 0.2}
    truth = LatentMixture(
        columns={"x": {}}, components=[wide, {"mean": 0.9, "sd": 0.001, "weight": 0.1}]
    ).truth(1)
    estimate = normal({"x": {}}, **wide)
    x = np.linspace(-1, 2, 300_001)
    expected = np.abs(truth.grid([x]) - estimate.grid([x])).sum() * 1e-5
    assert Scorer(truth).score(estimate)["l1"] == pytest.approx(expected, rel=5e-3)


def test_a_point_mass_and_a_long_tail():
    def hours(zero, scale):
        return Formula(
            [Semicontinuous(name="h")],
            lambda h: np.where(
                h == 0, np.log(zero), np.log1p(-zero) + stats.lognorm.logpdf(h, 1, scale=scale)
            ),
            lambda n, rng: (rng.lognormal(np.log(scale), size=n) * (rng.random(n) > zero))[:, None],
        )

    def gap(t):
        return abs(0.6 * stats.norm.pdf(t) - 0.7 * stats.norm.pdf(t, 0.2))

    expected = 0.1 + integrate.quad(gap, -9, 9)[0]
    assert Scorer(hours(0.4, 1)).score(hours(0.3, np.exp(0.2)))["l1"] == pytest.approx(expected, rel=2e-3)


def regression(slope, only=None, centre=0):
    """y | x ~ N(slope · x, 1), and x ~ N(centre, 1)."""

    def log_prob(y, x):
        return np.nan_to_num(stats.norm.logpdf(y, slope * x)) + (0 if only else stats.norm.logpdf(x, centre))

    return Formula([Continuous(name="y"), Continuous(name="x")], log_prob, only=only)


def test_mae_of_joint_and_of_conditional_estimates():
    y, x = np.linspace(-2, 2, 7), np.array([0.1, 0.9])
    truth = regression(1)
    truth.implied, truth.mae_grids = Conditional(target="y", given=("x",)), lambda: {"mae": [y, x]}
    truth.sample = lambda n, rng: rng.normal(size=(n, 2)) @ [[1, 0], [1, 1]]
    expected = np.abs(stats.norm.pdf(y[:, None], x) - stats.norm.pdf(y[:, None], 2 * x)).mean()
    assert Scorer(truth).score(regression(2, truth.implied)) == pytest.approx({"mae": expected})
    for centre in (0, 100):  # at 100 the joint density underflows
        assert Scorer(truth).score(regression(2, centre=centre))["mae"] == pytest.approx(expected)
    assert Scorer(truth).score(regression(2, Conditional(target="x", given=("y",)))) == {}


def test_an_estimate_that_is_not_a_number_shows_in_every_metric():
    truth = listed(random_table(np.random.default_rng(0), 1))
    scores = Scorer(truth, [C_GIVEN_A]).score(Formula(truth.columns, lambda a, b, c: a * np.nan))
    assert np.isnan([scores[name] for name in (*JOINT_METRICS, NAME)]).all()


@pytest.mark.parametrize(("given", "message"), [("d", "no column 'd'"), ("c", "twice")])
def test_a_bad_conditional_is_refused_at_once(given, message):
    with pytest.raises(MixexpError, match=message):
        Scorer(listed(np.ones((2, 2, 2))), [Conditional(target="c", given=(given,))])
