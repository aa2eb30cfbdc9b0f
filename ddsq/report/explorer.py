"""Predictions for the configurations that a reader can choose. The page only looks them up."""

import math
import shlex
from typing import Any

import numpy as np
import pandas as pd

from ddsq.models.saturation import under_saturation
from ddsq.report.analysis import Analysis
from ddsq.report.axes import amounts_among, measured_values
from ddsq.report.labels import coded, metric_labels, predicted_labels
from ddsq.report.study import Study
from ddsq.spec.frames import typed_column, values_of
from ddsq.spec.parameters import Parameter, Value
from ddsq.spec.standard import WORKLOAD
from ddsq.spec.units import counted

MOST_CONFIGURATIONS = 10_000
#: Of one number. Fewer are offered if every combination then fits.
MOST_VALUES, FEWEST_VALUES = 25, 5


def explorer(study: Study, analysis: Analysis, reference: pd.DataFrame) -> dict[str, Any]:
    """`chosen` has a list for each parameter: the position of its value in each configuration."""
    choices = _choices(study, reference)
    start = _nearest_codes(choices, reference)[0]
    codes = _applicable(choices, _offered(study, choices, start))
    frame = reference.iloc[[0] * len(codes)].reset_index(drop=True)
    for position, (parameter, values) in enumerate(choices.items()):
        frame[parameter.name] = (
            typed_column(parameter, values).iloc[codes[:, position]].reset_index(drop=True)
        )
    return {
        "parameters": [
            {
                "name": parameter.name,
                "title": parameter.title,
                "texts": [parameter.format(value) for value in values],
                "flags": [_flag(parameter, value) for value in values],
            }
            for parameter, values in choices.items()
        ],
        "start": start.tolist(),
        "chosen": codes.T.tolist(),
        "command": f"ddsq predict {study.name}",
        "results": _results(study, analysis, frame),
        "remarks": coded(_remarks(study, analysis, frame)),
    }


def _flag(parameter: Parameter, value: Value) -> str:
    if value is None:
        return ""
    text = parameter.format(value) if parameter.type == "category" else f"{value:.12g}"
    return f"--{parameter.name.replace('_', '-')} {shlex.quote(text)}"


def _choices(study: Study, reference: pd.DataFrame) -> dict[Parameter, list[Value]]:
    values = {each: measured_values(each, study.rows[each.name]) for each in study.varied}
    counts = [(len(values[each]), len(amounts_among(each, values[each]))) for each in values]
    fitting = (
        most
        for most in range(MOST_VALUES, FEWEST_VALUES - 1, -1)
        if math.prod(count - max(amounts - most, 0) for count, amounts in counts) <= MOST_CONFIGURATIONS
    )
    most = next(fitting, MOST_VALUES)
    return {
        each: _thinned(
            each, values[each], study.rows[each.name], most, values_of(each, reference[each.name])[0]
        )
        for each in values
    }


def _thinned(
    parameter: Parameter, values: list[Value], column: pd.Series, most: int, kept: Value
) -> list[Value]:
    """The ends, `kept`, and the commonest or else the roundest value of each stretch between."""
    amounts = amounts_among(parameter, values)
    if len(amounts) <= most:
        return values
    counts, dropped = column.value_counts().to_dict(), set(amounts[1:-1])
    inner = pd.Series(amounts[1:-1])
    placed = np.log(inner) if parameter.scale == "log" and amounts[0] >= 0 else inner
    for _, stretch in inner.groupby(pd.cut(placed, most - 2, labels=False)):
        dropped.remove(
            max(stretch, key=lambda each: (each == kept, counts[each], -len(f"{each:.12g}".strip("0."))))
        )
    return [value for value in values if value not in dropped]


def _nearest_codes(choices: dict[Parameter, list[Value]], frame: pd.DataFrame) -> np.ndarray:
    """(rows, parameters): the position of each value among those offered, or of the nearest one."""
    columns = []
    for parameter, offered in choices.items():
        positions, amounts = (
            {value: code for code, value in enumerate(offered)},
            amounts_among(parameter, offered),
        )
        values: list[Any] = values_of(parameter, frame[parameter.name])
        for value in set(values) - set(offered):
            positions[value] = positions[amounts[np.abs(np.subtract(amounts, value)).argmin()]]
        columns.append([positions[value] for value in values])
    return np.array(columns).T


def _offered(study: Study, choices: dict[Parameter, list[Value]], start: np.ndarray) -> np.ndarray:
    """Every combination if they fit; or else `start`, what was measured, and what is one change from those."""
    sizes = [len(values) for values in choices.values()]
    if math.prod(sizes) <= MOST_CONFIGURATIONS:
        return np.indices(sizes).reshape(len(sizes), -1).T
    measured = np.unique(_nearest_codes(choices, study.rows), axis=0)
    measured = measured[np.argsort((measured != start).sum(axis=1), kind="stable")][
        : MOST_CONFIGURATIONS // 2
    ]
    parts, room = [measured], MOST_CONFIGURATIONS - len(measured)
    positions, codes = np.array(
        [(position, code) for position, size in enumerate(sizes) for code in range(size)]
    ).T
    for centre in [start, *measured[: room // len(codes)]]:
        neighbours = np.tile(centre, (len(codes), 1))
        neighbours[np.arange(len(codes)), positions] = codes
        parts.append(neighbours)
    return np.concatenate(parts)


def _applicable(choices: dict[Parameter, list[Value]], codes: np.ndarray) -> np.ndarray:
    """Each once, and none that sets a parameter which its workload lacks."""
    names = [parameter.name for parameter in choices]
    if WORKLOAD.name in names:
        position = names.index(WORKLOAD.name)
        workloads = np.array(list(choices.values())[position])[codes[:, position]]
        for position, (parameter, values) in enumerate(choices.items()):
            if parameter.workloads and None in values:
                codes[~np.isin(workloads, list(parameter.workloads)), position] = values.index(None)
    return np.unique(codes, axis=0)


def _results(study: Study, analysis: Analysis, frame: pd.DataFrame) -> list[dict[str, Any]]:
    names, results = study.declarations.names, []
    statistics = [each for each in study.statistics if analysis.model_of(each)]
    repeats = study.rows.groupby(names, dropna=False)[[each.column for each in statistics]]
    medians, counts = (
        frame.merge(each.reset_index(), "left", names) for each in (repeats.median(), repeats.count())
    )
    forecasts = {
        metric: model.forecast(frame, [each.name for each in statistics if each.metric.name == metric])
        for metric, model in analysis.models.items()
        if any(each.metric.name == metric for each in statistics)
    }
    for statistic in statistics:
        forecast, column = forecasts[statistic.metric.name], statistic.column
        value, (low, high) = forecast.values[statistic.name], forecast.interval(statistic.name)
        seen = {
            "measured": coded(metric_labels(statistic.metric, medians[column])),
            "tests": coded(
                [f"({counted(int(count), 'test')})" if count > 0 else "" for count in counts[column]]
            ),
        }
        ends = {"value": value, "low": low, "high": high}
        coded_ends = {key: coded(predicted_labels(statistic.metric, each)) for key, each in ends.items()}
        results.append({"title": statistic.title, "column": column, **seen, **coded_ends})
    return results


def _remarks(study: Study, analysis: Analysis, frame: pd.DataFrame) -> list[str]:
    models = list(analysis.models.values())
    outside = np.any([model.extrapolated(frame) for model in models], axis=0)
    failing = 1 - models[0].chance_of_working(frame)
    parts = (
        np.where(under_saturation(study.declarations, frame), "This is under saturation.", ""),
        np.where(outside, "Nothing like this was measured, so it is an extrapolation.", ""),
        [
            f"About {round(chance, 1):.0%} of such tests give no result; these values are for one that does."
            if chance > 0.05
            else ""
            for chance in failing.tolist()
        ],
    )
    return [" ".join(filter(None, texts)) for texts in zip(*parts, strict=True)]
