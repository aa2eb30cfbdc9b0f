"""The declarations of a table whose parameters and metrics the user names."""

from collections.abc import Sequence

import pandas as pd

from ddsq.errors import InputError
from ddsq.importing.column_words import NamedColumn, named_columns
from ddsq.importing.inference import column_name, infer_metric, infer_parameter, widened, widened_metric
from ddsq.importing.remark_rows import remark_rows
from ddsq.importing.rows import ImportOptions
from ddsq.spec.declarations import Declarations
from ddsq.tables.configurations import columns_by_name
from ddsq.tables.headers import name_finder, spellings


def column_spellings(declarations: Declarations) -> dict[str, str]:
    """The parameter or result column that each header stands for."""
    single = [metric for metric in declarations.metrics if not metric.distribution]
    results = {column: column for column in declarations.statistics}
    return results | spellings([*single, *declarations.parameters])


def fits(headers: Sequence[str], declarations: Declarations) -> bool:
    """Whether the table has a parameter and a result of these."""
    found = set(map(name_finder(column_spellings(declarations)), headers))
    return not found.isdisjoint(declarations.names) and not found.isdisjoint(declarations.statistics)


def declare_table(
    frame: pd.DataFrame, options: ImportOptions, known: Declarations, earlier: pd.DataFrame
) -> Declarations:
    """What the dataset has, with its `earlier` rows, and what this table adds. Raises InputError."""
    headers = list(frame.columns)
    parameters = named_columns(options.parameters, headers, are_metrics=False)
    metrics = named_columns(options.metrics, headers, are_metrics=True)
    if both := {each.header for each in parameters} & {each.header for each in metrics}:
        raise InputError(f"{min(both)} cannot be both a parameter and a metric")
    tests = frame.loc[:, ~frame.columns.duplicated()].drop(index=list(remark_rows(frame)))
    return declare_columns(tests, parameters, metrics, known, earlier)


def declare_columns(
    frame: pd.DataFrame,
    named_parameters: Sequence[NamedColumn],
    named_metrics: Sequence[NamedColumn],
    known: Declarations,
    earlier: pd.DataFrame,
) -> Declarations:
    """`known`, widened to admit the values in `frame`, and the named columns that it lacks."""
    parameters = {each.name: each for each in known.parameters}
    metrics = {each.name: each for each in known.metrics}
    columns = columns_by_name(frame, column_spellings(known), "it")
    declared = {str(cells.name): name for name, cells in columns.items()}
    stated = dict([*named_parameters, *named_metrics])
    for header, name in declared.items():
        if header in dict(named_metrics if name in parameters else named_parameters):
            kind = "parameter" if name in parameters else "metric"
            raise InputError(f"{header} is a {kind} in this dataset; give the table another --name")
        words = stated.pop(header, {})
        if name in parameters:
            before = earlier.get(name, pd.Series([], dtype=float))
            parameters[name] = widened(parameters[name], frame[header], before, words)
        elif name in metrics:
            metrics[name] = widened_metric(metrics[name], frame[header], words)

    # A header that is a plain name already keeps it, whatever the others become.
    taken = {*parameters, *metrics, *stated}
    for header, words in stated.items():
        cells, is_metric = frame[header], header in dict(named_metrics)
        name = column_name(header, taken - {header}, None if is_metric else cells)
        taken.add(name)
        if is_metric:
            metrics[name] = infer_metric(name, header, cells, words)
        elif cells.notna().any() or "type" in words:  # else its type is not known yet
            parameters[name] = infer_parameter(name, header, cells, words)
    return Declarations(parameters=tuple(parameters.values()), metrics=tuple(metrics.values()))
