"""The charts of what was measured, and of how well it is predicted. Each point tells its value and its unit."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ddsq.advice.pareto import front
from ddsq.report.analysis import Influence
from ddsq.report.axes import metric_axis, number_axis, parameter_axis, titled
from ddsq.report.drawing import (
    AMBER,
    BLUE,
    GREEN,
    GREY,
    RED,
    Figure,
    band,
    dots,
    figure,
    guide,
    labelled,
    line,
    numbers,
    plain,
    sample,
)
from ddsq.report.labels import metric_labels
from ddsq.report.study import Study, named_values
from ddsq.spec.metrics import PERCENTILES, Metric, Statistic
from ddsq.spec.parameters import Parameter
from ddsq.spec.units import counted
from ddsq.store.columns import FAILED


def timeline(study: Study) -> Figure | None:
    """How many tests had started by each moment. None if that was not recorded."""
    times = pd.to_datetime(study.rows["measured_at"], format="ISO8601", utc=True, errors="coerce").dropna()
    if times.nunique() < 2:
        return None
    tests = times.sort_values().dt.strftime("%Y-%m-%d %H:%M:%S").to_frame("time")
    tests = tests.assign(count=range(1, len(tests) + 1), failed=study.rows[FAILED])
    traces = []
    for name, failed, colour, symbol in (("result", False, BLUE, "circle"), ("failed", True, RED, "x")):
        part = sample(tests[tests["failed"] == failed])
        trace = {
            **dots(name, part["count"], part["count"], colour, symbol=symbol),
            "x": part["time"].tolist(),
        }
        labels = [f"Test {count:,}, {time} UTC: {name}" for time, count in part[["time", "count"]].to_numpy()]
        traces.append(labelled(trace, labels, study.captions[part.index]))
    up = number_axis("tests", "", np.array([len(tests)]), whole=True)
    return figure(traces, titled("time (UTC)", type="date"), up.layout, tests["failed"].any().item(), 240)


def coverage(study: Study, across: Parameter, up: Parameter) -> Figure:
    """Which pairs of values were tried, and where no test worked."""
    axes = [parameter_axis(each, study.rows[each.name]) for each in (across, up)]
    pairs = study.rows.groupby([across.name, up.name], dropna=False)[FAILED]
    counts = pd.DataFrame({"tests": pairs.size(), "failed": pairs.sum()})
    kinds = np.select([counts["failed"] == 0, counts["failed"] < counts["tests"]], [0, 1], 2)
    styles = (("measured", BLUE, "circle"), ("some failed", AMBER, "diamond"), ("all failed", RED, "x"))
    traces = []
    for kind, (name, colour, symbol) in enumerate(styles):
        part = sample(counts[kinds == kind])
        x, y = (axis.place(part.index.get_level_values(level)) for level, axis in enumerate(axes))
        tallies = [f"{counted(tests, 'test')}, {failed:,} failed" for tests, failed in part.to_numpy()]
        places = [
            plain(f"{across.title}: {across.format(first)}, {up.title}: {up.format(second)}")
            for first, second in part.index
        ]
        traces.append(labelled(dots(name, x, y, colour, symbol=symbol), tallies, places))
    return figure(traces, axes[0].layout, axes[1].layout, legend=bool(kinds.any()))


def influence_bars(influence: Influence) -> Figure:
    moves = dict(reversed(influence.moves.items()))
    texts = [plain(influence.format(move)) for move in moves.values()]
    titles = [plain(parameter.title) for parameter in moves]
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": numbers(list(moves.values())),
        "y": list(range(len(moves))),
        "text": texts,
        "textposition": "outside",
        "cliponaxis": False,
        "marker": {"color": BLUE},
    }
    title = f"typical change in {influence.statistic.title}"
    across = titled(title, range=[0, 1.3 * max(moves.values()) or 1], showticklabels=False, showgrid=False)
    across["title"]["text"] = f"typical change in<br>{plain(influence.statistic.title)}"
    up = {"tickvals": bars["y"], "ticktext": [f"{each} " for each in titles], "showgrid": False}
    told = labelled(
        bars, [f"{plain(title)}: {text}" for text in texts], [f"when {each} changes" for each in titles]
    )
    return figure([told], across, up, height=85 + 26 * len(moves))


def tradeoff(study: Study, first: Statistic, second: Statistic) -> Figure:
    """Each configuration's median. The front needs both directions, and has none with a test that failed."""
    columns = [first.column, second.column]
    repeats = study.rows.reset_index(names="(row)").groupby(study.configuration.to_numpy())
    points = repeats[columns].median().assign(**{"(tests)": repeats.size(), FAILED: repeats[FAILED].any()})
    valued = study.rows.dropna(subset=columns)
    one_of_each = valued.index.to_series().groupby(study.configuration[valued.index]).first()
    points = points.loc[one_of_each.index].set_axis(one_of_each.to_numpy())
    across, up = (metric_axis(each.title, each.metric, points[each.column]) for each in (first, second))
    best = points.iloc[:0]
    if first.metric.worse and second.metric.worse:
        sound = points[~points[FAILED]]
        costs = (
            sound[each.column].to_numpy(float) * (1 if each.metric.worse == "higher" else -1)
            for each in (first, second)
        )
        best = sound.iloc[front(*costs)]
    traces = []
    for name, part, colour in (
        ("configurations", sample(points.drop(best.index)), GREY if len(best) else BLUE),
        ("not beaten in both", best, GREEN),
    ):
        values = zip(*(named_values(each, part[each.column]) for each in (first, second)), strict=True)
        labels = [
            f"{x}<br>{y}<br>{'one test' if tests == 1 else f'medians of {tests:,} tests'}"
            for (x, y), tests in zip(values, part["(tests)"], strict=True)
        ]
        trace = dots(name, across.place(part[first.column]), up.place(part[second.column]), colour)
        traces.append(labelled(trace, labels, study.captions[part.index]))
    traces[1] |= {"mode": "lines+markers", "line": {"color": GREEN, "width": 1.5}}
    return figure(traces, across.layout, up.layout, legend=True, height=380)


def accuracy(study: Study, held_out: pd.DataFrame, statistic: Statistic) -> Figure:
    """Predicted against measured, for tests whose configuration the model had not seen."""
    column, metric = statistic.column, statistic.metric
    both = sample(held_out.assign(**{"(measured)": study.rows[column]}).dropna(subset=["(measured)", column]))
    measured, predicted = both["(measured)"], both[column]
    axis = metric_axis(f"measured {statistic.title}", metric, measured, predicted)
    labels = [
        f"{actual}<br>" + plain(f"Predicted: {value} ({low} to {high})")
        for actual, value, low, high in zip(
            named_values(statistic, measured, "Measured "),
            *(metric_labels(metric, both[column + end]) for end in ("", "_low", "_high")),
            strict=True,
        )
    ]
    points = dots("tests", axis.place(measured), axis.place(predicted), BLUE)
    traces = [guide("exact", axis.ends, axis.ends), labelled(points, labels, study.captions[both.index])]
    return figure(traces, axis.layout, axis.layout | titled("predicted"), height=320)


def distributions(
    metric: Metric, curves: Mapping[str, tuple[pd.Series, str]], interval: pd.Series | None = None
) -> Figure:
    """The percentiles of each named row, in its colour. `interval` is a prediction, whose band is drawn too."""
    rows = [row for row, _ in curves.values()]
    shares = [
        each for each in PERCENTILES if all(pd.notna(row.get(metric.column(str(each)))) for row in rows)
    ]
    statistics = [Statistic(metric, str(share)) for share in shares]
    columns = [each.column for each in statistics]
    up = metric_axis(metric.title, metric, *(row[columns] for row in rows))

    def curve(name: str, values: pd.Series, colour: str, width: float) -> Figure:
        labels = [named_values(each, [value])[0] for each, value in zip(statistics, values, strict=True)]
        drawn = line(name, shares, up.place(values.astype(float)), colour, width=width)
        return labelled(drawn, labels, [plain(name)] * len(shares))

    traces = [curve(name, row[columns], colour, 2.5) for name, (row, colour) in curves.items()]
    if interval is not None:
        low, high = (
            curve(f"{name} end of the 90% interval", interval[[each + end for each in columns]], BLUE, 0)
            for name, end in (("lower", "_low"), ("upper", "_high"))
        )
        traces = [*band(low, {**high, "showlegend": False}, BLUE), *traces]
    return figure(traces, number_axis("percentile", "", np.array([100])).layout, up.layout, True, 320)


def examples(study: Study, held_out: pd.DataFrame, metric: Metric) -> list[tuple[str, str, Figure]]:
    """The tests at the 10th, 50th and 90th percentile of the error: a title, the configuration, and a chart."""
    columns = [metric.column(str(share)) for share in PERCENTILES if metric.column(str(share)) in held_out]
    if not metric.distribution or len(columns) < 3:
        return []
    with np.errstate(all="ignore"):
        errors = np.log(held_out[columns] / study.rows.loc[held_out.index, columns]).abs().mean(axis=1)
    ranked, found = errors.dropna().sort_values().index, []
    for title, share in (("A good case", 0.1), ("A typical case", 0.5), ("A poor case", 0.9)):
        if len(ranked) >= 3:
            row = ranked[round(share * (len(ranked) - 1))]
            measured, predicted = study.rows.loc[row], held_out.loc[row]
            chart = distributions(
                metric, {"predicted": (predicted, BLUE), "measured": (measured, AMBER)}, predicted
            )
            found.append((title, study.describe(measured), chart))
    return found
