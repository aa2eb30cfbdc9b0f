"""Tables in CSV or Parquet files, and the configurations in them."""

import io
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from ddsq.errors import InputError
from ddsq.files import write_whole
from ddsq.spec.configuration import PARAMETERS
from ddsq.spec.units import DURABILITIES, PARSERS
from ddsq.tables.delimited import escaped, parse_delimited, plain_header

MAX_TABLE_BYTES = 2_000_000_000
#: Other names for a setting, most of them AutoPerf's.
SPELLINGS = {
    "datalen_bytes": ("datalen", "data_length", "data_length_bytes", "datalen_byte"),
    "pub_count": ("publishers", "pubs"),
    "sub_count": ("subscribers", "subs"),
    "reliability": ("use_reliable", "reliable"),
    "multicast": ("use_multicast",),
    "durability": ("durability_level",),
    "duration_sec": ("duration_secs", "durations_secs", "duration_s", "duration"),
    "latency_count": (),
}
SETTING_OF = {other: setting for setting, others in SPELLINGS.items() for other in (setting, *others)}
#: Collects why each bad row, by its position, is bad. With None, the first one raises InputError.
Faults = dict[int, str] | None
_ONE_HOT = re.compile(rf"durability_(?:level_)?([0-3]|{'|'.join(DURABILITIES)})(?:_0)?")


def read_table(path: str | Path) -> pd.DataFrame:
    """A CSV or Parquet file, as people save them. Raises InputError."""
    try:
        with open(path, "rb") as file:
            too_large = Path(path).stat().st_size > MAX_TABLE_BYTES
            content = b"" if too_large else file.read(MAX_TABLE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if too_large or len(content) > MAX_TABLE_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_TABLE_BYTES // 10**9} GB for a table")
    return parse_table(content, str(path))


def parse_table(content: bytes, source: str, broken: list[str] | None = None) -> pd.DataFrame:
    """`broken` collects the lines that cannot be read; without it, the first raises InputError."""
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InputError(f"{source} is a workbook or an archive: save the table as CSV or Parquet")
    if not content.startswith(b"PAR1"):
        return parse_delimited(content, source, broken)
    try:
        file = pq.ParquetFile(pa.BufferReader(content))
        if file.metadata.num_rows * file.metadata.num_columns * 8 > 2 * MAX_TABLE_BYTES:
            raise InputError(f"{source} expands past the limit of {2 * MAX_TABLE_BYTES // 10**9} GB")
        return file.read().to_pandas(ignore_metadata=True)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{source} is a damaged Parquet file: {error}") from None


def plain_columns(frame: pd.DataFrame, source: str) -> pd.DataFrame:
    """The same table under ddsq's names for the settings, with every header in lower case."""
    names = pd.Index([SETTING_OF.get(name, name) for name in map(plain_header, frame.columns)])
    frame = frame.set_axis(names, axis=1).reset_index(drop=True)
    for name in names[names.duplicated()]:
        if name and len(frame[name].astype(str).T.drop_duplicates()) > 1:
            raise InputError(f"{source} has two columns for {name}, and they differ; keep one")
    return frame.loc[:, ~names.duplicated()]


def parse_setting(
    values: pd.Series, setting: str, source: str, label: str | None = None, faults: Faults = None
) -> np.ndarray:
    """A column of typed values such as `32KB` as integers."""
    codes, distinct = pd.factorize(values)
    parsed, refusals = np.zeros(len(distinct) + 1, np.int64), {-1: f"{label or setting} is empty"}
    for code, value in enumerate(distinct.tolist()):
        try:
            parsed[code] = PARSERS[setting](value)
        except InputError as error:
            refusals[code] = f"{label or setting}: {error}"
    for position in np.flatnonzero(np.isin(codes, list(refusals))):
        _refuse(values.index[position], refusals[codes[position]], source, faults)
    return parsed[codes]


def _refuse(row: int, why: str, source: str, faults: Faults) -> None:
    if faults is None:
        raise InputError(f"{source}: row {row + 1}: {why}")
    faults.setdefault(int(row), why)


def parse_configurations(frame: pd.DataFrame, source: str = "table", faults: Faults = None) -> pd.DataFrame:
    """The six parameters of each row, validated, as integers. Raises InputError."""
    frame = plain_columns(frame, source)
    one_hot = [column for column in frame if _ONE_HOT.fullmatch(column)]
    if one_hot and "durability" not in frame:
        levels = pd.Series(_durability(frame, one_hot, source, faults), name="durability")
        frame = pd.concat([frame, levels], axis=1)
    if missing := [parameter for parameter in PARAMETERS if parameter not in frame]:
        found = ", ".join(frame.columns[:12]) + (", ..." if frame.shape[1] > 12 else "")
        raise InputError(f"{source} has no column {', '.join(missing)}; its columns are {found or 'none'}")
    return pd.DataFrame({name: parse_setting(frame[name], name, source, None, faults) for name in PARAMETERS})


def _durability(frame: pd.DataFrame, columns: Sequence[str], source: str, faults: Faults) -> np.ndarray:
    levels = [PARSERS["durability"](_ONE_HOT.sub(r"\1", column)) for column in columns]
    flags = np.zeros((len(frame), len(columns)), np.int64)
    for position, name in enumerate(columns):
        ticks = frame[name].dropna()
        flags[ticks.index, position] = parse_setting(ticks, "multicast", source, name, faults)
    for row in np.flatnonzero(flags.sum(axis=1) != 1).tolist():
        _refuse(row, f"exactly one of {', '.join(columns)} must be 1", source, faults)
    return flags @ np.array(levels)


def read_configurations(path: str | Path) -> pd.DataFrame:
    return parse_configurations(read_table(path), str(path))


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
