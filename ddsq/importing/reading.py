"""From the files of one unit to rows. Importing and rebuilding both come through here."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd

from ddsq.errors import InputError
from ddsq.importing.dataset_table import NAME_COLUMNS, read_rows
from ddsq.importing.layout import Label
from ddsq.spec.configuration import Test, parse_test
from ddsq.spec.units import PARSERS
from ddsq.store.columns import SETTINGS
from ddsq.store.rows import Outcome, Row, Status, measured_row
from ddsq.tables.files import parse_table, plain_columns
from ddsq.workloads.perftest.measurement import (
    describe_files,
    is_summarised,
    measure_files,
    measure_summarised,
)

EXAMPLE = "600SEC_512B_5PUB_10SUB_REL_MC_0DUR_100LC"


class Reading(NamedTuple):
    rows: list[Row]
    left_out: list[Outcome]
    findings: list[str]


def left_out(place: str, why: object) -> Reading:
    return Reading([], [Outcome(place, Status.LEFT_OUT, str(why))], [])


def read_unit(label: Label, files: Mapping[str, bytes], duration_sec: int | None) -> Reading:
    """Never raises: what cannot be used is left out, with the reason."""
    try:
        if not label.raw:
            return _read_table(label, next(iter(files.values())), duration_sec)
        if not label.test:
            raise InputError(describe_files(files))
        test = _parse_name(label.test, duration_sec)
        return Reading([measured_row(test, measure_files(test, files), label.place, label.repeat)], [], [])
    except InputError as error:
        return left_out(label.place, error)


def _parse_name(name: str, duration_sec: int | None) -> Test:
    test = parse_test(name, duration_sec or 0)
    if not test.duration_sec:
        raise InputError("its name gives no duration; give one with --duration")
    for setting, value in zip(SETTINGS, (*test.configuration, *test[1:3]), strict=True):
        try:
            PARSERS[setting](value)
        except InputError as error:
            raise InputError(f"{setting} in its name: {error}") from None
    return test


def _read_table(label: Label, content: bytes, duration_sec: int | None) -> Reading:
    broken: list[str] = []
    frame = plain_columns(parse_table(content, "it", broken), "it")
    if not is_summarised(frame.columns):
        rows, refused, findings = read_rows(frame, label.place, duration_sec)
        return Reading(
            rows, [Outcome(label.place, Status.LEFT_OUT, why) for why in broken] + refused, findings
        )
    if broken:
        raise InputError(broken[0])
    if column := next((name for name in NAME_COLUMNS if name in frame), None):
        return _read_long_table(frame, column, label.place, duration_sec)
    if not label.test:
        raise InputError(
            f"it summarises one test but has no test name; give one with --test, as in {EXAMPLE}"
        )
    test = _parse_name(label.test, duration_sec)
    return Reading([measured_row(test, measure_summarised(test, frame), label.place, label.repeat)], [], [])


def _read_long_table(frame: pd.DataFrame, column: str, place: str, duration_sec: int | None) -> Reading:
    """The series of many tests, one below another."""
    reading = Reading([], [], [])
    runs = frame.get("run_n", pd.Series(1, frame.index))
    for (name, run), series in frame.groupby([frame[column], runs], sort=False, dropna=False):
        where, number = f"{place}: {name} run {run}", re.search(r"\d+", str(run))
        try:
            test = _parse_name(str(name), duration_sec)
            found = measure_summarised(test, series)
            reading.rows.append(measured_row(test, found, where, int(number[0]) if number else 1))
        except InputError as error:
            reading.left_out.append(Outcome(where, Status.LEFT_OUT, str(error)))
    return reading
