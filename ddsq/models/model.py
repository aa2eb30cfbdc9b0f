"""A fitted model of one metric. Predicting needs numpy and pandas, but not scikit-learn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ddsq.errors import ModelError
from ddsq.models.distribution import ceiling, made_valid
from ddsq.models.features import as_matrix
from ddsq.models.intervals import Calibration, Reach
from ddsq.models.ranges import TrainingRange

CHUNK_ROWS = 4096  # keeps the working arrays in the processor's cache


class Predictor(Protocol):
    """What an estimator learnt: a dataclass of arrays, which `saved` can write."""

    def batches(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each of `chunks`: the statistics in real units, and the spread of each in log units."""


def chunks(count: int) -> list[slice]:
    return [slice(start, start + CHUNK_ROWS) for start in range(0, max(count, 1), CHUNK_ROWS)]


def predicted(predictor: Predictor, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All the batches together; both (n, statistics)."""
    values, spreads = zip(*predictor.batches(x), strict=True)
    return np.vstack(values), np.vstack(spreads)


@dataclass(frozen=True)
class Model:
    """Statistics are named as in STATISTICS ("mean", "99"). Configurations are as `as_matrix` takes them."""

    metric: str
    kind: str  #: auto, forest or linear
    statistics: list[str]
    predictor: Predictor
    calibration: Calibration
    range: TrainingRange
    #: Plain JSON: rows, configurations, settings and scores; once saved, also its data and versions.
    record: dict[str, Any] = field(default_factory=dict)

    def forecast(self, configurations: Any, statistics: Sequence[str] | None = None) -> "Forecast":
        """A statistic comes out the same whichever others are asked for. Raises ModelError on unknown ones."""
        wanted = list(self.statistics if statistics is None else statistics)
        if unknown := [name for name in wanted if name not in self.statistics]:
            raise ModelError(f"{self.metric}_{unknown[0]} was not measured, so it cannot be predicted")
        columns = [self.statistics.index(name) for name in wanted]
        x = as_matrix(configurations)
        most = ceiling(self.metric, x)
        values, spreads = np.empty((2, len(columns), len(x)))
        for rows, (value, spread) in zip(chunks(len(x)), self.predictor.batches(x), strict=True):
            values[:, rows] = made_valid(value, self.statistics, most[rows])[:, columns].T
            spreads[:, rows] = spread[:, columns].T
        drifts = self.range.drift(x, self.metric, wanted)
        reaches = dict(zip(wanted, map(self.calibration.reach, columns, spreads, drifts), strict=True))
        return Forecast(self, dict(zip(wanted, values, strict=True)), reaches, most[:, 0])

    def predict(self, configurations: Any, statistics: Sequence[str] | None = None) -> pd.DataFrame:
        """The columns `<metric>_<statistic>`, each with `_low` and `_high`; rows are numbered from 0."""
        forecast = self.forecast(configurations, statistics)
        columns = {}
        for name, value in forecast.values.items():
            column = f"{self.metric}_{name}"
            columns[column] = value
            columns[f"{column}_low"], columns[f"{column}_high"] = forecast.interval(name)
        return pd.DataFrame(columns, copy=False)

    def extrapolated(self, configurations: Any) -> np.ndarray:
        return np.asarray(self.range.outside(configurations).any(axis=1))


@dataclass(frozen=True)
class Forecast:
    """Predictions for n configurations. Every array is (n,)."""

    model: Model
    values: dict[str, np.ndarray]
    reaches: dict[str, Reach]
    most: np.ndarray

    @property
    def spreads(self) -> dict[str, np.ndarray]:
        """How unsure each prediction is: about a standard deviation, in log units."""
        return {name: (down + up) / 3.29 for name, (down, up) in self.reaches.items()}

    def interval(self, statistic: str) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the range that a measurement falls in nine times out of ten."""
        column = self.model.statistics.index(statistic)
        low, high = self.model.calibration.interval(column, self.values[statistic], self.reaches[statistic])
        return np.maximum(low, 0), np.minimum(high, self.most)

    def chance_below(self, statistic: str, threshold: float) -> np.ndarray:
        """The chance that a measurement gives `threshold` or less. It agrees with `interval`."""
        if threshold < 0:
            return np.zeros(len(self.most))
        column = self.model.statistics.index(statistic)
        chance = self.model.calibration.chance_below(
            column, threshold, self.values[statistic], self.reaches[statistic]
        )
        return np.where(threshold >= self.most, 1.0, chance)
