"""Reading a user's table: text, Stata, Parquet or Excel.

A frame's index gives each row's place in the file. Its `attrs` hold what pandas has no place for: the
file's name (`source`), Stata's value labels (`labels`), how numbers were written (`spellings`), and the
categories whose order Parquet has not kept (`lost_orders`).
"""

import logging
import os
import struct
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import pandas as pd

from mixexp.support.errors import MixexpError
from mixexp.tables.delimited import read_delimited
from mixexp.tables.headers import HEAD_ROWS, check_body, column_names, find_header, note_title
from mixexp.tables.raw_column import spell

logger = logging.getLogger(__name__)

Table = pd.DataFrame | str | PathLike[str]
"""A frame, or the path of a file that holds one."""


def read_table(path: str | PathLike[str]) -> pd.DataFrame:
    """Read a table as the commands do.

    Parameters
    ----------
    path : path
        Its suffix names the format: Stata, Parquet or Excel. Any other means text.

    Returns
    -------
    DataFrame
        Its index is each row's place in the file.

    Examples
    --------
    >>> _ = Path("prices.csv").write_text("size;price\\n1;2,5\\n3;10,25\\n")
    >>> mixexp.read_table("prices.csv")["price"].tolist()
    [2.5, 10.25]
    """
    (frame,) = _read(Path(path), None)
    return frame


def as_frame(table: Table) -> pd.DataFrame:
    return table if isinstance(table, pd.DataFrame) else read_table(table)


def read_blocks(table: Table, block_rows: int) -> Iterator[pd.DataFrame]:
    """The same table so many rows at a time, with the fields of a text file left as text."""
    for frame in [table] if isinstance(table, pd.DataFrame) else _read(Path(table), block_rows):
        for start in range(0, max(len(frame), 1), block_rows):
            yield frame.iloc[start : start + block_rows]


def _read(path: Path, block_rows: int | None) -> Iterator[pd.DataFrame]:
    if not os.path.isfile(path):  # noqa: PTH113 (unlike Path's, it never raises)
        raise MixexpError(f"There is no file {path}. Give the path of a table on disk, not a folder or pipe.")
    reader = READERS.get(path.suffix.lower(), read_delimited)
    padding = None
    try:
        for frame in reader(path, block_rows):
            filled = frame.notna()
            if padding is None:  # all blocks must have the same columns
                padding = frame.columns.astype(str).str.startswith("Unnamed: ") & ~filled.any().to_numpy()
            frame.attrs["source"] = str(path)
            yield frame.loc[filled.any(axis=1).to_numpy(), ~padding]
        if padding is None:
            raise MixexpError(f"{path} has no rows of data. Give a table with at least one.")
    except MixexpError:
        raise
    except struct.error as error:
        raise MixexpError(
            f"Cannot read {path}: it is cut short, or has stray bytes after its end, such as the line end that a "
            "transfer as text adds. Copy it again as binary, or open it in Stata and save it."
        ) from error
    except UnicodeError as error:
        raise MixexpError(
            f"{path} is not UTF-8 text. Save it as 'CSV UTF-8', or as .dta, .parquet or .xlsx."
        ) from error
    except ImportError as error:
        extra = "parquet" if reader is _read_parquet else "excel"
        raise MixexpError(
            f"Reading {path} needs an extra. In the checkout: pip install '.[{extra}]'"
        ) from error
    except Exception as error:  # each format's library has its own errors for a damaged file
        raise MixexpError(
            f"Cannot read {path}: {str(error).strip()}. Check that it is a whole table in the format that "
            "its suffix names."
        ) from error


def _read_stata(path: Path, block_rows: int | None) -> Iterator[pd.DataFrame]:
    """Labelled columns keep their codes. Every missing code, `.` and `.a` to `.z`, is a missing value."""
    with pd.read_stata(path, convert_categoricals=False, chunksize=block_rows or 2**31 - 1) as reader:
        for frame in reader:
            sets = reader.value_labels()
            # pandas has no public list of each variable's format and set of labels.
            for name, form in zip(frame.columns, reader._fmtlist, strict=True):  # type: ignore[attr-defined]
                if form.startswith("%ty"):
                    frame[name] = pd.to_datetime(frame[name]).dt.year
            uses = zip(frame.columns, reader._lbllist, strict=True)  # type: ignore[attr-defined]
            frame.attrs["labels"] = {
                name: {int(code): label for code, label in sets[used].items()}
                for name, used in uses
                if used in sets
            }
            frame.index = pd.Index(frame.index + 1, name="observation")
            yield frame


def _read_parquet(path: Path, block_rows: int | None) -> Iterator[pd.DataFrame]:
    import pyarrow  # type: ignore[import-untyped]
    from pyarrow.parquet import ParquetFile  # type: ignore[import-untyped]

    # Plain integers would turn into floats beside a null, and lose their last digits.
    exact = {pyarrow.int64(): pd.Int64Dtype(), pyarrow.uint64(): pd.UInt64Dtype()}
    with ParquetFile(path) as file:
        saved = file.schema_arrow.pandas_metadata or {}
        # pandas saves only the ends of a range as an index, and only the values of a category of numbers.
        ranges = [index for index in saved.get("index_columns", []) if isinstance(index, dict)]
        is_ordered = {
            str(column["name"]): column["metadata"]["ordered"]
            for column in saved.get("columns", [])
            if column["pandas_type"] == "categorical"
        }
        done = 0
        for batch in (
            file.iter_batches(block_rows) if block_rows and file.metadata.num_rows else [file.read()]
        ):
            frame = batch.to_pandas(types_mapper=exact.get)
            places = pd.RangeIndex(done, done := done + len(frame))
            for index in ranges:
                if len(range(index["start"], index["stop"], index["step"])) == file.metadata.num_rows:
                    frame.index = (index["start"] + index["step"] * places).rename(index["name"])
            if named := [name for name in frame.index.names if name and name not in frame]:
                frame = frame.reset_index(named)
            undone = [name for name in frame if str(name) in is_ordered and frame[name].dtype != "category"]
            frame = frame.astype({name: "category" for name in undone if not is_ordered[str(name)]})
            frame.attrs["lost_orders"] = [str(name) for name in undone if is_ordered[str(name)]]
            frame.index = (places + 1).rename("row")
            yield frame


def _read_excel(path: Path, block_rows: int | None) -> Iterator[pd.DataFrame]:
    sheets = pd.read_excel(path, None, engine="openpyxl", header=None, dtype=object, keep_default_na=False)
    (name, sheet), *others = [item for item in sheets.items() if len(item[1])] or sheets.items()
    if longer := [other for other, rows in others if len(rows) > len(sheet)]:
        raise MixexpError(
            f"{path} has the sheets '{name}' and '{longer[0]}'. Save the table's sheet by itself."
        )
    if others:
        logger.warning("%s has several sheets. Only the first is read, '%s'.", path, name)
    rows = [[spell(field) for field in row] for row in sheet.to_numpy()]
    start = find_header(rows[:HEAD_ROWS], f"{path}, row")
    note_title(rows, start, f"{path}, row")
    check_body(rows, rows[:HEAD_ROWS], start, f"{path}, row")
    frame = sheet.iloc[start + 1 :]
    frame = frame.mask(frame == "").infer_objects()
    frame.columns, frame.index = pd.Index(column_names(rows[start])), pd.Index(frame.index + 1, name="row")
    yield frame


READERS = {
    ".dta": _read_stata,
    ".parquet": _read_parquet,
    ".pq": _read_parquet,
    ".xlsx": _read_excel,
    ".xlsm": _read_excel,
}
