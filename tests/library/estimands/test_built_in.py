"""Means, quantiles and probabilities, against brute force on a small table and closed forms on normals."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from runs import invoke
from scipy import stats

import mixexp
from mixexp.estimands.mean import Mean
from mixexp.estimands.probability import Probability
from mixexp.estimands.quantile import Quantile
from mixexp.experiments.populations.latent_mixture import LatentMixture
from mixexp.experiments.populations.table import Table
from mixexp.experiments.scoring.points import Integrator
from mixexp.experiments.scoring.true_values import true_values


def small_table(seed):
    """Every cell, with a random count."""
    cells = pd.MultiIndex.from_product([[1, 2, 3, 4], [0, 1], ["farm", "mill", "shop"], [0, 1, 2]])
    frame = cells.to_frame(index=False, name=["y", "d", "sector", "x"])
    return frame.assign(count=np.random.default_rng(seed).integers(1, 30, len(frame)))


def law(rows):
    return rows.groupby("y")["count"].sum() / rows["count"].sum()


def counterfactual(table, d, given):
    shares = table.groupby(given)["count"].sum() / table["count"].sum()
    return sum(shares[state] * law(rows) for state, rows in table[table.d == d].groupby(given))


def one(fit, **entry):
    return fit.evaluate(entry)["estimate"].item()


@given(st.integers(0, 10**6), st.floats(0.05, 0.95))
def test_each_matches_brute_force_on_a_small_table(seed, level):
    table = small_table(seed)
    fit = mixexp.Frequency().fit(table, count="count", seed=1)
    summaries = [
        ({"kind": "mean", "target": "y"}, lambda p: p @ p.index),
        (
            {"kind": "quantile", "target": "y", "level": level},
            lambda p: p.index[p.cumsum() >= level - 1e-12][0],
        ),
        ({"kind": "probability", "event": "y >= 3"}, lambda p: p[p.index >= 3].sum()),
        ({"kind": "probability", "event": "2 != y"}, lambda p: 1 - p[2]),
    ]
    for entry, summary in summaries:
        assert one(fit, **entry) == pytest.approx(summary(law(table)))
        state = table[(table.sector == "mill") & (table.x == 2)]
        assert one(fit, **entry, at={"sector": "mill", "x": 2}) == pytest.approx(summary(law(state)))
        for named, held in (({"given": ["x", "sector"]}, ["x", "sector"]), ({}, ["sector", "x"])):
            before, after = (summary(counterfactual(table, d, held)) for d in (0, 1))
            assert one(fit, **entry, change={"d": [0, 1]}, **named) == pytest.approx(after - before)
        treated = table[table.d == 1].groupby("x")["count"].sum()
        before, after = (
            summary(
                sum(treated[x] * law(rows) for x, rows in table[table.d == d].groupby("x")) / treated.sum()
            )
            for d in (0, 1)
        )
        assert one(fit, **entry, change={"d": [0, 1]}, given=["x"], among={"d": 1}) == pytest.approx(
            after - before
        )
        before, after = (summary(law(table[(table.d == d) & (table.x == 1)])) for d in (0, 1))
        assert one(fit, **entry, change={"d": [0, 1]}, at={"x": 1}) == pytest.approx(after - before)
    weights = table["count"] / table["count"].sum()
    assert one(fit, kind="probability", event="y <= x") == pytest.approx(weights[table.y <= table.x].sum())
    assert one(fit, kind="probability", event="sector == shop") == pytest.approx(
        weights[table.sector == "shop"].sum()
    )


def test_a_shift_moves_every_row_from_where_it_is():
    table = small_table(1).query("x < 2 or d == 0")
    fit = mixexp.Logit(target="y", given=["x"]).fit(table, ["y", "x:ordered:0..3"], count="count")
    means = fit.predict(pd.DataFrame({"x": range(4)}), target="y", mean=True)["estimate"].to_numpy()
    shares = table.groupby("x")["count"].sum() / table["count"].sum()
    assert one(fit, kind="mean", target="y", change={"x": 1}) == pytest.approx(shares @ np.diff(means))
    assert one(fit, kind="mean", target="y") == pytest.approx(shares @ means[:3])


def test_each_matches_its_closed_form_on_normals():
    """y has mean 1 and sd 2, x has mean 0.5 and sd 1, and their correlation is 0.6."""
    component = {"mean": {"y": 1, "x": 0.5}, "sd": {"y": 2, "x": 1}, "correlation": 0.6}
    truth = LatentMixture(columns={"y": {}, "x": {}}, components=[component]).truth(100)
    y, slope, left = stats.norm(1, 2), 1.2, 1.6
    at_2 = stats.norm(1 + slope * 1.5, left)
    expected = [
        (Mean(target="y"), 1),
        (Mean(target="y", at={"x": 2}), at_2.mean()),
        (Mean(target="y", change={"x": 0.5}), 0.5 * slope),
        (Mean(target="y", change={"x": (0, 2)}), 2 * slope),
        (Quantile(target="y", level=0.9), y.ppf(0.9)),
        (Quantile(target="y", level=0.1, at={"x": 2}), at_2.ppf(0.1)),
        (Quantile(target="y", level=0.8, change={"x": 0.5}), 0.5 * slope),
        (Probability(event="y > 2"), y.sf(2)),
        (Probability(event="y <= 2", at={"x": 2}), at_2.cdf(2)),
        (Probability(event="x > y", at={"x": 2}), at_2.cdf(2)),
        (Probability(event="y > 2", change={"x": 1}), y.sf(2 - slope) - y.sf(2)),
        (Probability(event="y > x"), stats.norm(0.5, np.sqrt(4 + 1 - 2.4)).sf(0)),
    ]
    found = true_values({str(k): estimand for k, (estimand, _) in enumerate(expected)}, Integrator(truth))
    assert list(found.values()) == pytest.approx([value for _, value in expected], abs=1e-4)


@pytest.fixture(scope="module")
def wages():
    rng = np.random.default_rng(1)
    union, x = rng.integers(2, size=300), rng.normal(size=300)
    hours = np.maximum(0, 1 + x + rng.normal(size=300))
    return pd.DataFrame(
        {
            "wage": np.exp(0.3 * union + 0.2 * x + 0.3 * rng.normal(size=300)),
            "union": union,
            "x": x,
            "hours": hours,
            "visits": rng.poisson(np.exp(x)),
        }
    )


@pytest.mark.parametrize(
    "kind", ["wage", "wage:continuous:0..", "hours", "hours:semicontinuous", "visits:count"]
)
@pytest.mark.parametrize("is_aimed", [True, False])
def test_at_a_state_they_are_what_predict_gives(wages, kind, is_aimed):
    name = kind.partition(":")[0]
    estimator = mixexp.Ensemble(iterations=30, keep=24, chains=3, target=name if is_aimed else None)
    fit = estimator.fit(wages, [kind, "union", "x"], seed=1)
    at = {"union": 1, "x": -0.3}
    rows, asked = pd.DataFrame([at]), {"target": name, "given": list(at)}
    pairs = [
        ({"kind": "mean", "target": name}, fit.predict(rows, **asked, mean=True)),
        ({"kind": "quantile", "target": name, "level": 0.7}, fit.predict(rows, **asked, quantiles=0.7)),
        ({"kind": "quantile", "target": name, "level": 0.05}, fit.predict(rows, **asked, quantiles=0.05)),
        (
            {"kind": "probability", "event": f"{name} <= 1"},
            fit.predict(rows.assign(**{name: 1}), **asked, cdf=True),
        ),
    ]
    if name != "wage":
        pairs.append(
            ({"kind": "probability", "event": f"{name} == 0"}, fit.predict(rows.assign(**{name: 0}), **asked))
        )
    for entry, predicted in pairs:
        columns = ["estimate", "lower", "upper"]
        found = fit.evaluate(entry | {"at": at})[columns].to_numpy(float)
        assert found == pytest.approx(predicted[columns].to_numpy(float), rel=2e-3, abs=1e-6), entry


def test_an_effect_averages_the_conditionals_and_its_draws_weight_the_rows_anew(wages):
    fit = mixexp.Experts(target="wage", iterations=200, keep=200, chains=1).fit(
        wages[["wage", "union", "x"]], seed=1
    )
    before, after = (
        fit.predict(wages[["x"]].assign(union=d), target="wage", mean=True, draws=True) for d in (0, 1)
    )
    effect = fit.evaluate({"kind": "mean", "target": "wage", "change": {"union": [0, 1]}}, draws=True)
    assert effect["estimate"].item() == pytest.approx((after - before)["estimate"].mean())
    effects = (after - before).filter(like="draw_").to_numpy()
    scores = (effect.filter(like="draw_").to_numpy()[0] - effects.mean(axis=0)) / stats.sem(effects)
    assert abs(scores.mean()) < 4 / np.sqrt(len(scores)) and abs(scores.std() - 1) < 4 / np.sqrt(
        2 * len(scores)
    )

    quantile = one(fit, kind="quantile", target="wage", level=0.8)
    assert fit.predict(wages[["union", "x"]].assign(wage=quantile), target="wage", cdf=True)[
        "estimate"
    ].mean() == pytest.approx(0.8, abs=1e-5)


@pytest.mark.parametrize(
    "estimator",
    [
        mixexp.Ensemble(iterations=30, keep=24, chains=3, constraints=["visits <= 40"]),
        mixexp.Polynomial(target="wage", given=["x"], iterations=50, keep=24, chains=1),
    ],
)
def test_fewer_draws_are_some_of_the_fits_own(wages, estimator):
    fit = estimator.fit(wages, ["wage:continuous", "x", "visits:ordered:0..45"], seed=1)
    entry = {"kind": "probability", "event": "wage > 1", "at": {"x": 0.5}}
    every, few = (
        fit.evaluate(entry | more, draws=True).filter(like="draw_").to_numpy()[0]
        for more in ({}, {"draws": 4})
    )
    assert few[:3] == pytest.approx(every[len(every) * np.array([1, 3, 5]) // 8], abs=2e-3) and len(few) == 4


class Moments(mixexp.Estimand):
    target: str

    def values(self, density, data):
        y, p = self.distribution(density, data, self.target)
        return {"first": p @ y, "spread": p @ y**2 - (p @ y) ** 2}


@pytest.mark.parametrize("name", ["wage", "hours", "visits"])
def test_an_own_estimand_gets_the_predictive_distribution_and_each_draw(wages, name):
    fit = mixexp.Mixture(m=2, iterations=100, keep=20, chains=1).fit(wages[[name]], seed=1)
    table = fit.evaluate(Moments(target=name), {"kind": "mean", "target": name}, draws=True).set_index(
        "estimand"
    )
    assert table.loc["first"].to_numpy() == pytest.approx(table.iloc[-1].to_numpy(), rel=1e-3)
    means, spreads = (table.filter(like="draw_").loc[value] for value in ("first", "spread"))
    assert table.loc["spread", "estimate"] == pytest.approx(spreads.mean() + means.var(ddof=0), rel=1e-3)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{kind: mean, target: y, change: {x: 1}}", "Shifting 'x' by 1 takes 2 outside"),
        ("{kind: mean, target: y, change: {d: [0, 2]}}", "'d' cannot be 2"),
        ("{kind: mean, target: y, change: {sector: 1}}", "cannot be shifted"),
        ("{kind: mean, target: y, at: {x: high}}", "'x' cannot be high"),
        ("{kind: mean, target: y, at: {y: 1}}", "is the target"),
        ("{kind: mean, target: y, given: [x]}", "belongs to a `change`"),
        ("{kind: mean, target: sector}", "holds labels"),
        ("{kind: mean, target: z}", "no column 'z'"),
        ("{kind: probability, event: sector > mill}", "no order"),
        ("{kind: probability, event: y > z}", "z"),
        ("{kind: maen}", "Did you mean 'mean'"),
        ("{target: y}", "name the kind"),
        ("entry_exit_costs", "there is no 'market_size'"),
    ],
)
def test_the_command_names_a_mistake(tmp_path, entry, message):
    mixexp.Frequency().fit(small_table(1), count="count").save(tmp_path / "fit.h5")
    result = invoke("estimate", tmp_path / "fit.h5", entry)
    assert result.exit_code == 2 and message in result.stderr


def test_the_command_writes_a_row_for_each_point_of_a_grid(tmp_path):
    table = pd.DataFrame({"x": [0, 0, 1, 1, 2], "y": [0, 1, 1, 1, 0], "z": [0, 0, 0, 1, 1]})
    mixexp.Frequency().fit(table).save(tmp_path / "fit.h5")
    result = invoke(
        "estimate",
        tmp_path / "fit.h5",
        "{kind: mean, target: y, at: {x: 0..1}}",
        "{kind: mean, target: y, at: {x: 0, z: 1}, label: =unseen}",
    )
    assert result.stdout.splitlines() == [
        "estimand,estimate,lower,upper",
        "mean target=y at.x=0,0.5,,",
        "mean target=y at.x=1,1.0,,",
        "'=unseen,,,",
    ]


def test_a_fit_of_one_conditional_refuses_what_it_does_not_determine():
    fit = mixexp.Logit(target="y", given=["d", "x"]).fit(small_table(1), count="count")
    for entry in (
        {"target": "x"},
        {"target": "y", "at": {"d": 1}},
        {"target": "y", "change": {"d": [0, 1]}, "given": []},
    ):
        with pytest.raises(mixexp.MixexpError, match="does not determine"):
            fit.evaluate({"kind": "mean", **entry})


def test_a_true_effect_among_some_rows_weights_the_states_as_they_do(tmp_path):
    table = small_table(2)
    table.drop(columns="sector").to_csv(path := tmp_path / "table.csv", index=False)
    truth = Table(path=path, count="count").truth(100)
    effect = Mean(target="y", change={"d": (0, 1)}, among={"d": 1})
    means = table.groupby(["d", "x"]).apply(lambda rows: law(rows) @ law(rows).index)
    treated = table[table.d == 1].groupby("x")["count"].sum()
    expected = (means[1] - means[0]) @ treated / treated.sum()
    assert true_values({"effect": effect}, Integrator(truth))["effect"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"among": {"union": 1}}, "belongs to a `change`"),
        ({"among": {"x": 0.5}, "change": {"union": [0, 1]}}, "takes discrete columns"),
        ({"among": {"union": 1, "visits": 99}, "change": {"union": [0, 1]}}, "Choose a larger group"),
    ],
)
def test_a_group_that_cannot_be_averaged_over_is_refused(wages, options, message):
    fit = mixexp.Kernel().fit(wages, ["wage", "union", "x", "visits:count"], seed=1)
    with pytest.raises(mixexp.MixexpError, match=message):
        one(fit, kind="mean", target="wage", **options)
