"""Each chart of the report."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ddsq.report.analysis import Analysis
from ddsq.report.drawing import (
    GREY,
    INK,
    RED,
    Figure,
    area,
    axis,
    dots,
    figure,
    line,
    numbers,
    parameter_axis,
    tint,
)
from ddsq.report.quantities import LEVELS, QUANTITIES, TITLES, Quantity, described, sample
from ddsq.spec.configuration import PARAMETERS
from ddsq.store.columns import PERCENTILES

#: A chart draws a random sample of this many tests, so that the page stays light at any size.
MOST_DOTS = 800
#: Up to this many, each dot tells its configuration when pointed at.
MOST_LABELLED = 200


def _labels(rows: pd.DataFrame) -> list[str] | None:
    return described(rows) if len(rows) <= MOST_LABELLED else None


def timeline(times: pd.Series, failures: pd.Series) -> Figure:
    """How many results had arrived by each moment."""
    times = times.sort_values()
    shown = np.unique(np.linspace(0, len(times) - 1, 400).round().astype(int))
    failures = failures.sort_values().iloc[:: len(failures) // MOST_DOTS + 1]

    def moments(values: pd.Series) -> list[str]:
        return values.dt.strftime("%Y-%m-%d %H:%M:%S").tolist()

    traces = [
        {**line("results", [], shown + 1, QUANTITIES[0].colour, shape="hv"), "x": moments(times.iloc[shown])},
        {**dots("failed", [], times.searchsorted(failures), RED, symbol="x"), "x": moments(failures)},
    ]
    when = {"title": {"text": "Time (UTC)"}, "type": "date", "automargin": True, "gridcolor": "#e8ecf0"}
    return figure(
        traces, when, axis("Results", [len(times)], log=False), legend=len(failures) > 0, height=220
    )


def coverage(rows: pd.DataFrame, failed: pd.DataFrame, across: str, up: str) -> Figure:
    (left, right), (bottom, top) = (rows[parameter].agg(["min", "max"]) for parameter in (across, up))
    outline = [left, right, right, left, left], [bottom, bottom, top, top, bottom]
    measured, lost = (sample(each.drop_duplicates([across, up]), MOST_DOTS) for each in (rows, failed))
    traces = [
        {**line("boundary", *outline, INK, dash="dash", width=1), "hoverinfo": "skip"},
        dots("measured", measured[across], measured[up], QUANTITIES[0].colour),
        dots("failed", lost[across], lost[up], RED, _labels(lost), symbol="x"),
    ]
    axes = (parameter_axis(parameter, [*rows[parameter], *failed[parameter]]) for parameter in (across, up))
    return figure(traces, next(axes), next(axes), legend=True, height=310)


def effects(
    analysis: Analysis, statistic: str, reference: pd.DataFrame, sweeps: Mapping[str, pd.DataFrame | None]
) -> list[Figure]:
    """One chart for each parameter, all on the same vertical axis."""
    quantity, column = analysis.quantity, analysis.quantity.column(statistic)
    rows = analysis.rows[[*PARAMETERS, column]].dropna()
    shown, ends = sample(rows, MOST_DOTS), [column, f"{column}_low", f"{column}_high"]
    curves = [curve[column] for curve in sweeps.values() if curve is not None]
    up = axis(quantity.label(statistic), np.concatenate([shown[column], *curves]) * quantity.scale)
    floor = 10 ** (up["range"][0] - 1) if "type" in up else 0
    differs = rows[list(PARAMETERS)] != reference.iloc[0]
    charts = []
    for parameter, curve in sweeps.items():
        colour = quantity.colour if curve is None else GREY
        traces = [_measured("all tests", shown, parameter, shown[column] * quantity.scale, colour)]
        if curve is not None:
            alike = sample(rows[~differs.drop(columns=parameter).any(axis=1)], MOST_LABELLED)
            traces += _predicted(
                parameter, curve[parameter], curve[ends].to_numpy() * quantity.scale, floor, quantity
            )
            traces.append(_measured("comparable", alike, parameter, alike[column] * quantity.scale, INK))
        charts.append(figure(traces, parameter_axis(parameter, rows[parameter]), up))
    return charts


def _measured(name: str, rows: pd.DataFrame, parameter: str, values: pd.Series, colour: str) -> Figure:
    spread = np.random.default_rng(0).uniform(-0.25, 0.25, len(rows)) * (parameter in LEVELS)
    return dots(name, rows[parameter] + spread.round(2), values, colour, _labels(rows))


def _predicted(
    parameter: str, x: pd.Series, ends: np.ndarray, floor: float, quantity: Quantity
) -> list[Figure]:
    value, low, high = np.maximum(ends, floor).T
    if parameter not in LEVELS:
        band = area("90% interval", [*x, *x[::-1]], [*low, *high[::-1]], quantity.colour)
        return [band, line("predicted", x, value, quantity.colour, width=2.5)]
    traces = []
    for level, middle, bottom, top in zip(x, value, low, high, strict=True):
        left, right = level - 0.33, level + 0.33
        traces.append(
            area("90% interval", [left, right, right, left], [bottom, bottom, top, top], quantity.colour)
        )
        traces.append(line("predicted", [left, right], [middle, middle], quantity.colour, width=2.5))
    return traces


def influence_bars(factors: Mapping[str, float], quantity: Quantity) -> Figure:
    ranked = sorted(factors, key=factors.__getitem__)
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [TITLES[parameter].partition(" (")[0] for parameter in ranked],
        "x": numbers([factors[parameter] - 1 for parameter in ranked]),
        "base": 1,
        "text": [f"×{factors[parameter]:,.2f}" for parameter in ranked],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "marker": {"color": tint(quantity.colour, 0.85)},
    }
    top = max(2, *factors.values()) ** 1.15
    across = axis(f"Typical factor on {quantity.title.lower()}", [1, top], log=True)
    upright = {"automargin": True, "ticksuffix": " "}
    return figure([bars], {**across, "range": [0, np.log10(top)]}, upright, height=90 + 28 * len(ranked))


def scatter(analysis: Analysis, held_out: pd.DataFrame, statistic: str) -> Figure:
    quantity, column = analysis.quantity, analysis.quantity.column(statistic)
    rows = sample(analysis.rows.loc[held_out.index, [*PARAMETERS, column]].dropna(), MOST_DOTS)
    measured, predicted, low, high = (
        values * quantity.scale
        for values in (
            rows[column],
            *(held_out.loc[rows.index, column + end] for end in ("", "_low", "_high")),
        )
    )
    both = np.concatenate([measured, predicted])
    across = axis(f"Measured: {quantity.label(statistic)}", both)
    ends = np.power(10, across["range"]) if "type" in across else across["range"]
    points = dots("tests", measured, predicted, quantity.colour, _labels(rows))
    if len(rows) <= 60:
        bars = {"array": numbers(high - predicted), "arrayminus": numbers(predicted - low)}
        points["error_y"] = {**bars, "color": tint(quantity.colour, 0.3), "thickness": 1, "width": 0}
    traces = [{**line("exact", ends, ends, INK, dash="dash", width=1), "hoverinfo": "skip"}, points]
    return figure(traces, across, axis(f"Predicted ({quantity.unit})", both), height=320)


def distribution(quantity: Quantity, measured: pd.Series, predicted: pd.Series) -> Figure:
    shares = [share for share in PERCENTILES if quantity.column(str(share)) in predicted]
    actual, value, low, high = (
        row[[quantity.column(f"{share}{end}") for share in shares]].to_numpy(float) * quantity.scale
        for row, end in ((measured, ""), (predicted, ""), (predicted, "_low"), (predicted, "_high"))
    )
    across = axis(
        f"{quantity.title} ({quantity.unit})", np.concatenate([actual, value, low[len(low) // 2 :], high])
    )
    low = np.maximum(low, 10 ** (across["range"][0] - 1) if "type" in across else 0)
    traces = [
        area("90% interval", [*low, *high[::-1]], shares + shares[::-1], quantity.colour),
        line("predicted", value, shares, quantity.colour),
        {**line("measured", actual, shares, INK, width=1.5), "mode": "lines+markers", "marker": {"size": 4}},
    ]
    return figure(traces, across, {**axis("Share at or below (%)", [100], log=False), "range": [0, 102]})
