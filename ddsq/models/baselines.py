"""The paper's two models, with every choice made on training rows only."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression

from ddsq.models.baseline_predictor import BaselinePredictor, Plane, untransformed
from ddsq.models.distribution import representatives
from ddsq.models.encoding import configuration_groups, grouped_folds
from ddsq.models.estimator import MetricRegressor
from ddsq.models.intervals import log_floor
from ddsq.models.ranges import TrainingRange
from ddsq.models.regression import Examples, Learnt
from ddsq.models.transforms import SCALERS, TRANSFORMS, scaling
from ddsq.models.trees import Trees

TUNING_TREES = 10  # enough to rank settings; the chosen forest has scikit-learn's 100
TUNING_ROWS = 1000  # held-out rows that are enough for that
FOREST_CHOICES = {"max_features": (1.0, 0.6), "min_samples_leaf": (1, 3), "max_depth": (None, 10)}


class _Baseline(MetricRegressor):
    """Tries each choice in turn, by the error in log space over folds grouped by configuration."""

    def _choices(self) -> dict[str, tuple]:
        raise NotImplementedError

    def _regression(self, features: np.ndarray, y: np.ndarray, tuning: bool, **settings: Any) -> Any:
        raise NotImplementedError

    def _learn(self, examples: Examples) -> Learnt:
        y, measured = examples.amounts, TrainingRange.of(examples.declarations, examples.frame)
        features, few = measured.encoding.untransformed(examples.frame), representatives(y)
        folds = grouped_folds(configuration_groups(examples.frame))

        def held_out(y: np.ndarray, folds: list[np.ndarray], transform: str, **settings: Any) -> np.ndarray:
            predicted, transformed = np.full_like(y, np.nan), TRANSFORMS[transform][0](y)
            for fold in folds:
                regression = self._regression(features[~fold], transformed[~fold], True, **settings)
                raw = regression.predict(features[fold]).reshape(fold.sum(), -1)
                predicted[fold] = untransformed(raw, transform)
            return predicted

        def error(settings: dict[str, Any]) -> float:
            enough = folds[: math.ceil(len(folds) * TUNING_ROWS / len(y))]
            rows, floor = np.any(enough, axis=0), log_floor(few)
            predicted = held_out(few, enough, **settings)
            return float(np.abs(np.log((predicted[rows] + floor) / (few[rows] + floor))).mean())

        # A plain log would have to drop the rows that hold a zero.
        transforms = tuple(name for name in TRANSFORMS if name != "log" or (y > 0).all())
        chosen = _tuned({"transform": transforms, **self._choices()}, error)
        settings = dict(chosen)
        regression = self._regression(
            features, TRANSFORMS[settings.pop("transform")][0](y), False, **settings
        )
        predictor = BaselinePredictor(regression, chosen["transform"], measured)
        return Learnt(predictor, held_out(y, folds, **chosen), np.ones_like(y), chosen)


def _tuned(choices: dict[str, tuple], error: Callable[[dict[str, Any]], float]) -> dict[str, Any]:
    best = {name: options[0] for name, options in choices.items()}
    least = error(best)
    for name, options in choices.items():
        for option in options[1:]:
            if (tried := error({**best, name: option})) < least - 1e-9:
                best, least = {**best, name: option}, tried
    return best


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
        return Trees.of(fit_forest(features, y, **settings).estimators_)


def fit_plane(features: np.ndarray, y: np.ndarray, scaler: str) -> Plane:
    centre, width = scaling(scaler, features)
    fitted = LinearRegression().fit((features - centre) / width, y)
    weights = fitted.coef_.T / width[:, None]
    return Plane(weights, fitted.intercept_ - centre @ weights)


def fit_forest(features: np.ndarray, y: np.ndarray, **settings: Any) -> RandomForestRegressor:
    return RandomForestRegressor(random_state=0, **settings).fit(features, y if y.shape[1] > 1 else y[:, 0])
