"""The paper's grid as CPU jobs: one for each metric, split and transform, which is one forest."""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from ddsq.jobs import Job, Progress, Runner, results_in_order
from ddsq.models.scores import PAPER_SCORES, paper_scores
from ddsq.models.scratch import read_frame, scratch_prefix, write_frame
from ddsq.models.targets import targets
from ddsq.models.transforms import SCALERS, TRANSFORMS
from ddsq.paper.table import PARAMETERS, PUBLISHED, paper_features, paper_splits
from ddsq.store.selection import Selection
from ddsq.store.store import Store

MOST_DRAWN = 500  # test rows whose predictions a job returns, for the figures
COLUMNS = ["model", "split", "scaler", "transform", "metric", "statistic", "rows", *PAPER_SCORES]


class Grid(NamedTuple):
    scores: pd.DataFrame  #: COLUMNS, `training_rows` and `failed`, which is empty or says why
    #: The forest's predictions of Table I's metrics by metric, split and transform; indexed as the rows are.
    predictions: dict[tuple[str, str, str], pd.DataFrame]


def run_grid(
    store: Store,
    runner: Runner,
    selection: Selection,
    metrics: Sequence[str],
    progress: Progress | None = None,
) -> Grid:
    declarations, rows = selection
    splits = paper_splits(rows)
    columns = {
        m: list(map(declarations.metric(m).column, targets(rows, declarations, m).statistics))
        for m in metrics
    }
    with scratch_prefix(store) as prefix:
        jobs = []
        for metric, (split, (training, tested)) in product(metrics, splits.items()):
            wanted = [*PARAMETERS, *columns[metric]]
            frame = pd.concat([training[wanted].assign(tested=False), tested[wanted].assign(tested=True)])
            write_frame(store, path := f"{prefix}-{metric}-{split}", frame)
            cell = {"rows": path, "metric": metric, "split": split}
            jobs += [Job("reproduce", {**cell, "transform": transform}) for transform in TRANSFORMS]
        results = results_in_order(runner, store, jobs, progress)
    scores = pd.DataFrame(record for result in results for record in result["scores"])
    predictions = {
        (job["metric"], job["split"], job["transform"]): pd.DataFrame(**result["predictions"])
        for (_, job), result in zip(jobs, results, strict=True)
        if result["predictions"]
    }
    return Grid(scores.reindex(columns=[*COLUMNS, "training_rows", "failed"]), predictions)


def score_cells(store: Store, rows: str, metric: str, split: str, transform: str) -> dict[str, Any]:
    """The job: both models under all four scalers. Scaling moves no split of a tree, so one forest serves."""
    from ddsq.models.baselines import fit_forest, fit_plane  # scikit-learn loads only where the fit runs

    frame, (forward, back) = read_frame(store, rows), TRANSFORMS[transform]
    columns = list(frame.columns[len(PARAMETERS) : -1])
    with np.errstate(all="ignore"), threadpool_limits(1):
        # As in the paper, a row that the transform cannot take is dropped, even from the test rows.
        frame = frame[np.isfinite(forward(frame[columns].to_numpy(float))).all(axis=1)]
        features, y, tested = (
            paper_features(frame),
            frame[columns].to_numpy(float),
            frame["tested"].to_numpy(),
        )
        counts = {"rows": int(tested.sum()), "training_rows": int((~tested).sum())}
        predicted: dict[tuple[str, str], np.ndarray] = {}
        if min(counts.values()) >= 2:
            known = features[~tested], forward(y[~tested])
            forest = back(fit_forest(*known).predict(features[tested])).reshape(counts["rows"], -1)
            for scaler in SCALERS:
                predicted["linear", scaler] = back(fit_plane(*known, scaler).predict(features[tested]))
                predicted["forest", scaler] = forest
        scores = [
            {"model": model, "split": split, "scaler": scaler, "transform": transform, "metric": metric}
            | {"statistic": column.removeprefix(metric).lstrip("_"), **counts, **score}
            for model, scaler in product(("linear", "forest"), SCALERS)
            for column, score in zip(columns, _scored(y[tested], predicted.get((model, scaler))), strict=True)
        ]
    drawn = None
    if predicted and metric in dict(PUBLISHED.keys()):
        index = frame.index[tested][:MOST_DRAWN].tolist()
        drawn = {"index": index, "columns": columns, "data": forest[:MOST_DRAWN].tolist()}
    return {"scores": scores, "predictions": drawn}


def _scored(measured: np.ndarray, predicted: np.ndarray | None) -> list[dict[str, Any]]:
    if predicted is None:
        return [{"failed": "too few rows are left after the transform"}] * measured.shape[1]
    scores = paper_scores(measured, predicted)
    return [
        {**dict(zip(scores, row.tolist(), strict=True)), "failed": ""}
        if np.isfinite(row).all()
        else {"failed": "overflow"}
        for row in np.column_stack(list(scores.values()))
    ]
