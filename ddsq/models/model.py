"""A fitted model of one metric. Predicting needs numpy and pandas, but not scikit-learn."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from ddsq.errors import ModelError
from ddsq.models.distribution import Wanted, within_bounds
from ddsq.models.intervals import TAIL_SHARE, Calibration, Reach
from ddsq.models.ranges import TrainingRange
from ddsq.models.regression import Predictor, chunks
from ddsq.models.scale import Scale
from ddsq.models.working import Classifier
from ddsq.spec.declarations import Declarations
from ddsq.spec.frames import completed

INTERVALS_AT_ONCE = 16_384  # keeps the working arrays in the processor's cache


@dataclass(frozen=True)
class Model:
    """Statistics are named as the metric names them: "mean", "99", or "" for a single number.

    A frame of configurations has a column for each parameter; those that it lacks have their defaults.
    """

    declarations: Declarations
    kind: str  #: auto, forest or linear
    statistics: list[str]
    scale: Scale
    predictor: Predictor
    calibration: Calibration
    range: TrainingRange
    working: Classifier  #: whether a test ends with a result
    #: For a test that does: whether it lacks this metric, and then whether each statistic is infinite.
    absence: Classifier
    #: Plain JSON: rows, configurations, settings and scores; once saved, also its data and versions.
    record: dict[str, Any] = field(default_factory=dict)

    @property
    def metric(self) -> str:
        return self.scale.metric.name

    def forecast(self, frame: pd.DataFrame, statistics: Sequence[str] | None = None) -> "Forecast":
        """A statistic comes out the same whichever others are asked for. Raises ModelError on unknown ones."""
        metric, wanted = (
            self.scale.metric,
            list(dict.fromkeys(self.statistics if statistics is None else statistics)),
        )
        if unknown := [name for name in wanted if name not in self.statistics]:
            raise ModelError(f"{metric.column(unknown[0])} was not measured, so it cannot be predicted")
        columns = [self.statistics.index(name) for name in wanted]
        frame = completed(self.declarations, frame)
        (least, most), divisor = self.scale.bounds(frame), self.scale.divisor(frame)
        values = np.empty((len(columns), len(frame)))
        spreads = np.empty(values.shape, np.float32)
        # The extremes bound the mean and the standard deviation.
        needed = [
            *wanted,
            *(name for name in ("min", "max") if name in self.statistics and name not in wanted),
        ]
        batches = self.predictor.batches(frame, Wanted.of(self.statistics, needed))
        for rows, (amounts, spread) in zip(chunks(len(frame)), batches, strict=True):
            valid = within_bounds(self.scale.back(amounts, divisor[rows]), needed, least, most[rows])
            values[:, rows], spreads[:, rows] = valid.T[: len(wanted)], spread.T[: len(wanted)]
        distances = self.range.distances(frame)
        drifts = self.range.drift(frame, distances, metric, wanted)
        absence = self.absence.chances(frame)
        return Forecast(
            model=self,
            finite=dict(zip(wanted, values, strict=True)),
            doubts=dict(zip(wanted, spreads, strict=True)),
            drifts=dict(zip(wanted, drifts, strict=True)),
            never={name: absence[1 + column] for name, column in zip(wanted, columns, strict=True)},
            missing=absence[0],
            distances=distances,
            least=least,
            most=most[:, 0],
            divisor=divisor[:, 0],
        )

    def predict(self, frame: pd.DataFrame, statistics: Sequence[str] | None = None) -> pd.DataFrame:
        """As `Forecast.table`."""
        return self.forecast(frame, statistics).table()

    def extrapolated(self, frame: pd.DataFrame) -> np.ndarray:
        """Whether each configuration lies outside the training range, or in an unmeasured corner of it."""
        return self.range.distance(frame) > 0

    def chance_of_working(self, frame: pd.DataFrame) -> np.ndarray:
        return self.working.chance(frame)


@dataclass(frozen=True)
class Forecast:
    """Predictions for n configurations, given that their tests work. Every array is (n,)."""

    model: Model
    finite: dict[str, np.ndarray]  #: each statistic, if it has a finite value
    doubts: dict[str, np.ndarray]  #: the predictor's own spreads, before calibration
    drifts: dict[str, Reach]  #: see `TrainingRange.drift`
    never: dict[str, np.ndarray]  #: the chance that it is infinite, as when too many messages never come
    missing: np.ndarray  #: the chance that a test does not give this metric at all
    distances: dict[str, np.ndarray]  #: see `TrainingRange.distances`
    least: float
    most: np.ndarray
    divisor: np.ndarray

    @property
    def values(self) -> dict[str, np.ndarray]:
        """Infinite where that is the likelier result."""
        return {name: _or_infinite(value, self.never[name] > 0.5) for name, value in self.finite.items()}

    @property
    def spreads(self) -> dict[str, np.ndarray]:
        """How unsure each prediction is: about a standard deviation, in log units."""
        return {name: np.add(*self._reach(name)) / 3.29 for name in self.finite}

    @property
    def extrapolated(self) -> np.ndarray:
        """As `Model.extrapolated`, at no further cost."""
        return sum(self.distances.values(), np.zeros(len(self.most))) > 0

    def interval(self, statistic: str) -> tuple[np.ndarray, np.ndarray]:
        """The ends of the range that a measurement falls in nine times out of ten."""
        scale, column = self.model.scale, self.model.statistics.index(statistic)
        least, never = 0 if statistic == "std" else self.least, self.never[statistic]
        low, high = np.empty(len(never)), np.empty(len(never))
        for rows in chunks(len(never), INTERVALS_AT_ONCE):
            value, divisor = self.finite[statistic][rows], self.divisor[rows]
            amount, reach = scale.forward(value, divisor), self._reach(statistic, rows)
            lower, upper = (
                scale.back(end, divisor) for end in self.model.calibration.interval(column, amount, reach)
            )
            np.minimum(np.maximum(lower, least), value, out=low[rows])
            np.minimum(np.maximum(upper, value), self.most[rows], out=high[rows])
        return _or_infinite(low, never > 1 - TAIL_SHARE), _or_infinite(high, never > TAIL_SHARE)

    def chance_below(self, statistic: str, threshold: float) -> np.ndarray:
        """That a measurement gives `threshold` or less. A missing or infinite one does not."""
        return self._finite_below(statistic, threshold) * self._chance_of_finite(statistic)

    def chance_above(self, statistic: str, threshold: float) -> np.ndarray:
        """That a measurement gives a finite value above `threshold`."""
        return (1 - self._finite_below(statistic, threshold)) * self._chance_of_finite(statistic)

    def table(self) -> pd.DataFrame:
        """Each statistic's column, with its `_low` and `_high`. Rows are numbered from 0."""
        columns = {}
        for name, value in self.values.items():
            column = self.model.scale.metric.column(name)
            columns[column] = value
            columns[f"{column}_low"], columns[f"{column}_high"] = self.interval(name)
        return pd.DataFrame(columns, copy=False)

    def _reach(self, statistic: str, rows: slice = slice(None)) -> Reach:
        column, (down, up) = self.model.statistics.index(statistic), self.drifts[statistic]
        return self.model.calibration.reach(column, self.doubts[statistic][rows], Reach(down[rows], up[rows]))

    def _chance_of_finite(self, statistic: str) -> np.ndarray:
        return np.maximum(1 - self.never[statistic] - self.missing, 0)

    def _finite_below(self, statistic: str, threshold: float) -> np.ndarray:
        if threshold < self.least:
            return np.zeros(len(self.most))
        scale, column = self.model.scale, self.model.statistics.index(statistic)
        bound, amount = (scale.forward(each, self.divisor) for each in (threshold, self.finite[statistic]))
        chance = self.model.calibration.chance_below(column, bound, amount, self._reach(statistic))
        return np.where(threshold >= self.most, 1.0, chance)


def _or_infinite(values: np.ndarray, infinite: np.ndarray) -> np.ndarray:
    return np.where(infinite, np.inf, values) if infinite.any() else values
