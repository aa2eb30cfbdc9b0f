"""From the files of one unit to rows. Importing and rebuilding both come through here."""

import shlex
from collections.abc import Callable, Mapping

import pandas as pd

from ddsq.errors import InputError
from ddsq.importing import dataset_table, summarised, sweeps
from ddsq.importing.bundles import BundleEntry
from ddsq.importing.column_words import possible_headers
from ddsq.importing.layout import Label
from ddsq.importing.matching import StoredRows
from ddsq.importing.paper_headers import RESULT_HEADERS
from ddsq.importing.raw_output import read_raw_output
from ddsq.importing.rows import ImportOptions, UnitRows
from ddsq.importing.sweep_declarations import declare_table, fits
from ddsq.spec.declarations import Declarations, united
from ddsq.spec.names import plain_word
from ddsq.store.columns import DECLARATIONS, EXCLUDED, TEXT_COLUMNS
from ddsq.store.conversion import has_link
from ddsq.tables.configurations import ignored_columns, listed
from ddsq.tables.files import ParsedTable, parse_table
from ddsq.tables.headers import name_finder, plain_header, spellings
from ddsq.workloads.registry import built_in_workloads

_TEXT = {*TEXT_COLUMNS, EXCLUDED, DECLARATIONS}


def read_unit(
    label: Label, files: Mapping[str, bytes], options: ImportOptions, stored: StoredRows | None = None
) -> UnitRows:
    """What cannot be used is left out, with the reason."""
    try:
        if label.raw:
            return read_raw_output(label, files, options)
        return _read_table(label, next(iter(files.values())), options, stored)
    except InputError as error:
        return UnitRows().leave_out(label.place, error)


def reread(entry: BundleEntry) -> UnitRows:
    """What stored files give today, before their ids and conditions were settled."""
    return read_unit(Label(**entry.label), entry.files, ImportOptions(**entry.options))


def _read_table(label: Label, content: bytes, options: ImportOptions, stored: StoredRows | None) -> UnitRows:
    known = _known_declarations(stored, options)
    if options.declarations is not None:
        return _read_sweep(label, content, Declarations.model_validate(options.declarations), options)
    if options.parameters or options.metrics:
        table = _parse(content, known, possible_headers([*options.parameters, *options.metrics]))
        return _read_new_sweep(label, content, table.frame, known, options, stored)
    table = _parse(content, known, list(dataset_table.SETTINGS.names), _holds_text)
    frame = table.frame
    headers = list(map(plain_header, frame.columns))
    if dataset_table.is_export(list(map(plain_word, frame.columns))):
        frame = _as_exported(frame)
        declared = united(list(dataset_table.export_declarations(frame).values()))
        if any(
            each.is_text and each.name in frame and frame[each.name].dtype != "str"
            for each in declared.parameters
        ):
            frame = _as_exported(_parse(content, declared, [], _holds_text).frame)
        found = dataset_table.read_export(frame, label.place, options)
    elif fits(frame.columns, known):
        return _read_new_sweep(label, content, _parse(content, known, []).frame, known, options, stored)
    elif not RESULT_HEADERS.keys().isdisjoint(headers):
        try:
            found = dataset_table.read_paper_table(frame, label.place, options)
        except dataset_table.MissingColumnsError as error:
            raise InputError(f"{error}. {_how_to_import(frame)}") from None
    elif summarised.is_summarised(headers) and (label.test or _is_mostly_series(headers)):
        if table.broken_lines:
            raise InputError(table.broken_lines[0])
        plain = frame.set_axis(headers, axis=1)
        found = summarised.read_summarised(label, plain.loc[:, ~plain.columns.duplicated()], options)
        if ignored := [
            each
            for each in ignored_columns(plain, dataset_table.SETTINGS)
            if not summarised.is_series_column(each)
        ]:
            found.notes.append(f"Ignored in {label.place}: {listed(ignored)}")
    else:
        raise InputError(
            f"it is neither Perftest's output nor a table like ddsq's own. {_how_to_import(frame)}"
        )
    return _with_remarks(found, table, label.place)


def _holds_text(header: str) -> bool:
    return plain_header(header) in _TEXT


def _as_exported(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.rename(columns=plain_word)


def _is_mostly_series(headers: list[str]) -> bool:
    """As against somebody's sweep that has a column `latency_us`."""
    return (
        all(map(summarised.is_series_column, headers))
        or "experiment_name" in headers
        or "sub_0_mbps" in headers
    )


def _known_declarations(stored: StoredRows | None, options: ImportOptions) -> Declarations:
    """Those of the dataset's earlier tables, or of the workload that the user named."""
    by_workload = stored.declarations if stored else {}
    if not by_workload:
        return Declarations()
    if options.workload in by_workload and options.workload not in built_in_workloads():
        return by_workload[str(options.workload)]
    own = [each for each in by_workload.values() if not has_link(each)]
    programs = [each for workload, each in by_workload.items() if workload not in built_in_workloads()]
    return united(own or (programs if len(programs) == 1 else []))


def _parse(
    content: bytes,
    declarations: Declarations,
    expected: list[str],
    is_text: Callable[[str], bool] | None = None,
) -> ParsedTable:
    category = name_finder(spellings(each for each in declarations.parameters if each.is_text))
    expected = [*expected, *spellings([*declarations.parameters, *declarations.metrics])]
    table = parse_table(
        content, "it", expected, lambda header: bool(category(header) or (is_text and is_text(header)))
    )
    if table.frame.empty:
        raise InputError(table.broken_lines[0] if table.broken_lines else "it has a header but no rows")
    return table


def _read_new_sweep(
    label: Label,
    content: bytes,
    frame: pd.DataFrame,
    known: Declarations,
    options: ImportOptions,
    stored: StoredRows | None,
) -> UnitRows:
    if not (options.parameters or known.parameters) or not (options.metrics or known.metrics):
        raise InputError(f"a table needs both parameters and metrics. {_how_to_import(frame)}")
    earlier = stored.rows if stored else pd.DataFrame()
    declarations = declare_table(frame, options, known, earlier)
    if any(each.is_text and each.name not in known.names for each in declarations.parameters):
        # Read again as text, since `4.10` is not `4.1`.
        declarations = declare_table(_parse(content, declarations, []).frame, options, known, earlier)
    return _read_sweep(label, content, declarations, options)


def _read_sweep(label: Label, content: bytes, declarations: Declarations, options: ImportOptions) -> UnitRows:
    table = _parse(content, declarations, [])
    return _with_remarks(
        sweeps.read_sweep(table.frame, label.place, declarations, options), table, label.place
    )


def _with_remarks(found: UnitRows, table: ParsedTable, place: str) -> UnitRows:
    for why in table.broken_lines:
        found.leave_out(place, why)
    if table.other_sheets:
        found.notes.append(f"Sheets not read in {place}: {listed(table.other_sheets)}")
    return found


def _how_to_import(frame: pd.DataFrame) -> str:
    """The last column is guessed to be a result, and so are those before it that hold fractions."""
    headers = list(map(str, frame.columns))
    if not 2 <= len(headers) <= 40:
        return f"Name its columns with --parameter and --metric; they are {listed(headers, 40)}"
    is_result = [cells.dtype.kind == "f" and (cells % 1 > 0).any() for _, cells in frame.items()]
    first = len(headers) - 1
    while first > 1 and (is_result[first - 1] or (is_result[first - 2] and not is_result[first])):
        first -= 1
    return (
        "Say which columns were varied and which measured, as in:\n"
        f"    --parameter {shlex.join(headers[:first])} --metric {shlex.join(headers[first:])}"
    )
