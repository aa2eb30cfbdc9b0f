"""The configurations that a question is put to: distinct, and with a column for every parameter."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from ddsq.advice.question import Question
from ddsq.advice.search_space import grid, known_space, limited, measured_axis, runnable, within
from ddsq.campaign.campaign import Campaign
from ddsq.errors import InputError
from ddsq.spec.frames import completed, default_column, same, typed_column, values_of
from ddsq.spec.parameters import Parameter, Role
from ddsq.spec.requirements import Constraint
from ddsq.spec.space import Space
from ddsq.store.selection import Selection
from ddsq.store.versions import WORKLOAD_VERSION
from ddsq.tables.configurations import as_frame, ignored_columns, parse_configurations, read_declared_table


def searched(
    selection: Selection, campaign: Campaign | None, question: Question, fill_in: bool = False
) -> pd.DataFrame:
    """A grid over the known space, and whatever was measured. Of several versions, only the newest unless asked.

    With `fill_in`, a parameter that is the objective also takes the values between those that the campaign lists.
    """
    declarations, rows = selection
    space = known_space(declarations, campaign, rows)
    fine = next((each.subject for each in question.objectives if isinstance(each.subject, Parameter)), None)
    if fine and not (campaign and fine.name in campaign.space.axes):
        space = Space.of(declarations, {**space.axes, fine.name: measured_axis(fine, rows, fill_in=True)})
    elif fine and fill_in and not isinstance(listed := space.axes[fine.name], range):
        filled = measured_axis(fine, pd.DataFrame({fine.name: typed_column(fine, listed)}), fill_in=True)
        space = Space.of(declarations, {**space.axes, fine.name: filled})
    space = limited(space, question.constraints, question.extrapolate)
    measured = rows[declarations.names]
    for constraint in question.constraints:
        measured = measured[constraint.mask(measured[constraint.parameter.name])]
    if WORKLOAD_VERSION.name in declarations.names and WORKLOAD_VERSION.name not in space.axes:
        measured = measured[
            same(
                measured[WORKLOAD_VERSION.name],
                default_column(declarations.parameter(WORKLOAD_VERSION.name), measured),
            )
        ]
    drawn = completed(declarations, grid(space, fine.name if fine else None))
    return runnable(declarations, pd.concat([drawn, measured], ignore_index=True), campaign)


def offered(
    selection: Selection, table: pd.DataFrame | str | Path, constraints: Sequence[Constraint]
) -> tuple[pd.DataFrame, list[str]]:
    """The user's own candidates, and notes on them.

    A parameter that the table lacks takes the one value that is asked for or was measured, or else its default.
    """
    declarations, rows = selection
    if isinstance(table, str | Path):
        source, typed = str(table), read_declared_table(table, declarations)
    else:
        source, typed = "the table of candidates", as_frame(table)
    frame = parse_configurations(typed, declarations, source)
    if frame.empty:
        raise InputError(f"{source} has no rows, or no column that is a parameter")
    frame, notes = frame.drop_duplicates(), []
    for parameter in declarations.parameters:
        name = parameter.name
        if name in frame:
            continue
        asked = [value for each in constraints if each.parameter == parameter for value in each.listed]
        values = asked or values_of(parameter, rows[name].drop_duplicates())
        if len(values) == 1:
            frame[name] = typed_column(parameter, values).repeat(len(frame)).set_axis(frame.index)
        elif parameter.role is Role.LOAD or (parameter.default is None and rows[name].notna().all()):
            raise InputError(f"{source} has no column {name}; add one, or give --{name.replace('_', '-')}")
        elif name != WORKLOAD_VERSION.name:
            unread = ", ".join(ignored_columns(typed, declarations)[:5]) or "none"
            notes.append(
                f"{source} has no column {name}, so it takes its default (columns not read: {unread})"
            )
    return within(completed(declarations, frame), constraints), notes
