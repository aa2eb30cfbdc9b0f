"""How `show` prints a test."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ddsq.cli.output import print_table
from ddsq.spec.parameters import Role, is_unset
from ddsq.spec.standard import SUB_COUNT
from ddsq.spec.units import counted, format_number, format_quantity
from ddsq.workloads.base import Series

if TYPE_CHECKING:
    from ddsq.importing.details import Details

_BARS = "▁▂▃▄▅▆▇█"
_WIDTH = 40
_STATISTICS = {"mean": "Mean", "min": "Min", "50": "Median", "99": "p99", "max": "Max"}


def print_tests(listed: pd.DataFrame) -> None:
    listed = listed.dropna(axis=1, how="all")
    cells = ([_cell(value) for value in row] for row in listed.itertuples(index=False))
    print_table(list(listed.columns), cells)


def _cell(value: object) -> str:
    if is_unset(value):
        return ""
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def as_record(details: "Details") -> dict[str, Any]:
    """JSON has no infinity, so a message that never came is the text `inf`."""

    def numbers(values: Any) -> list[float | str]:
        return ["inf" if value == np.inf else value for value in np.asarray(values, float).tolist()]

    record = details._asdict()
    del record["declarations"]
    record["results"] = dict(zip(details.results, numbers(list(details.results.values())), strict=True))
    record["series"] = [
        each._asdict()
        | {"seconds": None if each.seconds is None else numbers(each.seconds), "values": numbers(each.values)}
        for each in details.series
    ]
    return record


def print_details(name: str, details: "Details") -> None:
    print(f"{details.id} in {name}")
    print(_circumstances(details))
    if details.failure is not None:
        print(f"Failed: {details.failure}; `ddsq logs {name} {details.id}` has its output")
    elif not details.results:
        print("It gave no result")
    if details.excluded:
        print(f"Excluded: {details.excluded}")
    _print_settings(details)
    _print_results(details)
    if details.series:
        print_table(
            ("Series", "Over time (the highest of each span)", "Lowest", "Highest", "Span"),
            map(_drawn, details.series),
        )
    elif details.results:
        print("The store has no series of it")
    for line in details.notes:
        print(f"Note: {line}")
    if details.repeats:
        print(f"Repeats: {', '.join(details.repeats)}")


def _circumstances(details: "Details") -> str:
    known = details.circumstances
    words = [f"{details.settings.get('workload') or ''} {known.get('workload_version', '')}".strip()]
    words.append(f"testbed {known['testbed']}")
    if "duration_sec" in known:
        words.append(format_quantity(known["duration_sec"], "s"))
    if "measured_at" in known:
        words.append(f"started {known['measured_at']}")
    if known.get("source", "run") != "run":
        words.append(f"imported from {known['source']}")
    return ", ".join(filter(None, words))


def _print_settings(details: "Details") -> None:
    """The load in full, and of the rest what is not the default."""
    changed = details.declarations.changes(details.settings)
    rows, hidden = [], 0
    for parameter in details.declarations.parameters:
        if parameter.role is Role.LOAD or parameter.name in changed:
            rows.append((parameter.name, parameter.format(details.settings[parameter.name])))
        elif parameter.name != "workload":
            hidden += 1
    if hidden:
        rows.append((f"{hidden} more", "at their defaults; --json lists them"))
    print_table(("Parameter", "Value"), rows)


def _print_results(details: "Details") -> None:
    distributions, singles = [], []
    for metric in details.declarations.metrics:
        if details.results.keys().isdisjoint(metric.columns):
            continue
        if metric.summed and details.settings.get(SUB_COUNT.name) == 1:
            continue  # the same as the average
        title = f"{metric.name} (not trusted)" if metric.name in details.untrusted else metric.name
        if metric.distribution:
            values = (details.results.get(metric.column(statistic)) for statistic in _STATISTICS)
            distributions.append((title, *map(metric.format, values)))
        else:
            singles.append((title, metric.format(details.results[metric.name])))
    if distributions:
        print_table(("Result", *_STATISTICS.values()), distributions)
    if singles:
        print_table(("Result", "Value"), singles)


def _drawn(series: Series) -> tuple[str, ...]:
    """A span with no value is blank, and one with a message that never came is `x`."""
    values = np.asarray(series.values, float)
    times = (
        np.arange(len(values), dtype=float) if series.seconds is None else np.asarray(series.seconds, float)
    )
    finite = values[np.isfinite(values)]
    if not len(finite):
        return series.label, "", "-", "-", ""
    width = min(_WIDTH, len(values))
    spans = np.minimum(((times - times.min()) / (np.ptp(times) or 1) * width).astype(int), width - 1)
    highest = np.full(width, np.nan)
    np.fmax.at(highest, spans, values)
    low, high = min(finite.min(), 0), finite.max()
    bars = "".join(_bar((value - low) / (high - low or 1)) for value in highest)
    extremes = (format_quantity(value, series.unit) for value in (finite.min(), high))
    return series.label, bars, *extremes, _span(series)


def _span(series: Series) -> str:
    if series.seconds is None:
        return counted(len(series.values), "value")
    return f"{format_number(np.min(series.seconds))} to {format_number(np.max(series.seconds))} s"


def _bar(share: float) -> str:
    if np.isnan(share):
        return " "
    if np.isinf(share):
        return "x"
    return _BARS[round(share * (len(_BARS) - 1))]
