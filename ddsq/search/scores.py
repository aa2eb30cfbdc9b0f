"""Results on the scales that a search works on. Lower is better, and NaN means that there was no result."""

import numpy as np
import pandas as pd

from ddsq.spec.metrics import PERCENTILES, Statistic
from ddsq.spec.requirements import Requirement
from ddsq.spec.verdicts import margin, measured

#: Values closer to a limit than this share of the bound are taken to be alike, so that a logarithm stays finite.
RESOLUTION = 0.01


def costs(values: np.ndarray, maximise: bool) -> np.ndarray:
    """An objective on a log scale where it has one, since settings tend to change a result by a factor."""
    finite = np.isfinite(values)
    if not finite.any():
        return np.full(len(values), np.nan)
    scaled = np.where(finite, values, np.nan)
    positive = values[finite & (values > 0)]
    if values[finite].min() >= 0 and len(positive):
        scaled = np.log(np.maximum(scaled, positive.min() / 2))
    return -scaled if maximise else scaled


def shortfalls(requirement: Requirement, rows: pd.DataFrame) -> np.ndarray:
    """The log of the factor by which each row misses the bound: 0 or less where it is met."""
    metric, threshold = requirement.statistic.metric, requirement.threshold
    values = measured(rows, requirement.column)
    with np.errstate(invalid="ignore", divide="ignore"):
        if not requirement.is_ceiling and metric.max and not metric.summed:
            offset = metric.max * (1 + RESOLUTION)  # of a share, what counts is the part that is missing
            found = np.log((offset - np.minimum(values, metric.max)) / abs(offset - threshold))
        elif threshold > 0 and not (values < 0).any():
            found = np.log(np.maximum(values / threshold, RESOLUTION))
            if not requirement.is_ceiling:
                found = -found
        else:
            found = np.where(np.isnan(values), np.nan, -margin(requirement, values))
    if requirement.is_ceiling and threshold > 0:
        found = np.where(np.isposinf(values), _never(requirement.statistic, threshold, rows), found)
    best_possible = metric.min if requirement.is_ceiling else metric.max
    found = np.where(values == best_possible, np.minimum(found, -1), found)
    return np.where(requirement.met_by(values), found.clip(np.log(RESOLUTION), 0), np.maximum(found, 1e-9))


def _never(statistic: Statistic, threshold: float, rows: pd.DataFrame) -> np.ndarray:
    """Ranks the tests in which too many messages never came: by how many, and by how late the others were."""
    metric = statistic.metric
    latest = np.full(len(rows), threshold)
    if metric.distribution:
        for name in ("mean", *map(str, PERCENTILES)):
            values = measured(rows, metric.column(name))
            latest = np.fmax(latest, np.where(np.isfinite(values), values, np.nan))
    missing = 1 - np.nan_to_num(measured(rows, metric.delivery or "")) / 100
    return np.asarray(np.log(latest / threshold) + 0.5 + 3 * missing)
