"""A fitted model of one metric. Predicting needs numpy and pandas, but not scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
import pandas as pd

from ddsq.campaign.configuration import PARAMETERS
from ddsq.errors import ModelError
from ddsq.models.distribution import ceiling, made_valid
from ddsq.models.features import as_matrix
from ddsq.models.intervals import HIGH, LOW, Calibration

CHUNK_ROWS = 4096  # keeps the working arrays in the processor's cache


class Predictor(Protocol):
    """What an estimator learnt: a dataclass of arrays, which `saved` can write."""

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The statistics in real units, and the spread of each in log units; both (n, statistics)."""


@dataclass(frozen=True)
class TrainingRange:
    least: np.ndarray  #: (6,), by PARAMETERS
    greatest: np.ndarray
    durabilities: np.ndarray  #: those seen: they are kinds, so one between two others is still new

    @classmethod
    def of(cls, configurations: Any) -> "TrainingRange":
        x = as_matrix(configurations)
        return cls(x.min(axis=0), x.max(axis=0), np.unique(x[:, 5]))

    def outside(self, configurations: Any) -> np.ndarray:
        """(n, 6): which parameters of each configuration lie outside."""
        x = as_matrix(configurations)
        out = (x < self.least) | (x > self.greatest)
        out[:, 5] = ~np.isin(x[:, 5], self.durabilities)
        return out

    def distance(self, x: np.ndarray) -> np.ndarray:
        """(n,): how far outside, as the log of the factor on lengths and counts, plus 1 for each new kind."""
        beyond = np.log(x[:, :3] / np.clip(x[:, :3], self.least[:3], self.greatest[:3]))
        return np.abs(beyond).sum(axis=1) + self.outside(x)[:, 3:].sum(axis=1)

    def describe(self, parameter: str) -> str:
        """Such as "1 to 10"."""
        if parameter == "durability":
            return ", ".join(f"{level:.0f}" for level in self.durabilities)
        low, high = (ends[PARAMETERS.index(parameter)] for ends in (self.least, self.greatest))
        return f"{low:,.0f}" if low == high else f"{low:,.0f} to {high:,.0f}"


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
        for start in range(0, len(x), CHUNK_ROWS):
            rows = slice(start, start + CHUNK_ROWS)
            value, spread = self.predictor.predict(x[rows])
            values[:, rows] = made_valid(value, self.statistics, most[rows])[:, columns].T
            spreads[:, rows] = spread[:, columns].T
        return Forecast(
            self, dict(zip(wanted, values, strict=True)), dict(zip(wanted, spreads, strict=True)), most[:, 0]
        )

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
    spreads: dict[str, np.ndarray]  #: how unsure each is, in log units, before calibration
    most: np.ndarray

    def interval(self, statistic: str) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the range that a measurement falls in nine times out of ten."""
        column = self.model.statistics.index(statistic)
        low, high = (
            self.model.calibration.bound(column, level, self.values[statistic], self.spreads[statistic])
            for level in (LOW, HIGH)
        )
        return np.maximum(low, 0), np.minimum(high, self.most)

    def chance_below(self, statistic: str, threshold: float) -> np.ndarray:
        """The chance that a measurement gives `threshold` or less. It agrees with `interval`."""
        if threshold < 0:
            return np.zeros(len(self.most))
        column = self.model.statistics.index(statistic)
        chance = self.model.calibration.chance_below(
            column, threshold, self.values[statistic], self.spreads[statistic]
        )
        return np.where(threshold >= self.most, 1.0, chance)
