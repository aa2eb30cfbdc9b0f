"""Which rows and statistics of a dataset a model of one metric learns from."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ddsq.errors import InputError, ModelError
from ddsq.models.encoding import configuration_groups
from ddsq.spec.declarations import Declarations
from ddsq.spec.frames import completed

MODELS = ("auto", "forest", "linear")
FEWEST_CONFIGURATIONS = 5


class Targets(NamedTuple):
    """The rows with a finite result for one metric."""

    frame: pd.DataFrame  #: their parameters
    y: np.ndarray  #: (n, statistics); NaN where a row lacks a statistic, and infinite where it never came
    statistics: list[str]
    kept: np.ndarray  #: which of all the rows these are, as a mask


def targets(
    rows: pd.DataFrame, declarations: Declarations, metric: str, statistics: Sequence[str] | None = None
) -> Targets:
    """Of `statistics` (default: all), those measured often enough. Raises ModelError if none was."""
    declared = declarations.metric(metric)
    names = list(statistics or declared.statistics)
    frame = completed(declarations, rows)
    y = rows.reindex(columns=[declared.column(name) for name in names]).to_numpy(float, na_value=np.nan)
    groups, usable = configuration_groups(frame), np.isfinite(y).any(axis=1)
    counts = np.array([np.count_nonzero(np.bincount(groups[usable & present])) for present in ~np.isnan(y.T)])
    enough = counts >= FEWEST_CONFIGURATIONS
    kept = np.isfinite(y[:, enough]).any(axis=1)
    if (count := len(np.unique(groups[kept]))) < FEWEST_CONFIGURATIONS:
        raise ModelError(too_little(declared.name, count or counts.max()))
    return Targets(frame[kept], y[kept][:, enough], np.array(names)[enough].tolist(), kept)


def trainable_metrics(
    rows: pd.DataFrame, declarations: Declarations, metrics: Iterable[str] | None = None
) -> list[str]:
    """Those of `metrics`, which must all have enough results; by default every modelled metric that has."""
    asked = checked_metrics(declarations, metrics)
    found, errors = [], []
    for metric in asked or [each.name for each in declarations.metrics if each.modelled]:
        try:
            targets(rows, declarations, metric)
            found.append(metric)
        except ModelError as error:
            errors.append(error)
    if errors and (asked or not found):
        raise errors[0]
    if not found:
        raise ModelError("there is no metric to model; measure or import some results first")
    return found


def main_metrics(declarations: Declarations, metrics: Sequence[str]) -> list[str]:
    """Of `metrics`, each latency and each subscriber's throughput; all of them, if there is no such one."""
    declared = map(declarations.metric, metrics)
    main = [each.name for each in declared if each.kind in ("latency", "bit_rate") and not each.summed]
    return main or list(metrics)


def checked_metrics(declarations: Declarations, metrics: Iterable[str] | None) -> list[str]:
    """Their declared names. Raises InputError."""
    return list(dict.fromkeys(declarations.metric(name).name for name in listed(metrics)))


def checked_models(models: Iterable[str] | None) -> list[str]:
    given = [name.strip().lower() for name in listed(models)]
    for name in given:
        if name not in MODELS:
            raise InputError(f"{name!r} is not a model; the models are {', '.join(MODELS)}")
    return list(dict.fromkeys(given))


def listed(names: Iterable[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def too_little(metric: str, count: int) -> str:
    return (
        f"too little data for {metric}: a model needs trusted results for at least {FEWEST_CONFIGURATIONS} "
        f"different configurations, and there are {count}; measure or import more"
    )
