"""What makes a row of statistics a possible distribution."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ddsq.spec.metrics import PERCENTILES

ASCENDING = ("min", *map(str, PERCENTILES), "max")


class Wanted(NamedTuple):
    """Which of a predictor's statistics to give, once its percentiles are in order."""

    ascending: list[int]
    columns: list[int] | slice

    @classmethod
    def of(cls, statistics: Sequence[str], wanted: Sequence[str]) -> "Wanted":
        ascending = [statistics.index(name) for name in ASCENDING if name in statistics]
        return cls(ascending, [statistics.index(name) for name in wanted])

    def taken(self, amounts: np.ndarray) -> np.ndarray:
        """From (n, statistics)."""
        amounts = amounts.copy()
        amounts[:, self.ascending] = np.sort(amounts[:, self.ascending], axis=1)
        return amounts[:, self.columns]


AS_THEY_ARE = Wanted([], slice(None))


def within_bounds(
    values: np.ndarray, statistics: Sequence[str], least: float, most: np.ndarray
) -> np.ndarray:
    """`values` (n, statistics) between `least` and `most`, with a mean and std that fit their min and max."""
    values = np.maximum(values, [0 if name == "std" else least for name in statistics])
    np.minimum(values, most, out=values)
    column = {name: index for index, name in enumerate(statistics)}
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
