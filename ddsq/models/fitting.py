"""From a frame of results to a Model with intervals, in memory."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ddsq.models.auto import AutoRegressor
from ddsq.models.baselines import ForestRegressor, LinearRegressor
from ddsq.models.distribution import Wanted, within_bounds
from ddsq.models.encoding import configuration_groups
from ddsq.models.gaps import absences, filled, sample_weights, thin_values, without_thin
from ddsq.models.intervals import Calibration
from ddsq.models.model import Model
from ddsq.models.questions import constants_of
from ddsq.models.ranges import TrainingRange
from ddsq.models.scores import log_error, paper_scores
from ddsq.models.targets import checked_models, targets
from ddsq.models.working import fit_classifier, has_failed
from ddsq.spec.declarations import Declarations
from ddsq.spec.frames import completed

ESTIMATORS = {"auto": AutoRegressor, "forest": ForestRegressor, "linear": LinearRegressor}


def fit_model(
    rows: pd.DataFrame,
    declarations: Declarations,
    metric: str,
    kind: str = "auto",
    statistics: Sequence[str] | None = None,
) -> Model:
    """Learn `statistics` (default: all that were measured) on one core. `rows` include the tests that failed.

    `record["scores"][statistic]` holds the `log_error` and `r2` on held-out configurations.
    Raises ModelError on too little data.
    """
    [kind], declared = checked_models(kind), declarations.metric(metric)
    frame, y, names, kept = targets(rows, declarations, metric, statistics)
    thin = thin_values(declared, names, rows[kept])
    sound = without_thin(y, thin)
    whole = filled(sound)
    estimator = ESTIMATORS[kind](declared.name, declarations)
    estimator.fit(frame, whole, sample_weights(declared, rows[kept]))
    scale, learnt = estimator.scale_, estimator.learnt_
    divisor = scale.divisor(frame)
    ordered = Wanted.of(names, names).taken(learnt.held_out)
    held_out = within_bounds(scale.back(ordered, divisor), names, *scale.bounds(frame))
    # A statistic that never had a finite value still needs an interval for the one that stands in for it.
    judged = np.where(np.isfinite(sound) | ~np.isfinite(sound).any(axis=0), whole, np.nan)
    calibration = Calibration.learn(
        scale.forward(judged, divisor),
        scale.forward(held_out, divisor),
        learnt.spread,
        (thin & np.isfinite(judged)).sum(axis=0) / np.isfinite(judged).sum(axis=0),
    )
    if scale.as_odds:  # a share that always sat at its bound can still leave it under a heavier load
        calibration = replace(calibration, variation=1.0)
    telling, absent = absences(declared, names, rows)
    record = {
        "rows": len(frame),
        "configurations": int(configuration_groups(frame).max()) + 1,
        "settings": learnt.settings,
        "scores": {name: _scores(*pair) for name, *pair in zip(names, y.T, held_out.T, strict=True)},
        "constants": constants_of(declarations, completed(declarations, rows)),
        "too_few_samples": [name for name, share in zip(names, calibration.thin, strict=True) if share > 0.5],
    }
    return Model(
        declarations=declarations,
        kind=kind,
        statistics=names,
        scale=scale,
        predictor=learnt.predictor,
        calibration=calibration,
        range=TrainingRange.of(declarations, frame),
        working=fit_classifier(declarations, rows, ~has_failed(rows)),
        absence=fit_classifier(declarations, rows[telling], absent),
        record=record,
    )


def _scores(measured: np.ndarray, predicted: np.ndarray) -> dict[str, float | None]:
    present = np.isfinite(measured)
    if not present.any():
        return {"log_error": None, "r2": None}
    error = log_error(measured, predicted)
    r2 = float(paper_scores(measured[present], predicted[present])["r2"])
    return {"log_error": None if np.isnan(error) else error, "r2": r2}
