"""Undeclared numbers, from a table to the answers of a default fit."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mixexp
from mixexp.columns import Continuous, Ordered, Semicontinuous
from mixexp.fit import as_taken
from mixexp.tables.to_data import to_data

N = 400


def table_of(outcome, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=N)
    return pd.DataFrame({"x": x, "y": outcome(x + rng.normal(size=N))})


def means(fit, **given):
    return fit.predict(pd.DataFrame(given), target="y", given=list(given), mean=True)


OUTCOMES = {
    "capped": lambda z: np.minimum(np.exp(z), 5),
    "share with both ends": lambda z: (0.5 + z / 4).clip(0, 1),
    "zero in the middle": lambda z: np.where(np.abs(z) < 0.4, 0, np.sinh(z)),
    "whole": lambda z: np.exp(7 + z).round(),
    "never positive": lambda z: -np.exp(-z),
}


@pytest.mark.parametrize("estimator", [mixexp.Ensemble(), mixexp.Kernel()], ids=["ensemble", "kernel"])
@pytest.mark.parametrize("name", OUTCOMES)
def test_samples_stay_what_the_numbers_are(name, estimator):
    table = table_of(OUTCOMES[name])
    drawn = estimator.fit(table, seed=1).sample(20_000, seed=2)["y"]
    lowest, highest = OUTCOMES[name](np.array([-100.0, 100.0]))
    assert drawn.between(np.floor(lowest), np.ceil(highest)).all()
    assert (drawn.dtype.kind == "i") == (name == "whole")
    for value, share in table["y"].value_counts(normalize=True).loc[lambda shares: shares > 0.02].items():
        assert (drawn == value).mean() == pytest.approx(share, abs=4 * np.sqrt(share / N))
    if name in ("zero in the middle", "whole"):
        assert drawn.max() > table["y"].max()


@pytest.mark.parametrize("name", OUTCOMES)
def test_intervals_of_quantiles_hold_the_truth_and_every_chain_fits(name):
    fit = mixexp.Ensemble().fit(table_of(OUTCOMES[name]), seed=1)
    found = fit.predict(
        pd.DataFrame({"x": [0.0, 1.0]}), target="y", given="x", quantiles=[0.5, 0.9], interval=0.999
    )
    true = OUTCOMES[name](found["x"] + stats.norm.ppf(found["quantile"]))
    assert ((found["lower"] <= true) & (true <= found["upper"])).all()
    assert np.ptp([member.log_mean_prob(fit.data.rows).mean() for member in fit.density.members]) < 0.5


@pytest.mark.parametrize("column", ["x", "y"])
@pytest.mark.parametrize("wild", [999_999, -40])
def test_one_wild_value_moves_answers_by_less_than_their_standard_error(column, wild, caplog):
    table = table_of(lambda z: z)
    clean = means(mixexp.Ensemble().fit(table, seed=1), x=[-2, 0, 2])
    table.loc[7, column] = wild
    found = means(mixexp.Ensemble().fit(table, seed=1), x=[-2, 0, 2])
    assert f"row 7, column '{column}'" in caplog.text
    assert ((found["estimate"] - clean["estimate"]).abs() < (clean["upper"] - clean["lower"]) / 3.3).all()


@pytest.mark.parametrize("levels", [None, 4])
def test_one_wild_value_does_not_flatten_the_logit(levels):
    table = table_of(lambda z: 1 * (z > 0))
    table["x"] = table["x"].round().clip(-2, 2) if levels else table["x"]
    clean = means(mixexp.Logit(target="y").fit(table), x=[-2, 2])["estimate"]
    table.loc[7, "x"] = 999_999
    assert means(mixexp.Logit(target="y").fit(table), x=[-2, 2])["estimate"].tolist() == pytest.approx(
        clean, abs=0.005
    )


@pytest.mark.parametrize("law", [stats.lognorm(2), stats.pareto(1), stats.t(2), stats.nbinom(0.2, 0.01)])
def test_long_tails_are_seldom_taken_for_wild(law):
    tables = (pd.DataFrame({"y": law.rvs(300, random_state=seed)}) for seed in range(100))
    assert sum(to_data(table).n < 300 for table in tables) <= 3


def test_a_declared_kind_keeps_a_wild_value():
    table = table_of(lambda z: np.append(z[1:], 999_999))
    assert to_data(table, ["y:continuous"]).rows.max() == 999_999


def test_a_number_between_levels_is_interpolated_and_one_just_beyond_takes_the_nearest(caplog):
    table = pd.DataFrame({"a": [10, 20, 40] * 30, "b": np.repeat([1, 2, 3], 30)})
    fit = mixexp.Frequency().fit(table.assign(y=table["a"] + 5 * table["b"]), ["a", "b", "y:count"])
    found = means(fit, a=[15, 35, 12, 45, 400], b=[1, 2.5, 1.9, 3, 1])["estimate"]
    np.testing.assert_allclose(found, [20, 47.5, 21.5, 55, np.nan])
    assert "interpolated" in caplog.text and "nearest value" in caplog.text
    drawn = fit.sample(4000, given={"a": 35, "b": 2.5}, seed=1)
    assert (drawn["a"] == 35).all() and drawn["y"].mean() == pytest.approx(47.5, abs=4 * drawn["y"].sem())


def test_declared_levels_allow_no_other_number():
    table = pd.DataFrame({"a": [10, 20, 40] * 30, "y": [0, 1] * 45})
    assert means(mixexp.Frequency().fit(table, ["a:ordered", "y"]), a=[15])["estimate"].isna().all()


def test_a_given_number_beyond_a_bound_or_between_whole_numbers_is_answered():
    table = (
        table_of(OUTCOMES["capped"])
        .assign(z=lambda t: np.exp(5 + t["x"]).round())
        .rename(columns={"y": "cap", "x": "y"})
    )
    found = means(mixexp.Kernel().fit(table), cap=[5, 5.2, 0, 1], z=[300, 300, 100, 100.5])["estimate"]
    assert found.notna().all() and found[0] == found[1]


def test_estimators_of_the_declarable_kinds_get_the_nearest_one():
    table = table_of(np.exp).assign(
        hours=lambda t: t["x"].clip(0),
        few=np.resize([0.5, 1, 1.5], N) + (np.arange(N) < 9) * np.arange(N) * 1.1,
    )
    columns = as_taken(to_data(table), [mixexp.Frequency()]).columns
    assert [type(column) for column in columns] == [Continuous, Continuous, Semicontinuous, Ordered]
    assert (columns[0].lower, columns[1].lower) == (None, 0)
    with pytest.raises(mixexp.MixexpError, match="y:binned or y:continuous"):
        mixexp.Polynomial(target="y").fit(table_of(OUTCOMES["zero in the middle"]))


def test_a_far_row_is_completed_from_complete_rows_near_it():
    table = table_of(lambda z: z).assign(y=lambda t: 2 * t["x"] + 0.01 * t["y"])
    table.loc[0], table.loc[1:3, "y"] = [np.nan, 30], np.nan
    found = (
        mixexp.Kernel()
        .fit(table, seed=1)
        .predict(pd.DataFrame({"y": [30]}), target="x", given="y", mean=True)
    )
    assert found["estimate"][0] > table["x"].quantile(0.99)


def test_a_few_large_values_among_zeros_are_no_wild_ones():
    table = pd.DataFrame({"y": [0] * 190 + [120, 240, 310, 450, 574, 800, 1064, 1532, 10605, 10899]})
    assert to_data(table).n == 200


@pytest.mark.parametrize(
    "estimator", [mixexp.Ensemble(keep=120), mixexp.Kernel()], ids=["ensemble", "kernel"]
)
@pytest.mark.parametrize(("centre", "spread"), [(1.8, 2.2), (3, 1.5)])
def test_whole_numbers_have_probabilities_that_samples_share(estimator, centre, spread):
    sizes = np.ceil(np.random.default_rng(0).lognormal(centre, spread, 1000)) + 1
    fit, n = estimator.fit(pd.DataFrame({"y": sizes}), seed=1), 100_000
    assert fit.data.columns[0].whole
    expected, drawn = fit.predict(pd.DataFrame({"y": range(30)}))["estimate"], fit.sample(n, seed=1)["y"]
    found = np.bincount(drawn.clip(upper=30), minlength=31)[:30] / n
    assert (np.abs(found - expected) <= 4 * np.sqrt(expected / n)).all()
    assert fit.predict(target="y", quantiles=0.5)["estimate"][0] == pytest.approx(drawn.median(), abs=1)


@pytest.mark.parametrize("copied", [["x", "y"], ["x"]])
def test_copies_and_panels_do_not_make_the_fit_remember_its_rows(copied):
    table = table_of(lambda z: z)[:100]
    rows = table.loc[table.index.repeat(5)].reset_index(drop=True)
    rows["y"] += 0 if "y" in copied else np.random.default_rng(1).normal(0, 0.5, 500)
    fit = mixexp.Ensemble().fit(rows, seed=1)
    x = np.linspace(-1, 1, 21)
    # One row's y is off by one standard deviation, and a local mean of ten rows by a third.
    assert np.sqrt(((means(fit, x=x)["estimate"] - x) ** 2).mean()) < 1 / 3
    assert fit.sample(20_000, seed=1)["y"].std() == pytest.approx(rows["y"].std(), rel=4 / np.sqrt(200))


def test_a_column_that_another_decides_has_a_mean():
    table = table_of(lambda z: z).assign(y=lambda t: 2 * t["x"])
    found = means(mixexp.Ensemble(keep=120).fit(table, seed=1), x=[-1, 0, 0.5])
    np.testing.assert_allclose(found[["estimate", "lower", "upper"]].T, [[-2, 0, 1]] * 3, atol=0.05)
