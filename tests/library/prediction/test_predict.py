import numpy as np
import pandas as pd
import pytest
from own_tables import SHORT, market_fit, markets, worker_fit, workers

import mixexp
from mixexp import MixexpError
from mixexp.density import grid_rows


def draws_of(table):
    return table.filter(like="draw_").to_numpy()


def test_frequencies_are_those_that_pandas_counts():
    frame = markets()
    fit = mixexp.Frequency().fit(frame)
    table = fit.predict(target="exits", given=["size", "firms"])
    counted = pd.crosstab([frame["size"], frame["firms"]], frame["exits"])
    np.testing.assert_allclose(table["estimate"], counted.div(counted.sum(axis=1), axis=0).stack())
    assert table["n_obs"].tolist() == counted.sum(axis=1).repeat(counted.shape[1]).tolist()
    assert table[["lower", "upper"]].isna().all(axis=None)
    groups = frame.groupby("size")["firms"]
    np.testing.assert_allclose(
        fit.predict(target="firms", given="size", mean=True)["estimate"], groups.mean()
    )
    quartiles = groups.apply(lambda firms: np.quantile(firms, 0.25, method="inverted_cdf"))
    assert (
        fit.predict(target="firms", given="size", quantiles=0.25)["estimate"].tolist() == quartiles.tolist()
    )
    cells = fit.predict()
    np.testing.assert_allclose(cells["estimate"], cells["n_obs"] / len(frame))


def test_a_conditional_is_a_ratio_of_posterior_means_and_its_interval_is_of_single_draws():
    fit = market_fit()
    axes = [column.codes() for column in fit.data.columns]
    joint = np.exp(fit.density.log_prob(grid_rows(axes))).reshape(-1, *map(len, axes)).sum(axis=(2, 4))
    each = (joint / joint.sum(axis=2, keepdims=True)).reshape(len(joint), -1)
    pooled = joint.sum(axis=0) / joint.sum(axis=(0, 2))[:, None]
    table = fit.predict(target="exits", given="size", interval=0.8, draws=True)
    np.testing.assert_allclose(table["estimate"], pooled.ravel())
    np.testing.assert_allclose(draws_of(table), each.T)
    np.testing.assert_allclose(table[["lower", "upper"]].T, np.quantile(each, [0.1, 0.9], axis=0))
    means = fit.predict(target="exits", given="size", mean=True, draws=True)
    np.testing.assert_allclose(means["estimate"], pooled @ axes[2])
    np.testing.assert_allclose(draws_of(means).T, each.reshape(len(joint), 5, -1) @ axes[2])


def test_all_states_and_several_targets():
    table = market_fit().predict(target=["exits", "region"], given="size,firms", all_states=True)
    states = table.groupby(["size", "firms"])
    assert list(table.columns) == ["size", "firms", "exits", "region", "estimate", "lower", "upper", "n_obs"]
    assert states.ngroups == 25
    np.testing.assert_allclose(states["estimate"].sum(), 1)
    assert states["n_obs"].first().sum() == 400
    assert states["n_obs"].first().min() == 0


def test_rows_keep_their_order_index_and_other_columns():
    rows = pd.DataFrame(
        {"estimate": [7, 8, 9], "FIRMS": [2, 0, 2], "Region": ["West", "east", "west"]}, [5, 3, 4]
    )
    table = market_fit().predict(rows)
    assert list(table.columns) == ["estimate_query", "FIRMS", "Region", "estimate", "lower", "upper"]
    assert table.index.tolist() == [5, 3, 4]
    listed = market_fit().predict(target="firms,region").set_index(["firms", "region"])["estimate"]
    np.testing.assert_allclose(table["estimate"], listed[[(2, "west"), (0, "east"), (2, "west")]])


def test_values_outside_the_levels_and_missing_ones(caplog):
    rows = pd.DataFrame({"size": [2, 2, 99, None, 2, 99], "firms": [1, 77, 1, 1, None, 77]})
    estimate = market_fit().predict(rows, target="firms", given="size")["estimate"]
    assert estimate[0] > 0
    assert estimate[1] == 0
    assert estimate[3] == pytest.approx(market_fit().predict(target="firms")["estimate"][1])
    assert estimate[[2, 4, 5]].isna().all()
    assert "row 1, column 'firms': '77'" in caplog.text
    assert "row 2, column 'size': '99'" in caplog.text
    assert "In 1 row, 'size' is missing" in caplog.text


def test_quantiles_line_up_with_their_rows_when_some_are_undefined():
    rows = pd.DataFrame({"size": [1, 99, 5]})
    table = market_fit().predict(rows, target="firms", given="size", quantiles=[0.1, 0.9])
    listed = market_fit().predict(target="firms", given="size", quantiles=[0.1, 0.9])
    assert table["quantile"].tolist() == [0.1, 0.9] * 3
    assert table["estimate"].dropna().tolist() == listed.query("size in (1, 5)")["estimate"].tolist()


def test_a_state_beyond_the_data_is_flagged(caplog):
    worker_fit().predict(pd.DataFrame({"score": [500]}), target="union", given="score")
    assert "extrapolation" in caplog.text


def test_densities_integrate_to_one_with_their_point_mass():
    hours = np.linspace(0, 300, 3001)
    hours[1] = 1e-9
    rows = pd.DataFrame({"hours": hours, "union": 1})
    estimate = worker_fit().predict(rows, target="hours", given="union")["estimate"].to_numpy()
    assert estimate[0] + np.trapezoid(estimate[1:], hours[1:]) == pytest.approx(1, abs=1e-4)
    kids = worker_fit().predict(target="kids", given="union")
    np.testing.assert_allclose(kids.groupby("union")["estimate"].sum(), 1, atol=1e-6)
    assert kids["kids"].max() > workers()["kids"].max()


def test_intervals_of_quantiles_are_order_statistics_of_their_draws():
    table = worker_fit().predict(target="score", given="union", quantiles=0.25, draws=True)
    np.testing.assert_allclose(table[["lower", "upper"]], np.sort(draws_of(table))[:, [2, 37]], rtol=1e-5)


def test_the_mean_of_a_binned_column_uses_the_means_of_its_bins():
    fit = mixexp.Frequency().fit(workers(), ["wage:binned:4"])
    assert fit.predict(target="wage", mean=True)["estimate"][0] == pytest.approx(workers()["wage"].mean())


@pytest.mark.parametrize(
    ("question", "message"),
    [
        ({"target": "exit"}, "Did you mean 'exits'"),
        ({"given": "size"}, "need a target"),
        ({"target": "size", "given": "size"}, "twice"),
        ({"target": "region", "mean": True}, "no mean"),
        ({"target": "region", "quantiles": 0.5}, "no order"),
        ({"target": "size,firms", "mean": True}, "one target column"),
        ({"target": "size", "interval": 90}, "between 0 and 1"),
        ({"rows": pd.DataFrame({"other": [1]})}, "none of the fit's columns"),
        ({"rows": pd.DataFrame({"size": [1]}), "target": "exits", "given": "firms"}, "no column 'firms'"),
        ({"rows": pd.DataFrame({"size": ["big"]})}, "'big' is not a number"),
    ],
)
def test_mistakes_get_a_message(question, message):
    with pytest.raises(MixexpError, match=message):
        market_fit().predict(**question)


def test_a_conditional_fit_answers_only_its_own_question():
    fit = mixexp.Logit(target="exits", given=["firms"]).fit(markets())
    pd.testing.assert_frame_equal(fit.predict(target="exits"), fit.predict(target="exits", given="firms"))
    pd.testing.assert_frame_equal(fit.predict(markets()), fit.predict(markets(), target="exits"))
    for question in [{"given": "size"}, {"target": "firms"}, {"target": "exits", "given": "size"}]:
        with pytest.raises(MixexpError, match="only for the target exits given firms"):
            fit.predict(**question)


ESTIMATORS = {
    "Frequency": ({}, "union", "kids"),
    "Kernel": ({}, "score", "union"),
    "Logit": ({"target": "union", "given": ["kids"]}, "union", "kids"),
    "Polynomial": ({"target": "score", "given": ["union"], **SHORT}, "score", "union"),
    "Mixture": ({"constraints": ["union <= 1"], **SHORT}, "score", "union"),
    "RegressionMixture": (SHORT, "score", "union"),
}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_a_saved_fit_answers_exactly_as_it_did_in_memory(name, tmp_path):
    options, target, given = ESTIMATORS[name]
    frame = workers(150)
    frame.loc[:5, target] = np.nan
    fit = getattr(mixexp, name)(**options).fit(frame, [target, given])
    fit.save(tmp_path / "fit.h5")
    loaded = mixexp.load(tmp_path / "fit.h5")
    assert loaded.seed == fit.seed
    for question in [{"draws": True}, {"mean": True}, {"quantiles": [0.3]}]:
        table = fit.predict(target=target, given=given, **question)
        assert table["estimate"].notna().all()
        again = loaded.predict(target=target, given=given, **question)
        pd.testing.assert_frame_equal(again, table, check_exact=True)
    for fixed in [None, {given: 1}]:
        pd.testing.assert_frame_equal(*(each.sample(50, given=fixed, seed=1) for each in (fit, loaded)))
    assert str(loaded.diagnose()) == str(fit.diagnose())


def test_defaults_for_own_data_yield_to_the_users_options():
    estimator = mixexp.Mixture(chains=1, prior={"a": 5}).for_own_data()
    assert (estimator.chains, estimator.keep, estimator.iterations, estimator.prior.a) == (1, 1000, "auto", 5)
