"""What `auto`, `forest` and `linear` share as scikit-learn estimators."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ddsq.errors import ModelError
from ddsq.models.features import as_matrix, configuration_groups
from ddsq.models.model import Predictor, predicted
from ddsq.models.targets import FEWEST_CONFIGURATIONS, too_little


class MetricRegressor(RegressorMixin, BaseEstimator):
    """Predicts statistics of one metric, in real units, from the six parameters.

    `fit` learns `predictor_`, the `settings_` that it chose, and for each training row `held_out_` and
    `held_out_spread_`: the prediction made without that row's configuration.
    """

    predictor_: Predictor
    settings_: dict[str, Any]
    held_out_: np.ndarray
    held_out_spread_: np.ndarray

    def __init__(self, metric: str = "latency_us") -> None:
        self.metric = metric

    def fit(self, X: Any, y: Any) -> Self:
        """`X` is as `as_matrix` takes it; `y` is (n,) or (n, statistics), with no gap and nothing negative."""
        x, y = as_matrix(X), np.asarray(y, dtype=float)
        if len(x) != len(y) or not (np.isfinite(y) & (y >= 0)).all():
            raise ModelError(f"{self.metric} needs one finite value, 0 or more, for each configuration")
        if (count := len(set(configuration_groups(x)))) < FEWEST_CONFIGURATIONS:
            raise ModelError(too_little(self.metric, count))
        self.output_shape_ = y.shape[1:]
        self._learn(x, y.reshape(len(y), -1))
        return self

    def predict(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return predicted(self.predictor_, as_matrix(X))[0].reshape(-1, *self.output_shape_)

    def _learn(self, x: np.ndarray, y: np.ndarray) -> None:
        raise NotImplementedError
