import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixexp import MixexpError, read_table
from mixexp.tables.encoding import decode_rows
from mixexp.tables.read import read_blocks
from mixexp.tables.to_data import to_data

CLEAN = "size,price,region\n1,2.5,north\n3,10.25,south\n2,,north\n1,7,\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


def write(folder, text, name="table.csv"):
    path = folder / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def same_table(left, right):
    pd.testing.assert_frame_equal(
        left.reset_index(drop=True), right.reset_index(drop=True), check_dtype=False
    )


@pytest.mark.parametrize(
    "text",
    [
        SEMICOLONS,
        "\ufeff" + SEMICOLONS.replace("\n", "\r\n;;\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("2,,", "2,NA,"),
        CLEAN.replace("2,,", "2,.,"),
        CLEAN.replace("2.5", '"2,5"').replace("10.25", '"10,25"'),
        "Markets of 2020\n\n" + CLEAN,
        "Markets of 2020,,\n,,\n" + CLEAN,
        '"Markets\nof 2020"\n' + CLEAN,
        "sep=;\n" + SEMICOLONS,
    ],
)
def test_files_as_people_save_them_give_the_clean_table(tmp_path, text):
    same_table(read_table(write(tmp_path, text)), read_table(write(tmp_path, CLEAN, "clean.csv")))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ("1,2\n3,4\n", "names of the columns"),
        (CLEAN + "4,5\n1,1,north\n", "line 6 has 2 fields"),
        (CLEAN + "4,5,north,6\n", "line 6 has 4 fields"),
        (CLEAN + CLEAN, "line 6 repeats the header"),
        ("region,sales\nnorth,1\nsouth,2\nTotal,3\n", "line 4 looks like a total"),
        ("region,sales\nnorth,1\nsouth,2\nSource: census,\n", "line 4 looks like a total or a note"),
        ("a;b\n1.234;1\n987;2\n", "thousands or decimals"),
        pytest.param("a;b\n" + "987;2\n" * 2000 + "1.234;1\n", "line 2002: the point", id="far down"),
        ('a,b\n"1,234",1\n987,2\n', "line 2, column 'a': '1,234' is not a number"),
        ("a;b\n1.234;0.5\n2,5;2\n", "'2,5' is not a number"),
        ("a,b\n1,1\n\n2,2\nten,3\n", "line 5, column 'a': 'ten' is not a number"),
        ("a,b\n$1.50,1\n$2.25,2\n", "is not a number"),
        ("a,b\ninf,1\n2,2\n", "infinite"),
        ("a b\n1 2\n3 4\n", "spaces between its fields"),
        ('a,b\n1,"x\n2,y\n3,"x\n4,y\n', "line 4: .* stray double quote"),
        ('"a","b"\n"1","x","u"\n"2","y","v"\n"3","y","v"\n', "line 2 has 3 fields"),
        ("a,a\n1,2\n", "2 columns named 'a'"),
        ("région\nnord\n".encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
    ],
)
def test_unclear_files_get_a_message_with_the_place(tmp_path, text, message):
    with pytest.raises(MixexpError, match=message) as error:
        to_data(read_table(write(tmp_path, text)))
    assert "table.csv" in str(error.value)


@pytest.mark.parametrize("suffix", ["dta", "parquet", "xlsx", "csv.gz"])
def test_a_damaged_file_gets_a_message(tmp_path, suffix):
    with pytest.raises(MixexpError, match="Cannot read"):
        read_table(write(tmp_path, CLEAN, f"table.{suffix}"))


@pytest.mark.parametrize("suffix", ["dta", "parquet", "XLSX", "csv.gz"])
def test_every_format_gives_the_same_data(tmp_path, suffix):
    frame, path = read_table(write(tmp_path, CLEAN)).reset_index(drop=True), tmp_path / f"table.{suffix}"
    if suffix == "dta":
        frame.to_stata(path, write_index=False)
    elif suffix == "parquet":
        frame.set_index("size").to_parquet(path)
    elif suffix == "XLSX":
        frame.to_excel(path, index=False, startrow=2, startcol=1, engine="openpyxl")
    else:
        path.write_bytes(gzip.compress(CLEAN.encode()))
    expected, found = to_data(frame), to_data(read_table(path))
    assert found.columns == expected.columns
    np.testing.assert_array_equal(found.rows, expected.rows)
    assert [len(block) for block in read_blocks(path, 3)] == [3, 1]


def test_stata_keeps_codes_and_their_order_and_reads_float32_as_typed(tmp_path):
    frame = pd.DataFrame({"school": [30.0, 10, 20, np.nan], "rate": np.float32([0.1, 0.1, 0.7, 0.7])})
    labels = {"school": {10: "low", 20: "mid", 30: "high"}}
    frame.to_stata(tmp_path / "t.dta", write_index=False, value_labels=labels)
    # pandas cannot write extended missing codes, so `.` becomes `.a` in the bytes.
    content = (tmp_path / "t.dta").read_bytes()
    dot, dot_a = bytes.fromhex("000000000000e07f"), bytes.fromhex("000000000001e07f")
    assert content.count(dot) == 1
    table = read_table(write(tmp_path, content.replace(dot, dot_a), "t.dta"))
    data = to_data(table)
    assert [column.levels for column in data.columns] == [(10, 20, 30), (0.1, 0.7)]
    assert dict(data.columns[0].labels) == {"low": 10, "mid": 20, "high": 30}
    assert np.isnan(data.rows[:, 0]).sum() == 1
    assert to_data(table, ["school:ordered:high,mid,low"]).columns[0].levels == (30, 20, 10)


@given(
    st.lists(st.floats(-1e100, 1e100), min_size=3, max_size=20, unique=True),
    st.sampled_from([(",", "."), (";", ","), ("\t", ".")]),
)
def test_numbers_survive_a_file_exactly(tmp_path_factory, numbers, marks):
    path = tmp_path_factory.mktemp("exact") / "t.csv"
    pd.DataFrame({"x": numbers, "k": 1}).to_csv(path, sep=marks[0], decimal=marks[1], index=False)
    data = to_data(read_table(path), ["x:continuous"])
    assert decode_rows(data.columns, data.rows, [0])["x"].tolist() == sorted(numbers)
