"""The pieces of a Plotly figure, as plain data. The colours read well on a light page and on a dark one."""

import html
import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

Figure = dict[str, Any]
Trace = dict[str, Any]
BLUE, GREEN, AMBER, RED, GREY = "#3580d8", "#169b80", "#e08a12", "#e04f47", "#8a96a3"
#: A chart draws a random sample of this many tests, so that the page stays light at any size.
MOST_DOTS = 500
#: Characters in a line of a label, so that it fits a phone.
LABEL_WIDTH = 42


def plain(text: object) -> str:
    """Plotly reads some tags in every text, so whatever a user wrote goes through this."""
    return html.escape(str(text), quote=False)


def wrapped(parts: Iterable[str]) -> str:
    """The parts of a label, as few lines as they fit in."""
    lines: list[str] = []
    for part in parts:
        if lines and len(lines[-1]) + len(part) + 2 <= LABEL_WIDTH:
            lines[-1] += f", {part}"
        else:
            lines.append(part)
    return "<br>".join(map(plain, lines))


def sample(rows: pd.DataFrame, most: int = MOST_DOTS) -> pd.DataFrame:
    return rows if len(rows) <= most else rows.sample(most, random_state=0).sort_index()


def numbers(values: Any) -> list[float | None]:
    """Rounded, to keep the page small."""
    return [
        float(f"{each:.6g}") if math.isfinite(each) else None for each in np.asarray(values, float).tolist()
    ]


def tint(colour: str, opacity: float) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return f"rgba({red},{green},{blue},{opacity})"


def labelled(trace: Trace, values: Iterable[str], captions: Iterable[str]) -> Trace:
    """Pointing at a point shows its value in bold, over its caption. Both have been through `plain`."""
    return {
        **trace,
        "customdata": list(values),
        "hovertext": list(captions),
        "hoverinfo": "text",
        "hovertemplate": "<b>%{customdata}</b><br>%{hovertext}<extra></extra>",
    }


def _trace(name: str, x: Any, y: Any, **style: Any) -> Trace:
    return {"name": plain(name), "x": numbers(x), "y": numbers(y), "hoverinfo": "skip", **style}


def dots(name: str, x: Any, y: Any, colour: str, **marker: Any) -> Trace:
    few = len(x) <= 150
    style = {"color": colour, "size": 8 if few else 5, "opacity": 0.85 if few else 0.45, **marker}
    return _trace(name, x, y, mode="markers", marker=style)


def line(name: str, x: Any, y: Any, colour: str, **style: Any) -> Trace:
    return _trace(name, x, y, mode="lines", line={"color": colour, "width": 2, **style})


def guide(name: str, x: Any, y: Any, colour: str = GREY) -> Trace:
    """A dashed line to read the others against."""
    return line(name, x, y, colour, dash="dash", width=1)


def band(lower: Trace, upper: Trace, colour: str) -> list[Trace]:
    """Two lines, with the space between them shaded."""
    return [{**lower, "showlegend": False}, {**upper, "fill": "tonexty", "fillcolor": tint(colour, 0.18)}]


def figure(
    traces: Sequence[Trace], x: dict[str, Any], y: dict[str, Any], legend: bool = False, height: int = 290
) -> Figure:
    axis = {"automargin": True, "gridcolor": tint(GREY, 0.22), "zeroline": False}
    layout = {
        "xaxis": axis | x,
        "yaxis": axis | y,
        "height": height,
        "margin": {"l": 55, "r": 18, "t": 34 if legend else 12, "b": 45},
        "font": {"family": "system-ui, sans-serif", "size": 12},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "hovermode": "closest",
        "hoverlabel": {"align": "left", "bgcolor": "#1d2733", "font": {"color": "#fff", "size": 12}},
        "showlegend": legend,
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "traceorder": "normal"},
    }
    return {"data": [trace for trace in traces if trace["x"]], "layout": layout}
