"""Any table of tests, whose parameters and metrics the user names."""

import hashlib
import re

import numpy as np
import pandas as pd

from ddsq.importing.cells import add_absences, read_results, row_places, table_rows
from ddsq.importing.column_words import NamedColumn
from ddsq.importing.inference import category_words
from ddsq.importing.remark_rows import remark_rows
from ddsq.importing.rows import ImportOptions, UnitRows
from ddsq.importing.sweep_declarations import column_spellings, declare_columns
from ddsq.importing.table_matching import row_hashes
from ddsq.spec.declarations import Declarations
from ddsq.spec.parameters import VENDOR_DEFAULT
from ddsq.spec.standard import WORKLOAD
from ddsq.tables.configurations import columns_by_name, listed, parse_rows

#: The workload of a table's results, unless the user names one.
TABLE_WORKLOAD = "table"
_MISTYPED = re.compile(r"is not a number: .[-+]?\d")


def declare_parameters(frame: pd.DataFrame, known: Declarations | None = None) -> Declarations:
    """`known`, widened to admit the values in `frame`. With none, every column is a parameter."""
    frame = frame.set_axis(list(map(str, frame.columns)), axis=1)
    columns = [] if known else [NamedColumn(header, {}) for header in frame.columns]
    return declare_columns(frame, columns, [], known or Declarations(), pd.DataFrame())


def read_sweep(
    frame: pd.DataFrame, place: str, declarations: Declarations, options: ImportOptions
) -> UnitRows:
    """A row with no result is a test that did not work. Raises InputError."""
    columns = columns_by_name(frame, column_spellings(declarations), "it")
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
    places = row_places(place, len(frame))
    for row, found_gaps in gaps.items():  # `timeout` is a test that did not work, but `1,5` is a mistake
        if np.isnan(results[row]).all() and (typos := list(filter(_MISTYPED.search, found_gaps))):
            faults.setdefault(row, typos[0])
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
    """`<columns>~<values>`; see `table_matching.match_table`. Identical rows are repeats of a test."""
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
