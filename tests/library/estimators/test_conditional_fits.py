"""What experts, splines, the polynomial's families and the ensemble with a target must all satisfy."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from own_tables import markets, workers
from runs import invoke
from scipy import stats

import mixexp
from mixexp.columns import Continuous
from mixexp.estimators.polynomial.basis import FAMILIES, Covariates
from mixexp.estimators.polynomial.target import Linear
from mixexp.estimators.spline import Cells, SplineChain, SplineDensity, SplineModel
from mixexp.probability.conditionals import Target
from mixexp.probability.quadrature import Line, integrate

SHORT = {"target": "y", "iterations": 300, "keep": 40, "chains": 2}
ESTIMATORS = {
    "experts": mixexp.Experts(**SHORT),
    "spline": mixexp.Spline(**SHORT),
    "cosine": mixexp.Polynomial(**SHORT, family="cosine", max_degree=6),
    "cosine, linear": mixexp.Polynomial(**SHORT, family="cosine", max_degree=6, transform="linear"),
    "ensemble": mixexp.Ensemble(**SHORT | {"chains": 6}),
}
TABLE = mixexp.simulate("two_regimes", 300, seed=1, options={"covariates": 2})
STATES = pd.DataFrame({"x": [0.2, 0.8], "x2": [0.5, 0.3]})
every = pytest.mark.parametrize("name", ESTIMATORS)


@cache
def fit_of(name):
    return ESTIMATORS[name].fit(TABLE, seed=1)


@every
def test_every_draw_integrates_to_one(name):
    y = np.sinh(np.linspace(-4, 4, 40_001)) / 2
    densities = np.exp(fit_of(name).density.log_prob(np.column_stack([y, np.tile([0.3, 0.6], (len(y), 1))])))
    np.testing.assert_allclose(np.trapezoid(densities, y), 1, atol=1e-3)


@every
def test_closed_forms_match_quadrature(name):
    fit, state = fit_of(name), np.array([[np.nan, 0.3, 0.6]])
    curves, target = (
        integrate(fit.density, Line(fit.data, 0), state[0], True),
        Target(fit.density, fit.data, 0),
    )
    assert fit.density.conditional_mean(state, 0)[:, 0] == pytest.approx(curves.means, abs=3e-4)
    assert target.cdf(np.array([[0.25, 0.3, 0.6]])).draws == pytest.approx(
        curves.cdf(np.array([0.25])), abs=1e-4
    )
    found = target.quantiles(state, 0.8, np.array([0])).estimate
    assert found == pytest.approx(curves.pooled().quantiles(np.array([0.8]))[0], abs=1e-4)


@every
def test_other_units_give_the_same_answers(name):
    units = pd.Series({"y": 1024.0, "x": 4.0, "x2": 0.125})
    plain, scaled = (
        ESTIMATORS[name]
        .fit(TABLE * by, [f"{column}:continuous" for column in TABLE], seed=1)
        .predict(STATES * by[1:], target="y", quantiles=0.7)
        for by in (units**0, units)
    )
    np.testing.assert_allclose(scaled["estimate"] / 1024, plain["estimate"], rtol=1e-6)


@every
def test_samples_and_the_stored_file_follow_the_cdf(name, tmp_path):
    fit_of(name).save(tmp_path / "fit.h5")
    drawn = fit_of(name).sample(4000, given=STATES[:1], seed=1)["y"]
    asked = STATES[:1].merge(pd.DataFrame({"y": [-0.1, 0.1, 0.3]}), how="cross")
    expected = mixexp.load(tmp_path / "fit.h5").predict(asked, target="y", cdf=True)["estimate"]
    assert [(drawn <= y).mean() for y in asked["y"]] == pytest.approx(expected, abs=4 * 0.5 / np.sqrt(4000))


@pytest.mark.parametrize("kind", [mixexp.Experts, mixexp.Ensemble])
@pytest.mark.parametrize("target", ["union", "kids", "hours", "region"])
def test_targets_and_given_columns_of_every_kind(kind, target):
    table = workers(600).assign(region=lambda t: np.where(t["score"] > 110, "east", markets(600)["region"]))
    table.loc[:5, "wage"] = np.nan
    columns = ["union", "kids:count", "score", "wage", "hours", "region"]
    fit = kind(**SHORT | {"target": target, "keep": 120}).fit(table, columns, seed=1)
    assert not fit.diagnose().misses
    if target in ("union", "kids"):
        held_out = workers(200, seed=1).assign(region="east")
        true = stats.norm.cdf((held_out["score"] - 100) / 15) if target == "union" else 1.5
        # Four standard errors of a regression on eight terms.
        limit = 4 * table[target].std() * np.sqrt(8 / 600)
        assert (
            np.sqrt(
                (
                    (fit.predict(held_out.drop(columns=target), target=target, mean=True)["estimate"] - true)
                    ** 2
                ).mean()
            )
            < limit
        )


def test_gates_close_on_idle_columns():
    table = mixexp.simulate("two_regimes", 1000, seed=2, options={"covariates": 4})
    fit = mixexp.Experts(target="y", iterations=2000, keep=100, chains=1).fit(table, seed=1)
    used, *idle, _ = np.median(fit.estimate.posterior["h"].values, axis=(0, 1))
    assert used > 5 * max(idle)


def test_fit_with_a_target_fits_that_conditional_alone(tmp_path):
    workers().to_csv(tmp_path / "workers.csv", index=False)
    result = invoke(
        "fit",
        tmp_path / "workers.csv",
        "-o",
        tmp_path / "fit.h5",
        "--target",
        "wage",
        "--given",
        "score,union",
    )
    fit = mixexp.load(tmp_path / "fit.h5")
    assert result.exit_code == 0 and str(fit.density.only) == "wage given score, union"
    assert sum(
        fit.estimate.statistics[f"weight[{name}]"] for name in ("smooth", "flexible", "experts")
    ) == pytest.approx(1)


@pytest.mark.parametrize("name", FAMILIES)
@pytest.mark.parametrize("degree", [1, 7, 50])
def test_a_family_is_orthonormal_under_its_own_rule(name, degree):
    nodes, weights = FAMILIES[name].rule(degree)
    functions = FAMILIES[name].functions(nodes, degree)
    np.testing.assert_allclose(functions.T * weights @ functions, np.eye(degree + 1), atol=1e-9)


def test_the_splines_sampler_keeps_the_joint_distribution():
    """As in joint_distribution.py: η from the prior, data given η, then steps that must change nothing on average."""
    rng, columns = np.random.default_rng(0), [Continuous(name=name, lower=-1, upper=1) for name in "yx"]
    model = SplineModel(
        Continuous(name="y"), Linear(-1, 1), Covariates(columns[1:], np.array([[-1.0, 1, 0, 1]])), 4, 3
    )
    x, changes = np.array([-0.9, -0.2, 0.1, 0.5, 0.95]), []
    for _ in range(1500):
        eta = rng.dirichlet(np.ones(4), 3)
        density = SplineDensity(columns, [0, 1], model, eta[None, None])
        tried = np.column_stack([rng.uniform(-1, 1, 5 * 100), x.repeat(100)])
        # By rejection: no density here is above 3.
        first = (rng.uniform(0, 3, 500) < np.exp(density.log_prob(tried)[0])).reshape(5, 100).argmax(axis=1)
        data = mixexp.Data.from_rows(columns, tried.reshape(5, 100, 2)[range(5), first])
        chain = SplineChain(Cells(model, data), eta, rng)
        chain.advance(5, False)
        before, after = (
            [
                SplineDensity(columns, [0, 1], model, e[None, None]).log_prob(data.rows).sum(),
                *e[:, 0],
                (e**2).sum(),
            ]
            for e in (eta, chain.eta)
        )
        changes.append(np.subtract(after, before))
    assert np.abs(stats.ttest_1samp(changes, 0).statistic).max() < stats.norm.isf(1e-4 / 10)


def test_the_spline_takes_more_knots_for_more_rows_and_refuses_three_columns():
    sizes = [
        mixexp.Spline(**SHORT)
        .fit(mixexp.simulate("sine", n, seed=1), seed=1)
        .estimate.parameters["sizes"]
        .values
        for n in (100, 2000)
    ]
    assert sizes[1].prod() > sizes[0].prod()
    with pytest.raises(mixexp.MixexpError, match="one or two given"):
        mixexp.Spline(target="wage").fit(workers())


def test_the_spline_takes_logarithms_of_a_skewed_target():
    table = workers(1000)
    fit = mixexp.Spline(**SHORT | {"target": "wage"}).fit(table, ["wage:continuous:0..", "score"], seed=1)
    state = np.array([[np.nan, 100.0]])
    assert fit.density.conditional_mean(state, 0)[:, 0] == pytest.approx(
        integrate(fit.density, Line(fit.data, 0), state[0], True).means, rel=1e-4
    )
    assert (
        np.exp(2 - 0.15)
        < fit.predict(pd.DataFrame({"score": [100]}), target="wage", quantiles=0.5)["estimate"][0]
        < np.exp(2 + 0.15)
    )


def test_answers_where_the_target_was_never_seen_are_called_extrapolations(caplog):
    table = TABLE.assign(y=TABLE["y"].where(TABLE["x"] < 0.5))
    fit = mixexp.Ensemble(**SHORT, given=["x"], order=["x"]).fit(table, seed=1)
    assert "lack the target" in caplog.text
    fit.predict(pd.DataFrame({"x": [0.2]}), target="y", mean=True)
    assert "extrapolation" not in caplog.text
    fit.predict(pd.DataFrame({"x": [0.8]}), target="y", mean=True)
    assert "extrapolation" in caplog.text


def test_a_conditional_integrates_to_one_however_far_out_it_is_asked():
    fit = mixexp.Ensemble(**SHORT | {"chains": 6}).fit(TABLE, ["y", "x:continuous"], seed=1)
    y = np.sinh(np.linspace(-5, 5, 20_001))
    densities = np.exp(fit.density.log_prob(np.column_stack([y, np.full(len(y), 1e9)])))
    np.testing.assert_allclose(np.trapezoid(densities, y), 1, atol=1e-3)
