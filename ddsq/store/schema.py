"""A dataset's rows as Arrow tables, and their Parquet form."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ddsq.spec.configuration import PARAMETERS, Configuration, Test
from ddsq.store.columns import CONDITIONS, RESULT_COLUMNS, SETTINGS

#: The testbed, workload or shaping of a result that came without one.
UNRECORDED = "unrecorded"
#: The `source` of a result that a ddsq testbed measured.
OWN_RUN = "run"
PROVENANCE = ("testbed", "workload", "workload_version", "shaping", "measured_at", "run_sec", "source")
DESCRIPTION = ("result_id", "test", *SETTINGS, *PROVENANCE, "environment", "untrusted")
COLUMNS = (*DESCRIPTION, *RESULT_COLUMNS)
TEXT_COLUMNS = tuple(column for column in DESCRIPTION if column not in (*SETTINGS, "run_sec"))
#: When a row was first added, and when it replaced an earlier form of itself (or 0), in nanoseconds.
BOOKKEEPING = ("added_ns", "revised_ns")

_DEFAULTS = {**dict.fromkeys(CONDITIONS, UNRECORDED), "environment": "{}", "untrusted": ""}


def name_tests(frame: pd.DataFrame) -> list[str | None]:
    """`Test.name` of each row; None where its duration or latency count is not known."""
    settings = frame.reindex(columns=SETTINGS).fillna(0).to_numpy(dtype=np.int64).tolist()
    count = len(PARAMETERS)
    return [
        Test(Configuration(*row[:count]), *row[count:]).name if all(row[count:]) else None for row in settings
    ]


def to_table(frame: pd.DataFrame, added_ns: int, revised_ns: int) -> pa.Table:
    """Every column, in its stored type. Those that `frame` lacks are null, or unrecorded."""
    rows = len(frame)
    columns = {}
    for column in DESCRIPTION:
        kind = pa.string() if column in TEXT_COLUMNS else pa.int64() if column in SETTINGS else pa.float64()
        if column in frame:
            values = pa.array(frame[column], from_pandas=True).cast(kind)
        else:
            values = pa.array(name_tests(frame), kind) if column == "test" else pa.nulls(rows, kind)
        columns[column] = values.fill_null(_DEFAULTS[column]) if column in _DEFAULTS else values
    results = frame.reindex(columns=RESULT_COLUMNS).to_numpy(dtype=float, na_value=np.nan)
    flat = pa.array(results.ravel(order="F"), from_pandas=True)
    columns.update({column: flat.slice(n * rows, rows) for n, column in enumerate(RESULT_COLUMNS)})
    columns["added_ns"] = added_ns + np.arange(rows)
    columns["revised_ns"] = np.full(rows, revised_ns)
    return pa.table(columns)


def merged(tables: Sequence[pa.Table]) -> pa.Table:
    """One row for each `result_id`, in its latest revision, in the order in which they were first added."""
    table = pa.concat_tables(sorted(tables, key=lambda table: table["added_ns"][0].as_py()))
    ids = table["result_id"].combine_chunks().dictionary_encode().indices.to_numpy()
    added, revised = (table[column].to_numpy() for column in BOOKKEEPING)
    if ids.max() + 1 == len(ids) and (np.diff(added) >= 0).all():
        return table
    ranked = np.lexsort((added, -revised, ids))
    starts = np.flatnonzero(np.diff(ids[ranked], prepend=-1))
    first_added = np.minimum.reduceat(added[ranked], starts)
    order = np.argsort(first_added, kind="stable")
    table = table.take(ranked[starts][order])
    return table.set_column(
        table.schema.get_field_index("added_ns"), "added_ns", pa.array(first_added[order])
    )


def latest_revision(table: pa.Table) -> int:
    return int(pc.max(table["revised_ns"]).as_py())


def to_parquet(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, use_dictionary=False, write_statistics=False, store_schema=False)
    return sink.getvalue().to_pybytes()


def from_parquet(content: bytes, columns: Sequence[str] | None = None) -> pa.Table:
    wanted = columns and list(dict.fromkeys(("result_id", *columns, *BOOKKEEPING)))
    return pq.ParquetFile(pa.BufferReader(content)).read(wanted, use_threads=False)
