"""Whole columns of values as people read them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ddsq.report.drawing import wrapped
from ddsq.spec.metrics import Metric
from ddsq.spec.parameters import Parameter
from ddsq.spec.requirements import Requirement
from ddsq.spec.units import format_exactly


def metric_labels(metric: Metric, values: Any) -> np.ndarray:
    """`Metric.format` of each. Neighbours mostly read the same, so it is called only where the text changes."""
    distinct, positions = np.unique(np.asarray(values, float), return_inverse=True)
    texts = np.empty(len(distinct), object)
    runs = [(0, len(distinct) - 1)] if len(distinct) else []
    while runs:
        first, last = runs.pop()
        for end in (first, last):
            texts[end] = texts[end] or metric.format(distinct[end])
        if texts[first] == texts[last]:
            texts[first:last] = texts[first]
        elif last - first > 1:
            runs += [(first, (first + last) // 2), ((first + last) // 2, last)]
    return texts[positions]


def predicted_labels(metric: Metric, values: np.ndarray) -> np.ndarray:
    """A model does not tell 0% from a millionth of one."""
    return metric_labels(metric, values.round(3) if metric.unit == "%" else values)


def requirement_text(requirement: Requirement) -> str:
    """Such as `p99 latency ≤ 100 ms`."""
    sign = requirement.sign.replace("<=", "≤").replace(">=", "≥")
    statistic = requirement.statistic
    return f"{statistic.title} {sign} {format_exactly(requirement.threshold, statistic.metric.unit)}"


def parameter_labels(parameter: Parameter, column: pd.Series) -> np.ndarray:
    positions, distinct = pd.factorize(column, use_na_sentinel=False)
    return np.array([parameter.format(value) for value in distinct], object)[positions]


def captions(parameters: Sequence[Parameter], frame: pd.DataFrame, *remarks: Any) -> pd.Series:
    """For each row, what a chart says of its configuration. Each of `remarks` has a text, or "", for each row."""
    parts = [f"{each.title}: " + parameter_labels(each, frame[each.name]) for each in parameters]
    rows = zip(np.full(len(frame), ""), *parts, *remarks, strict=True)
    return pd.Series([wrapped(filter(None, row)) for row in rows], frame.index, object)


def coded(labels: Any, order: Any = None) -> dict[str, list[Any]]:
    """A column for a page's script: its distinct `texts`, ascending by `order`, and the `codes` of its rows.

    A row with no value in `order` has the code -1.
    """
    labels = pd.Series(np.asarray(labels, object))
    keys = labels if order is None else pd.Series(np.asarray(order))
    texts = pd.Index(labels[keys.dropna().sort_values().index].unique())
    return {"texts": texts.tolist(), "codes": np.where(keys.isna(), -1, texts.get_indexer(labels)).tolist()}


def listing(words: Sequence[str]) -> str:
    """Such as `a, b and c`."""
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def span(metric: Metric, values: pd.Series) -> str:
    """Such as `2 ms to 74.5 ms`, or one value if they all read the same."""
    return " to ".join(dict.fromkeys(map(metric.format, (values.min(), values.max()))))
