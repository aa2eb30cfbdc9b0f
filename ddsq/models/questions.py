"""From what a user asks about to whole configurations."""

import math
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import pandas as pd

from ddsq.errors import InputError
from ddsq.spec.declarations import Declarations
from ddsq.spec.frames import default_column, typed_column, values_of
from ddsq.spec.names import plain_word
from ddsq.spec.parameters import Parameter, Role, Value
from ddsq.spec.requirements import parse_columns, parse_requirements
from ddsq.spec.space import Axis, between, in_order
from ddsq.spec.standard import WORKLOAD
from ddsq.store.columns import RESERVED
from ddsq.tables.configurations import (
    Configurations,
    as_frame,
    ignored_columns,
    listed,
    parse_configurations,
    read_declared_table,
)

MOST_COMBINATIONS = 1_000_000
MOST_WHOLE_NUMBERS = 100  # a longer range is stepped through at round values
#: By workload ("" if there is no such parameter): the parameters that kept one value in all its tests.
Constants = dict[str, dict[str, Value]]


def constants_of(declarations: Declarations, frame: pd.DataFrame) -> Constants:
    """`frame` has a column for each parameter."""
    parts = {"": frame}
    if WORKLOAD.name in frame:
        parts |= {str(workload): part for workload, part in frame.groupby(WORKLOAD.name)}
    return {
        workload: {
            each.name: values_of(each, part[each.name].iloc[:1])[0]
            for each in declarations.parameters
            if part[each.name].nunique(dropna=False) == 1
        }
        for workload, part in parts.items()
    }


def asked_configurations(
    asked: Configurations | str | Path, declarations: Declarations
) -> tuple[pd.DataFrame, list[str]]:
    """The parameters that were given, typed; and notes for the user. Raises InputError.

    In a dict of single values, a text such as "1,5" or "1..25" stands for each of those values in turn.
    """
    if isinstance(asked, Mapping) and not any(map(pd.api.types.is_list_like, asked.values())):
        return _combinations(asked, declarations), []
    source = str(asked) if isinstance(asked, str | Path) else "table"
    table = read_declared_table(asked, declarations) if isinstance(asked, str | Path) else as_frame(asked)
    parsed = parse_configurations(table, declarations, source)
    ignored = [each for each in ignored_columns(table, declarations) if not _is_result(each, declarations)]
    for header in ignored:
        left_out = [name for name in declarations.names if name not in parsed]
        if close := get_close_matches(plain_word(header), left_out, 1, cutoff=0.85):
            raise InputError(f"{source}: the column {header} is not a parameter; did you mean {close[0]}?")
    return parsed, [f"ignored, as no parameter has such a name: {listed(ignored)}"] if ignored else []


def _is_result(header: str, declarations: Declarations) -> bool:
    """Whether an exported dataset has such a column, so that nobody expects it to be an input."""
    return header in declarations.statistics or (header in RESERVED and header not in declarations.names)


def _combinations(asked: Mapping[str, Any], declarations: Declarations) -> pd.DataFrame:
    axes: dict[Parameter, Axis] = {}
    for key, typed in asked.items():
        if _is_result(key, declarations):
            continue
        for parameter in parse_columns(key, declarations):
            if not isinstance(parameter, Parameter):
                raise InputError(f"{key} is a result, not a parameter")
            try:
                axes[parameter] = _axis(parameter, typed, declarations)
            except InputError as error:
                raise InputError(f"{key}: {str(error).partition(': ')[2] or error}") from None
    if (count := math.prod(map(len, axes.values()))) > MOST_COMBINATIONS:
        raise InputError(f"these make {count:,} configurations, and the limit is {MOST_COMBINATIONS:,}")
    frame = pd.DataFrame(index=[0])
    for parameter, axis in axes.items():
        frame = frame.merge(typed_column(parameter, list(axis)).to_frame(parameter.name), how="cross")
    return parse_configurations(frame, declarations, "the configurations") if axes else frame


def _axis(parameter: Parameter, typed: Any, declarations: Declarations) -> Axis:
    if not isinstance(typed, str):
        return values_of(
            parameter, parse_configurations({parameter.name: typed}, declarations)[parameter.name]
        )
    if typed in parameter.choices:
        return [parameter.choices[typed]]
    # A question is no test, so a workload's own limits do not bind it.
    parameter = parameter.but(min=None, max=None, reserved=None)
    [constraint] = parse_requirements(f"{parameter.name}={typed}", Declarations(parameters=(parameter,)))[1]
    if constraint.listed:
        return constraint.listed
    low, high = constraint.low, constraint.high
    if low > high:
        raise InputError(f"no value lies in {typed}")
    if parameter.type != "integer" or high - low < MOST_WHOLE_NUMBERS:
        return between(parameter, low, high, coarse=True)
    return in_order([round(each) for each in between(parameter.but(type="number"), low, high, coarse=True)])


def whole_configurations(
    given: pd.DataFrame, declarations: Declarations, constants: Constants, unset: Mapping[str, bool]
) -> pd.DataFrame:
    """With a column for every parameter. Raises InputError if one that is left out has to be given.

    One that is left out takes the only value measured, or else its default unless it is a load. `unset` says
    which were ever measured with no value.
    """
    columns, missing = dict(given.items()), []
    for parameter in sorted(declarations.parameters, key=lambda each: each.name != WORKLOAD.name):
        name, workloads = parameter.name, columns.get(WORKLOAD.name)
        if name in columns:
            continue
        if name in constants[""]:
            only = typed_column(parameter, [constants[""][name]])
            columns[name] = pd.Series(only.array.repeat(len(given)), given.index, copy=False)
            continue
        column = default_column(parameter, given if workloads is None else workloads.to_frame(WORKLOAD.name))
        settled = pd.Series(False, given.index)
        if workloads is not None:
            own = {workload: each[name] for workload, each in constants.items() if name in each}
            settled = workloads.isin(list(own))
            column = typed_column(parameter, column.astype(object).mask(settled, workloads.map(own)))
        has_default = parameter.role is not Role.LOAD and (parameter.default is not None or unset[name])
        if not has_default and not settled.all():
            missing.append(name)
        columns[name] = column
    if missing:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in missing)
        raise InputError(f"the tests differ in {', '.join(missing)}, so say which you mean: add {flags}")
    return pd.DataFrame({name: columns[name] for name in declarations.names}, given.index, copy=False)
