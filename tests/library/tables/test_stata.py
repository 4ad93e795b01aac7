"""Stata's labels and formats, and codes for missing values in any format."""

import numpy as np
import pandas as pd
import pytest
from runs import invoke, rows, write_config

import mixexp
from mixexp import Frequency, MixexpError
from mixexp.tables.to_data import to_data

PAY = [*range(1000, 9000, 80)]


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def stata(values, labels, **others):
    pd.DataFrame({"x": values, **others}).to_stata("t.dta", write_index=False, value_labels={"x": labels})
    return "t.dta"


def estimates(fit, values, **request):
    return fit.predict(pd.DataFrame({"x": values}), **request)["estimate"].tolist()


@pytest.mark.parametrize("choice", ["x", "x:continuous"])
@pytest.mark.parametrize(
    ("values", "code", "label"),
    [
        (PAY, 999999, "refused"),
        (PAY, 999998, "keine Angabe"),
        (range(60), -1, "sans réponse"),
        (PAY, 0, "N/A"),
    ],
)
def test_a_labelled_code_among_numbers_stops_until_it_is_declared(values, code, label, choice):
    table = mixexp.read_table(stata([*values, code, code], {code: label}))
    with pytest.raises(MixexpError, match=rf"t.dta, observation \d+, column 'x'.*'{label}'.* x={code};"):
        to_data(table, [choice])
    for missing in (f"x={code}", [code], {"X": code}, {"x": [label.upper()]}):
        data = to_data(table.assign(y=1), ["x:continuous", "y"], missing=missing)
        assert np.isnan(data.rows[:, 0]) @ data.counts == 2 and np.nanmean(data.rows[:, 0]) == np.mean(values)
    assert code in to_data(table, ["x:continuous"], missing="x=").rows


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([1, 2, 3, 4, 5], {1: "disagree", 5: "agree"}),
        ([-1, 0, 1], {-1: "down", 0: "flat", 1: "up"}),
        ([-2, -1, 0, 1, 2], {-2: "left", 2: "right"}),
        (range(1, 11), {k: f"decile {k}" for k in range(1, 11)}),
        ([0, *PAY], {0: "none"}),
        (range(18, 90), {89: "89 or older"}),
        ([1, 2, 3], {1: "a", 2: "b", 3: "c", 9: "refused"}),
    ],
)
def test_labels_of_real_values_pass(values, labels):
    assert to_data(mixexp.read_table(stata([*values] * 2 + [values[0]], labels))).n == 2 * len(values) + 1


@pytest.mark.parametrize(("code", "label"), [(4, "Don't know"), (9, "weiß nicht"), (-8, "sans objet")])
def test_a_non_answer_is_no_step_of_a_scale(code, label):
    path = stata([1, 2, 3, 3, code], {1: "low", 2: "mid", 3: "high", code: label})
    with pytest.raises(MixexpError, match=label):
        Frequency().fit(path)
    fit = Frequency().fit(path, missing={"x": code})
    assert fit.predict(target="x", mean=True)["estimate"].item() == pytest.approx(2.25)
    assert Frequency().fit(path, ["x:unordered"]).data.columns[0].size == 4


def test_declaring_one_code_does_not_excuse_another():
    path = stata([*PAY, 999998, 999999], {999998: "don't know", 999999: "refused"})
    with pytest.raises(MixexpError, match="x=999999,999998"):
        mixexp.Kernel().fit(path, missing="x=999999")


def test_labels_that_look_like_numbers_are_never_mistaken_for_codes():
    path = stata([1] * 7 + [2] * 2 + [3], {1: "0", 2: "1", 3: "2+"})
    fit = Frequency().fit(path)
    for asked in (["0", "1", "2+"], [1, 2, 3], ["1 (0)", "2 (1)", "3 (2+)"]):
        assert estimates(fit, asked) == pytest.approx([0.7, 0.2, 0.1])
    assert estimates(fit, [0, 1]) == pytest.approx([0.7, 0.2])
    assert fit.predict(path)["estimate"].iloc[[0, 7, 9]].tolist() == pytest.approx([0.7, 0.2, 0.1])
    with pytest.raises(MixexpError, match=r"'1 \(0\)' or '2 \(1\)'"):
        estimates(fit, [1])
    for listed in ("2+,1,0", "3,2,1"):
        assert Frequency().fit(path, [f"x:ordered:{listed}"]).data.columns[0].levels == (3, 2, 1)


def test_a_label_of_two_codes_is_refused():
    path = stata([1, 2, 3], {1: "clerk", 2: "other", 3: "other"}, y=[0, 0, 1])
    fit = Frequency().fit(path)
    assert estimates(fit, ["clerk", "3 (other)"], target="y", given="x", mean=True) == [0, 1]
    for mistake in (
        lambda: estimates(fit, ["other"]),
        lambda: Frequency().fit(path, ["x:ordered:clerk,other"]),
    ):
        with pytest.raises(MixexpError, match=r"'2 \(other\)' or '3 \(other\)'"):
            mistake()
    assert Frequency().fit(path, missing="x=other").data.columns[0].levels == (1,)


def test_a_yearly_date_is_its_year():
    frame = pd.DataFrame({"year": pd.to_datetime(["2001", "2003", None, "2002"]), "y": 1})
    frame.to_stata("t.dta", write_index=False, convert_dates={"year": "ty"})
    assert to_data(mixexp.read_table("t.dta")).columns[0].levels == (2001, 2002, 2003)


def test_stray_bytes_and_no_rows_get_a_message(tmp_path):
    Frequency().fit(stata([1, 2], {1: "a", 2: "b"})).save("f.h5")
    with (tmp_path / "t.dta").open("ab") as file:
        file.write(b"\r\n")
    pd.DataFrame({"x": [1.0]})[:0].to_stata("empty.dta", write_index=False)
    for name, message in (("t.dta", "stray bytes after its end"), ("empty.dta", "no rows")):
        for command in (["fit", name, "-o", "g.h5"], ["predict", "f.h5", name]):
            result = invoke(*command)
            assert result.exit_code == 2 and message in result.stderr


SURVEY = "pay,sector\n" + "1,a\n2,b\n2,a\n" * 4 + "999,a\n1,Refused\nrefused,b\n"
DECLARED = ["--missing", "pay=999", "--missing", "refused", "--seed", 1]


def test_declared_codes_equal_empty_fields_in_every_command(tmp_path):
    (tmp_path / "coded.csv").write_text(SURVEY)
    (tmp_path / "empty.csv").write_text(
        SURVEY.replace("999", "").replace("Refused", "").replace("refused", "")
    )
    printed = []
    for name, options in (("coded.csv", DECLARED), ("empty.csv", ["--seed", 1])):
        invoke("fit", name, "-o", "f.h5", "--estimator", "kernel", *options)
        answers = [line.split(",")[2:] for line in invoke("predict", "f.h5", name).stdout.splitlines()]
        printed.append((answers, invoke("compare", name, "--estimator", "kernel", *options).stdout))
    assert printed[0] == printed[1] and len(printed[0][0]) == 16 and "kernel" in printed[0][1]


def test_a_table_population_leaves_out_rows_with_declared_codes(tmp_path):
    (tmp_path / "coded.csv").write_text(SURVEY)
    population = {
        "kind": "table",
        "path": "coded.csv",
        "missing": {"pay": [999, "refused"], "sector": "refused"},
    }
    folder = mixexp.run(write_config(tmp_path, population=population, estimators="frequency", replicates=1))
    fit = mixexp.load(folder / rows(folder / "diagnostics.csv")[0]["file"])
    assert [column.levels for column in fit.data.columns] == [(1, 2), ("a", "b")]


def test_a_declaration_that_matches_nothing_is_pointed_out(caplog):
    table = pd.DataFrame({"pay": [1, 2, 2]})
    to_data(table, missing="pay=99")
    assert "has no value '99'" in caplog.text
    with pytest.raises(MixexpError, match="Did you mean 'pay'"):
        to_data(table, missing="pya=99")


def test_a_declared_code_is_missing_wherever_it_is_written_and_however():
    path = stata(
        [*PAY, 999999],
        {999999: "refused"},
        unit=np.resize([1, 2, -99], 101),
        land=np.resize(["US", "NA"], 101),
    )
    fit = mixexp.Kernel().fit(path, ["x:binned:4", "land"], missing=["x=999999 (refused)", "NA"], seed=1)
    assert fit.data.columns[1].levels == ("US",)
    for written in (999999, "Refused", "999999 (refused)"):
        assert fit.sample(9, given={"x": written}, seed=1)["x"].max() < max(PAY)
    with pytest.raises(MixexpError, match="'unit' has missing values"):
        mixexp.compare(path, ["kernel"], ["land"], cluster="unit", folds=2, missing=-99)


def test_one_column_can_be_exempt_from_the_codes_of_all():
    data = to_data(pd.DataFrame({"a": [1, 9], "b": [1, 9]}), missing=["9", "b="])
    assert [column.levels for column in data.columns] == [(1,), (1, 9)]


def test_declared_words_may_stand_among_decimal_commas(tmp_path):
    (tmp_path / "t.csv").write_text("g;y\n1,5;1\nk.A.;2\nverweigert;1\n-99,9;1\nweiss nicht;2\n")
    data = to_data(mixexp.read_table("t.csv"), missing={"g": ["k.A.", "verweigert", "weiss nicht", "-99,9"]})
    assert data.columns[0].levels == (1.5,)
