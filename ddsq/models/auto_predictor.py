"""What the `auto` model learns, and how it predicts."""

from dataclasses import dataclass

import numpy as np

from ddsq.models.features import load_features
from ddsq.models.predictors import Plane
from ddsq.models.trees import Trees


@dataclass(frozen=True)
class AutoPredictor:
    trend: Plane
    trees: Trees
    floor: np.ndarray

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        features = load_features(x)
        logs = self.trend.predict(features) + self.trees.predict(features)
        return np.maximum(np.exp(logs) - self.floor, 0), np.ones_like(logs)
