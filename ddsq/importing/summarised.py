"""AutoPerf's tables of series: one for each test, or the Data-Processor's long one of many tests."""

import hashlib
import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from ddsq.errors import InputError
from ddsq.importing.layout import Label
from ddsq.importing.measured import add_measured, named_test
from ddsq.importing.rows import ImportOptions, UnitRows
from ddsq.spec.standard import SUB_COUNT
from ddsq.spec.statistics import describe
from ddsq.spec.tests import Test, parse_autoperf_name
from ddsq.workloads.perftest.measurement import COLUMNS, Measurement, measure
from ddsq.workloads.perftest.output import ParticipantOutput
from ddsq.workloads.perftest.statistics import without_warm_up

#: AutoPerf's names for `perftest.statistics.SECOND`.
AUTOPERF_SERIES = ("mbps", "samples_per_sec", "lost_samples", "lost_samples_percent", "total_samples")
NAME_COLUMNS = ("test", "test_name", "experiment_name")
_EXAMPLE = "600SEC_512B_5PUB_10SUB_REL_MC_0DUR_100LC"
_SERIES = "|".join(AUTOPERF_SERIES)
#: Its own averages and totals are padded with zeros, and are worked out again.
_KNOWN = re.compile(
    rf"latency_us|sub_\d+_({_SERIES})|avg_({_SERIES})_per_sub|total_({_SERIES})_over_subs|index|run_n|column_1|unnamed_0"
)
_EMPTY = ParticipantOutput(np.empty((1, 0)), remark="is empty")


def is_summarised(headers: Iterable[str]) -> bool:
    return any(re.fullmatch(r"latency_us|avg_mbps_per_sub|sub_\d+_mbps", header) for header in headers)


def is_series_column(header: str) -> bool:
    return bool(_KNOWN.fullmatch(header)) or header in NAME_COLUMNS


def read_summarised(label: Label, frame: pd.DataFrame, options: ImportOptions) -> UnitRows:
    """`frame` has plain headers. Raises InputError."""
    found = UnitRows()
    column = next((name for name in NAME_COLUMNS if name in frame), None)
    if column is None:
        if not label.test:
            raise InputError(
                f"it summarises one test but has no test name; give one with --test, as in {_EXAMPLE}"
            )
        _add_test(found, label, frame, options)
        return found
    runs = frame.get("run_n", pd.Series(1, frame.index))
    for (name, run), series in frame.groupby([frame[column], runs], sort=False, dropna=False):
        place, number = f"{label.place}: {name} run {run}", re.search(r"\d+", str(run))
        try:
            _add_test(
                found, Label(place, str(name), int(number[0]) if number else 1, raw=False), series, options
            )
        except InputError as error:
            found.leave_out(place, error)
    return found


def _add_test(found: UnitRows, label: Label, frame: pd.DataFrame, options: ImportOptions) -> None:
    if not (named_test(str(label.test)).duration_sec or options.duration_sec):
        raise InputError("its name gives no duration; give one with --duration")
    test = parse_autoperf_name(str(label.test), options.duration_sec)
    measurement = _measure(test, frame)
    add_measured(found, test, measurement, [f"{test.name}~{measurement.digest}"], label, options)


def _series(frame: pd.DataFrame, column: str) -> np.ndarray:
    values = frame[column].dropna() if column in frame else pd.Series([], dtype=float)
    numbers = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float)
    if (wrong := ~((numbers >= 0) & (numbers < np.inf))).any():
        raise InputError(f"{column} holds {values.iloc[np.argmax(wrong)]!r}, which is not a measurement")
    return numbers


def _measure(test: Test, frame: pd.DataFrame) -> Measurement:
    subscribers = {}
    for number in sorted({int(match[1]) for column in frame if (match := re.match(r"sub_(\d+)_", column))}):
        columns = [_series(frame, f"sub_{number}_{name}") for name in AUTOPERF_SERIES]
        if seconds := min((len(column) for column in columns if len(column)), default=0):
            padded = [column[:seconds] if len(column) else np.full(seconds, np.nan) for column in columns]
            subscribers[f"sub_{number}"] = ParticipantOutput(np.array(padded))
    wanted = int(test.configuration[SUB_COUNT.name] or 0)
    if len(subscribers) > wanted:
        raise InputError(f"the name gives {wanted} subscribers, but there are rows from {len(subscribers)}")
    latency, average = _series(frame, "latency_us"), _series(frame, "avg_mbps_per_sub")[: test.duration_sec]
    if not len(latency) and not subscribers and not len(average):
        raise InputError("the table holds no measurements")
    publishers = {
        "latency_us": _EMPTY._replace(values=latency[np.newaxis], remark=None) if len(latency) else _EMPTY
    }
    if subscribers or not len(average):
        return measure(test, publishers, subscribers)
    # The long table keeps no subscriber's own columns. Its average is sound, and its total is padded.
    measurement = measure(test, publishers, subscribers, may_be_empty=True)
    described, start = (
        describe(without_warm_up(average)[np.newaxis])[0],
        COLUMNS.index("avg_throughput_mbps_mean"),
    )
    measurement.values[start : start + len(described)] = described
    gaps = [gap for gap in measurement.gaps if not gap.startswith("no throughput")]
    return measurement._replace(
        digest=hashlib.sha256(measurement.digest.encode() + average.tobytes()).hexdigest()[:12],
        gaps=[*gaps, "no totals: the table has average throughput but no subscriber's own columns"],
    )
