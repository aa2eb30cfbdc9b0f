"""The numbers of the page's charts, which templates/chart.html draws."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from ddsq.queue.page.listing import describe_settings
from ddsq.queue.page.results import CampaignResults
from ddsq.queue.page.scales import PlotScale
from ddsq.report.axes import metric_axis, number_axis, parameter_axis
from ddsq.spec.metrics import Metric, Statistic
from ddsq.spec.parameters import Parameter
from ddsq.spec.units import format_quantity
from ddsq.workloads.base import Series

MOST_DOTS, NEWEST_DOTS, COLOURS = 500, 50, 6
#: The place of what has no finite value, above the plot.
OFF_SCALE = 112


class Dot(NamedTuple):
    x: float
    y: float
    label: str
    style: str = ""  #: its CSS classes
    test: str = ""  #: the id of the test that it leads to


@dataclass
class PageChart:
    x: PlotScale
    y: PlotScale
    dots: list[Dot] = field(default_factory=list)
    off_scale: list[str] = field(default_factory=list)  #: what the dots above the plot stand for
    legend: dict[str, str] = field(default_factory=dict)  #: the style of each entry
    bounds: list[tuple[float, str]] = field(default_factory=list)  #: the place and text of each requirement
    joined: bool = False
    caption: str = ""


def results_chart(
    results: CampaignResults, statistic: Statistic, across: Parameter | None
) -> PageChart | None:
    """A dot for each test, against a parameter or else in the order of measuring."""
    included = np.flatnonzero(results.outcomes != "excluded")
    if not len(included):
        return None
    positions = _thinned(included)
    rows, outcomes = results.rows.iloc[positions], results.outcomes.iloc[positions].tolist()
    values = rows[statistic.column].to_numpy(float)
    bounds = {
        each.text: each.threshold for each in results.campaign.requirements if each.column == statistic.column
    }
    thresholds = list(bounds.values())
    y = PlotScale(metric_axis(statistic.title, statistic.metric, values[np.isfinite(values)], thresholds))
    if across:
        along = rows[across.name]
        x = PlotScale(parameter_axis(across, along))
    else:
        along = pd.Series(positions + 1)
        x = PlotScale(number_axis("test, in order", "", along.to_numpy(), whole=True))
    chart = PageChart(x, y, bounds=list(zip(y.place(thresholds), bounds, strict=True)))
    groups = _groups(results, across, rows, outcomes)
    best = {test.id for test in results.tuning.tuned} if results.tuning else set()
    off_scale = set()
    for row, at, height, value, outcome, (group, style) in zip(
        rows.to_dict("records"), x.place(along), _heights(y, values), values, outcomes, groups, strict=True
    ):
        shown = "no value" if math.isnan(value) else statistic.metric.format(value)
        label = f"{statistic.title} {shown}" if outcome != "failed" else "failed"
        if outcome not in ("done", "failed"):
            label += f" ({outcome})"
        if not math.isfinite(value):
            off_scale.add("failed" if outcome == "failed" else shown)
        chart.legend[group] = style
        if row["result_id"] in best:
            style += " best"
            chart.legend["best"] = "best"
        label += f": {describe_settings(results, row)}"
        chart.dots.append(Dot(at, height, label, style, row["result_id"]))
    chart.off_scale = sorted(off_scale)
    if len(positions) < len(included):
        chart.caption = (
            f"{len(positions):,} of {len(included):,} tests: the newest, and the rest evenly spread."
        )
    return chart


def _thinned(positions: np.ndarray) -> np.ndarray:
    """Always the same ones for a while, so that dots do not jump as results arrive. An odd step suits a grid."""
    if len(positions) <= MOST_DOTS:
        return positions
    step = 2 ** math.ceil(math.log2(len(positions) / (MOST_DOTS - NEWEST_DOTS))) + 1
    return np.union1d(positions[::step], positions[-NEWEST_DOTS:])


def _heights(y: PlotScale, values: np.ndarray) -> list[float]:
    return list(np.where(np.isfinite(values), y.place(values), OFF_SCALE).tolist())


def _groups(
    results: CampaignResults, across: Parameter | None, rows: pd.DataFrame, outcomes: list[str]
) -> list[tuple[str, str]]:
    """Each dot's entry in the legend, and its style: by outcome or, with no requirements, by another parameter."""
    groups = [(outcome, outcome) for outcome in outcomes]
    others = (
        each
        for each in results.varied
        if each != across and 1 < rows[each.name].nunique(dropna=False) <= COLOURS
    )
    if not (parameter := next(others, None)):
        return groups
    column = rows[parameter.name]
    words = [parameter.format(value) for value in column.drop_duplicates().sort_values(na_position="first")]
    for position, value in enumerate(column):
        if outcomes[position] == "done":
            word = parameter.format(value)
            groups[position] = f"{parameter.title}: {word}", f"colour-{words.index(word)}"
    return groups


def series_chart(series: Series) -> PageChart:
    """A long series keeps the least and the greatest value of each stretch, so that no spike is lost."""
    values = np.asarray(series.values, float)
    timed = series.seconds is not None
    along = np.asarray(series.seconds, float) if timed else np.arange(1.0, len(values) + 1)
    along, values = along[~np.isnan(values)], values[~np.isnan(values)]
    caption = ""
    if len(values) > MOST_DOTS:
        caption = f"The extremes of {len(values):,} values."
        stretches = np.array_split(np.arange(len(values)), MOST_DOTS // 2)
        kept = np.unique([each[pick(values[each])] for each in stretches for pick in (np.argmin, np.argmax)])
        along, values = along[kept], values[kept]
    metric = Metric(name="series", unit=series.unit)
    x = PlotScale(number_axis("time", "s", along) if timed else number_axis("sample", "", along, whole=True))
    y = PlotScale(metric_axis(series.label, metric, values[np.isfinite(values)]))
    chart = PageChart(x, y, joined=True, caption=caption)
    for at, height, moment, value in zip(x.place(along), _heights(y, values), along, values, strict=True):
        when = format_quantity(moment, "s") if timed else f"sample {moment:,.0f}"
        chart.dots.append(Dot(at, height, f"{series.label} {metric.format(value)} at {when}"))
    if np.isinf(values).any():
        chart.off_scale = [metric.format(math.inf)]
    return chart
