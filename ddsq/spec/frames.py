"""Configurations in pandas frames: a column for each parameter, with null for None."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from ddsq.spec.declarations import Configuration, Declarations
from ddsq.spec.parameters import Parameter, Value, is_unset
from ddsq.spec.standard import PAPER_PARAMETERS, WORKLOAD

_ALWAYS_SHOWN = {parameter.name for parameter in PAPER_PARAMETERS}


def typed_column(parameter: Parameter, values: Any) -> pd.Series:
    """`str` for words, `int64` for whole numbers with no null among them, and otherwise `float64`."""
    column = pd.Series(values)
    if parameter.is_text:
        return column.astype("str")
    if parameter.type != "number" and column.notna().all():
        return column.astype("int64")
    return column.astype("float64")


def to_frame(declarations: Declarations, configurations: Iterable[Configuration]) -> pd.DataFrame:
    """With a column for every parameter."""
    rows = [declarations.complete(configuration) for configuration in configurations]
    return pd.DataFrame(
        {each.name: typed_column(each, [row[each.name] for row in rows]) for each in declarations.parameters}
    )


def to_configurations(declarations: Declarations, frame: pd.DataFrame) -> list[dict[str, Value]]:
    """Of the parameters that `frame` has, in Python's own types."""
    present = [parameter for parameter in declarations.parameters if parameter.name in frame]
    columns = [values_of(parameter, frame[parameter.name]) for parameter in present]
    names = [parameter.name for parameter in present]
    return [dict(zip(names, row, strict=True)) for row in zip(*columns, strict=True)]


def values_of(parameter: Parameter, column: pd.Series) -> list[Value]:
    convert: Any = str if parameter.is_text else float if parameter.type == "number" else int
    pairs = zip(column.tolist(), column.isna().tolist(), strict=True)
    return [None if unset else convert(value) for value, unset in pairs]


def default_column(parameter: Parameter, frame: pd.DataFrame) -> pd.Series:
    """The default of each row, which may depend on its workload."""
    if parameter.workloads and WORKLOAD.name in frame:
        return typed_column(parameter, frame[WORKLOAD.name].map(parameter.workloads))
    return typed_column(parameter, [parameter.default]).repeat(len(frame)).set_axis(frame.index)


def completed(declarations: Declarations, frame: pd.DataFrame) -> pd.DataFrame:
    """A column for every parameter and no other; those that `frame` lacks have their defaults."""
    return pd.DataFrame(
        {
            each.name: frame[each.name] if each.name in frame else default_column(each, frame)
            for each in declarations.parameters
        },
        index=frame.index,
        copy=False,
    )


def in_use(declarations: Declarations, frame: pd.DataFrame) -> list[str]:
    """The parameters worth showing: the paper's six, and those that some row has off its default."""
    return [
        parameter.name
        for parameter in declarations.parameters
        if parameter.name in frame and (parameter.name in _ALWAYS_SHOWN or _leaves_default(parameter, frame))
    ]


def _leaves_default(parameter: Parameter, frame: pd.DataFrame) -> bool:
    column = frame[parameter.name]
    if parameter.workloads:
        return not same(column, default_column(parameter, frame)).all()
    return any((None if is_unset(value) else value) != parameter.default for value in column.unique())


def varying(frame: pd.DataFrame, names: Sequence[str]) -> list[str]:
    """Those of `names` that take more than one value."""
    return [name for name in names if frame[name].nunique(dropna=False) > 1]


def same(column: pd.Series, other: Any) -> pd.Series:
    """Like `==`, but a null equals a null."""
    if other is None:
        return column.isna()
    return (column == other) | (column.isna() & pd.isna(other))
