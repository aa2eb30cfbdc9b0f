"""Which rows and statistics of a dataset a model of one metric learns from."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import NamedTuple

import numpy as np
import pandas as pd

from ddsq.errors import InputError, ModelError
from ddsq.models.features import as_matrix, configuration_groups
from ddsq.store.columns import METRICS, STATISTICS

MODELS = ("auto", "forest", "linear")
FEWEST_CONFIGURATIONS = 5


class Targets(NamedTuple):
    """The rows with a result for one metric."""

    x: np.ndarray
    y: np.ndarray  #: (n, statistics); NaN where a row lacks a statistic
    statistics: list[str]
    kept: np.ndarray  #: which rows of the frame these are, as a mask


def targets(rows: pd.DataFrame, metric: str, statistics: Sequence[str] | None = None) -> Targets:
    """Of `statistics` (default: all), those measured often enough. Raises ModelError if none was."""
    names = list(statistics or STATISTICS)
    x = as_matrix(rows)
    y = rows.reindex(columns=[f"{metric}_{name}" for name in names]).to_numpy(float, na_value=np.nan)
    y = np.where(np.isfinite(y) & (y >= 0), y, np.nan)
    groups = configuration_groups(x)
    counts = np.array([len(np.unique(groups[present])) for present in ~np.isnan(y.T)])
    enough = counts >= FEWEST_CONFIGURATIONS
    if not enough.any():
        raise ModelError(too_little(metric, counts.max()))
    kept = np.isfinite(y[:, enough]).sum(axis=1) > 0
    return Targets(x[kept], y[kept][:, enough], np.array(names)[enough].tolist(), kept)


def trainable_metrics(rows: pd.DataFrame, metrics: Iterable[str] | None = None) -> list[str]:
    """Those of `metrics`, which must all have enough results; by default every metric that has."""
    found, errors = [], []
    for metric in checked_metrics(metrics) or METRICS:
        try:
            targets(rows, metric)
            found.append(metric)
        except ModelError as error:
            errors.append(error)
    if errors and (metrics or not found):
        raise errors[0]
    return found


def checked_metrics(metrics: Iterable[str] | None) -> list[str]:
    return _checked(metrics, METRICS, "metric")


def checked_models(models: Iterable[str] | None) -> list[str]:
    return _checked(models, MODELS, "model")


def _checked(names: Iterable[str] | None, known: Sequence[str], noun: str) -> list[str]:
    given = [name.strip().lower() for name in ([names] if isinstance(names, str) else names or ())]
    for name in given:
        if name not in known:
            hint = "".join(f" (did you mean {close}?)" for close in get_close_matches(name, known, 1))
            raise InputError(f"{name!r} is not a {noun}{hint}; the {noun}s are {', '.join(known)}")
    return list(dict.fromkeys(given))


def too_little(metric: str, count: int) -> str:
    return (
        f"too little data for {metric}: a model needs trusted results for at least {FEWEST_CONFIGURATIONS} "
        f"different configurations, and there are {count}; measure or import more"
    )
