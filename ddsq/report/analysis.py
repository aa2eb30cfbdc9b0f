"""A model of each metric that a report shows, and what it says matters. None need be trained first."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, cpu_count, delayed

from ddsq.errors import ModelError
from ddsq.jobs import Progress
from ddsq.models.fitting import fit_model
from ddsq.models.intervals import log_floor
from ddsq.models.model import Model
from ddsq.models.saved import load_model, trained_metrics
from ddsq.models.scores import log_error
from ddsq.report.study import Study
from ddsq.report.validation import Validation, validate
from ddsq.spec.frames import same
from ddsq.spec.metrics import Statistic
from ddsq.spec.parameters import Parameter
from ddsq.spec.units import format_quantity
from ddsq.store.datasets import dataset_state
from ddsq.store.store import Store

#: A report fits models of this many metrics, and checks the first few. It uses any others that were trained.
MOST_FITTED, MOST_VALIDATED = 4, 2
#: With fewer tests, starting processes takes longer than it saves.
PARALLEL_FROM = 200
#: Parameters are ranked only with this many configurations in all and for each that varies,
FEWEST_TO_RANK, FEWEST_FOR_EACH = 12, 3
#: and only by a model whose error on unseen ones is at most this share of that of always guessing the median.
MOST_ERROR_SHARE = 0.75
DRAWS = 300


class Analysis(NamedTuple):
    """Each by the metric's name."""

    models: dict[str, Model]
    validations: dict[str, Validation]

    def model_of(self, statistic: Statistic) -> Model | None:
        model = self.models.get(statistic.metric.name)
        return model if model and statistic.name in model.statistics else None


def saved_model(store: Store, study: Study, metric: str) -> Model | None:
    """The one that `ddsq predict` uses, if it has learnt from just the study's tests."""
    if metric not in trained_metrics(store, study.name):
        return None
    with suppress(ModelError):
        model = load_model(store, study.name, metric)
        wanted = {"dataset_state": dataset_state(store, study.name), "where": study.where, "pool": study.pool}
        if all(model.record.get(key) == value for key, value in wanted.items()):
            return model
    return None


def analyse(store: Store, study: Study, progress: Progress | None = None) -> Analysis:
    """A model that is fitted here is the one that `ddsq train` would save. Nothing is written."""
    metrics = [each.metric.name for each in study.leading]
    models = {metric: model for metric in metrics if (model := saved_model(store, study, metric))}
    moving = [each.metric.name for each in study.leading if study.rows[each.column].nunique() > 1]
    rows = study.rows.drop(columns="environment")
    fits = {
        metric: partial(fit_model, rows, study.declarations, metric)
        for metric in moving[:MOST_FITTED]
        if metric not in models
    }
    checks = {
        each.metric.name: partial(
            validate, rows, study.declarations, [one for one in study.statistics if one.metric == each.metric]
        )
        for each in study.leading
        if each.metric.name in moving[:MOST_FITTED] and each not in study.losses
    }
    checks = dict(list(checks.items())[: 1 if study.tuning else MOST_VALIDATED])
    results = list(_results([*fits.values(), *checks.values()], len(rows) >= PARALLEL_FROM, progress))
    models |= {metric: model for metric, model in zip(fits, results, strict=False) if model}
    return Analysis(
        models, {metric: each for metric, each in zip(checks, results[len(fits) :], strict=True) if each}
    )


def _results(tasks: list[Callable[[], Any]], parallel: bool, progress: Progress | None) -> Iterator[Any]:
    workers = max(1, min(len(tasks), cpu_count())) if parallel else 1
    results = Parallel(workers, return_as="generator", max_nbytes=None)(map(delayed(_if_enough_data), tasks))
    for done, result in enumerate(results, 1):
        if progress:
            progress(done, len(tasks))
        yield result


def _if_enough_data(task: Callable[[], Any]) -> Any:
    try:
        return task()
    except ModelError:
        return None


def why_unranked(study: Study, model: Model, statistic: Statistic) -> str:
    """Why the data cannot say which parameters matter to it; empty if it can."""
    count = model.record["configurations"]
    if count < max(FEWEST_TO_RANK, FEWEST_FOR_EACH * len(study.varied)):
        return f"{count} configurations are too few to tell the parameters apart"
    measured, scores = study.rows[statistic.column].to_numpy(float), model.record["scores"][statistic.name]
    measured = measured[np.isfinite(measured)]
    if scores["log_error"] is not None and (measured > 0).mean() > 0.5:
        guess = np.full(len(measured), np.median(measured[measured > 0]))
        skilled = scores["log_error"] < MOST_ERROR_SHARE * log_error(measured, guess)
    else:
        skilled = (scores["r2"] or 0) > 1 - MOST_ERROR_SHARE**2 and len(np.unique(measured)) > 1
    return "" if skilled else "on unseen configurations its model does little better than a constant"


class Influence(NamedTuple):
    """How far a prediction typically moves when one parameter takes another of its measured values."""

    statistic: Statistic
    moves: dict[Parameter, float]  #: the largest first
    relative: bool  #: they are then logs of factors, and otherwise in the metric's unit

    def format(self, move: float) -> str:
        if self.relative:
            return f"×{np.exp(move):,.2f}"
        unit = self.statistic.metric.unit
        return format_quantity(move, "points" if unit == "%" else unit)


def influence(study: Study, model: Model, statistic: Statistic) -> Influence:
    measured = study.rows[statistic.column].dropna()
    distinct = study.rows.loc[measured.index, study.declarations.names].drop_duplicates()
    draws = np.random.default_rng(0).integers(len(distinct), size=(2, DRAWS))
    start, other = (distinct.iloc[each].reset_index(drop=True) for each in draws)
    relative = bool(measured.min() >= 0 and (measured > 0).mean() > 0.9 and statistic.metric.unit != "%")
    floor = log_floor(measured[np.isfinite(measured)].to_numpy(float)[:, np.newaxis])
    frames = [start, *(start.assign(**{each.name: other[each.name]}) for each in study.varied)]
    values = model.forecast(pd.concat(frames, ignore_index=True), [statistic.name]).finite[statistic.name]
    before, *afters = (np.log(values + floor) if relative else values).reshape(len(frames), DRAWS)
    moves = {}
    for parameter, after in zip(study.varied, afters, strict=True):
        changed = ~same(start[parameter.name], other[parameter.name]).to_numpy(bool)
        if changed.any():
            moves[parameter] = float(np.abs(after - before)[changed].mean())
    return Influence(statistic, dict(sorted(moves.items(), key=lambda item: -item[1])), relative)


def reference_configuration(study: Study) -> pd.DataFrame:
    """One row: a tune's answer, or else a measured configuration with central and common values."""
    rows = study.worked
    if study.tuning and study.tuning.tuned:
        tuned = rows[rows["result_id"] == study.tuning.tuned[0].id]
        rows = tuned if len(tuned) else rows
    distance = np.zeros(len(rows))
    for parameter in study.varied:
        column = rows[parameter.name]
        if parameter.type == "category" or column.isna().any():
            distance += ~same(column, column.mode(dropna=False).iloc[-1]).to_numpy(bool)
        else:
            counts = column.map(column.value_counts())
            off_centre = (column.rank() / (len(rows) + 1) - 0.5).abs()
            distance += (2 * off_centre + (1 - counts / counts.max()) / 2).to_numpy()
    return rows.iloc[[int(distance.argmin())]][study.declarations.names]
