"""A metric's values as amounts of 0 or more, in which errors are judged as factors."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ddsq.models.load import load_column
from ddsq.spec.metrics import Metric
from ddsq.spec.standard import SUB_COUNT

#: Far above anything measurable, yet its square is finite: where a runaway trend is stopped.
LARGEST = 1e30
#: Values below 0 are moved up by this many times their range, so that a factor is nearly a difference.
HEADROOM = 3
#: Odds tell values apart until they are within about this share of the metric's greatest.
CLOSEST = 0.002


def topic_of(metric: Metric) -> str:
    return metric.name.rpartition(".")[0]


@dataclass(frozen=True)
class Scale:
    metric: Metric
    shift: float  #: added to every value
    per_subscriber: bool  #: whether a total is first divided among the subscribers
    as_odds: bool  #: for a bounded metric, so that 99% and 99.9% lie as far apart as 1% and 0.1%

    @classmethod
    def of(cls, metric: Metric, frame: pd.DataFrame, y: np.ndarray, shaped: bool) -> "Scale":
        """Unless `shaped`, values are only shifted. Declared bounds that `y` breaks are dropped."""
        least, greatest = float(y.min()), float(y.max())
        subscribers = _subscribers(metric, frame)
        if metric.min is not None and least < metric.min:
            metric = metric.but(min=None)
        if metric.max is not None and (y > metric.max * subscribers * (1 + 1e-6)).any():
            metric = metric.but(max=None)
        shift = 0.0 if least >= 0 else HEADROOM * max(greatest - least, -least / 100) - least
        shaped = shaped and not shift
        return cls(metric, shift, shaped and metric.summed, shaped and bool(metric.max))

    def bounds(self, frame: pd.DataFrame) -> tuple[float, np.ndarray]:
        """The least that a value can be, and the most, (n, 1)."""
        least = -self.shift if self.metric.min is None else max(self.metric.min, -self.shift)
        if self.metric.max is None:
            return least + 0.0, np.full((len(frame), 1), LARGEST)
        return least + 0.0, self.metric.max * _subscribers(self.metric, frame)

    def divisor(self, frame: pd.DataFrame) -> np.ndarray:
        """What `forward` and `back` need to know of the configurations, (n, 1)."""
        return _subscribers(self.metric, frame) if self.per_subscriber else np.ones((len(frame), 1))

    def forward(self, values: np.ndarray | float, divisor: np.ndarray) -> np.ndarray:
        amounts = np.maximum((values + self.shift) / divisor, 0)
        if self.as_odds and (most := self.metric.max):
            return amounts / (np.maximum(most - amounts, 0) + CLOSEST * most)
        return amounts

    def back(self, amounts: np.ndarray, divisor: np.ndarray) -> np.ndarray:
        if self.as_odds and (most := self.metric.max):
            amounts = amounts.astype(float)
            amounts = np.where(
                amounts * CLOSEST > 0.9999, most, (1 + CLOSEST) * most * amounts / (1 + amounts)
            )
        return amounts * divisor - self.shift


def _subscribers(metric: Metric, frame: pd.DataFrame) -> np.ndarray:
    if not metric.summed:
        return np.ones((len(frame), 1))
    return load_column(frame, topic_of(metric), SUB_COUNT)[:, None]
