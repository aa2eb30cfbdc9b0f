"""The paper's three kinds of figure, as one HTML page that needs no network."""

from typing import Any

import numpy as np
import pandas as pd

from ddsq.paper.grid import Grid
from ddsq.paper.table import BOUNDARY, is_inside
from ddsq.report.axes import metric_axis, number_axis
from ddsq.report.charts import distributions
from ddsq.report.drawing import AMBER, BLUE, RED, Figure, dots, figure, guide, labelled, sample
from ddsq.report.labels import captions
from ddsq.report.rendering import render
from ddsq.report.study import named_values
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Statistic
from ddsq.spec.parameters import Parameter
from ddsq.spec.standard import DATALEN_BYTES, PAPER_METRICS, PAPER_PARAMETERS, PUB_COUNT, SUB_COUNT

MOST_DOTS = 3000
_PAPER = Declarations(parameters=PAPER_PARAMETERS, metrics=PAPER_METRICS)


def render_figures(name: str, rows: pd.DataFrame, grid: Grid, table: list[dict[str, Any]]) -> str:
    """The predictions drawn are those behind the forest's cells of `table`."""
    curves, scatters = [], []
    for cell in (cell for cell in table if cell["model"] == "forest"):
        statistic = Statistic(_PAPER.metric(cell["metric"]), cell["statistic"])
        predicted = grid.predictions[cell["metric"], cell["split"], cell["transform"]]
        measured = rows.loc[predicted.index]
        scores = f"R² {cell['r2']:.2f} on {cell['rows']:,} rows; transform: {cell['transform']}."
        scatters.append(
            (_scatter(statistic, measured, predicted), f"{statistic.title}, {cell['split']}", scores)
        )
        if statistic.name == "mean":
            misses = np.abs(np.log1p(measured[statistic.column]) - np.log1p(predicted[statistic.column]))
            row = misses.sort_values().index[len(misses) // 2]
            both = {"measured": (measured.loc[row], AMBER), "predicted": (predicted.loc[row], BLUE)}
            title = f"{statistic.metric.title}, {cell['split']}"
            configuration = _PAPER.describe(measured.loc[row, _PAPER.names].to_dict())
            curves.append((distributions(statistic.metric, both), title, configuration))
    space = [(_space(rows, count), "", "") for count in (PUB_COUNT, SUB_COUNT)]
    return render(
        "paper_figures.html",
        name=name,
        boundary=BOUNDARY,
        space=space,
        distributions=curves,
        scatters=scatters,
    )


def _space(rows: pd.DataFrame, count: Parameter) -> Figure:
    rows = sample(rows, MOST_DOTS)
    inside, length = is_inside(rows), DATALEN_BYTES.name
    traces = [
        labelled(
            dots(name, part[length], part[count.name], colour),
            [f"{name} the boundary"] * len(part),
            captions(PAPER_PARAMETERS, part),
        )
        for name, part, colour in (("inside", rows[inside], BLUE), ("outside", rows[~inside], RED))
    ]
    if most := BOUNDARY.get(count.name):
        traces.append(guide("boundary", [0, BOUNDARY[length], BOUNDARY[length]], [most, most, 0]))
    x, y = (
        number_axis(each.title, each.unit, rows[each.name].to_numpy(float)) for each in (DATALEN_BYTES, count)
    )
    return figure(traces, x.layout, y.layout, legend=True, height=340)


def _scatter(statistic: Statistic, measured: pd.DataFrame, predicted: pd.DataFrame) -> Figure:
    actual, guessed = measured[statistic.column], predicted[statistic.column]
    x, y = (metric_axis(side, statistic.metric, actual, guessed) for side in ("measured", "predicted"))
    pairs = zip(
        named_values(statistic, actual, "Measured "),
        named_values(statistic, guessed, "Predicted "),
        strict=True,
    )
    points = dots("tests", x.place(actual), y.place(guessed), BLUE)
    traces = [
        guide("exact", x.ends, y.ends),
        labelled(points, map("<br>".join, pairs), captions(PAPER_PARAMETERS, measured)),
    ]
    return figure(traces, x.layout, y.layout)
