"""Any table of tests, whose parameters and metrics the user names."""

import hashlib
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ddsq.errors import InputError
from ddsq.importing.cells import add_absences, read_results, table_rows
from ddsq.importing.column_words import NamedColumn, named_columns
from ddsq.importing.inference import (
    UNITS,
    category_words,
    column_name,
    infer_metric,
    infer_parameter,
    widened,
    widened_metric,
)
from ddsq.importing.matching import row_hashes
from ddsq.importing.rows import ImportOptions, UnitRows
from ddsq.spec.declarations import Declarations
from ddsq.spec.parameters import VENDOR_DEFAULT
from ddsq.spec.standard import WORKLOAD
from ddsq.tables.configurations import columns_by_name, listed, parse_rows
from ddsq.tables.headers import name_finder, spellings

#: The workload of a table's results, unless the user names one.
TABLE_WORKLOAD = "table"
_TOTAL = re.compile(r"(grand |sub)?totals?:?|sum:?|average:?|mean:?", re.IGNORECASE)


def declare_parameters(frame: pd.DataFrame, known: Declarations | None = None) -> Declarations:
    """`known`, widened to admit the values in `frame`. With none, every column is a parameter."""
    frame = frame.set_axis(list(map(str, frame.columns)), axis=1)
    columns = [] if known else [NamedColumn(header, {}) for header in frame.columns]
    return _declare(frame, columns, [], known or Declarations(), pd.DataFrame())


def declare(
    frame: pd.DataFrame, options: ImportOptions, known: Declarations, earlier: pd.DataFrame
) -> Declarations:
    """What the dataset has, with its `earlier` rows, and what this table adds. Raises InputError."""
    headers = list(frame.columns)
    parameters = named_columns(options.parameters, headers, are_metrics=False)
    metrics = named_columns(options.metrics, headers, are_metrics=True)
    if both := {each.header for each in parameters} & {each.header for each in metrics}:
        raise InputError(f"{min(both)} cannot be both a parameter and a metric")
    for column in (*parameters, *metrics):
        if headers.count(column.header) > 1:
            columns_by_name(frame, {column.header: column.header}, "it")  # refuses them if they differ
    frame = frame.loc[:, ~frame.columns.duplicated()]
    return _declare(frame.drop(index=list(remark_rows(frame))), parameters, metrics, known, earlier)


def _declare(
    frame: pd.DataFrame,
    named_parameters: Sequence[NamedColumn],
    named_metrics: Sequence[NamedColumn],
    known: Declarations,
    earlier: pd.DataFrame,
) -> Declarations:
    parameters = {each.name: each for each in known.parameters}
    metrics = {each.name: each for each in known.metrics}
    stated = {each.header: each.stated for each in (*named_parameters, *named_metrics)}
    headers = columns_by_name(frame, _spellings(known), "it")
    declared = {str(cells.name): name for name, cells in headers.items()}
    for named, others, kind in (
        (named_parameters, known.statistics, "metric"),
        (named_metrics, parameters, "parameter"),
    ):
        if wrong := [each.header for each in named if declared.get(each.header) in others]:
            raise InputError(f"{wrong[0]} is a {kind} in this dataset; give the table another --name")
    for header, name in declared.items():
        words = stated.pop(header, {})
        if name in parameters:
            parameters[name] = widened(
                parameters[name], frame[header], earlier.get(name, pd.Series([])), words
            )
        elif name in metrics:
            metrics[name] = widened_metric(metrics[name], frame[header], words)
    new_parameters = {each.header for each in named_parameters}
    # A header that is a plain name already keeps it, whatever the others become.
    for header in sorted(stated, key=lambda header: header != column_name(header, ())):
        taken, cells = {*parameters, *metrics}, frame[header]
        if header not in new_parameters:
            name = column_name(header, taken)
            metrics[name] = infer_metric(name, header, cells, stated[header])
        elif cells.notna().any() or "type" in stated[header]:  # else its type is not known yet
            name = column_name(header, taken, cells)
            parameters[name] = infer_parameter(name, header, cells, stated[header])
    order = {header: position for position, header in enumerate(stated)}

    def position(each: object) -> int:
        return order.get(next(iter(each.aliases), each.name), -1)  # type: ignore[attr-defined]

    return Declarations(
        parameters=tuple(sorted(parameters.values(), key=position)),
        metrics=tuple(sorted(metrics.values(), key=position)),
    )


def _spellings(declarations: Declarations) -> dict[str, str]:
    single = (metric for metric in declarations.metrics if not metric.distribution)
    return {column: column for column in declarations.statistics} | spellings(
        [*single, *declarations.parameters]
    )


def fits(headers: Sequence[str], declarations: Declarations) -> bool:
    """Whether the table has a parameter and a result of these."""
    found = set(map(name_finder(_spellings(declarations)), headers))
    return not found.isdisjoint(declarations.names) and not found.isdisjoint(declarations.statistics)


def remark_rows(frame: pd.DataFrame) -> dict[int, str]:
    """The rows that are no tests, by position: the header again, units below it, a total, a line of text."""
    texts = [position for position, dtype in enumerate(frame.dtypes) if dtype.kind == "O"]
    if len(frame) < 3 or not texts:
        return {}
    words, filled = frame.iloc[:, texts].astype("str"), frame.notna().sum(axis=1)
    found = dict.fromkeys(
        np.flatnonzero(words.eq(list(words.columns)).sum(axis=1) == frame.shape[1]), "the header again"
    )
    first = frame.iloc[0].dropna().astype("str")
    if not first.str.contains(r"\d").any() and first.str.strip("()[]").str.lower().isin(UNITS).mean() >= 0.5:
        found[0] = "a row of units"
    once = words.iloc[:, 0].dropna().drop_duplicates(keep=False)
    for row, word in once.items():
        if row >= len(frame) - 3 and _TOTAL.fullmatch(word):
            found[row] = f"a row named {word!r}, which is no test"
        elif filled[row] == 1 and frame.shape[1] > 2 and " " in word:
            found[row] = "a line of text"
    return {int(row): why for row, why in found.items()}


def read_sweep(
    frame: pd.DataFrame, place: str, declarations: Declarations, options: ImportOptions
) -> UnitRows:
    """A row with no result is a test that did not work. Raises InputError."""
    columns = columns_by_name(frame, _spellings(declarations), "it")
    cells = {
        each.name: category_words(columns[each.name]) if each.is_text else columns[each.name]
        for each in declarations.parameters
        if each.name in columns
    }
    for parameter in declarations.parameters:
        if parameter.name in cells and not parameter.may_be_unset:
            cells[parameter.name] = cells[parameter.name].astype(object).fillna(VENDOR_DEFAULT)
    described, faults = parse_rows(pd.DataFrame(cells, index=frame.index), declarations, "it")
    results, gaps = read_results(columns, declarations, len(frame))
    names = tuple(declarations.statistics)
    for row, position in np.argwhere(np.isinf(results)).tolist():
        gaps.setdefault(row, []).append(f"{names[position]} is infinite, and so no measurement")
        results[row, position] = np.nan
    add_absences(gaps, results, declarations)
    found = UnitRows(table_declarations=declarations, notes=_notes(frame, place, declarations, columns))
    places = [f"{place} row {number}" for number in range(1, len(frame) + 1)]
    faults |= remark_rows(frame)
    if len(frame) > 1:
        blank = np.flatnonzero(pd.DataFrame(columns).isna().all(axis=1))
        faults |= dict.fromkeys(blank.tolist(), "it has neither parameters nor results")
    for row, why in sorted(faults.items()):
        found.leave_out(places[row], why)

    present = [name for name in names if name in columns]
    results = results[:, [names.index(name) for name in present]]
    described["result_id"] = _ids(described, pd.DataFrame(results, columns=present), options)
    described["source"] = place
    workload = options.workload or _only_workload(declarations)
    described[WORKLOAD.name] = described.get(WORKLOAD.name, pd.Series(workload, described.index)).fillna(
        VENDOR_DEFAULT
    )
    if options.duration_sec and "duration_sec" not in described:
        described["duration_sec"] = options.duration_sec
    described = described.drop(index=list(faults))
    found.rows = table_rows(described, tuple(present), results, gaps, places)
    found.declarations = dict.fromkeys(described[WORKLOAD.name].unique(), declarations)
    return found


def _only_workload(declarations: Declarations) -> str:
    chooser = declarations.find_parameter(WORKLOAD.name)
    return str(chooser.default) if chooser and chooser.default else TABLE_WORKLOAD


def _ids(configurations: pd.DataFrame, results: pd.DataFrame, options: ImportOptions) -> list[str]:
    """`<columns>~<values>`; see `matching.match_table`. Identical rows are repeats of a test."""
    count = max(configurations.shape[1], len(",".join(options.parameters).split(",")))  # blank ones too
    layout = hashlib.sha256(repr((count, sorted(results.columns))).encode()).hexdigest()[:4]
    hashes = row_hashes(pd.concat([configurations, results], axis=1))
    repeats = hashes.groupby(hashes).cumcount()
    return [
        f"{layout}~{mark:016x}" + (f"-{repeat + 1}" if repeat else "")
        for mark, repeat in zip(hashes.tolist(), repeats.tolist(), strict=True)
    ]


def _notes(
    frame: pd.DataFrame, place: str, declarations: Declarations, columns: dict[str, pd.Series]
) -> list[str]:
    notes, read = [], {cells.name for cells in columns.values()}
    if ignored := [header for header in frame.columns if header not in read]:
        notes.append(f"Ignored in {place}: {listed(ignored, 40)}")
    if missing := [
        each.name for each in declarations.parameters if each.name not in columns and each.default is None
    ]:
        notes.append(f"{place} has no column {', '.join(missing)}, so its new rows have the default there")
    return notes
