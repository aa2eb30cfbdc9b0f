"""Tables in CSV, Parquet and workbook files."""

import io
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from ddsq.errors import InputError
from ddsq.files import write_whole
from ddsq.tables import workbooks
from ddsq.tables.delimited import escaped, parse_delimited

MAX_TABLE_BYTES = 2_000_000_000


class ParsedTable(NamedTuple):
    frame: pd.DataFrame  #: without empty rows; a column with values but no header is `column 3`
    broken_lines: list[str]  #: why each line that does not fit the header was left out
    other_sheets: list[str]  #: of a workbook


def _no_text(header: str) -> bool:
    return False


def read_table(
    path: str | Path, expected: Collection[str] = (), is_text: Callable[[str], bool] = _no_text
) -> pd.DataFrame:
    """A file as people save them; see `parse_table`. Raises InputError, also for one broken line."""
    try:
        with open(path, "rb") as file:
            too_large = Path(path).stat().st_size > MAX_TABLE_BYTES
            content = b"" if too_large else file.read(MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if too_large or len(content) > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES // 10**9} GB for a table")
    table = parse_table(content, str(path), expected, is_text)
    if table.broken_lines:
        raise InputError(f"{path}: {table.broken_lines[0]}")
    return table.frame


def parse_table(
    content: bytes, source: str, expected: Collection[str] = (), is_text: Callable[[str], bool] = _no_text
) -> ParsedTable:
    """Raises InputError.

    `expected` are names of columns, which help to find the header and the sheet. In a CSV file, a header
    that `is_text` keeps `4.10` and `007` as they are.
    """
    broken, sheets = list[str](), list[str]()
    if content.startswith(b"PAR1"):
        frame = _parse_parquet(content, source)
    elif content.startswith(workbooks.SIGNATURES):
        frame, sheets = workbooks.parse_workbook(content, source, expected)
    else:
        frame, broken = parse_delimited(content, source, expected, is_text)
    filled = frame.notna().to_numpy(dtype=bool)
    named = frame.columns != ""
    frame.columns = pd.Index([name or f"column {number}" for number, name in enumerate(frame.columns, 1)])
    frame = frame.loc[filled.any(axis=1), named | filled.any(axis=0)]
    return ParsedTable(frame.reset_index(drop=True), broken, sheets)


def _parse_parquet(content: bytes, source: str) -> pd.DataFrame:
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        if file.metadata.num_rows * file.metadata.num_columns * 8 > 2 * MAX_TABLE_BYTES:
            raise InputError(f"{source} expands past the limit of {2 * MAX_TABLE_BYTES // 10**9} GB")
        return file.read().to_pandas(ignore_metadata=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is a damaged Parquet file: {error}") from None


def write_table(frame: pd.DataFrame, path: str | Path) -> None:
    """As `.csv` or `.parquet`, whole or not at all. No text in a CSV file can act as a formula."""
    path, buffer = Path(path), io.BytesIO()
    if path.suffix.lower() == ".parquet":
        frame.to_parquet(buffer, index=False)
    elif path.suffix.lower() == ".csv":
        _write_csv(frame, buffer)
    else:
        raise InputError(f"cannot tell how to write {path}: end its name in .csv or .parquet")
    write_whole(path, buffer.getvalue())


def _write_csv(frame: pd.DataFrame, buffer: io.BytesIO) -> None:
    header = pd.DataFrame(columns=escaped(pd.Series(frame.columns, dtype="str")))
    header.to_csv(buffer, index=False, lineterminator="\n")
    columns = [
        pa.array(values if values.dtype.kind in "iufb" else escaped(values.astype("str")), from_pandas=True)
        for _, values in frame.items()
    ]
    table = pa.table(columns, names=list(map(str, range(len(columns)))))
    pyarrow.csv.write_csv(table, buffer, pyarrow.csv.WriteOptions(include_header=False))


def frame_to_parquet(frame: pd.DataFrame) -> bytes:
    """Any frame, with every digit. A named index becomes columns, and a column of mixed types becomes text."""
    if any(name is not None and name not in frame.columns for name in frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for _, cells in frame.items():
        if isinstance(cells.dtype, pd.CategoricalDtype):
            cells = cells.astype(object)
        try:
            column = pa.array(cells, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            column = None
        if column is None or pa.types.is_nested(column.type):
            column = pa.array(cells.map(str, na_action="ignore"), pa.string(), from_pandas=True)
        columns.append(column)
    sink = pa.BufferOutputStream()
    table = pa.table(columns, names=list(map(str, frame.columns)))
    pq.write_table(table, sink, use_dictionary=False, write_statistics=False, store_schema=False)
    return bytes(sink.getvalue())
