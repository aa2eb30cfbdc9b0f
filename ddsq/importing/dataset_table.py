"""Tables with one row for each test: the paper's, AutoPerf's, and ddsq's own export."""

import hashlib
import re
from collections import Counter, defaultdict
from contextlib import suppress

import numpy as np
import pandas as pd

from ddsq.errors import InputError
from ddsq.importing.trust import check_table
from ddsq.spec.configuration import PARAMETERS, parse_test
from ddsq.store.columns import CONDITIONS, METRICS, PER_SUBSCRIBER, RESULT_COLUMNS, SETTINGS, STATISTICS
from ddsq.store.rows import Outcome, Row, Status
from ddsq.store.schema import TEXT_COLUMNS, name_tests
from ddsq.tables.files import parse_configurations, parse_setting
from ddsq.workloads.perftest.measurement import AUTOPERF_SERIES

NAME_COLUMNS = ("test", "test_name", "experiment_name")
_FROM_AUTOPERF = {
    f"{kind}_{theirs}_{ending}_{statistic}": f"{kind}_{ours}_{statistic}"
    for theirs, ours in zip(AUTOPERF_SERIES, PER_SUBSCRIBER, strict=False)
    for kind, ending in (("avg", "per_sub"), ("total", "over_subs"))
    for statistic in STATISTICS
}


def fingerprints(settings: np.ndarray, results: np.ndarray) -> list[str]:
    """Of each row's values, to single precision, so that a spreadsheet's last digits do not count."""
    with np.errstate(over="ignore"):
        values = np.hstack([settings, results]).astype(np.float32)
    values = np.ascontiguousarray(np.nan_to_num(values, nan=-1) + 0)
    return [hashlib.sha256(row).hexdigest()[:12] for row in values]


def read_rows(
    frame: pd.DataFrame, place: str, duration_sec: int | None
) -> tuple[list[Row], list[Outcome], list[str]]:
    """The rows that can be used, those that cannot, and what the trust checks found.

    `frame` has plain headers. Raises InputError if it is no table of results.
    """
    frame = _with_named_settings(frame.rename(columns=_FROM_AUTOPERF), duration_sec)
    if frame.columns.intersection(RESULT_COLUMNS).empty:
        raise InputError("it is not Perftest output, and has no column of results such as latency_us_mean")
    if any(re.fullmatch(r"extrapolated|\w+_mean_(low|high)", column) for column in frame):
        raise InputError("it holds predictions, not measurements")
    if frame.empty:
        raise InputError("it has a header but no rows")
    faults: dict[int, str] = {}
    settings = parse_configurations(frame, "it", faults)
    for setting in SETTINGS[len(PARAMETERS) :]:
        given = frame.get(setting, pd.Series([])).dropna()
        settings[setting] = pd.Series(
            parse_setting(given, setting, "it", faults=faults), given.index, "Int64"
        )
    if duration_sec:
        settings["duration_sec"] = settings["duration_sec"].fillna(duration_sec)
    results, gaps = _results(frame)
    for row in np.flatnonzero(np.isnan(results).all(axis=1)).tolist():
        faults.setdefault(row, gaps[row][0] if gaps[row] else "it has no results")
    good = ~frame.index.isin(faults)
    left_out = [
        Outcome(f"{place} row {row + 1}", Status.LEFT_OUT, why) for row, why in sorted(faults.items())
    ]
    if not good.any():
        return [], left_out, []
    described, findings = _describe(frame[good], settings[good], results[good], place)
    rows = []
    for row, description in zip(described.index, described.to_dict("records"), strict=True):
        status = Status.IN_PART if gaps[row] else Status.TAKEN
        rows.append(
            Row(
                description, results[row], Outcome(f"{place} row {row + 1}", status, "; ".join(gaps[row][:3]))
            )
        )
    return rows, left_out, findings


def _with_named_settings(frame: pd.DataFrame, duration_sec: int | None) -> pd.DataFrame:
    """Settings without a column come from the test's name, if there is one."""
    column = next((name for name in NAME_COLUMNS if name in frame), None)
    missing = [setting for setting in SETTINGS if not any(name.startswith(setting) for name in frame)]
    if not column or not missing:
        return frame
    known = {}
    for name in frame[column].dropna().unique():
        with suppress(InputError):
            test = parse_test(str(name), duration_sec)
            known[name] = (*test.configuration, test.duration_sec, test.latency_count)
    named = pd.DataFrame.from_dict(known, orient="index", columns=SETTINGS)[missing]
    return pd.concat([frame, named.reindex(frame[column]).set_axis(frame.index)], axis=1) if known else frame


def _results(frame: pd.DataFrame) -> tuple[np.ndarray, dict[int, list[str]]]:
    """RESULT_COLUMNS, and what each row lacks that others have."""
    results, gaps = np.full((len(frame), len(RESULT_COLUMNS)), np.nan), defaultdict(list)
    for position, column in enumerate(RESULT_COLUMNS):
        if column not in frame:
            continue
        cells = frame[column]
        if cells.dtype.kind not in "iuf":
            numbers = pd.to_numeric(cells.astype("str"), errors="coerce")
            for row, cell in cells[numbers.isna() & cells.notna()].items():
                gaps[row].append(f"{column} is not a number: {str(cell)[:30]!r}")
            cells = numbers
        results[:, position] = cells.to_numpy(dtype=float, na_value=np.nan)
    absent = np.isnan(results.reshape(len(frame), len(METRICS), -1)).all(axis=2)
    for row, metric in np.argwhere(absent & ~absent.all(axis=0)).tolist():
        gaps[row].append(f"no {METRICS[metric]}")
    return results, gaps


def _describe(
    frame: pd.DataFrame, settings: pd.DataFrame, results: np.ndarray, place: str
) -> tuple[pd.DataFrame, list[str]]:
    text = frame.reindex(columns=TEXT_COLUMNS).astype("str").astype(object)
    text = text.where(text.notna(), None)
    # An export has been judged as a whole already, and may hold rows from many programs.
    untrusted, findings = check_table(results, settings, whole="untrusted" not in frame)
    text["untrusted"] = [
        " ".join(metric for metric, flag in zip(METRICS, flags, strict=True) if flag or metric in earlier)
        for flags, earlier in zip(untrusted.tolist(), text["untrusted"].fillna("").str.split(), strict=True)
    ]
    text["test"] = names = name_tests(settings)
    text["source"] = text["source"].fillna(place)
    seen, ids = Counter[str](), []
    prints = fingerprints(settings.to_numpy(dtype=float, na_value=np.nan), results)
    for given, name, mark, *conditions in zip(
        text["result_id"], names, prints, *(text[column] for column in CONDITIONS), strict=True
    ):
        if any(conditions):
            mark = hashlib.sha256(repr((mark, conditions)).encode()).hexdigest()[:12]
        seen[mark] += 1  # identical rows are repeats of a test
        ids.append(given or f"{name or 'test'}~{mark}" + (f"-{seen[mark]}" if seen[mark] > 1 else ""))
    text["result_id"] = ids
    seconds = pd.to_numeric(frame.get("run_sec", pd.Series(np.nan, frame.index)), errors="coerce")
    return pd.concat([text, settings, seconds.rename("run_sec")], axis=1), findings
