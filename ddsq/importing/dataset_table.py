"""Tables with one row for each test that explain themselves: the paper's, AutoPerf's, and ddsq's own export."""

import functools
import hashlib
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from ddsq.errors import InputError
from ddsq.importing.cells import add_absences, read_results, table_rows
from ddsq.importing.measured import PERFTEST_NAME
from ddsq.importing.rows import ImportOptions, UnitRows
from ddsq.importing.summarised import AUTOPERF_SERIES, NAME_COLUMNS
from ddsq.importing.trust import check_table
from ddsq.spec import standard
from ddsq.spec.declarations import Declarations, united
from ddsq.spec.metrics import PERCENTILES, STATISTICS
from ddsq.spec.tests import TestNamer, parse_autoperf_name
from ddsq.store.columns import CONDITIONS, DECLARATIONS, EXCLUDED, TEXT_COLUMNS, TIMING
from ddsq.store.exports import declarations_in
from ddsq.store.upgrades import RELEASED_COLUMNS, released_declarations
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
from ddsq.workloads.perftest.statistics import SECOND

_PAPER = Declarations(parameters=standard.PAPER_PARAMETERS)
_SETTINGS = [*_PAPER.names, *TIMING]
_TIMING = (standard.DURATION_SEC.but(default=None), standard.LATENCY_COUNT.but(default=None))
_DESCRIPTION = {name: name for name in (*TEXT_COLUMNS, "run_sec", EXCLUDED, DECLARATIONS)} | spellings(
    _TIMING
)
#: The result columns as the paper and AutoPerf spell them. Ids rest on these alone.
_FIRST_SPELLINGS = {column: column for column in RELEASED_COLUMNS} | {
    f"{kind}_{theirs}_{ending}_{statistic}": f"{kind}_{ours}_{statistic}"
    for theirs, ours in zip(AUTOPERF_SERIES, SECOND, strict=True)
    for kind, ending in (("avg", "per_sub"), ("total", "over_subs"))
    for statistic in STATISTICS
}
_STATISTIC_WORDS = {
    **dict.fromkeys(("avg", "ave", "average"), "mean"),
    **dict.fromkeys(("sd", "stdev", "stddev"), "std"),
    "median": "50",
    "minimum": "min",
    "maximum": "max",
    **{form.format(each): str(each) for each in PERCENTILES for form in ("p{}", "p{:02}", "{}th")},
}
_RESULT_SPELLINGS = {
    **{
        f"{metric.name}_{word}": metric.column(name)
        for metric in standard.PAPER_METRICS
        for word, name in _STATISTIC_WORDS.items()
    },
    **_FIRST_SPELLINGS,
}


def is_export(headers: Collection[str]) -> bool:
    return {"result_id", "workload", "untrusted"} <= set(headers)


def has_paper_results(plain_headers: Collection[str]) -> bool:
    return not _RESULT_SPELLINGS.keys().isdisjoint(plain_headers)


def export_declarations(frame: pd.DataFrame) -> dict[str, Declarations]:
    return declarations_in(frame.assign(workload=frame["workload"].fillna(PERFTEST_NAME)))


def read_export(frame: pd.DataFrame, place: str, options: ImportOptions) -> UnitRows:
    """`frame` has the headers that ddsq wrote. Raises InputError."""
    found = UnitRows(declarations=export_declarations(frame))
    workloads, places = frame["workload"].fillna(PERFTEST_NAME), _places(frame, place)
    order = dict(zip(places, range(len(places)), strict=True))
    for workload, declarations in found.declarations.items():
        positions = np.flatnonzero(workloads == workload)
        own = (
            frame.iloc[positions].reset_index(drop=True).assign(workload=workload)
            if len(found.declarations) > 1
            else frame
        )
        _add_rows(found, own, declarations, [places[each] for each in positions], place, options)
    found.rows.sort(key=lambda row: order[row.outcome.place])
    _note_ignored(found, frame, united(list(found.declarations.values())), place)
    return found


def read_paper_table(frame: pd.DataFrame, place: str, options: ImportOptions) -> UnitRows:
    """Raises InputError."""
    headers = set(map(plain_header, frame.columns))
    if any(re.fullmatch(r"extrapolated|\w+_mean_(low|high)", header) for header in headers):
        raise InputError("it holds predictions, not measurements")
    frame = _with_named_settings(frame, options.duration_sec)
    declarations = _paper_declarations(frozenset(headers))
    found = UnitRows()
    _add_rows(found, frame, declarations, _places(frame, place), place, options)
    for row in found.rows:
        row.description["workload"] = row.description.get("workload") or options.workload or PERFTEST_NAME
    found.declarations = dict.fromkeys((row.description["workload"] for row in found.rows), declarations)
    _note_ignored(found, frame, declarations, place)
    return found


@functools.lru_cache(maxsize=8)
def _paper_declarations(headers: frozenset[str]) -> Declarations:
    """The paper's, and those of Perftest's others that the table has."""
    parameters = tuple(each for each in PERFTEST.parameters if each.name in headers)
    metrics = tuple(each for each in PERFTEST.metrics if each.name in headers)
    usual = released_declarations()
    if {each.name for each in parameters} <= set(usual.names) and not metrics:
        return usual
    return united([usual, Declarations(parameters=parameters, metrics=metrics)])


def _places(frame: pd.DataFrame, place: str) -> list[str]:
    return [f"{place} row {number}" for number in range(1, len(frame) + 1)]


def _result_spellings(declarations: Declarations) -> dict[str, str]:
    own = {column: column for column in declarations.statistics}
    return {spelling: name for spelling, name in _RESULT_SPELLINGS.items() if name in own} | own


def _note_ignored(found: UnitRows, frame: pd.DataFrame, declarations: Declarations, place: str) -> None:
    find = name_finder(_result_spellings(declarations) | _DESCRIPTION | {name: name for name in NAME_COLUMNS})
    if ignored := [header for header in ignored_columns(frame, declarations) if not find(header)]:
        found.notes.append(f"Ignored in {place}: {listed(ignored, 40)}")


def _with_named_settings(frame: pd.DataFrame, duration_sec: int | None) -> pd.DataFrame:
    """Settings without a column come from the test's name, if there is one."""
    headers = {plain_header(header): header for header in frame.columns}
    column = next((headers[name] for name in NAME_COLUMNS if name in headers), None)
    if not column:
        return frame
    settings = Declarations(parameters=(*_PAPER.parameters, *_TIMING))
    missing = [name for name in _SETTINGS if name not in parse_rows(frame.head(0), settings, "it")[0]]
    known = {}
    for name in frame[column].dropna().unique() if missing else ():
        with suppress(InputError):
            test = parse_autoperf_name(str(name), duration_sec)
            known[name] = (*test.configuration.values(), test.duration_sec, test.latency_count)
    named = pd.DataFrame.from_dict(known, orient="index", columns=_SETTINGS)[missing]
    return pd.concat([frame, named.reindex(frame[column]).set_axis(frame.index)], axis=1) if known else frame


def _add_rows(
    found: UnitRows,
    frame: pd.DataFrame,
    declarations: Declarations,
    places: Sequence[str],
    source: str,
    options: ImportOptions,
) -> None:
    exported = is_export(frame.columns)
    parameters = [each for each in declarations.parameters if each.name not in (*TIMING, *TEXT_COLUMNS)]
    settings, faults = parse_rows(frame, Declarations(parameters=tuple(parameters)), "it")
    if not exported and (missing := [name for name in _PAPER.names if name not in settings]):
        raise MissingColumnsError(f"it has no column {', '.join(missing)}")
    described = pd.concat([_description(frame, faults, source, options), settings], axis=1)
    columns = columns_by_name(frame, _result_spellings(declarations), "it")
    results, gaps = read_results(columns, declarations, len(frame))
    for row in np.flatnonzero(np.isnan(results).all(axis=1)).tolist():
        if gaps.get(row):
            faults.setdefault(row, gaps[row][0])
    for row, why in sorted(faults.items()):
        found.leave_out(places[row], why)
    described = described.drop(index=list(faults))
    if described.empty:
        return
    if not exported:
        add_absences(gaps, results, declarations)
    names, kept = pd.Index(declarations.statistics), results[described.index]
    if names.isin(RELEASED_COLUMNS).sum() == len(RELEASED_COLUMNS) and set(_PAPER.names) <= set(described):
        paper = kept[:, names.get_indexer(RELEASED_COLUMNS)]
        may_be_late = exported or standard.DELIVERED_PERCENTAGE.name in columns
        # An export has been judged as a whole already, and may hold rows from many programs.
        untrusted, findings = check_table(paper, described, "untrusted" not in described, may_be_late)
        earlier = described.get("untrusted", pd.Series("", described.index)).fillna("").tolist()
        described["untrusted"] = [
            " ".join(dict.fromkeys([*old.split(), *new])) for old, new in zip(earlier, untrusted, strict=True)
        ]
        found.findings += findings
        first = set(filter(None, map(_FIRST_SPELLINGS.get, map(plain_header, frame.columns))))
        described["result_id"] = _ids(
            described, np.where(pd.Index(RELEASED_COLUMNS).isin(first), paper, np.nan), kept
        )
    elif described["result_id"].isna().any():
        raise InputError("a row has no result_id; import rows of your own from a table without that column")
    found.rows += table_rows(described, tuple(names), results, gaps, places)


class MissingColumnsError(InputError):
    """A table has results like the paper's, but not its parameters."""


def _description(frame: pd.DataFrame, faults: Faults, source: str, options: ImportOptions) -> pd.DataFrame:
    given = columns_by_name(frame, _DESCRIPTION, "it")
    blank = pd.Series(np.nan, pd.RangeIndex(len(frame)))
    names = [name for name in (*TEXT_COLUMNS, EXCLUDED) if name in given]
    described = {
        name: given[name].astype("str") for name in names if name != "test" or is_export(frame.columns)
    }
    for parameter in _TIMING:
        described[parameter.name] = parse_column(parameter, given.get(parameter.name, blank), faults)
    if options.duration_sec:
        described["duration_sec"] = described["duration_sec"].fillna(options.duration_sec)
    described["source"] = described.get("source", blank.astype("str")).fillna(source)
    described["run_sec"] = pd.to_numeric(given.get("run_sec", blank), errors="coerce")
    return pd.DataFrame(described)


def fingerprints(values: np.ndarray) -> list[str]:
    """Of each row's values, to single precision, so that a spreadsheet's last digits do not count."""
    with np.errstate(over="ignore"):
        single = np.ascontiguousarray(np.nan_to_num(values.astype(np.float32), nan=-1) + 0)
    return [hashlib.sha256(row).hexdigest()[:12] for row in single]


def _ids(described: pd.DataFrame, paper: np.ndarray, results: np.ndarray) -> list[str]:
    """They rest on the paper's columns alone, so that no column which ddsq learns to read can change them."""
    given = described.reindex(columns=["result_id", *CONDITIONS]).astype(object)
    if given["result_id"].notna().all():
        return given["result_id"].tolist()
    settings = described[_SETTINGS].to_numpy(dtype=float, na_value=np.nan)
    marks = fingerprints(np.hstack([settings, paper]))
    for row in np.flatnonzero(
        np.isnan(paper).all(axis=1)
    ).tolist():  # the paper's columns cannot tell these apart
        others: Mapping = described.iloc[row].drop(list(_DESCRIPTION), errors="ignore").to_dict()
        marks[row] = hashlib.sha256(
            repr((marks[row], others, fingerprints(results[[row]]))).encode()
        ).hexdigest()[:12]
    namer, seen, ids = TestNamer(_PAPER), Counter[str](), []
    stated = given.where(given.notna(), None).to_numpy().tolist()
    for (result_id, *conditions), mark, values in zip(
        stated, marks, np.nan_to_num(settings).astype(int).tolist(), strict=True
    ):
        *configuration, duration, count = values
        name = (
            namer.name(dict(zip(_PAPER.names, configuration, strict=True)), duration, count)
            if duration and count
            else "test"
        )
        if any(conditions):
            mark = hashlib.sha256(repr((mark, conditions)).encode()).hexdigest()[:12]
        seen[mark] += 1  # identical rows are repeats of a test
        ids.append(result_id or f"{name}~{mark}" + (f"-{seen[mark]}" if seen[mark] > 1 else ""))
    return ids
