"""What the linear and forest models learn, and how it predicts."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ddsq.models.distribution import LARGEST
from ddsq.models.features import paper_features
from ddsq.models.model import chunks
from ddsq.models.ranges import TrainingRange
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

    def batches(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows in chunks(len(x)):
            values = untransformed(self.regression.predict(paper_features(x[rows])), self.transform)
            yield (
                values,
                np.broadcast_to(1 + OUTSIDE_SPREAD * self.range.distance(x[rows])[:, None], values.shape),
            )


def untransformed(values: np.ndarray, transform: str) -> np.ndarray:
    """Back to real units, finite and not negative."""
    if transform == "sqrt":
        values = np.maximum(values, 0)
    with np.errstate(over="ignore"):
        return np.clip(TRANSFORMS[transform][1](values), 0, LARGEST)
