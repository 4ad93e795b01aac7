import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixexp import Data, Kernel, MixexpError, Mixture, RegressionMixture, read_table
from mixexp.columns import Ordered
from mixexp.tables.encoding import decode_rows, describe
from mixexp.tables.to_data import announce, to_data

N = 600
rng = np.random.default_rng(0)
hours = np.where(rng.random(N) < 0.4, 0, rng.integers(1, 3000, N))


def column_of(values, spec="x"):
    return to_data(pd.DataFrame({"x": values}), [spec]).columns[0]


@pytest.mark.parametrize(
    ("values", "description"),
    [
        (rng.choice([0.0, 1.0], N), "ordered, 2 levels: 0, 1"),
        (rng.choice([1, 2, 3, np.nan], N), "ordered, 3 levels: 1, 2, 3"),
        (pd.array(rng.choice([1, 2, None], N), dtype="Int64"), "ordered, 2 levels: 1, 2"),
        (rng.choice([0.1, 0.3], N).astype(np.float32), "ordered, 2 levels: 0.1, 0.3"),
        (rng.choice([0, 1000], N), "ordered, 2 levels: 0, 1000"),
        (rng.choice([1, 2, 3, 5, 6], N), "ordered, 6 levels: 1, 2, 3, 4, 5, 6"),
        (rng.choice([True, False], N), "ordered, 2 levels: False, True"),
        (rng.integers(1940, 2010, N), "ordered, 70 levels: 1940"),
        (rng.choice(["b", "a", "NA", "None"], N), "unordered, 3 levels: None, a, b"),
        (rng.choice(["EU", "NA", "AS"], N), "unordered, 3 levels: AS, EU, NA"),
        (
            pd.Categorical(rng.choice(["lo", "hi"], N), ["lo", "mid", "hi"], True),
            "ordered, 3 levels: lo, mid, hi",
        ),
        (rng.negative_binomial(0.7, 0.15, N), "count"),
        (hours, "whole numbers from 0, with a mass at 0"),
        (np.where(rng.random(N) < 0.2, 2080, hours), "whole numbers from 0, with a mass at 0, 2080"),
        (np.exp(rng.normal(10, 1, N)).round(), "whole numbers from 0"),
        (rng.normal(size=12), "numbers"),
        (np.resize(["S", "U", "R", "1", "2", "3"], N), "unordered, 6 levels"),
        (np.resize(["S", "U", 1, 2, 3, 4], N), "unordered, 6 levels"),
    ],
)
def test_kinds_are_inferred(values, description):
    assert describe(column_of(values)).startswith(description)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("x", np.arange(N), "identifier"),
        ("x", np.arange(N) // 6, "identifier"),
        ("x", np.sort(np.append(np.arange(300), rng.integers(0, 300, N - 300))), "identifier"),
        ("firm_id", rng.integers(0, 20, N), "identifier"),
        ("market", rng.integers(1, 2000, N), "identifier"),
        ("x", [f"plant {k}" for k in range(N)], "identifier"),
        ("x", pd.date_range("2020-01-01", periods=N, unit="ns"), "dates"),
        ("x", rng.choice(["1/2/2020", "3/2/2020"], N), "dates"),
        ("x", rng.choice(["2020q1", "2020q2"], N), "dates"),
        ("x", rng.choice([20200131, 20200229, 20200331], N), "dates"),
        ("x", np.full(N, np.nan), "empty"),
        ("x", np.resize([201911, 201912, 202001, 202002], N), "dates"),
        ("x", np.arange(N) // 3 * 37 + 1000, "identifier"),
        ("distid", np.arange(N) // 3 % 83 * 1130 + 10, "identifier"),
        ("x", [2**60 + k for k in range(N)], "identifier"),
    ],
)
def test_identifiers_and_dates_are_never_modelled_silently(name, values, reason, caplog):
    frame = pd.DataFrame({name: values, "paid": rng.integers(0, 3, N)})
    assert [column.name for column in to_data(frame).columns] == ["paid"]
    assert reason in caplog.text
    with pytest.raises(MixexpError, match=reason):
        to_data(frame, [name])
    if reason != "empty":
        assert to_data(frame, re.findall(r"as (\S+)\.$", caplog.text, re.MULTILINE)).columns[0].name == name


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("party_id", np.resize(np.arange(1, 8), N)),
        ("gender_id", np.resize(["man", "woman", "nonbinary"], N)),
        ("paid", np.arange(N) ** 2 // 7),
        ("bid", np.arange(N) ** 2 // 7),
    ],
)
def test_a_name_alone_makes_no_identifier(name, values):
    assert to_data(pd.DataFrame({name: values})).columns[0].name == name


@pytest.mark.parametrize(
    ("values", "spec", "description"),
    [
        ([2, 3], "x:ordered:1..4", "ordered, 4 levels: 1, 2, 3, 4"),
        (["High", "low"], "X:Ordered:low,mid,high", "ordered, 3 levels: low, mid, high"),
        (["a,b", "NA"], 'x:unordered:"a,b",NA', "unordered, 2 levels: a,b, NA"),
        (["a", "A"], "x:unordered", "unordered, 2 levels: A, a"),
        ([2**60, 2**60 + 1], "x:unordered", "unordered, 2 levels"),
        ([1.0, "3+"], "x:ordered:1,2,3+", "ordered, 3 levels"),
        ([2, 3], "x:count", "count"),
        ([0.2, 0.3], "x:continuous:0..1", "continuous, above 0, below 1"),
        ([5, 7.5], "x:semicontinuous:5", "semicontinuous: a mass at 5"),
        (np.arange(100) / 10, "x:binned:2", "ordered on 2 quantile bins: 0..4.9, 5..9.9"),
    ],
)
def test_kinds_can_be_set(values, spec, description):
    assert describe(column_of(values, spec)).startswith(description)


@pytest.mark.parametrize(
    ("values", "spec", "message"),
    [
        ([1, 2], "y", "no column 'y'"),
        ([1, 2], "x:orderd", "Did you mean 'ordered'"),
        ([1, 9], "x:ordered:1..5", "row 1, column 'x': '9' is outside"),
        ([1, 2], "x:ordered:1..1e12", "at most"),
        ([1, 2], "x:ordered:1,1", "twice"),
        (["a", "b", "c"], "x:ordered", "need their order"),
        ([1, -1], "x:count", "'-1' is outside"),
        ([1, 1.5], "x:count", "'1.5' is outside"),
        ([0, 1.5], "x:continuous:0..", "semicontinuous"),
        ([1, 2], "x:continuous:3..1", "below the second"),
        ([1, 1], "x:continuous", "two different values"),
        (["yes", "Yes", "no"], "x", "another way to type"),
        ([1, 2, 3, -999], "x", "code for a missing value"),
        ([[1], [2]], "x", "lists or records"),
        (np.arange(1, 200) * 1e-200, "x", "too little to square"),
    ],
)
def test_mistakes_get_a_message(values, spec, message):
    with pytest.raises(MixexpError, match=message):
        column_of(values, spec)


def test_frequencies_are_the_same_as_repeated_rows():
    table = pd.DataFrame({"x": [1, 2, 7], "y": ["a", "b", "c"], "n": [3, 2, 0]})
    counted, repeated = to_data(table, count="n"), to_data(table.loc[[1, 0, 0, 1, 0], ["x", "y"]])
    assert counted.columns == repeated.columns
    assert counted.counts.tolist() == repeated.counts.tolist() == [3, 2]
    with pytest.raises(MixexpError, match="not a frequency"):
        to_data(table.assign(n=[0.5, 1, 1]), count="n")


@pytest.mark.parametrize("counts", [[1.5, 2], [-1, 2], [np.nan, 1]])
def test_counts_that_are_no_frequencies_are_refused(counts):
    with pytest.raises(MixexpError, match="whole numbers"):
        Data.from_rows([Ordered(name="x", levels=(0, 1))], [[0], [1]], counts)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("unit", [1e-148, 1e148])
@pytest.mark.parametrize("estimator", [Kernel(), Mixture(iterations=50), RegressionMixture(iterations=50)])
def test_numbers_at_the_limits_of_size_fit_and_sample(estimator, unit):
    values = np.random.default_rng(1).normal(size=(80, 2))
    table = pd.DataFrame({"x": values[:, 0], "wage": np.exp(values[:, 1])}) * unit
    drawn = estimator.fit(table, seed=1).sample(2000, seed=1) / unit
    assert drawn.notna().all(axis=None) and (drawn["wage"] > 0).all()
    assert drawn["x"].median() == pytest.approx(np.median(values[:, 0]), abs=4 / np.sqrt(80))


def test_rows_with_missing_values_are_used_and_counted(caplog):
    data = to_data(pd.DataFrame({"x": [1, None, 2, None], "y": [None, "a", "b", None]}))
    announce(data)
    assert data.n == 3
    assert "no value in any chosen column: 1" in caplog.text
    assert "Rows with missing values: 2" in caplog.text


@given(st.lists(st.tuples(st.integers(-500, 500), st.integers(1, 60)), min_size=2, unique_by=lambda t: t[0]))
def test_bins_never_split_a_tie_and_keep_the_mean(pairs):
    table = pd.DataFrame(pairs, columns=["x", "n"])
    data = to_data(table, ["x:binned:5"], count="n")
    (column,) = data.columns
    assert isinstance(column, Ordered)
    in_bin = [
        table["n"][table["x"].between(*ends)].sum()
        for ends in zip(column.bins.lows, column.bins.highs, strict=True)
    ]
    assert data.counts.tolist() == in_bin
    assert data.counts @ column.bins.means == pytest.approx(table["x"] @ table["n"], abs=1e-6)
    assert set(decode_rows(data.columns, data.rows, [0])["x"]) <= set(table["x"])


def test_the_real_data_sets(shared):
    clubs = to_data(read_table(shared / "data/clubstore_county.csv"))
    assert "market" not in [column.name for column in clubs.columns]
    rand = {
        column.name: describe(column) for column in to_data(read_table(shared / "data/randhie.csv")).columns
    }
    assert rand["mdvis"].startswith("count")
    assert all(", with a mass at 0, " in rand[name] for name in ("lpi", "fmde"))


def test_messages_about_bins_and_many_columns_are_short():
    values = np.random.default_rng(1).normal(size=N)
    text = describe(column_of(values, "x:binned"))
    assert len(text) < 160 and f": {values.min():.6g}.." in text and text.endswith(f"..{values.max():.6g}")
    with pytest.raises(MixexpError, match=r"Choose from: c0, .*, c23, \.\.\., c498, c499\.$"):
        to_data(pd.DataFrame(np.eye(500)).add_prefix("c"), ["wage"])


def test_names_in_wide_characters_line_up(caplog):
    with caplog.at_level("INFO", "mixexp"):
        announce(to_data(pd.DataFrame({"工资": [0, 1], "abc": [0, 1]})))
    assert [line.partition("ordered")[0] for line in caplog.messages[1:]] == ["  工资  ", "  abc   "]


@pytest.mark.parametrize("codes", [[-9] * 3, [-1] * 3, [-99, -8, -7]])
def test_short_negative_codes_below_a_gap_stop_a_fit_but_not_a_population(codes):
    table = pd.DataFrame({"educ": [*range(6, 21)] * 5 + codes})
    with pytest.raises(MixexpError, match=f"declare as missing educ={codes[0]}"):
        to_data(table)
    assert to_data(table, missing=codes).n == 75
    assert to_data(table, ["educ:ordered"]).n == to_data(table, is_population=True).n == 78


@pytest.mark.parametrize(
    "values",
    [[-1, 0, 1] * 5, [-1, 1, 2, 3] * 5, [-9, 1, 11, 21] * 5, [-9, -3, 5, 6] * 5, [-1, *[3, 4, 5] * 5]],
)
def test_negative_values_that_may_be_real_are_kept(values):
    assert to_data(pd.DataFrame({"x": values})).n == len(values)
