"""Between the frames that callers use and the Arrow tables that are stored."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ddsq.errors import InputError
from ddsq.spec.declarations import Declarations
from ddsq.spec.link import LINK_PARAMETERS, Shaping
from ddsq.spec.parameters import Value
from ddsq.spec.standard import RATE_HZ
from ddsq.spec.tests import TestNamer
from ddsq.store import columns
from ddsq.store.columns import DESCRIPTION, IDENTITY, TEXT_COLUMNS, TIMING, UNRECORDED
from ddsq.store.schema import ByWorkload, Rows, arrow_type

_DEFAULTS = {"testbed": UNRECORDED, "environment": "{}", "untrusted": "", "notes": ""}
LINK_NAMES = [parameter.name for parameter in LINK_PARAMETERS.values()]


def has_link(declarations: Declarations) -> bool:
    """Whether the link is described by parameters, and not by the `shaping` label alone."""
    return set(LINK_NAMES) <= set(declarations.names)


def check_names(declarations: Declarations) -> None:
    """Raises InputError if a parameter or result would take the place of a column that every dataset has."""
    for name in (*declarations.names, *declarations.statistics):
        if name not in columns.RESERVED:
            continue
        parameter = declarations.find_parameter(name)
        if not (
            parameter and name in columns.MAY_BE_DECLARED and parameter.is_text == (name in TEXT_COLUMNS)
        ):
            raise InputError(f"{name} is a column that ddsq fills in itself; give yours another name")


def to_rows(frame: pd.DataFrame, declarations: ByWorkload, added_ns: int, revised_ns: int) -> Rows:
    """What `frame` lacks is null, unrecorded, or the parameter's default. Raises InputError."""
    workloads = _given(frame, "workload", pa.string()).fill_null(next(iter(declarations), UNRECORDED))
    tables, used = [], {}
    for workload in workloads.unique().to_pylist():
        if workload not in declarations:
            raise InputError(f"the results of the workload {workload} came without its declarations")
        used[workload] = declarations[workload]
        check_names(used[workload])
        positions = np.flatnonzero(pc.equal(workloads, workload).to_numpy(zero_copy_only=False))
        own = frame if len(positions) == len(frame) else frame.iloc[positions]
        stored = _description(own, workload, used[workload]) | _results(own, used[workload])
        stored["added_ns"] = added_ns + positions
        stored["revised_ns"] = np.full(len(positions), revised_ns)
        tables.append(pa.table(stored))
    if len(tables) == 1:
        return Rows(tables[0], used)
    return Rows(pa.concat_tables(tables, promote_options="permissive").sort_by("added_ns"), used)


def _given(frame: pd.DataFrame, name: str, kind: pa.DataType) -> pa.Array:
    if name not in frame:
        return pa.nulls(len(frame), kind)
    values = pa.array(frame[name], from_pandas=True)
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    return values.cast(kind)


def _description(frame: pd.DataFrame, workload: str, declarations: Declarations) -> dict[str, pa.Array]:
    stored = {}
    for name in DESCRIPTION:
        kind = pa.string() if name in TEXT_COLUMNS else pa.float64()
        stored[name] = _filled(_given(frame, name, kind), _DEFAULTS.get(name))
    stored["workload"] = pa.repeat(workload, len(frame))
    parameters = [parameter for parameter in declarations.parameters if parameter.name not in DESCRIPTION]
    for parameter in parameters:
        stored[parameter.name] = _given(frame, parameter.name, arrow_type(parameter))
    if has_link(declarations):
        stored |= _link_columns(stored)
    stored["shaping"] = _filled(stored["shaping"], UNRECORDED)
    for parameter in parameters:
        stored[parameter.name] = _filled(stored[parameter.name], parameter.default_for(workload))
    if stored["test"].null_count:
        stored["test"] = pc.coalesce(stored["test"], _test_names(stored, declarations))
    return stored


def _filled(values: pa.Array, default: object) -> pa.Array:
    return values.fill_null(default) if values.null_count and default is not None else values


def _link_columns(stored: dict[str, pa.Array]) -> dict[str, pa.Array]:
    """The `shaping` label and the link's parameters, each worked out from the other where it is missing."""
    names = ["shaping", *LINK_NAMES]
    if not any(stored[name].null_count for name in names):
        return {}
    given = list(zip(*(stored[name].to_pylist() for name in names), strict=True))
    completed = {row: _link_row(*row) for row in set(given)}
    filled = zip(*(completed[row] for row in given), strict=True)
    return {name: pa.array(values, stored[name].type) for name, values in zip(names, filled, strict=True)}


def _link_row(label: str | None, *values: float | str | None) -> tuple[object, ...]:
    link: dict[str, Value] = {
        name: value for name, value in zip(LINK_NAMES, values, strict=True) if value is not None
    }
    if label not in (None, UNRECORDED):
        link = {**Shaping.parse(str(label)).configuration, **link}
    elif link and (label is None or Shaping.of(link).label != "none"):
        label = Shaping.of(link).label
    return label, *(link.get(name) for name in LINK_NAMES)


def _test_names(stored: dict[str, pa.Array], declarations: Declarations) -> pa.Array:
    """Null where a row's duration or latency count is not known."""
    timed = pc.and_(*(stored[name].is_valid() for name in TIMING))
    if not pc.any(timed).as_py():
        return pa.nulls(len(timed), pa.string())
    values = {}
    for parameter in declarations.parameters:
        is_whole = not parameter.is_text and parameter.type != "number"
        column = stored[parameter.name]
        values[parameter.name] = (column.cast(pa.int64()) if is_whole else column).to_pylist()
    namer = TestNamer(declarations)
    names = []
    for duration, count, *row in zip(
        *(stored[name].to_pylist() for name in TIMING), *values.values(), strict=True
    ):
        configuration = dict(zip(values, row, strict=True))
        names.append(namer.name(configuration, int(duration), int(count)) if duration and count else None)
    return pa.array(names, pa.string())


def _results(frame: pd.DataFrame, declarations: Declarations) -> dict[str, pa.Array]:
    """The result columns in which some row has a value."""
    names, rows = list(declarations.statistics), len(frame)
    values = frame.reindex(columns=names).to_numpy(dtype=float, na_value=np.nan)
    flat = pa.array(values.ravel(order="F"), from_pandas=True)
    used = np.flatnonzero(~np.isnan(values).all(axis=0)).tolist()
    return {names[position]: flat.slice(position * rows, rows) for position in used}


def column_names(declarations: ByWorkload) -> list[str]:
    """Every column of a dataset, in order."""
    parameters = (name for each in declarations.values() for name in each.names if name not in DESCRIPTION)
    results = (column for each in declarations.values() for column in each.statistics)
    return list(dict.fromkeys((*IDENTITY, *parameters, *DESCRIPTION, *results)))


def to_frame(rows: Rows, names: Sequence[str]) -> pd.DataFrame:
    """Columns that no row has are null. Whole numbers are `int64` unless one is null."""
    parameters = [parameter for each in rows.declarations.values() for parameter in each.parameters]
    text = {*TEXT_COLUMNS, *(parameter.name for parameter in parameters if parameter.is_text)}
    fractional = {parameter.name for parameter in parameters if parameter.type == "number"}
    fractional.add(RATE_HZ.name)  # the same type in every dataset, though Perftest takes only whole rates
    whole = {*TIMING, *(parameter.name for parameter in parameters)} - fractional - text
    stored = dict(zip(rows.table.column_names, rows.table.columns, strict=True))
    typed = {}
    for name in names:
        if name not in stored:
            typed[name] = pa.nulls(len(rows.table), pa.string() if name in text else pa.float64())
        elif name in whole:
            typed[name] = stored[name].cast(pa.int64())
        else:
            typed[name] = stored[name]
    return pa.table(typed).to_pandas(use_threads=False)
