"""The default model."""

import numpy as np

from ddsq.models.auto_predictor import AutoPredictor
from ddsq.models.baselines import fit_forest, fit_plane
from ddsq.models.estimator import MetricRegressor
from ddsq.models.features import grouped_folds, load_features
from ddsq.models.intervals import log_floor
from ddsq.models.trees import Trees


class AutoRegressor(MetricRegressor):
    """A power law in the offered load, with trees on what it leaves."""

    def _learn(self, x: np.ndarray, y: np.ndarray) -> None:
        floor = log_floor(y)

        def fitted(rows: np.ndarray | slice) -> AutoPredictor:
            features, logs = load_features(x[rows]), np.log(y[rows] + floor)
            trend = fit_plane(features, logs, "none")
            forest = fit_forest(features, logs - trend.predict(features), n_estimators=20)
            return AutoPredictor(trend, Trees.of(forest), floor)

        self.settings_, self.held_out_, self.held_out_spread_ = {}, np.empty_like(y), np.empty_like(y)
        for fold in grouped_folds(x):
            self.held_out_[fold], self.held_out_spread_[fold] = fitted(~fold).predict(x[fold])
        self.predictor_ = fitted(slice(None))
