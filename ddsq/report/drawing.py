"""The pieces of a Plotly figure, as plain data. Only numbers and ddsq's own words go into one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ddsq.report.quantities import LEVELS, TITLES, figures

Figure = dict[str, Any]
INK, GREY, RED = "#1d2733", "#8a96a3", "#c8372d"
#: Values that span less than this factor read better on a linear axis.
LOG_FROM = 8


def numbers(values: Any) -> list[float | None]:
    """Rounded, to keep the page small."""
    return [
        float(f"{each:.6g}") if math.isfinite(each) else None for each in np.asarray(values, float).tolist()
    ]


def tint(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def axis(title: str, values: Any, log: bool | None = None) -> dict[str, Any]:
    """Logarithmic where the values call for it, and then ticked at round numbers written in full."""
    values = np.asarray(values, float)
    positive = values[np.isfinite(values) & (values > 0)]
    drawn = {
        "title": {"text": title, "standoff": 8},
        "automargin": True,
        "gridcolor": "#e8ecf0",
        "zeroline": False,
    }
    if not len(positive) or not (positive.max() >= LOG_FROM * positive.min() if log is None else log):
        top = 1.08 * positive.max() if len(positive) else 1
        return {**drawn, "range": [-0.02 * top, top], "tickformat": ",~r"}
    low, high = np.log10([positive.min(), positive.max()])
    low, high = low - 0.05 * (high - low) - 0.04, high + 0.05 * (high - low) + 0.04
    steps = (
        (1,)
        if high - low > 3
        else (1, 3)
        if high - low > 2
        else (1, 2, 5)
        if high - low > 0.9
        else (1, 2, 3, 4, 5, 7)
    )
    powers = range(math.floor(low), math.ceil(high) + 1, 1 + int((high - low) // 8))
    ticks = [step * 10.0**power for power in powers for step in steps]
    labels = [
        f"{tick / 1e6:g}M" if tick >= 1e6 else f"{tick / 1e3:g}k" if tick >= 1e4 else figures(tick)
        for tick in ticks
    ]
    return {
        **drawn,
        "type": "log",
        "range": [low, high],
        "tickvals": ticks,
        "ticktext": labels,
        "tickangle": 0,
    }


def parameter_axis(parameter: str, values: Any) -> dict[str, Any]:
    if parameter not in LEVELS:
        return axis(TITLES[parameter], values, log=True)
    levels = np.unique(values).astype(int).tolist()
    return {
        "title": {"text": TITLES[parameter], "standoff": 8},
        "range": [levels[0] - 0.5, levels[-1] + 0.5],
        "tickvals": levels,
        "ticktext": [LEVELS[parameter][level].replace("transient ", "transient<br>") for level in levels],
        "tickangle": 0,
        "automargin": True,
        "showgrid": False,
        "zeroline": False,
    }


def dots(name: str, x: Any, y: Any, colour: str, text: Sequence[str] | None = None, **marker: Any) -> Figure:
    few = len(x) <= 150
    return {
        "name": name,
        "x": numbers(x),
        "y": numbers(y),
        "mode": "markers",
        "marker": {"color": colour, "size": 7 if few else 4, "opacity": 0.8 if few else 0.45, **marker},
        **(
            {"text": text, "hovertemplate": "%{text}<br>%{y:,.4~r}<extra></extra>"}
            if text
            else {"hoverinfo": "x+y"}
        ),
    }


def line(name: str, x: Any, y: Any, colour: str, **style: Any) -> Figure:
    shape = {"color": colour, "width": 2, **style}
    return {
        "name": name,
        "x": numbers(x),
        "y": numbers(y),
        "mode": "lines",
        "line": shape,
        "hoverinfo": "x+y",
    }


def area(name: str, x: Any, y: Any, colour: str) -> Figure:
    """The inside of the outline through these points."""
    return {
        **line(name, x, y, colour, width=0),
        "fill": "toself",
        "fillcolor": tint(colour, 0.16),
        "hoverinfo": "skip",
    }


def figure(traces: Sequence[Figure], x: dict, y: dict, legend: bool = False, height: int = 280) -> Figure:
    layout = {
        "xaxis": x,
        "yaxis": y,
        "height": height,
        "margin": {"l": 55, "r": 12, "t": 14, "b": 45},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": INK},
        "hovermode": "closest",
        "showlegend": legend,
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
    }
    return {"data": [trace for trace in traces if trace["x"]], "layout": layout}
