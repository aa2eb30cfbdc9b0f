"""Honest scores: repeats never straddle a split, no test row is dropped, and no choice sees a test row."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ddsq.errors import ModelError
from ddsq.jobs import Job, Progress, Runner, results_in_order
from ddsq.models.encoding import configuration_groups, grouped_folds
from ddsq.models.scores import log_error, paper_scores, repeat_noise
from ddsq.models.scratch import read_frame, scratch_prefix, write_frame
from ddsq.models.targets import FEWEST_CONFIGURATIONS, targets
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Metric
from ddsq.spec.requirements import parse_requirements
from ddsq.store.selection import Selection
from ddsq.store.store import Store

SPLITS = ("interpolation", "extrapolation")
FOLD = "(fold)"  # no parameter can have this name
OUTSIDE = -1  # the fold of the rows beyond the boundary
#: With fewer, a fold would leave too little to train on.
FEWEST_INSIDE = FEWEST_CONFIGURATIONS + 2


def default_boundary(rows: pd.DataFrame, declarations: Declarations, metrics: Sequence[str]) -> list[str]:
    """Leaves out about the top tenth of the first two numbers that vary, if enough remains of each metric."""
    limits: list[str] = []
    insides = [targets(rows, declarations, metric).frame.drop_duplicates() for metric in metrics]
    for parameter in declarations.parameters:
        values = rows[parameter.name]
        if parameter.type == "category" or values.isna().any() or values.nunique() < 3 or len(limits) == 2:
            continue
        lower = values[(values <= values.quantile(0.9)) & (values < values.max())]
        [limit] = parse_requirements(f"{parameter.name}<={lower.max()}", declarations)[1]
        kept = [inside[limit.mask(inside[parameter.name])] for inside in insides]
        if min(map(len, kept)) >= FEWEST_INSIDE and sum(map(len, kept)) < sum(map(len, insides)):
            limits, insides = [*limits, limit.text], kept
    return limits


def evaluate_models(
    store: Store,
    runner: Runner,
    selection: Selection,
    inside: np.ndarray,
    models: Sequence[str],
    metrics: Sequence[str],
    progress: Progress | None = None,
) -> pd.DataFrame:
    """One row for each metric, model, split and statistic. `inside` masks the rows within the boundary."""
    declarations = selection.declarations
    folded = {metric: _folded(selection, inside, declarations.metric(metric)) for metric in metrics}
    with scratch_prefix(store) as prefix:
        jobs = []
        for metric, frame in folded.items():
            frame.attrs = {"declarations": declarations.model_dump_json(exclude_defaults=True)}
            write_frame(store, f"{prefix}-{metric}", frame)
            shared = {"rows": f"{prefix}-{metric}", "metric": metric}
            folds = sorted(set(frame[FOLD].tolist()))
            jobs += [Job("evaluate", {**shared, "model": m, "fold": fold}) for m in models for fold in folds]
        parts: dict[tuple[str, str, str], list[pd.DataFrame]] = {}
        for (_, job), path in zip(jobs, results_in_order(runner, store, jobs, progress), strict=True):
            key = job["metric"], job["model"], SPLITS[job["fold"] == OUTSIDE]
            parts.setdefault(key, []).append(read_frame(store, path))
    return pd.DataFrame(
        {"model": model, "split": split, "metric": metric, **scores}
        for split in SPLITS
        for (metric, model, its_split), frames in parts.items()
        if its_split == split
        for scores in _scores(folded[metric], pd.concat(frames), declarations, declarations.metric(metric))
    )


def predict_fold(store: Store, rows: str, metric: str, model: str, fold: int) -> str:
    """The job: train inside the boundary without `fold`, and predict it. Returns where the predictions are."""
    from ddsq.models.fitting import fit_model  # scikit-learn loads only where the fit runs

    frame = read_frame(store, rows)
    declarations = Declarations.model_validate_json(frame.attrs.pop("declarations"))
    tested = frame[frame[FOLD] == fold]
    known = frame[~frame[FOLD].isin([fold, OUTSIDE])]
    forecast = fit_model(known, declarations, metric, model).forecast(tested)
    column = declarations.metric(metric).column
    predicted = forecast.table().assign(**{column(name): value for name, value in forecast.finite.items()})
    write_frame(store, path := f"{rows}-{model}-{fold}", predicted.set_axis(tested.index))
    return path


def _folded(selection: Selection, inside: np.ndarray, metric: Metric) -> pd.DataFrame:
    """The rows that have the metric, each with its fold."""
    declarations, rows = selection
    frame, _, statistics, kept = targets(rows, declarations, metric.name)
    inside, fold, groups = inside[kept], np.full(len(frame), OUTSIDE), configuration_groups(frame)
    if (count := len(set(groups[inside]))) < FEWEST_INSIDE:
        raise ModelError(
            f"too little data to evaluate {metric.name}: that needs results for at least {FEWEST_INSIDE} different "
            f"configurations{'' if inside.all() else ' inside the boundary'}, and there are {count}"
        )
    fold[inside] = np.argmax(grouped_folds(groups[inside]), axis=0)
    columns = [*declarations.names, *map(metric.column, statistics)]
    if metric.samples in rows:
        columns.append(str(metric.samples))
    return rows.loc[kept, columns].reset_index(drop=True).assign(**{FOLD: fold})


def _scores(
    rows: pd.DataFrame, predicted: pd.DataFrame, declarations: Declarations, metric: Metric
) -> Iterator[dict[str, Any]]:
    """An infinite measurement has no error, but counts in the coverage."""
    rows = rows.loc[predicted.index]
    groups = configuration_groups(rows[declarations.names])
    for statistic, column in zip(metric.statistics, metric.columns, strict=True):
        if column not in predicted or predicted[column].isna().any():
            continue  # measured too seldom for every fold to learn it
        measured = rows[column].to_numpy(float)
        value, low, high = predicted[[column, f"{column}_low", f"{column}_high"]].to_numpy().T
        present, finite = ~np.isnan(measured), np.isfinite(measured)
        if not finite.any():
            continue
        yield {
            "statistic": statistic,
            "rows": int(present.sum()),
            "log_error": log_error(measured, value),
            "noise": repeat_noise(groups, measured),
            "coverage": ((low <= measured) & (measured <= high))[present].mean(),
            **{name: float(score) for name, score in paper_scores(measured[finite], value[finite]).items()},
        }
