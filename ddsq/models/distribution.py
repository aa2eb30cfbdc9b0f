"""What makes a row of statistics a possible distribution."""

from collections.abc import Sequence

import numpy as np

from ddsq.spec.metrics import PERCENTILES

ASCENDING = ("min", *map(str, PERCENTILES), "max")


def made_valid(values: np.ndarray, statistics: Sequence[str], least: float, most: np.ndarray) -> np.ndarray:
    """`values` (n, statistics) within bounds, with percentiles in order and a mean and std that fit."""
    values = np.clip(values, [0 if name == "std" else least for name in statistics], most)
    column = {name: index for index, name in enumerate(statistics)}
    ordered = [column[name] for name in ASCENDING if name in column]
    values[:, ordered] = np.sort(values[:, ordered], axis=1)
    lowest = values[:, column["min"]] if "min" in column else least
    highest = values[:, column["max"]] if "max" in column else most[:, 0]
    if "mean" in column:
        values[:, column["mean"]] = np.clip(values[:, column["mean"]], lowest, highest)
    if "std" in column:
        values[:, column["std"]] = np.minimum(values[:, column["std"]], (highest - lowest) / 2)
    return values


def representatives(y: np.ndarray) -> np.ndarray:
    """Four of the statistics, from first to last. Choosing by these is nearly as good as by all, and quicker."""
    return y[:, np.unique(np.linspace(0, y.shape[1] - 1, 4).round().astype(int))]
