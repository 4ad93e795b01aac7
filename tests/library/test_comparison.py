import numpy as np
import pandas as pd
import pytest
from own_tables import markets, workers

import mixexp
from mixexp import MixexpError

SMOOTH, SHARP = mixexp.Kernel(bandwidth=0.5), mixexp.Kernel(bandwidth=0.1)
COLUMNS = ["size:ordered:1..5", "firms:ordered:0..4"]


def held_out_scores(estimator, frame, groups, **question):
    """Leave out each group in turn, through the public calls alone."""
    parts = [
        estimator.fit(frame.drop(held.index), COLUMNS).predict(held, **question)["estimate"]
        for _, held in frame.groupby(groups)
    ]
    return np.log(pd.concat(parts).sort_index())


def test_leave_one_out_matches_a_plain_loop():
    frame = markets(12)
    table = mixexp.compare(frame, {"smooth": SMOOTH, "sharp": SHARP}, COLUMNS, folds=12).set_index(
        "estimator"
    )
    scores = pd.DataFrame(
        {
            "smooth": held_out_scores(SMOOTH, frame, frame.index),
            "sharp": held_out_scores(SHARP, frame, frame.index),
        }
    )
    gaps = scores.sub(scores[scores.mean().idxmax()], axis=0)
    np.testing.assert_allclose(table, np.column_stack([scores.mean(), scores.sem(), gaps.mean(), gaps.sem()]))


def test_clusters_stay_together_and_are_the_units_of_the_error():
    frame = markets(60).assign(market=np.repeat(list("abcd"), [5, 10, 20, 25]))
    question = {"target": "firms", "given": "size"}
    table = mixexp.compare(frame, [SMOOTH], COLUMNS, folds=4, cluster="market", **question)
    scores = held_out_scores(SMOOTH, frame, "market", **question)
    sums = (scores - scores.mean()).groupby(frame["market"]).sum()
    assert table["log_score"][0] == pytest.approx(scores.mean())
    assert table["se"][0] == pytest.approx(np.sqrt(4 / 3 * (sums**2).sum()) / 60)


@pytest.mark.parametrize("cluster", [None, "size"])
def test_scores_depend_on_neither_the_order_of_rows_nor_the_other_estimators(cluster):
    frame, options = markets(), {"seed": 3, "folds": 3, "cluster": cluster}
    mixture = mixexp.Mixture(m=2, iterations=20, chains=1)
    alone = mixexp.compare(frame, [mixture], COLUMNS, **options)
    counted = frame.value_counts().reset_index()
    beside = mixexp.compare(counted, ["kernel", mixture], COLUMNS, count="count", **options)
    assert beside.loc[1, ["log_score", "se"]].tolist() == alone.loc[0, ["log_score", "se"]].tolist()


def test_an_unseen_cell_scores_minus_infinity_and_says_so(caplog):
    table = mixexp.compare(markets(60), ["frequency", "kernel"], seed=1)
    assert table["log_score"][0] == table["difference"][0] == -np.inf
    assert table["difference"][1] == 0
    assert "frequency gives no probability" in caplog.text


def test_a_conditional_score_leaves_out_incomplete_rows_for_all(caplog):
    frame = workers(100)
    frame.loc[:9, "score"] = np.nan
    table = mixexp.compare(
        frame, ["logit", "kernel"], ["union", "score"], target="union", given="score", seed=1
    )
    assert np.isfinite(table["log_score"]).all()
    assert "missing target or given value: 10" in caplog.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"estimators": ["logit"]}, "its `target`"),
        ({"estimators": ["kernel", "kernel"]}, "none twice"),
        ({"estimators": [mixexp.Kernel(target="size")]}, "its own target"),
        ({"estimators": ["kernel"], "folds": 1}, "at least 2 folds"),
        ({"estimators": ["kernel"], "cluster": "region"}, "3 clusters"),
    ],
)
def test_mistakes_get_a_message(options, message):
    with pytest.raises(MixexpError, match=message):
        mixexp.compare(markets(), **options)


class Aimless(mixexp.Frequency):
    target: float = 0.5


def test_an_option_named_target_does_not_make_an_estimator_conditional():
    for question in ({}, {"target": "firms", "given": "size"}):
        table = mixexp.compare(markets(), [Aimless(), "frequency"], COLUMNS[:2], seed=1, **question)
        assert table["log_score"][0] == table["log_score"][1]


def test_a_density_of_another_conditional_is_refused_rather_than_scored():
    class Hidden(mixexp.Estimator):
        def estimate(self, data, seed):
            return mixexp.Logit(target="size").estimate(data, seed)

        def density(self, data, estimate):
            return mixexp.Logit(target="size").density(data, estimate)

    assert mixexp.compare(markets(), [Hidden()], COLUMNS, target="size", given="firms")["se"][0] > 0
    with pytest.raises(MixexpError, match="fits only size given firms"):
        mixexp.compare(markets(), [Hidden()], COLUMNS)
