"""What makes a row of statistics a possible distribution."""

from collections.abc import Sequence

import numpy as np

from ddsq.store.columns import PERCENTILES

ASCENDING = ("min", *map(str, PERCENTILES), "max")
#: Far above anything measurable, yet its square is finite: where a runaway trend is stopped.
LARGEST = 1e30


def ceiling(metric: str, x: np.ndarray) -> np.ndarray:
    """The most that the metric can be, (n, 1): a percentage is at most 100 for each subscriber."""
    if not metric.endswith("_percentage"):
        return np.full((len(x), 1), LARGEST)
    return 100 * x[:, 2:3] if metric.startswith("total_") else np.full((len(x), 1), 100.0)


def made_valid(values: np.ndarray, statistics: Sequence[str], most: np.ndarray) -> np.ndarray:
    """`values` (n, statistics) from 0 to `most`, with percentiles in order and a mean and std that fit."""
    values = np.clip(values, 0, most)
    column = {name: index for index, name in enumerate(statistics)}
    ordered = [column[name] for name in ASCENDING if name in column]
    values[:, ordered] = np.sort(values[:, ordered], axis=1)
    least = values[:, column["min"]] if "min" in column else 0
    greatest = values[:, column["max"]] if "max" in column else most[:, 0]
    if "mean" in column:
        values[:, column["mean"]] = np.clip(values[:, column["mean"]], least, greatest)
    if "std" in column:
        values[:, column["std"]] = np.minimum(values[:, column["std"]], (greatest - least) / 2)
    return values
