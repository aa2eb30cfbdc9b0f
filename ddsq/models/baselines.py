"""The paper's two models, with every choice made on training rows only."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

from ddsq.models.estimator import MetricRegressor
from ddsq.models.features import grouped_folds, paper_features
from ddsq.models.intervals import log_floor
from ddsq.models.predictors import BaselinePredictor, Plane, untransformed
from ddsq.models.ranges import TrainingRange
from ddsq.models.transforms import SCALERS, TRANSFORMS, scaling
from ddsq.models.trees import Trees

TUNING_TREES = 10  # enough to rank settings; the chosen forest has scikit-learn's 100
FOREST_CHOICES = {"max_features": (1.0, 0.6), "min_samples_leaf": (1, 3), "max_depth": (None, 10)}


class _Baseline(MetricRegressor):
    """Tries each choice in turn, by the error in log space over folds grouped by configuration."""

    def _choices(self) -> dict[str, tuple]:
        raise NotImplementedError

    def _regression(self, features: np.ndarray, y: np.ndarray, tuning: bool, **settings: Any) -> Any:
        raise NotImplementedError

    def _learn(self, x: np.ndarray, y: np.ndarray) -> None:
        features, folds, floor = paper_features(x), grouped_folds(x), log_floor(y)

        def fitted(rows: Any, tuning: bool, transform: str, **settings: Any) -> Any:
            return self._regression(features[rows], TRANSFORMS[transform][0](y[rows]), tuning, **settings)

        def trial(settings: dict[str, Any]) -> tuple[float, np.ndarray]:
            held_out = np.empty_like(y)
            for fold in folds:
                predicted = fitted(~fold, True, **settings).predict(features[fold])
                held_out[fold] = untransformed(predicted.reshape(fold.sum(), -1), settings["transform"])
            return np.abs(np.log((held_out + floor) / (y + floor))).mean(), held_out

        # A plain log would have to drop the rows that hold a zero.
        transforms = tuple(name for name in TRANSFORMS if name != "log" or (y > 0).all())
        self.settings_, self.held_out_ = _tuned({"transform": transforms, **self._choices()}, trial)
        self.held_out_spread_ = np.ones_like(y)
        regression = fitted(slice(None), False, **self.settings_)
        self.predictor_ = BaselinePredictor(regression, self.settings_["transform"], TrainingRange.of(x))


def _tuned(choices: dict[str, tuple], trial: Callable) -> tuple[dict[str, Any], np.ndarray]:
    best = {name: options[0] for name, options in choices.items()}
    least, held_out = trial(best)
    for name, options in choices.items():
        for option in options[1:]:
            error, predicted = trial({**best, name: option})
            if error < least - 1e-9:
                best, least, held_out = {**best, name: option}, error, predicted
    return best, held_out


class LinearRegressor(_Baseline):
    """Least squares on the parameters as they are; chooses its scaler and transform."""

    def _choices(self) -> dict[str, tuple]:
        return {"scaler": SCALERS}

    def _regression(self, features: np.ndarray, y: np.ndarray, tuning: bool, **settings: Any) -> Plane:
        return fit_plane(features, y, settings["scaler"])


class ForestRegressor(_Baseline):
    """A random forest; chooses its transform and hyperparameters. Every scaler gives the same trees."""

    def _choices(self) -> dict[str, tuple]:
        return {"scaler": SCALERS[:1], **FOREST_CHOICES}

    def _regression(self, features: np.ndarray, y: np.ndarray, tuning: bool, **settings: Any) -> Any:
        del settings["scaler"]
        if tuning:
            return fit_forest(features, y, n_estimators=TUNING_TREES, **settings)
        return Trees.of(fit_forest(features, y, **settings))


def fit_plane(features: np.ndarray, y: np.ndarray, scaler: str) -> Plane:
    centre, width = scaling(scaler, features)
    fitted = LinearRegression().fit((features - centre) / width, y)
    weights = fitted.coef_.T / width[:, None]
    return Plane(weights, fitted.intercept_ - centre @ weights)


def fit_forest(features: np.ndarray, y: np.ndarray, **settings: Any) -> RandomForestRegressor:
    return RandomForestRegressor(random_state=0, **settings).fit(features, y if y.shape[1] > 1 else y[:, 0])
