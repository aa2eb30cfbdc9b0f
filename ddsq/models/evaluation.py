"""Honest scores: repeats never straddle a split, no test row is dropped, and no choice sees a test row."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ddsq.errors import ModelError
from ddsq.jobs import Job, Progress, Runner, results_in_order
from ddsq.models.features import configuration_groups, grouped_folds
from ddsq.models.scores import log_error, paper_scores, repeat_noise
from ddsq.models.scratch import read_frame, scratch_prefix, write_frame
from ddsq.models.targets import FEWEST_CONFIGURATIONS, targets
from ddsq.spec.configuration import PARAMETERS
from ddsq.store.store import Store

SPLITS = ("interpolation", "extrapolation")
OUTSIDE = -1  # the fold of the rows beyond the boundary
#: With fewer, a fold would leave too little to train on.
FEWEST_INSIDE = FEWEST_CONFIGURATIONS + 2


def default_boundary(rows: pd.DataFrame) -> list[str]:
    """Leaves out about the top tenth of the data lengths and of the publisher counts, if enough remains."""
    limits: list[str] = []
    inside = rows[list(PARAMETERS)].drop_duplicates()
    for parameter in ("datalen_bytes", "pub_count", "sub_count"):
        values = rows[parameter]
        lower = values[(values <= values.quantile(0.9)) & (values < values.max())]
        kept = inside[inside[parameter] <= lower.max()]
        if len(limits) < 2 and len(kept) >= FEWEST_INSIDE:
            limits, inside = [*limits, f"{parameter}<={lower.max()}"], kept
    return limits


def evaluate_models(
    store: Store,
    runner: Runner,
    rows: pd.DataFrame,
    inside: np.ndarray,
    models: Sequence[str],
    metrics: Sequence[str],
    progress: Progress | None = None,
) -> pd.DataFrame:
    """One row for each metric, model, split and statistic. `inside` masks the rows within the boundary."""
    folded = {metric: _folded(rows, inside, metric) for metric in metrics}
    with scratch_prefix(store) as prefix:
        jobs = []
        for metric, frame in folded.items():
            write_frame(store, f"{prefix}-{metric}", frame)
            shared = {"rows": f"{prefix}-{metric}", "metric": metric}
            folds = sorted(set(frame["fold"].tolist()))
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
        for scores in _scores(folded[metric], pd.concat(frames), metric)
    )


def predict_fold(store: Store, rows: str, metric: str, model: str, fold: int) -> str:
    """The job: train inside the boundary without `fold`, and predict it. Returns where the predictions are."""
    from ddsq.models.fitting import fit_model  # scikit-learn loads only where the fit runs

    frame = read_frame(store, rows)
    tested = frame[frame["fold"] == fold]
    fitted = fit_model(frame[~frame["fold"].isin([fold, OUTSIDE])], metric, model)
    write_frame(store, path := f"{rows}-{model}-{fold}", fitted.predict(tested).set_axis(tested.index))
    return path


def _folded(rows: pd.DataFrame, inside: np.ndarray, metric: str) -> pd.DataFrame:
    """The rows that have the metric, each with its `fold`."""
    x, y, statistics, kept = targets(rows, metric)
    inside, fold = inside[kept], np.full(len(x), OUTSIDE)
    if (count := len(set(configuration_groups(x[inside])))) < FEWEST_INSIDE:
        raise ModelError(
            f"too little data to evaluate {metric}: that needs results for at least {FEWEST_INSIDE} different "
            f"configurations{'' if inside.all() else ' inside the boundary'}, and there are {count}"
        )
    fold[inside] = np.argmax(grouped_folds(x[inside]), axis=0)
    columns = [*PARAMETERS, *(f"{metric}_{name}" for name in statistics), "fold"]
    return pd.DataFrame(np.column_stack([x, y, fold]), columns=columns).astype({"fold": int})


def _scores(rows: pd.DataFrame, predicted: pd.DataFrame, metric: str) -> Iterator[dict[str, Any]]:
    for column in rows.columns[len(PARAMETERS) : -1]:
        tested = rows.loc[predicted.index].dropna(subset=column)
        if tested.empty or column not in predicted or predicted[column].isna().any():
            continue  # measured too seldom for every fold to learn it
        measured = tested[column].to_numpy()
        value, low, high = (
            predicted.loc[tested.index, [column, f"{column}_low", f"{column}_high"]].to_numpy().T
        )
        yield {
            "statistic": column.removeprefix(f"{metric}_"),
            "rows": len(tested),
            "log_error": log_error(measured, value),
            "noise": repeat_noise(tested[list(PARAMETERS)].to_numpy(), measured),
            "coverage": ((low <= measured) & (measured <= high)).mean(),
            **{name: float(score) for name, score in paper_scores(measured, value).items()},
        }
