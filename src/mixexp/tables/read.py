"""Reading a user's table: CSV, TSV, Stata, Parquet or Excel.

A frame's index gives each row's place in the file. Its `attrs` hold what pandas has no place for: the
file's name (`source`), Stata's value labels (`labels`) and how numbers were written (`spellings`).
"""

import logging
import os
from collections.abc import Iterator
from os import PathLike
from pathlib import Path

import pandas as pd

from mixexp.support.errors import MixexpError
from mixexp.tables.delimited import HEAD_ROWS, read_delimited
from mixexp.tables.headers import check_body, column_names, find_header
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
    try:
        for index, frame in enumerate(reader(path, block_rows)):
            filled = frame.notna()
            if index == 0:  # all blocks must have the same columns
                padding = frame.columns.astype(str).str.startswith("Unnamed: ") & ~filled.any().to_numpy()
            frame.attrs["source"] = str(path)
            yield frame.loc[filled.any(axis=1).to_numpy(), ~padding]
    except MixexpError:
        raise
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
            # pandas has no public list of which set of labels each variable uses.
            uses = zip(frame.columns, reader._lbllist, strict=True)  # type: ignore[attr-defined]
            frame.attrs["labels"] = {
                name: {int(code): label for code, label in sets[used].items()}
                for name, used in uses
                if used in sets
            }
            frame.index = pd.Index(frame.index + 1, name="observation")
            yield frame


def _read_parquet(path: Path, block_rows: int | None) -> Iterator[pd.DataFrame]:
    from pyarrow.parquet import ParquetFile  # type: ignore[import-untyped]

    with ParquetFile(path) as file:
        done = 0
        for batch in (
            file.iter_batches(block_rows) if block_rows and file.metadata.num_rows else [file.read()]
        ):
            frame = batch.to_pandas()
            frame = frame.reset_index(drop=not any(frame.index.names))
            frame.index = pd.RangeIndex(done + 1, done + 1 + len(frame), name="row")
            done += len(frame)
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
