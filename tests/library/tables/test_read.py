import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixexp import Frequency, MixexpError, read_table
from mixexp.tables.encoding import decode_rows
from mixexp.tables.read import read_blocks
from mixexp.tables.to_data import to_data

CLEAN = "size,price,region\n1,2.5,north\n3,10.25,south\n2,,north\n1,7,\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
SPACED = "size price region\n1 2.5 north\n3 10.25 south\n2 NA north\n1 7 NA\n"
R_TABLE = '"size" "price" "region"\n"1" 1 2.5 "north"\n"2" 3 10.25 "south"\n"3" 2 NA "north"\n"4" 1 7 NA\n'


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
        CLEAN.replace("2,,", "2,..,"),
        "Markets by size\n" + CLEAN.replace(",", "\t"),
        "Markets, by size, in the north, 2020\n" + CLEAN,
        SPACED,
        SPACED.replace(".", ","),
        SPACED.replace(" ", "   ").replace("\n", "  \r\n  "),
        SPACED.replace(" ", "\t").replace("\t", " ", 2),
        SPACED.replace("10.25 ", "10.25\t\t").replace(" ", "\t"),
        "Markets of 2020\n\n" + SPACED,
        "Table 1: the markets of 2020, by size\n" + SPACED,
        "# " + SPACED,
        "# made in 2020 by hand\n" + SPACED,
        R_TABLE,
        R_TABLE.replace('"', ""),
        R_TABLE.replace(" ", "\t"),
        R_TABLE.replace(" ", ","),
        R_TABLE.replace('"2"', '"Mazda RX4"'),
    ],
)
def test_files_as_people_save_them_give_the_clean_table(tmp_path, text):
    path, clean = write(tmp_path, text), read_table(write(tmp_path, CLEAN, "clean.csv"))
    same_table(read_table(path).replace("NA", np.nan), clean)
    assert to_data(pd.concat(read_blocks(path, 3))).columns == to_data(clean).columns


@pytest.mark.parametrize(
    ("name", "text", "rows"),
    [
        ("t.txt", "sex job\nf clerk\nm cook\n", [["sex", "job"], ["f", "clerk"], ["m", "cook"]]),
        (
            "t.dat",
            'year name\n1 "Ash, Jr."\n2 "Elm, Sr."\n',
            [["year", "name"], [1, "Ash, Jr."], [2, "Elm, Sr."]],
        ),
        (
            "t.csv",
            "home state\nNew York\nNew Jersey\nOhio\n",
            [["home state"], ["New York"], ["New Jersey"], ["Ohio"]],
        ),
        (
            "t.tsv",
            "full name\tage\nAnn Lee\t30\nBo Ek\t41\n",
            [["full name", "age"], ["Ann Lee", 30], ["Bo Ek", 41]],
        ),
        (
            "t.csv",
            "at,y\n2020-01-01 10:00,5\n2020-01-02 10:00,6\n",
            [["at", "y"], ["2020-01-01 10:00", 5], ["2020-01-02 10:00", 6]],
        ),
        (
            "t.csv",
            "land,2019,2020\nChad,6.5,4\nPeru,3.5,5\n",
            [["land", "2019", "2020"], ["Chad", 6.5, 4], ["Peru", 3.5, 5]],
        ),
        (
            "t.csv",
            "1990,1995,2000\n700,900,2100\n5000,6000,800\n",
            [["1990", "1995", "2000"], [700, 900, 2100], [5000, 6000, 800]],
        ),
        ("t.csv", "survey wave\nWave 1\nWave 2\n", [["survey wave"], ["Wave 1"], ["Wave 2"]]),
        ("t.txt", "school\n12 years\n16 years\n", [["school"], ["12 years"], ["16 years"]]),
        ("t.txt", "state\nNew York\nNew Jersey\n", [["state"], ["New York"], ["New Jersey"]]),
        ("t.txt", "the wave\ty\nWave 1\t1\nWave 2\t0\n", [["the wave", "y"], ["Wave 1", 1], ["Wave 2", 0]]),
        (
            "t.csv",
            "Results\nQuestion 1,Question 2\nyes,no\nno,no\n",
            [["Question 1", "Question 2"], ["yes", "no"], ["no", "no"]],
        ),
        (
            "t.csv",
            "name,x\n\nbob,refused\nal,1\ncy,2\n",
            [["name", "x"], ["bob", "refused"], ["al", "1"], ["cy", "2"]],
        ),
        (
            "t.csv",
            "Rate, in %, BLS\nland,2019,2020\na,1.5,2\nb,3.5,4\n",
            [["land", "2019", "2020"], ["a", 1.5, 2], ["b", 3.5, 4]],
        ),
        (
            "t.csv",
            "land,2000,2019\na,700,900\nb,9000,12000\n",
            [["land", "2000", "2019"], ["a", 700, 900], ["b", 9000, 12000]],
        ),
        (
            "t.csv",
            "pay,hours\n1900,2100\n700,90\n9000,120\n",
            [["pay", "hours"], [1900, 2100], [700, 90], [9000, 120]],
        ),
        (
            "t.tsv",
            'k\tnote\n1\t"a, b\nc, d\ne, f"\n2\t"g, h\ni, j"\n',
            [["k", "note"], [1, "a, b\nc, d\ne, f"], [2, "g, h\ni, j"]],
        ),
        ("t.csv", "1999,2000\n745,2666\n37737,80\n", [["1999", "2000"], [745, 2666], [37737, 80]]),
    ],
)
def test_spaces_and_years_are_taken_for_what_they_are(tmp_path, name, text, rows):
    table = read_table(write(tmp_path, text, name))
    assert [list(table), *table.to_numpy(object).tolist()] == rows


def test_tabs_beside_spaces_between_numbers_are_unclear(tmp_path):
    with pytest.raises(MixexpError, match="line 2 has tabs between some values and spaces"):
        read_table(write(tmp_path, "year share\tname\n1990 47.3\tAsh\n1991 44.6\tElm\n", "t.dat"))


@pytest.mark.parametrize("words", [("TRUE", "FALSE"), ("True", "False"), ("true", "false")])
def test_true_and_false_are_ordered_and_have_a_mean(tmp_path, words):
    path = write(tmp_path, "union,age\n{0},1\n{1},1\n{0},1\n,2\n{0},1\n".format(*words))
    fit = Frequency().fit(path)
    assert (fit.data.columns[0].kind, fit.data.columns[0].levels) == ("ordered", (False, True))
    assert fit.predict(target="union", mean=True)["estimate"].item() == pytest.approx(0.75)
    for asked in (["TRUE", "false"], [1, 0], [True, False]):
        assert fit.predict(pd.DataFrame({"union": asked}))["estimate"].tolist() == pytest.approx([0.75, 0.25])


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
@pytest.mark.parametrize("choice", ["key", "key:ordered", "key:unordered"])
def test_long_integers_stay_apart_beside_a_missing_value(tmp_path, suffix, choice):
    keys = [2**60 + 1, 2**60 + 2, None, 2**60 + 2, 2**60 + 3]
    path = tmp_path / f"t.{suffix}"
    if suffix == "csv":
        path.write_text("key,y\n" + "".join(f"{key or ''},1\n" for key in keys))
    else:
        pq.write_table(pa.table({"key": keys, "y": [1] * 5}), path)
    fit = Frequency().fit(path, [choice])
    assert fit.data.columns[0].levels == tuple(str(2**60 + k) for k in (1, 2, 3))
    assert fit.predict(path)["estimate"].fillna(0).tolist() == pytest.approx([0.25, 0.5, 0, 0.5, 0.25])


def test_parquet_categories_of_numbers_keep_what_the_file_knows(tmp_path):
    values, path = [10, 30, 20, 10], tmp_path / "t.parquet"
    pd.DataFrame(
        {"grade": pd.Categorical(values, [30, 10, 20], True), "sector": pd.Categorical(values)}
    ).to_parquet(path)
    with pytest.raises(MixexpError, match=r"'grade' was an ordered category.* grade:ordered:10,20,30"):
        to_data(read_table(path))
    grade, sector = to_data(read_table(path), ["grade:ordered:30,10,20", "sector"]).columns
    assert (grade.levels, sector.kind) == ((30, 10, 20), "unordered")


def test_an_empty_text_in_a_parquet_dictionary_is_missing(tmp_path):
    column = pa.array(["a", "", "b", "a"]).dictionary_encode()
    pq.write_table(pa.table({"x": column, "y": [1, 2, 1, 2]}), tmp_path / "t.parquet")
    data = to_data(read_table(tmp_path / "t.parquet"))
    assert data.columns[0].levels == ("a", "b") and np.isnan(data.rows).sum() == 1


@pytest.mark.parametrize(
    "indexed",
    [
        lambda frame: frame[["y"]].set_axis(pd.RangeIndex(1990, 2015, 5, name="year")),
        lambda frame: frame.set_index("year", drop=False),
        lambda frame: frame.set_index("year"),
        lambda frame: frame.set_index(["year", "y"], drop=False),
        lambda frame: frame.set_axis([7, 3, 5, 1, 9]),
    ],
)
def test_a_parquet_index_is_a_column_if_it_has_a_name(tmp_path, indexed):
    frame, path = pd.DataFrame({"year": range(1990, 2015, 5), "y": [1, 0, 0, 1, 1]}), tmp_path / "t.parquet"
    indexed(frame).to_parquet(path)
    for table in (read_table(path), pd.concat(read_blocks(path, 2))):
        same_table(table, frame)
        assert list(table.index) == [1, 2, 3, 4, 5]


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
        ("a b\n1.234 1,5\n987 2\n", "thousands or decimals"),
        ("a\tb\n1.234\t1,5\n987\t2\n", "thousands or decimals"),
        pytest.param("a;b\n" + "987;2\n" * 2000 + "1.234;1\n", "line 2002: the point", id="far down"),
        ('a,b\n"1,234",1\n987,2\n', "line 2, column 'a': '1,234' is not a number"),
        ("a;b\n1.234;0.5\n2,5;2\n", "'2,5' is not a number"),
        ("a,b\n1,1\n\n2,2\nten,3\n", "line 5, column 'a': 'ten' is not a number"),
        ("a,b\n$1.50,1\n$2.25,2\n", "is not a number"),
        ("a,b\ninf,1\n2,2\n", "infinite"),
        ("sex kids work\nf 1 0\nm 2\nf 0 1\n", "line 3 has 2 fields"),
        ("country,gdp\nChad,1,5\nPeru,2,6\nFiji,3,4\n", "line 2 has 3 fields"),
        ("north,f,2.5\nsouth,m,1.5\nsouth,f,3.5\n", "names of the columns"),
        ("1990,2000\n1500,2100\n2400,1750\n", "names of the columns"),
        ("f,clerk\nm,cook\nf,cook\nm,clerk\n", "names of the columns"),
        (
            "n stage mass\n1 Adult, 1 egg 3.5\n2 Adult, 2 eggs 3.7\n3 Adult, 1 egg 3.2\n",
            "names of the columns",
        ),
        ("t,wage\n1,10,15\n2,11,25\n3,12,35\n", "line 2 has 3 fields"),
        ("male white .\nmale white 3\nfemale black 4\n", "names of the columns"),
        ("1 male white\n2 male white\n3 female black\n", "names of the columns"),
        ("Table 2: firms by sector, 2020\nsector,size\na,big\n", "names of the columns"),
        ("city\tx\ty\nOhio\t3\t4\nIowa\t5\t6\nDistrict 9\t1\n", "line 4 has 2 fields"),
        ("a,b\n" + "1,1\n2,1\n3,1\nrefused,1\n#DIV/0!,1\n" * 3, "'refused' is not a number"),
        ("a,b\n-999,1\n-99,1\n1,1\n2,1\n", "a=-999,-99;"),
        ("Chad,1990\nPeru,1991\nFiji,1992\n", "names of the columns"),
        ("a;b\n2,5;1\n3,5;2\nrefused;1\n", "line 4, column 'a': 'refused' is not a number"),
        ('a,b\n1,"x\n2,y\n3,"x\n4,y\n', "line 2: .* stray double quote"),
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
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), (" ", "."), (" ", ",")]),
)
def test_numbers_survive_a_file_exactly(tmp_path_factory, numbers, marks):
    path = tmp_path_factory.mktemp("exact") / "t.csv"
    pd.DataFrame({"x": numbers, "k": 1}).to_csv(path, sep=marks[0], decimal=marks[1], index=False)
    data = to_data(read_table(path), ["x:continuous"])
    assert decode_rows(data.columns, data.rows, [0])["x"].tolist() == sorted(numbers)


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=20))
def test_decimal_commas_keep_every_digit_also_beside_late_points_and_gaps(tmp_path_factory, numbers):
    late = "".join(f"{number!r};{number!r};NA\n".replace(".", ",", 1) for number in [0.5, *numbers])
    table = read_table(write(tmp_path_factory.mktemp("commas"), "a;b;c\n" + "2,5;2,5;2,5\n" * 1000 + late))
    assert table["a"].tolist() == table["b"].tolist() == [2.5] * 1000 + [0.5, *numbers]
    assert table["c"].dropna().tolist() == [2.5] * 1000
