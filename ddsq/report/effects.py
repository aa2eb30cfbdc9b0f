"""The chart of one statistic against one parameter, with the prediction and its interval."""

from functools import cached_property

import numpy as np
import pandas as pd

from ddsq.models.model import Model
from ddsq.models.saturation import under_saturation
from ddsq.report.axes import (
    ChartAxis,
    amounts_among,
    is_listed,
    measured_values,
    metric_axis,
    parameter_axis,
)
from ddsq.report.drawing import (
    AMBER,
    BLUE,
    GREY,
    Figure,
    Trace,
    band,
    dots,
    figure,
    labelled,
    line,
    numbers,
    plain,
    sample,
)
from ddsq.report.labels import captions, predicted_labels
from ddsq.report.study import Study, named_values
from ddsq.spec.frames import same, typed_column
from ddsq.spec.metrics import Statistic
from ddsq.spec.parameters import Parameter, Value

#: A line has this many points evenly spaced, and this many more at the values that were measured most often.
CURVE_POINTS, MEASURED_POINTS = 40, 25
#: An interval that goes more than this factor beyond every value runs off the chart.
WIDEST_REACH = 4
#: Of two dots under the pointer Plotly labels the smaller, or else the later. So a prediction has these.
_UNSEEN = {"opacity": 0, "size": 1}


class Effects:
    """Each parameter moves across what was measured while the others stay at `reference`, which is one row."""

    def __init__(self, study: Study, reference: pd.DataFrame, parameters: list[Parameter]) -> None:
        self._study, self._reference, self._parameters = study, reference, parameters
        self._axes = {each: parameter_axis(each, study.rows[each.name]) for each in parameters}
        self._differs = pd.DataFrame(
            {each.name: ~same(study.rows[each.name], reference[each.name].iloc[0]) for each in study.varied}
        )

    @cached_property
    def _sweeps(self) -> pd.DataFrame:
        """The configurations to predict; the index names the parameter that moves in each."""
        parts = []
        for parameter in self._parameters:
            values = typed_column(parameter, self._swept_values(parameter))
            repeated = self._reference.iloc[[0] * len(values)].reset_index(drop=True)
            parts.append(repeated.assign(**{parameter.name: values}).set_axis([parameter.name] * len(values)))
        return pd.concat(parts)

    @cached_property
    def _captions(self) -> np.ndarray:
        saturated = np.where(under_saturation(self._study.declarations, self._sweeps), "under saturation", "")
        return captions(self._study.varied, self._sweeps, saturated).to_numpy()

    def _swept_values(self, parameter: Parameter) -> list[Value]:
        values = measured_values(parameter, self._study.rows[parameter.name])
        if is_listed(parameter, values):
            return values
        amounts = amounts_among(parameter, values)
        if self._axes[parameter].layout["type"] == "log":
            spaced = np.geomspace(min(filter(None, amounts)), amounts[-1], CURVE_POINTS)
        else:
            spaced = np.linspace(amounts[0], amounts[-1], CURVE_POINTS)
        rounded = [float(f"{each:.2g}") for each in spaced]
        inner = [round(each) if parameter.type == "integer" else each for each in rounded]
        inner = [each for each in inner if amounts[0] < each < amounts[-1] and each != 0]
        counts, on_scale = self._study.rows[parameter.name].value_counts().to_dict(), set(amounts)
        commonest = sorted(amounts, key=lambda each: -counts[each])[:MEASURED_POINTS]
        kept = {amounts[0], amounts[-1], *commonest, *on_scale.intersection(self._reference[parameter.name])}
        return [*sorted({*kept, *inner}), *(value for value in values if value not in on_scale)]

    def charts(self, statistic: Statistic, model: Model | None) -> list[Figure]:
        """One for each parameter, all on the same vertical axis. With no model they show only the tests."""
        rows = self._study.rows[[*self._differs, statistic.column]].dropna(subset=statistic.column)
        predicted = self._predicted(statistic, model) if model else None
        up = metric_axis(statistic.title, statistic.metric, _reach(rows[statistic.column], predicted))
        rows = rows.assign(
            **{
                "(label)": named_values(statistic, rows[statistic.column], "Measured "),
                "(y)": up.place(rows[statistic.column]),
            }
        )
        shown, differs = sample(rows), self._differs.loc[rows.index]
        differences, charts = differs.sum(axis=1), []
        for parameter, across in self._axes.items():
            if predicted is None:
                traces = [self._tests("tests", shown, parameter, BLUE)]
            else:
                alike = sample(rows[differences == differs[parameter.name]])
                traces = [
                    self._tests("other tests", shown.drop(alike.index, errors="ignore"), parameter, GREY),
                    *_prediction(parameter, predicted.loc[[parameter.name]], self._sweeps, across, up),
                    self._tests("tests at these settings", alike, parameter, AMBER, size=8),
                ]
            charts.append(figure(traces, across.layout, up.layout))
        return charts

    def _predicted(self, statistic: Statistic, model: Model) -> pd.DataFrame:
        frame = self._sweeps.reset_index(drop=True)
        forecast = model.forecast(frame, [statistic.name])
        value, (low, high) = forecast.values[statistic.name], forecast.interval(statistic.name)
        texts = (predicted_labels(statistic.metric, each) for each in (value, low, high))
        remarks = np.where(model.extrapolated(frame), ", extrapolated", "")
        labels = [
            plain(f"Predicted {statistic.title}: {middle}")
            + "<br>"
            + plain(f"90% interval: {least} to {most}{remark}")
            for middle, least, most, remark in zip(*texts, remarks, strict=True)
        ]
        columns = {"value": value, "low": low, "high": high, "label": labels, "caption": self._captions}
        return pd.DataFrame(columns, self._sweeps.index)

    def _tests(
        self, name: str, rows: pd.DataFrame, parameter: Parameter, colour: str, **marker: int
    ) -> Trace:
        across = self._axes[parameter]
        x = across.place(rows[parameter.name])
        if "type" not in across.layout:
            x += np.random.default_rng(0).uniform(-0.3, 0.3, len(x)).round(2)
        return labelled(
            dots(name, x, rows["(y)"], colour, **marker), rows["(label)"], self._study.captions[rows.index]
        )


def _reach(measured: pd.Series, predicted: pd.DataFrame | None) -> np.ndarray:
    """What the axis must hold: every value, and the intervals as far as they leave those readable."""
    if predicted is None:
        return measured.to_numpy(float)
    values = np.concatenate([measured, predicted["value"]])
    ends, finite = predicted[["low", "high"]].to_numpy().ravel(), values[np.isfinite(values) & (values > 0)]
    if not len(finite):
        return values
    near = (ends > finite.min() / WIDEST_REACH) & (ends < finite.max() * WIDEST_REACH)
    return np.concatenate([values, ends[near | np.isinf(ends)]])


def _prediction(
    parameter: Parameter, predicted: pd.DataFrame, sweeps: pd.DataFrame, across: ChartAxis, up: ChartAxis
) -> list[Trace]:
    """A line in a band along the scale, and a mark with a bar at each value that has a place of its own."""
    x = across.place(sweeps.loc[[parameter.name], parameter.name])
    value, low, high = (up.place(predicted[column]) for column in ("value", "low", "high"))
    apart = np.isin(x, list(across.places.values()))

    def told(trace: Trace, chosen: np.ndarray) -> Trace:
        if trace["mode"] == "lines":
            trace = {**trace, "mode": "lines+markers", "marker": _UNSEEN}
        return labelled(trace, predicted["label"][chosen], predicted["caption"][chosen])

    edges = [told(line("90% interval", x[~apart], end[~apart], BLUE, width=0), ~apart) for end in (low, high)]
    caps = [
        told(dots("90% interval", x[apart], end[apart], BLUE, **_UNSEEN), apart) for end in (low, high, value)
    ]
    marks = told(dots("predicted", x[apart], value[apart], BLUE, symbol="diamond", size=11, opacity=1), apart)
    marks["error_y"] = {
        "array": numbers((high - value)[apart]),
        "arrayminus": numbers((value - low)[apart]),
        "color": BLUE,
        "width": 7,
    }
    curve = told(line("predicted", x[~apart], value[~apart], BLUE, width=2.5), ~apart)
    return [*band(edges[0], edges[1], BLUE), curve, *({**cap, "showlegend": False} for cap in caps), marks]
