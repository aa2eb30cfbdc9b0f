"""A dataset's rows as Arrow tables with their declarations, and their Parquet form."""

import functools
import json
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ddsq.spec.declarations import Declarations, united
from ddsq.spec.parameters import Parameter
from ddsq.store.columns import BOOKKEEPING, IDENTITY, PROVENANCE, TIMING

ByWorkload: TypeAlias = Mapping[str, Declarations]
_METADATA_KEY = b"ddsq.declarations"


class Rows(NamedTuple):
    """The table has a column for each parameter, and for each result that some row has."""

    table: pa.Table
    declarations: ByWorkload


def arrow_type(parameter: Parameter) -> pa.DataType:
    return pa.string() if parameter.is_text else pa.float64()


def united_by_workload(several: Iterable[ByWorkload]) -> dict[str, Declarations]:
    """Give the newest first, since it leads. Raises InputError if one name is declared as two things."""
    versions: dict[str, list[Declarations]] = {}
    for by_workload in several:
        for workload, declarations in by_workload.items():
            known = versions.setdefault(workload, [])
            if not any(declarations is other or declarations == other for other in known):
                known.append(declarations)
    return {
        workload: each[0] if len(each) == 1 else united(each) for workload, each in sorted(versions.items())
    }


def merged(parts: Sequence[Rows]) -> Rows:
    """One row for each `result_id`, in its latest revision, in the order in which they were first added."""
    parts = sorted(parts, key=_last_change, reverse=True)
    declarations = united_by_workload(part.declarations for part in parts)
    tables = sorted(
        (_with_defaults(part, declarations) for part in parts), key=lambda each: each["added_ns"][0].as_py()
    )
    table = _without_doubles(pa.concat_tables(tables, promote_options="permissive"))
    present = set(table["workload"].unique().to_pylist())
    return Rows(table, {workload: each for workload, each in declarations.items() if workload in present})


def _last_change(part: Rows) -> int:
    return max(int(pc.max(part.table[column]).as_py()) for column in BOOKKEEPING)


def _with_defaults(part: Rows, declarations: ByWorkload) -> pa.Table:
    """Rows take the default of each parameter that their workload has gained since they were stored."""
    table = part.table
    for workload, earlier in part.declarations.items():
        if declarations[workload] is earlier:
            continue
        own = pc.equal(table["workload"], workload)
        for parameter in declarations[workload].parameters:
            if parameter.name in earlier.names or parameter.name == "workload":
                continue
            default = pa.scalar(parameter.default_for(workload), arrow_type(parameter))
            if parameter.name in table.column_names:
                stored = table[parameter.name].cast(default.type)
                table = table.drop_columns(parameter.name)
            else:
                stored = pa.nulls(len(table), default.type)
            table = table.append_column(
                parameter.name, pc.if_else(own, pc.fill_null(stored, default), stored)
            )
    return table


def _without_doubles(table: pa.Table) -> pa.Table:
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


def outline_names(declarations: ByWorkload) -> set[str]:
    """What was tested, where and when, without the results and remarks that make up most of a row."""
    parameters = (name for each in declarations.values() for name in each.names)
    return {*IDENTITY, *TIMING, *PROVENANCE, *BOOKKEEPING, *parameters}


def outline_of(rows: Rows) -> Rows:
    wanted = outline_names(rows.declarations)
    return Rows(
        rows.table.select([name for name in rows.table.column_names if name in wanted]), rows.declarations
    )


def declarations_to_json(declarations: ByWorkload) -> bytes:
    texts = (
        f"{json.dumps(name)}:{each.model_dump_json(exclude_defaults=True)}"
        for name, each in declarations.items()
    )
    return f"{{{','.join(texts)}}}".encode()


@functools.lru_cache(maxsize=64)
def declarations_from_json(text: bytes) -> dict[str, Declarations]:
    return {workload: Declarations.model_validate(each) for workload, each in json.loads(text).items()}


def to_parquet(rows: Rows, compression: str = "snappy") -> bytes:
    sink = pa.BufferOutputStream()
    options = {"use_dictionary": False, "write_statistics": False, "store_schema": False}
    with pq.ParquetWriter(sink, rows.table.schema, compression=compression, **options) as writer:
        writer.write_table(rows.table)
        writer.add_key_value_metadata({_METADATA_KEY: declarations_to_json(rows.declarations)})
    return bytes(sink.getvalue())


def read_parquet(content: bytes, outline: bool = False) -> tuple[pa.Table, dict[str, Declarations]]:
    """The declarations are empty for a file that has none."""
    file = pq.ParquetFile(pa.BufferReader(content))
    declarations = declarations_from_json((file.metadata.metadata or {}).get(_METADATA_KEY, b"{}"))
    wanted = sorted(outline_names(declarations)) if outline else None
    return file.read(wanted, use_threads=False).replace_schema_metadata(), declarations
