"""The paper's three kinds of figure, as one HTML page that needs no network."""

from typing import Any

import jinja2
import numpy as np
import pandas as pd
from plotly.offline import get_plotlyjs

from ddsq.paper.grid import Grid
from ddsq.paper.table import BOUNDARY, is_inside
from ddsq.report.drawing import GREY, INK, RED, Figure, axis, dots, figure, line
from ddsq.report.quantities import QUANTITIES, TITLES, Quantity, described, sample
from ddsq.store.columns import PERCENTILES

MOST_DOTS = 3000


def render_figures(name: str, rows: pd.DataFrame, grid: Grid, table: list[dict[str, Any]]) -> str:
    """The predictions drawn are those behind the forest's cells of `table`."""
    distributions, scatters = [], []
    for cell in (cell for cell in table if cell["model"] == "forest"):
        quantity = next(each for each in QUANTITIES if each.metric == cell["metric"])
        predicted = grid.predictions[cell["metric"], cell["split"], cell["transform"]]
        measured, statistic = rows.loc[predicted.index], cell["statistic"]
        scores = f"R² {cell['r2']:.2f} on {cell['rows']:,} rows; transform: {cell['transform']}."
        title = f"{quantity.label(statistic)}, {cell['split']}."
        scatters.append((_scatter(quantity, statistic, measured, predicted), title, scores))
        if statistic == "mean":
            column = quantity.column(statistic)
            misses = np.abs(np.log1p(measured[column]) - np.log1p(predicted[column]))
            row = misses.sort_values().index[len(misses) // 2]
            drawn = _distribution(quantity, measured.loc[row], predicted.loc[row])
            distributions.append((drawn, f"{quantity.title}, {cell['split']}.", *described(rows.loc[[row]])))
    space = [(_space(rows, "pub_count"), "", ""), (_space(rows, "sub_count"), "", "")]
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    return templates.get_template("paper_figures.html").render(
        name=name,
        boundary=BOUNDARY,
        space=space,
        distributions=distributions,
        scatters=scatters,
        plotly=get_plotlyjs(),
    )


def _space(rows: pd.DataFrame, count: str) -> Figure:
    rows = sample(rows, MOST_DOTS)
    inside, length = is_inside(rows), "datalen_bytes"
    traces = [
        dots(name, part[length], part[count], colour, described(part))
        for name, part, colour in (
            ("inside", rows[inside], QUANTITIES[0].colour),
            ("outside", rows[~inside], RED),
        )
    ]
    if count in BOUNDARY:
        corner = [0, BOUNDARY[length], BOUNDARY[length]], [BOUNDARY[count], BOUNDARY[count], 0]
        traces.append(line("boundary", *corner, INK, dash="dash", width=1))
    x, y = (axis(TITLES[each], rows[each], False) for each in (length, count))
    return figure(traces, x, y, legend=True, height=340)


def _distribution(quantity: Quantity, measured: pd.Series, predicted: pd.Series) -> Figure:
    levels = [level for level in PERCENTILES if quantity.column(str(level)) in predicted]
    columns = [quantity.column(str(level)) for level in levels]
    values = np.array([measured[columns], predicted[columns]], float) * quantity.scale
    traces = [
        line("measured", values[0], levels, INK),
        line("predicted", values[1], levels, quantity.colour, dash="dash"),
    ]
    x = axis(f"{quantity.title} ({quantity.unit})", values)
    return figure(traces, x, axis("Share of values below (%)", [100], False), legend=True)


def _scatter(quantity: Quantity, statistic: str, measured: pd.DataFrame, predicted: pd.DataFrame) -> Figure:
    values = np.array([each[quantity.column(statistic)] for each in (measured, predicted)]) * quantity.scale
    log, ends = quantity is QUANTITIES[0], [values.min(), values.max()]
    traces = [
        line("exact", ends, ends, GREY, width=1),
        dots("tests", values[0], values[1], quantity.colour, described(measured)),
    ]
    x, y = (axis(f"{side} ({quantity.unit})", values, log) for side in ("Measured", "Predicted"))
    return figure(traces, x, y)
