import numpy as np
import pandas as pd
import pytest
from own_tables import market_fit, markets, worker_fit
from scipy import stats

import mixexp
from mixexp import MixexpError


def assert_follows(drawn, table, names):
    """A chi-square test of drawn rows against a table of probabilities, with rare cells pooled."""
    expected = table.set_index(names)["estimate"] * len(drawn)
    seen = drawn.groupby(names).size().reindex(expected.index, fill_value=0)
    assert seen[expected == 0].sum() == 0
    cells = np.where(expected < 10, -1, np.arange(len(expected)))
    seen, expected = (each.groupby(cells).sum() for each in (seen, expected))
    assert stats.chisquare(seen[expected > 0], expected[expected > 0], sum_check=False).pvalue > 0.001


def test_rows_follow_the_fit():
    fit = market_fit("exits <= firms")
    assert_follows(fit.sample(20_000, seed=1), fit.predict(target="firms,exits"), ["firms", "exits"])


@pytest.mark.parametrize("state", [{"size": 3, "region": "east"}, {"size": 1, "exits": 3}])
def test_rows_follow_the_conditional_in_common_and_rare_states(state):
    fit, names = market_fit("exits <= firms"), [name for name in markets() if name not in state]
    drawn = fit.sample(5000, given=state, seed=1)
    assert (drawn[list(state)] == pd.Series(state)).all(axis=None)
    assert_follows(drawn, fit.predict(pd.DataFrame([state]), target=names, given=list(state)), names)


@pytest.mark.parametrize("kind", ["mixture", "regression_mixture", "kernel"])
@pytest.mark.parametrize("state", [{"union": 1}, {"score": 110.0}])
def test_continuous_columns_follow_the_conditional(kind, state):
    fit, shares = worker_fit(kind), [0.4, 0.6, 0.9]
    drawn = fit.sample(2000, given=state, seed=1)
    for name in ("wage", "hours"):
        ends = fit.predict(pd.DataFrame([state]), target=name, given=list(state), quantiles=shares)[
            "estimate"
        ]
        for share, end in zip(shares, ends, strict=True):
            assert stats.binomtest(int((drawn[name] <= end).sum()), 2000, share).pvalue > 0.001


def test_rows_follow_the_conditional_when_drawn_a_column_at_a_time():
    fit = mixexp.Kernel(bandwidth=0.3, constraints="exits <= firms").fit(markets(), seed=1)
    states = pd.DataFrame({"size": [2, 5]})
    for size, drawn in fit.sample(5000, given=states, seed=1).groupby("size"):
        table = fit.predict(states[states["size"] == size], target="firms,exits", given="size")
        assert_follows(drawn, table, ["firms", "exits"])


def test_a_table_of_states_keeps_its_other_columns_and_has_its_gaps_filled():
    states = pd.DataFrame({"market": ["x", "y"], "size": [1, 5], "firms": [2, None]})
    drawn = market_fit().sample(3, given=states, seed=1)
    assert list(drawn.columns) == ["market", "size", "firms", "exits", "region"]
    assert drawn["market"].tolist() == list("xxxyyy")
    assert drawn["firms"][:3].tolist() == [2, 2, 2]
    assert drawn.notna().all(axis=None)


def test_full_rows_and_extrapolation_get_a_warning(caplog):
    pd.testing.assert_frame_equal(market_fit().sample(given=markets(5)), markets(5), check_dtype=False)
    assert "In 5 rows, every column is given" in caplog.text
    worker_fit().sample(given={"score": 300})
    assert "extrapolation" in caplog.text


def test_a_conditional_fit_takes_its_states_from_the_data():
    fit = mixexp.Logit(target="exits", given=["firms"]).fit(markets())
    table = fit.predict(target="exits")
    table["estimate"] *= table["n_obs"] / 400
    assert_follows(fit.sample(10_000, seed=1), table, ["firms", "exits"])


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ({"firms": 0, "exits": 1}, "firms=0, exits=1 no probability"),
        ({"firms": 9}, "'9' is outside"),
        ({"firm": 1}, "Did you mean 'firms'"),
        ({"firms": [1, 2]}, "one value"),
    ],
)
def test_mistakes_get_a_message(state, message):
    with pytest.raises(MixexpError, match=message):
        market_fit("exits <= firms").sample(50, given=state)
