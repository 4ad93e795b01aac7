import numpy as np
import pandas as pd
import pytest
from own_tables import market_fit, worker_fit
from runs import invoke

import mixexp


@pytest.mark.parametrize("kind", ["mixture", "regression_mixture", "kernel"])
@pytest.mark.parametrize("target", ["kids", "score", "wage", "hours"])
def test_the_cdf_reaches_each_share_at_its_quantile(kind, target):
    fit, shares = worker_fit(kind), [0.45, 0.9]
    quantiles = fit.predict(pd.DataFrame({"union": [1]}), target=target, given="union", quantiles=shares)[
        "estimate"
    ]
    asked = pd.DataFrame({"union": 1, target: [*quantiles, *(quantiles - 1e-3), -1e6, 1e9]})
    at, below, ends = (
        fit.predict(asked, target=target, given="union", cdf=True)["estimate"].to_numpy().reshape(3, 2)
    )
    assert (below < np.add(shares, 1e-4)).all() and (at > np.subtract(shares, 1e-4)).all()
    assert ends == pytest.approx([0, 1], abs=1e-5)


def test_a_discrete_cdf_adds_up_the_probabilities_in_every_draw():
    masses, cdf = (
        market_fit().predict(target="exits", given="size", cdf=cdf, draws=True) for cdf in (False, True)
    )
    numbers = ["estimate", "draw_1", "draw_40"]
    np.testing.assert_allclose(cdf[numbers], masses.groupby("size")[numbers].cumsum(), atol=1e-12)


def test_a_whole_numbers_cdf_includes_it():
    fit = mixexp.Kernel().fit(pd.DataFrame({"y": np.random.default_rng(0).lognormal(5, 0.5, 300).round()}))
    cdf = fit.predict(pd.DataFrame({"y": [149, 150, 150.7]}), target="y", cdf=True)["estimate"]
    assert (
        cdf[1]
        == cdf[2]
        == pytest.approx(cdf[0] + fit.predict(pd.DataFrame({"y": [150]}))["estimate"][0], abs=1e-5)
    )


def test_labels_without_an_order_have_no_cdf():
    with pytest.raises(mixexp.MixexpError, match="no order"):
        market_fit().predict(target="region", cdf=True)
    with pytest.raises(mixexp.MixexpError, match="do not rise"):
        mixexp.Frequency().fit(pd.DataFrame({"y": [1, 2, 3]}), ["y:ordered:3,2,1"]).predict(
            target="y", cdf=True
        )


@pytest.mark.parametrize(
    ("asked", "texts"),
    [
        ({"target": "exits", "given": "region"}, ["exits", "probability", "region = north"]),
        ({"target": "region"}, ["east", "west", "probability"]),
        (
            {"target": "exits", "given": "size,region", "mean": True},
            ["size", "mean of exits", "region = west"],
        ),
        (
            {"target": "firms", "given": "size", "quantiles": [0.1, 0.9]},
            ["quantiles of firms", "quantile = 0.9"],
        ),
        ({"target": "firms", "cdf": True}, ["cumulative probability"]),
    ],
)
def test_a_plot_shows_what_was_asked(asked, texts, tmp_path):
    table = market_fit().predict(**asked, plot=tmp_path / "plot.svg")
    assert table.equals(market_fit().predict(**asked))
    assert all(f"<!-- {text} -->" in (tmp_path / "plot.svg").read_text() for text in texts)


def test_numbers_from_a_file_lie_on_a_numeric_axis(tmp_path):
    (tmp_path / "rows.csv").write_text("score\n" + "\n".join(map(str, np.arange(80.25, 120))))
    worker_fit().predict(
        tmp_path / "rows.csv", target="wage", given="score", mean=True, plot=tmp_path / "plot.svg"
    )
    assert "<!-- 100 -->" in (tmp_path / "plot.svg").read_text()


def test_the_command_draws_densities_and_still_writes_its_table(tmp_path):
    worker_fit().save(tmp_path / "fit.h5")
    result = invoke(
        "predict",
        tmp_path / "fit.h5",
        "--target",
        "hours",
        "--given",
        "union",
        "--plot",
        tmp_path / "plot.svg",
    )
    assert (
        result.stdout.startswith("union,hours,estimate")
        and "<!-- density -->" in (tmp_path / "plot.svg").read_text()
    )


@pytest.mark.parametrize(
    ("name", "given", "words"),
    [("plot.png", "size,firms", "at most 10 states"), ("plot.csv", "size", "End its name")],
)
def test_a_plot_that_cannot_be_drawn_says_why(name, given, words, tmp_path):
    with pytest.raises(mixexp.MixexpError, match=words):
        market_fit().predict(target="exits", given=given, plot=tmp_path / name)
    assert not (tmp_path / name).exists()
