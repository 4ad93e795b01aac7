import io
import logging
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from own_tables import SHORT, WORKER_COLUMNS, markets, worker_fit, workers
from runs import invoke

import mixexp
from mixexp.cli.main import main
from mixexp.prediction import predict as prediction
from mixexp.tables.delimited import EXACT_FLOATS

SETTINGS = " ".join(f"--set {name}={value}" for name, value in SHORT.items())


@pytest.fixture(autouse=True)
def _in_a_folder_with_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("mixexp"), "handlers", [])
    markets().to_csv("markets.csv", index=False)
    workers().to_csv("workers.csv", index=False)


def call(line, status=0):
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def assert_prints(line, frame):
    printed = pd.read_csv(io.StringIO(call(line).stdout), **EXACT_FLOATS)
    pd.testing.assert_frame_equal(printed, frame, check_exact=True, check_dtype=False)


def test_the_commands_and_the_python_calls_give_the_same_numbers():
    columns = " ".join(f"-c {column}" for column in WORKER_COLUMNS)
    fitted = call(f"fit workers.csv -o w.h5 --estimator mixture {columns} {SETTINGS} --seed 1")
    assert fitted.stdout == ""
    assert "hours  semicontinuous" in fitted.stderr
    fit = worker_fit()
    assert_prints("predict w.h5 workers.csv", fit.predict(workers()))
    assert_prints(
        "predict w.h5 --target kids --given union --draws",
        fit.predict(target="kids", given="union", draws=True),
    )
    assert_prints(
        "predict w.h5 --target wage --given kids --mean", fit.predict(target="wage", given="kids", mean=True)
    )
    assert_prints(
        "predict w.h5 --target hours --quantile 0.1,0.8 --interval 0.5",
        fit.predict(target="hours", quantiles=[0.1, 0.8], interval=0.5),
    )
    assert_prints("sample w.h5 -n 20 --seed 2", fit.sample(20, seed=2))
    assert_prints(
        "sample w.h5 -n 5 --given kids=1,score=90.5 --seed 2",
        fit.sample(5, given={"kids": 1, "score": 90.5}, seed=2),
    )
    assert call("diagnose w.h5").stdout == f"{fit.diagnose()}\n"
    assert Path("w.diagnose.png").read_bytes().startswith(b"\x89PNG")


def test_compare_gives_the_same_numbers_too():
    estimators = {"kernel": mixexp.Kernel(bandwidth=0.2), "two": mixexp.Mixture(m=2, iterations=50, chains=1)}
    assert_prints(
        "compare markets.csv --estimator kernel --estimator '{kind: mixture, m: 2, label: two}' --folds 2 "
        "--set kernel.bandwidth=0.2 --set iterations=50 --chains 1 --seed 4",
        mixexp.compare(markets(), estimators, folds=2, seed=4),
    )


def test_a_spreadsheets_file_gives_the_clean_files_result():
    text = workers().to_csv(sep=";", decimal=",", index=False, lineterminator="\r\n")
    Path("saved.csv").write_text(text.replace("\r\n", "\r\n;;;;\r\n", 5), encoding="utf-8-sig", newline="")
    outputs = []
    for name in ("workers.csv", "saved.csv"):
        call(f"fit {name} -o w.h5 --estimator kernel --seed 1")
        outputs.append(call(f"predict w.h5 {name}").stdout)
    assert outputs[0] == outputs[1]


def test_values_come_out_as_the_data_spelt_them():
    Path("t.csv").write_text("open,zone,big\n0.00,007,TRUE\n1.00,012,FALSE\n1.00,012,TRUE\n")
    call("fit t.csv -o t.h5 --estimator frequency")
    lines = call("predict t.h5").stdout.splitlines()
    assert [line.split(",")[:3] for line in lines[1:3]] == [["0.00", "007", "TRUE"], ["1.00", "012", "FALSE"]]
    assert call("sample t.h5 -n 1 --given zone=7").stdout == "open,zone,big\n0.00,007,TRUE\n"


def test_stata_queries_take_labels_or_codes():
    frame = pd.DataFrame({"school": pd.Categorical(["low", "high", "high", "high"], ["low", "high"])})
    frame.to_stata("t.dta", write_index=False)
    Path("q.csv").write_text("school\nhigh\n0\n")
    call("fit t.dta -o t.h5 --estimator frequency")
    assert call("predict t.h5 q.csv").stdout.splitlines()[1:] == ["high,0.75,,", "0,0.25,,"]
    assert call("predict t.h5 --target school").stdout.splitlines()[1:] == ["0,0.25,,,4", "1,0.75,,,4"]


def test_queries_stream_in_blocks(monkeypatch):
    call("fit markets.csv -o m.h5 --estimator kernel")
    lines = ["predict m.h5 markets.csv", "predict m.h5 --target exits --given size,firms --all-states"]
    whole = [call(line).stdout for line in lines]
    monkeypatch.setattr(prediction, "READ_ROWS", 7)
    assert [call(line).stdout for line in lines] == whole
    Path("none.csv").write_text("size,firms\n")
    assert call("predict m.h5 none.csv").stdout == "size,firms,estimate,lower,upper\n"


def test_without_a_seed_one_is_picked_and_stored():
    line = f"fit markets.csv {SETTINGS} -o"
    said = call(f"{line} a.h5").stderr
    seed = mixexp.load("a.h5").seed
    assert f"The seed is {seed}." in said
    call(f"{line} b.h5 --seed {seed}")
    assert call("predict a.h5").stdout == call("predict b.h5").stdout


def test_fit_loses_no_file():
    Path("link.h5").symlink_to("markets.csv")
    call("fit markets.csv -o old.h5 --estimator frequency")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "is the input" in call("fit markets.csv -o ./markets.csv", 2).stderr
    assert "is the input" in call("fit markets.csv -o link.h5", 2).stderr
    assert "is not a fit" in call("fit markets.csv -o workers.csv", 2).stderr
    assert "break the constraint" in call("fit markets.csv -o old.h5 --constraint 'exits < 1'", 2).stderr
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit absent.csv -o m.h5", "no file absent.csv"),
        ("fit markets.csv -o absent/m.h5", "folder exists"),
        ("fit markets.csv -o m.h5 --estimator kernal", "Did you mean 'kernel'"),
        ("fit markets.csv -o m.h5 --set iteration=5", "Did you mean 'iterations'"),
        ("fit markets.csv -o m.h5 --constraint exits", "should compare a column"),
        ("fit markets.csv -o m.h5 --chains 0", "chains"),
        ("fit markets.csv -o m.h5 --estimator logit", "its `target`"),
        ("predict markets.csv", "not a file from `mixexp fit`"),
        ("sample absent.h5 -n 1 --given size", "size=10"),
        ("compare markets.csv --estimator kernel --set m=3", "no estimator among kernel"),
    ],
)
def test_mistakes_exit_with_status_2(line, message):
    assert message in call(line, 2).stderr


def test_a_label_that_is_a_formula_stays_text_and_can_be_asked_about_again():
    Path("odd.csv").write_text("grade\n" + "=1+1\nplain\nplain\nplain\n" * 5)
    call("fit odd.csv -o odd.h5 --estimator frequency")
    printed = call("predict odd.h5 --target grade").stdout
    assert printed.splitlines()[1].startswith("'=1+1,0.25")
    Path("again.csv").write_text("grade\n'=1+1\n=1+1\n")
    assert [line[:10] for line in call("predict odd.h5 again.csv").stdout.splitlines()[1:]] == [
        "'=1+1,0.25"
    ] * 2


def test_a_fit_of_one_conditional_reads_only_its_columns_and_implies_its_target(tmp_path):
    table = markets().assign(
        code=-99 * (markets()["size"] == 1) + markets()["firms"] * (markets()["size"] > 1)
    )
    table.assign(size=table["size"].mask(table.index < 7)).to_csv(tmp_path / "t.csv", index=False)
    options = ["--estimator", "logit", "--target", "exits", "--given", "firms,size"]
    fitted = invoke("fit", tmp_path / "t.csv", "-o", path := tmp_path / "f.h5", *options)
    assert fitted.exit_code == 0 and "region" not in fitted.stderr
    assert [column.name for column in mixexp.load(path).data.columns] == ["size", "firms", "exits"]
    named, implied = (invoke("predict", path, "--mean", *target) for target in (["--target", "exits"], []))
    assert implied.exit_code == 0 and implied.stdout == named.stdout
    effect = invoke("estimate", path, "{kind: mean, change: {firms: [1, 2]}, label: a}")
    assert (
        effect.stdout
        == invoke("estimate", path, "{kind: mean, target: exits, change: {firms: [1, 2]}, label: a}").stdout
    )
    assert effect.exit_code == 0 and "the 7 of 400 rows that lack size." in effect.stderr
    assert "probability: the key 'event' is missing" in invoke("estimate", path, "probability").stderr
