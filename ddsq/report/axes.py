"""Axes for any parameter or metric, with a place for what is no number: default, unlimited, never."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ddsq.report.drawing import plain
from ddsq.spec.frames import same, values_of
from ddsq.spec.metrics import Metric
from ddsq.spec.parameters import Parameter, Value
from ddsq.spec.space import in_order
from ddsq.spec.units import format_exactly, format_quantity

#: Values that span less than this factor read better on a linear axis.
LOG_FROM = 8
#: As shares of the numbers' span: the room at each end, and between them and a place of its own.
MARGIN, GAP = 0.06, 0.28
MOST_TICKS = 5
#: The labels of a category are broken into lines if together they have more characters than this.
LONGEST_ROW = 30


class ChartAxis(NamedTuple):
    layout: dict[str, Any]  #: Plotly's
    places: Mapping[Value, float]  #: of the values that are not drawn at their own number
    ends: tuple[float, float]

    def place(self, values: Any) -> np.ndarray:
        """Where to draw each. What lies beyond an end, as an interval may, is drawn at that end."""
        column = pd.Series(values)
        placed = pd.to_numeric(column, errors="coerce").to_numpy(float, na_value=np.nan).clip(*self.ends)
        for value, place in self.places.items():
            placed[same(column, value).to_numpy(bool)] = place
        return placed


def titled(title: str, **layout: Any) -> dict[str, Any]:
    return {"title": {"text": plain(title), "standoff": 8}, **layout}


def metric_axis(title: str, metric: Metric, *several: Any) -> ChartAxis:
    """One that holds all the values in `several`."""
    values = np.concatenate([np.ravel(np.asarray(each, float)) for each in several])
    finite = values[np.isfinite(values)]
    log = metric.unit != "%" and _spans_decades(finite)
    after: dict[Value, str] = {math.inf: metric.format(math.inf)} if np.isposinf(values).any() else {}
    return number_axis(title, metric.unit, finite, log, after=after)


def parameter_axis(parameter: Parameter, column: pd.Series) -> ChartAxis:
    values = measured_values(parameter, column)
    if is_listed(parameter, values):
        ends = (-0.5, len(values) - 0.5)
        labels = [plain(parameter.format(value)) for value in values]
        if sum(map(len, labels)) > LONGEST_ROW:
            labels = [label.replace("_", "_<br>") for label in labels]
        layout = titled(
            parameter.title,
            range=ends,
            tickvals=list(range(len(values))),
            ticktext=labels,
            ticklabeloverflow="allow",
            showgrid=False,
        )
        return ChartAxis(layout, {value: place for place, value in enumerate(values)}, ends)
    amounts = np.array(amounts_among(parameter, values), float)
    return number_axis(
        parameter.title,
        parameter.unit,
        amounts,
        log=_spans_decades(amounts) and (parameter.scale == "log" or np.median(amounts) < amounts.max() / 4),
        before={None: parameter.format(None)} if None in values else {},
        after={0: parameter.zero_means} if parameter.zero_means and 0 in values else {},
        whole=parameter.type == "integer",
        from_zero=False,
    )


def measured_values(parameter: Parameter, column: pd.Series) -> list[Value]:
    """Each once, in order, with an "unlimited" last."""
    values = list(in_order(values_of(parameter, column.drop_duplicates())))
    return sorted(values, key=lambda value: value == 0) if parameter.zero_means else values


def amounts_among(parameter: Parameter, values: list[Value]) -> list[float]:
    """Those that lie on a scale."""
    if parameter.type == "category":
        return []
    return [
        value
        for value in values
        if isinstance(value, int | float) and not (parameter.zero_means and value == 0)
    ]


def is_listed(parameter: Parameter, values: list[Value]) -> bool:
    """Whether they are drawn side by side, with no line between them."""
    return len(amounts_among(parameter, values)) <= 2


def _spans_decades(values: np.ndarray) -> bool:
    positive = values[values > 0]
    return bool(len(positive) and values.min() >= 0 and positive.max() >= LOG_FROM * positive.min())


def number_axis(
    title: str,
    unit: str,
    values: np.ndarray,
    log: bool = False,
    before: Mapping[Value, str] | None = None,
    after: Mapping[Value, str] | None = None,
    whole: bool = False,
    from_zero: bool = True,
) -> ChartAxis:
    """`before` and `after` give the values that have places of their own, with their labels."""
    before, after = dict(before or {}), dict(after or {})
    if log and (values == 0).any():
        before[0], values = "0", values[values > 0]
    low, high = np.log10([values.min(), values.max()]).tolist() if log else _linear_ends(values, from_zero)
    span = high - low
    ticks = _log_ticks(low - MARGIN * span, high + MARGIN * span) if log else _linear_ticks(low, high, whole)
    labels = [format_quantity(tick, unit) if tick else "0" for tick in ticks]
    if len(set(labels)) < len(labels):
        labels = [format_exactly(tick, unit) for tick in ticks]
    spots = {value: low - GAP * span * step for step, value in enumerate(reversed(before), 1)}
    spots |= {value: high + GAP * span * step for step, value in enumerate(after, 1)}
    first, last = min([low, *spots.values()]) - MARGIN * span, max([high, *spots.values()]) + MARGIN * span
    places = {value: 10**spot if log else spot for value, spot in spots.items()}
    layout = titled(
        title,
        type="log" if log else "linear",
        range=[first, last],
        tickvals=[*ticks, *places.values()],
        ticktext=[plain(label) for label in (*labels, *((before | after)[value] for value in places))],
    )
    return ChartAxis(layout, places, (10**first, 10**last) if log else (first, last))


def _linear_ends(values: np.ndarray, from_zero: bool) -> tuple[float, float]:
    """A result's axis takes in 0, so that a small difference looks small."""
    held = np.append(values, 0) if from_zero else values
    low, high = float(held.min()), float(held.max())
    return low, high if high > low else low + 1


def _linear_ticks(low: float, high: float, whole: bool) -> list[float]:
    power = 10.0 ** math.floor(math.log10((high - low) / MOST_TICKS))
    step = next(each * power for each in (1, 2, 5, 10) if (high - low) / (each * power) <= MOST_TICKS)
    step = max(step, 1) if whole else step
    return [round(count * step, 12) for count in range(math.ceil(low / step), math.floor(high / step) + 1)]


def _log_ticks(low: float, high: float) -> list[float]:
    powers = range(math.floor(low), math.ceil(high) + 1)
    for steps in ((1, 2, 5), (1, 3), (1,)):
        ticks = [step * 10.0**power for power in powers for step in steps]
        ticks = [tick for tick in ticks if low <= math.log10(tick) <= high]
        if len(ticks) <= MOST_TICKS:
            break
    return ticks[:: math.ceil(len(ticks) / (MOST_TICKS + 1))]
