"""Tables with one row for each test that explain themselves: the paper's, AutoPerf's, and ddsq's own export."""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from ddsq.errors import InputError
from ddsq.importing.cells import add_absences, read_results, row_places, table_rows
from ddsq.importing.measured import PERFTEST_NAME
from ddsq.importing.paper_headers import ORIGINAL_HEADERS, result_spellings
from ddsq.importing.paper_ids import paper_ids
from ddsq.importing.remark_rows import remark_rows
from ddsq.importing.rows import ImportOptions, UnitRows
from ddsq.importing.summarised import NAME_COLUMNS
from ddsq.importing.trust import check_table
from ddsq.spec.declarations import Declarations, united
from ddsq.spec.standard import DELIVERED_PERCENTAGE, DURATION_SEC, LATENCY_COUNT, PAPER_PARAMETERS
from ddsq.spec.tests import parse_autoperf_name
from ddsq.store.columns import DECLARATIONS, DESCRIPTION, EXCLUDED, TEXT_COLUMNS
from ddsq.store.exports import declarations_in
from ddsq.store.upgrades import released_declarations
from ddsq.tables.configurations import (
    Faults,
    columns_by_name,
    ignored_columns,
    listed,
    parse_column,
    parse_rows,
)
from ddsq.tables.headers import name_finder, plain_header, spellings
from ddsq.workloads.perftest.declarations import PERFTEST
from ddsq.workloads.perftest.statistics import PAPER_COLUMNS

_PAPER_NAMES = [parameter.name for parameter in PAPER_PARAMETERS]
_TIMING = (DURATION_SEC.but(default=None), LATENCY_COUNT.but(default=None))
#: What a test's name spells out.
SETTINGS = Declarations(parameters=(*PAPER_PARAMETERS, *_TIMING))
_OWN_HEADERS = {name: name for name in (*DESCRIPTION, EXCLUDED, DECLARATIONS)}


class MissingColumnsError(InputError):
    """A table has results like the paper's, but not its parameters."""


def is_export(headers: Collection[str]) -> bool:
    return {"result_id", "workload", "untrusted"} <= set(headers)


def export_declarations(frame: pd.DataFrame) -> dict[str, Declarations]:
    named = frame["workload"].notna()
    return declarations_in(frame if named.all() else frame.fillna({"workload": PERFTEST_NAME}))


def read_export(frame: pd.DataFrame, place: str, options: ImportOptions) -> UnitRows:
    """`frame` has the headers that ddsq wrote. Raises InputError."""
    places, remarks = row_places(place, len(frame)), remark_rows(frame)
    found = UnitRows(declarations=export_declarations(frame.drop(index=list(remarks))))
    for row, why in remarks.items():
        found.leave_out(places[row], why)
    workloads = frame["workload"].fillna(PERFTEST_NAME).mask(frame.index.isin(list(remarks)))
    for workload, declarations in found.declarations.items():
        positions = np.flatnonzero(workloads == workload)
        own = frame.iloc[positions].reset_index(drop=True)
        described, faults = _describe(own, declarations, _OWN_HEADERS, place, options)
        described["workload"] = workload
        _add_rows(found, own, declarations, described, faults, [places[each] for each in positions])
    order = dict(zip(places, range(len(places)), strict=True))
    found.rows.sort(key=lambda row: order[row.outcome.place])
    _note_ignored(found, frame, united(list(found.declarations.values())), place)
    return found


def read_paper_table(frame: pd.DataFrame, place: str, options: ImportOptions) -> UnitRows:
    """It may also have columns for what else Perftest declares, such as `rate_hz`. Raises InputError."""
    headers = set(map(plain_header, frame.columns))
    if any(re.fullmatch(r"extrapolated|\w+_mean_(low|high)", header) for header in headers):
        raise InputError("it holds predictions, not measurements")
    frame = _with_named_settings(frame, options.duration_sec)
    others = Declarations(
        parameters=tuple(each for each in PERFTEST.parameters if each.name in headers - set(_PAPER_NAMES)),
        metrics=tuple(each for each in PERFTEST.metrics if each.name in headers),
    )
    declarations = united([released_declarations(), others])
    described, faults = _describe(frame, declarations, _OWN_HEADERS | spellings(_TIMING), place, options)
    if missing := [name for name in _PAPER_NAMES if name not in described]:
        raise MissingColumnsError(f"it has no column {', '.join(missing)}")
    found = UnitRows()
    described = described.drop(columns="test", errors="ignore")  # the store names each in its own spelling
    _add_rows(found, frame, declarations, described, faults, row_places(place, len(frame)))
    for row in found.rows:
        row.description["workload"] = row.description.get("workload") or options.workload or PERFTEST_NAME
        found.declarations[row.description["workload"]] = declarations
    _note_ignored(found, frame, declarations, place)
    return found


def _note_ignored(found: UnitRows, frame: pd.DataFrame, declarations: Declarations, place: str) -> None:
    names = {name: name for name in NAME_COLUMNS}
    find = name_finder(result_spellings(declarations) | _OWN_HEADERS | spellings(_TIMING) | names)
    if ignored := [header for header in ignored_columns(frame, declarations) if not find(header)]:
        found.notes.append(f"Ignored in {place}: {listed(ignored, 40)}")


def _with_named_settings(frame: pd.DataFrame, duration_sec: int | None) -> pd.DataFrame:
    """Settings without a column come from the test's name, if there is one."""
    headers = {plain_header(header): header for header in frame.columns}
    column = next((headers[name] for name in NAME_COLUMNS if name in headers), None)
    if not column:
        return frame
    present, _ = parse_rows(frame.head(0), SETTINGS, "it")
    missing = [name for name in SETTINGS.names if name not in present]
    known = {}
    for name in frame[column].dropna().unique() if missing else ():
        with suppress(InputError):
            test = parse_autoperf_name(str(name), duration_sec)
            known[name] = (*test.configuration.values(), test.duration_sec, test.latency_count)
    named = pd.DataFrame.from_dict(known, orient="index", columns=SETTINGS.names)[missing]
    return pd.concat([frame, named.reindex(frame[column]).set_axis(frame.index)], axis=1) if known else frame


def _describe(
    frame: pd.DataFrame,
    declarations: Declarations,
    headers: dict[str, str],
    source: str,
    options: ImportOptions,
) -> tuple[pd.DataFrame, Faults]:
    """All of each row but its results."""
    parameters = tuple(each for each in declarations.parameters if each.name not in DESCRIPTION)
    settings, faults = parse_rows(frame, Declarations(parameters=parameters), "it")
    given, blank = columns_by_name(frame, headers, "it"), pd.Series(np.nan, settings.index)
    described = {name: given[name].astype("str") for name in (*TEXT_COLUMNS, EXCLUDED) if name in given}
    for parameter in _TIMING:
        described[parameter.name] = parse_column(parameter, given.get(parameter.name, blank), faults)
    if options.duration_sec:
        described["duration_sec"] = described["duration_sec"].fillna(options.duration_sec)
    described["source"] = described.get("source", blank.astype("str")).fillna(source)
    described["run_sec"] = pd.to_numeric(given.get("run_sec", blank), errors="coerce")
    return pd.concat([pd.DataFrame(described), settings], axis=1), faults


def _add_rows(
    found: UnitRows,
    frame: pd.DataFrame,
    declarations: Declarations,
    described: pd.DataFrame,
    faults: Faults,
    places: Sequence[str],
) -> None:
    columns = columns_by_name(frame, result_spellings(declarations), "it")
    results, gaps = read_results(columns, declarations, len(frame))
    for row in np.flatnonzero(np.isnan(results).all(axis=1)).tolist():
        if gaps.get(row):
            faults.setdefault(row, gaps[row][0])
    for row, why in sorted(faults.items()):
        found.leave_out(places[row], why)
    described = described.drop(index=list(faults))
    if described.empty:
        return
    if not is_export(frame.columns):
        add_absences(gaps, results, declarations)
    kept = pd.DataFrame(results[described.index], described.index, list(declarations.statistics))
    if set(PAPER_COLUMNS) <= set(kept) and set(_PAPER_NAMES) <= set(described):
        paper = kept[list(PAPER_COLUMNS)]
        may_be_late = is_export(frame.columns) or DELIVERED_PERCENTAGE.name in columns
        found.findings += _mark_untrusted(described, paper.to_numpy(), may_be_late)
        original = paper.columns.isin([ORIGINAL_HEADERS.get(plain_header(each)) for each in frame.columns])
        others = pd.concat([described.drop(columns=list(_OWN_HEADERS), errors="ignore"), kept], axis=1)
        described["result_id"] = paper_ids(described, np.where(original, paper, np.nan), others)
    elif described["result_id"].isna().any():
        raise InputError("a row has no result_id; import rows of your own from a table without that column")
    found.rows += table_rows(described, tuple(kept.columns), results, gaps, places)


def _mark_untrusted(described: pd.DataFrame, paper: np.ndarray, may_be_late: bool) -> list[str]:
    """An export has been judged as a whole already, and may hold rows from many programs."""
    untrusted, findings = check_table(paper, described, "untrusted" not in described, may_be_late)
    earlier = described.get("untrusted", pd.Series("", described.index)).fillna("").tolist()
    described["untrusted"] = [
        " ".join(dict.fromkeys([*old.split(), *new])) for old, new in zip(earlier, untrusted, strict=True)
    ]
    return findings
