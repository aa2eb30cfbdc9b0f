"""In words: where the tests ran, for how long, and at which values."""

import pandas as pd

from ddsq.report.axes import amounts_among, measured_values
from ddsq.report.study import Study
from ddsq.spec.frames import in_use, to_configurations
from ddsq.spec.parameters import Parameter, Role
from ddsq.spec.standard import WORKLOAD
from ddsq.spec.units import format_quantity
from ddsq.store.columns import UNRECORDED

MOST_VALUES_LISTED = 6
_CONDITIONS = {"testbed": "testbed", "workload": "workload", "workload_version": "version", "shaping": "link"}


def ranges(study: Study) -> list[tuple[Parameter, str]]:
    shown = {*in_use(study.declarations, study.rows), *(each.name for each in study.varied)}
    if study.rows[WORKLOAD.name].nunique() == 1:
        shown.discard(WORKLOAD.name)
    return [
        (each, _range(each, study.rows[each.name]))
        for each in study.declarations.parameters
        if each.name in shown
    ]


def _range(parameter: Parameter, column: pd.Series) -> str:
    values = measured_values(parameter, column)
    amounts = amounts_among(parameter, values)
    if len(amounts) <= MOST_VALUES_LISTED:
        return ", ".join(map(parameter.format, values))
    between = f"{parameter.format(amounts[0])} to {parameter.format(amounts[-1])} ({len(amounts):,} values)"
    return ", ".join([between, *map(parameter.format, set(values) - set(amounts))])


def conditions(study: Study) -> list[tuple[str, str]]:
    """What was recorded of how the tests were run, and the values that all of them had off their defaults."""
    rows, found = study.rows, []
    fixed = [
        each.name
        for each in study.declarations.with_role(Role.LOAD, Role.SETTING)
        if each not in study.varied and each.name not in _CONDITIONS
    ]
    for configuration in to_configurations(study.declarations, rows.iloc[:1]):
        changes = study.declarations.changes(configuration)
        if shared := {name: changes[name] for name in fixed if name in changes}:
            found.append(("in every test,", study.declarations.describe(shared)))
    for column, title in _CONDITIONS.items():
        values = sorted(set(map(str, rows[column].dropna().unique())) - {UNRECORDED, "none", ""})
        if values:
            found.append(
                (title, "; ".join(values) if len(values) <= 3 else f"{len(values):,} different ones")
            )
    if len(lengths := rows["duration_sec"].dropna()):
        found.append(
            (
                "test length",
                " to ".join(dict.fromkeys(f"{each:,.0f}" for each in lengths.agg(["min", "max"]))) + " s",
            )
        )
    return found


def testbed_time(study: Study) -> str:
    """Empty if it was not recorded."""
    seconds = study.rows["run_sec"].sum()
    if seconds >= 7200:
        return f"{seconds / 3600:,.1f} hours"
    if seconds >= 120:
        return f"{seconds / 60:.0f} minutes"
    return format_quantity(round(seconds), "s") if seconds >= 1 else ""
