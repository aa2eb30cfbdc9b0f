"""What the linear and forest models learn, and how it predicts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ddsq.models.distribution import Wanted
from ddsq.models.ranges import TrainingRange
from ddsq.models.regression import chunks
from ddsq.models.scale import LARGEST
from ddsq.models.transforms import TRANSFORMS
from ddsq.models.trees import Trees

OUTSIDE_SPREAD = 6  # neither model follows a trend out of its range, so doubt grows fast with distance


@dataclass(frozen=True)
class Plane:
    weights: np.ndarray  #: (features, outputs), with the scaler folded in
    intercept: np.ndarray

    def predict(self, features: np.ndarray) -> np.ndarray:
        return features @ self.weights + self.intercept


@dataclass(frozen=True)
class BaselinePredictor:
    regression: Plane | Trees
    transform: str
    range: TrainingRange

    def batches(self, frame: pd.DataFrame, wanted: Wanted) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        features = self.range.encoding.untransformed(frame)
        spread = 1 + OUTSIDE_SPREAD * self.range.distance(frame)[:, None]
        for rows in chunks(len(frame)):
            values = wanted.taken(untransformed(self.regression.predict(features[rows]), self.transform))
            yield values, np.broadcast_to(spread[rows], values.shape)


def untransformed(values: np.ndarray, transform: str) -> np.ndarray:
    """Back to real units, finite and not negative."""
    if transform == "sqrt":
        values = np.maximum(values, 0)
    with np.errstate(over="ignore"):
        return np.clip(TRANSFORMS[transform][1](values), 0, LARGEST)
