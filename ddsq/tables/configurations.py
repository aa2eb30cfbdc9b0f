"""The configurations in a table, typed and checked against declarations."""

import math
import re
import unicodedata
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ddsq.errors import InputError
from ddsq.spec.declarations import Declarations
from ddsq.spec.frames import default_column, typed_column
from ddsq.spec.parameters import VENDOR_DEFAULT, Parameter, Value
from ddsq.spec.standard import DURABILITY, WORKLOAD
from ddsq.tables.files import read_table
from ddsq.tables.headers import name_finder, plain_header, spellings

Configurations: TypeAlias = pd.DataFrame | Mapping[str, Any] | Sequence[Mapping[str, Any]]
#: Why each bad row, by its position, is bad.
Faults: TypeAlias = dict[int, str]
#: The paper's table has a column for each level of durability.
_ONE_HOT = re.compile(rf"durability_(?:level_)?([0-3]|{'|'.join(DURABILITY.choices)})(?:_0)?")
_TICK = Parameter(name="tick", type="boolean", default=0)  # type: ignore[arg-type]


def read_declared_table(path: str | Path, declarations: Declarations) -> pd.DataFrame:
    """`read_table`, which leaves the values of categories as they are written."""
    find = name_finder(spellings(each for each in declarations.parameters if each.is_text))
    return read_table(path, spellings(declarations.parameters), lambda header: bool(find(header)))


def parse_configurations(
    frame: Configurations, declarations: Declarations, source: str = "table", required: Collection[str] = ()
) -> pd.DataFrame:
    """A typed column for each parameter that the table has, in their declared order. Raises InputError.

    The table must have those that are `required`, and one at least. See also `ignored_columns`.
    """
    frame = as_frame(frame)
    parsed, faults = parse_rows(frame, declarations, source)
    missing = [name for name in required if name not in parsed]
    if not missing and len(frame.columns) and not len(parsed.columns):
        missing = declarations.names
    if missing:
        raise InputError(
            f"{source} has no column {', '.join(missing)}; its columns are {listed(frame.columns)}"
        )
    if faults:
        raise InputError(f"{source}: row {min(faults) + 1}: {faults[min(faults)]}")
    return parsed


def as_frame(configurations: Configurations) -> pd.DataFrame:
    """A dict is one configuration, or columns if it holds lists. What one of a list leaves out is the default."""
    if isinstance(configurations, pd.DataFrame):
        return configurations
    if isinstance(configurations, Mapping | pd.Series):
        if not any(map(pd.api.types.is_list_like, dict(configurations).values())):
            return pd.DataFrame([dict(configurations)])
        try:
            return pd.DataFrame(configurations)
        except ValueError:
            raise InputError("the lists of values are of different lengths") from None
    if not pd.api.types.is_list_like(configurations):
        raise InputError(f"configurations are a frame, a dict or a list of dicts, not {configurations!r}")
    rows = list(configurations)
    if not all(isinstance(row, Mapping) for row in rows):
        raise InputError("a list of configurations holds a dict for each, as in [{'sub_count': 4}]")
    defaults = {name: VENDOR_DEFAULT for row in rows for name in row}
    return pd.DataFrame([{**defaults, **row} for row in rows])


def ignored_columns(frame: pd.DataFrame, declarations: Declarations) -> list[str]:
    """The headers that stand for no parameter."""
    find = name_finder(spellings(declarations.parameters))
    ticks = _one_hot_columns(frame, declarations)
    return [str(header) for header in frame.columns if not find(header) and header not in ticks]


def listed(headers: Collection[Any], most: int = 12) -> str:
    names = list(map(str, headers))
    if len(names) > most:
        return f"{', '.join(names[:most])} and {len(names) - most:,} more"
    return ", ".join(names) or "none"


def columns_by_name(frame: pd.DataFrame, names: Mapping[str, str], source: str) -> dict[str, pd.Series]:
    """The columns whose headers are among the spellings in `names`, under the names that they stand for."""
    find, found = name_finder(names), dict[str, pd.Series]()
    exact = {names[header] for header in frame.columns if header in names}
    for header, column in frame.reset_index(drop=True).items():
        name = find(header)
        if name is None or (name in exact and header not in names):
            continue
        if name in found and not found[name].astype("str").equals(column.astype("str")):
            raise InputError(f"{source} has two columns for {name}, and they differ; keep one")
        found[name] = column
    return found


def parse_rows(frame: pd.DataFrame, declarations: Declarations, source: str) -> tuple[pd.DataFrame, Faults]:
    """Like `parse_configurations`, but a bad value is null and its row is among the faults."""
    columns, faults = columns_by_name(frame, spellings(declarations.parameters), source), Faults()
    if DURABILITY.name not in columns and (ticks := _one_hot_columns(frame, declarations)):
        columns[DURABILITY.name] = _durability(frame[ticks].reset_index(drop=True), faults)
    present = [parameter for parameter in declarations.parameters if parameter.name in columns]
    parsed = pd.DataFrame(
        {each.name: parse_column(each, columns[each.name], faults) for each in present},
        index=pd.RangeIndex(len(frame)),
    )
    for parameter in present:
        if parameter.workloads and WORKLOAD.name in parsed:  # the default depends on the row
            cells = columns[parameter.name]
            unset = cells.isna() | (cells.astype("str").str.lower() == VENDOR_DEFAULT)
            filled = parsed[parameter.name].mask(unset, default_column(parameter, parsed))
            parsed[parameter.name] = typed_column(parameter, filled)
    return parsed, faults


def parse_column(parameter: Parameter, cells: pd.Series, faults: Faults) -> pd.Series:
    """Typed values such as `32KB`. A bad one is null, and its row is added to `faults`."""
    if _are_plain_numbers(parameter, cells):
        return typed_column(parameter, cells.to_numpy())
    try:
        codes, distinct = pd.factorize(cells)
    except TypeError:
        raise InputError(f"{parameter.name} takes one value in each row, not a list") from None
    values: list[Value] = []
    refusals = {} if parameter.may_be_unset else {-1: f"{parameter.name} is empty"}
    for code, cell in enumerate(distinct.tolist()):
        try:
            value = _parse_cell(parameter, cell)
            refusal = _impossibility(parameter, value)
        except InputError as error:
            refusal = f"{parameter.name}: {error}"
        values.append(None if refusal else value)
        if refusal:
            refusals[code] = refusal
    for row in np.flatnonzero(np.isin(codes, list(refusals))).tolist():
        faults.setdefault(row, refusals[codes[row]])
    if (codes < 0).any():
        values.append(None)
    return pd.Series(typed_column(parameter, np.array(values, object)).array.take(codes))


def _are_plain_numbers(parameter: Parameter, cells: pd.Series) -> bool:
    """Whether every cell is a sound value as it stands, which needs no look at each."""
    if parameter.type == "category" or cells.dtype.kind not in "iuf" or cells.empty or cells.hasnans:
        return False
    numbers = cells.to_numpy(dtype=float)
    if np.abs(numbers).max() >= 2**53 or (parameter.type == "integer" and (numbers != numbers.round()).any()):
        return False
    return not any(_impossibility(parameter, float(each)) for each in (numbers.min(), numbers.max()))


def _impossibility(parameter: Parameter, value: Value) -> str | None:
    """A table holds questions or other people's tests, so a workload's own limits do not bind it."""
    if isinstance(value, int | float) and parameter.type != "category":
        is_share = parameter.unit == "%" and value > 100
        return parameter.refusal(value) if value <= 0 or is_share else None
    return parameter.refusal(value) if value is None else None


def _parse_cell(parameter: Parameter, cell: object) -> Value:
    if isinstance(cell, float) and math.isfinite(cell):
        if parameter.type == "number":
            return cell  # with every digit, so that it still equals the table's
        if cell.is_integer():
            return parameter.parse(int(cell))
    return parameter.parse(unicodedata.normalize("NFC", cell) if isinstance(cell, str) else cell)


def _one_hot_columns(frame: pd.DataFrame, declarations: Declarations) -> list[str]:
    durability = declarations.find_parameter(DURABILITY.name)
    if not durability or durability.is_text:
        return []
    return [header for header in frame.columns if _ONE_HOT.fullmatch(plain_header(header))]


def _durability(ticks: pd.DataFrame, faults: Faults) -> pd.Series:
    levels = [DURABILITY.parse(_ONE_HOT.sub(r"\1", plain_header(header))) for header in ticks]
    flags = np.column_stack(
        [parse_column(_TICK, cells.astype(object).fillna(0), {}) for _, cells in ticks.items()]
    )
    wrong = flags.sum(axis=1) != 1
    for row in np.flatnonzero(wrong).tolist():
        faults.setdefault(row, f"exactly one of {', '.join(ticks.columns)} must be 1")
    return pd.Series(np.where(wrong, 0, flags @ np.array(levels)))
