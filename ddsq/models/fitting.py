"""From a frame of results to a Model with intervals, in memory."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ddsq.models.auto import AutoRegressor
from ddsq.models.baselines import ForestRegressor, LinearRegressor
from ddsq.models.distribution import ceiling, made_valid
from ddsq.models.features import configuration_groups
from ddsq.models.intervals import Calibration, log_floor
from ddsq.models.model import Model
from ddsq.models.ranges import TrainingRange
from ddsq.models.scores import log_error, paper_scores
from ddsq.models.targets import checked_models, targets

ESTIMATORS = {"auto": AutoRegressor, "forest": ForestRegressor, "linear": LinearRegressor}


def fit_model(
    rows: pd.DataFrame, metric: str, model: str = "auto", statistics: Sequence[str] | None = None
) -> Model:
    """Learn `statistics` (default: all that were measured) from the rows that have them, on one core.

    `record["scores"][statistic]` holds the `log_error` and `r2` on held-out configurations.
    Raises ModelError on too little data.
    """
    [model] = checked_models(model)
    x, y, names, _ = targets(rows, metric, statistics)
    with threadpool_limits(1):
        estimator = ESTIMATORS[model](metric).fit(x, _without_gaps(y))
    held_out = made_valid(estimator.held_out_, names, ceiling(metric, x))
    record = {
        "rows": len(x),
        "configurations": int(configuration_groups(x).max()) + 1,
        "settings": estimator.settings_,
        "scores": {name: _scores(*pair) for name, *pair in zip(names, y.T, held_out.T, strict=True)},
    }
    calibration = Calibration.learn(y, held_out, estimator.held_out_spread_)
    return Model(metric, model, names, estimator.predictor_, calibration, TrainingRange.of(x), record)


def _without_gaps(y: np.ndarray) -> np.ndarray:
    """A missing statistic is taken from the one in its row that it follows most closely in other rows."""
    floor = log_floor(y)
    logs, filled = np.log(y + floor), y.copy()
    for column in np.flatnonzero(np.isnan(y).any(axis=0)):
        ratios = pd.DataFrame(logs[:, [column]] - logs)
        closest = np.argsort(ratios.std().to_numpy())
        guesses = pd.DataFrame((logs + ratios.median().to_numpy())[:, closest]).bfill(axis=1)[0]
        guess = np.exp(guesses.fillna(np.nanmedian(logs[:, column])).to_numpy()) - floor[column]
        filled[:, column] = np.where(np.isnan(y[:, column]), np.maximum(guess, 0), y[:, column])
    return filled


def _scores(measured: np.ndarray, predicted: np.ndarray) -> dict[str, float | None]:
    present = ~np.isnan(measured)
    error = log_error(measured, predicted)
    r2 = float(paper_scores(measured[present], predicted[present])["r2"])
    return {"log_error": None if np.isnan(error) else error, "r2": r2}
