"""Training models, predicting with them, and scoring them."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from ddsq.api.context import job_runner, open_store
from ddsq.errors import InputError
from ddsq.files import write_whole
from ddsq.jobs import Progress, results_in_order
from ddsq.models.evaluation import default_boundary, evaluate_models
from ddsq.models.model import Model
from ddsq.models.saved import load_models, trained_metrics
from ddsq.models.targets import MODELS, checked_models, trainable_metrics
from ddsq.models.training import training_jobs
from ddsq.paper.grid import run_grid
from ddsq.paper.table import table_one
from ddsq.spec.configuration import PARAMETERS
from ddsq.spec.requirements import parse_requirements
from ddsq.store.columns import METRICS
from ddsq.store.datasets import count_results, dataset_state, has_dataset, load_dataset, missing_dataset
from ddsq.store.selection import trusted_rows
from ddsq.store.store import Store
from ddsq.tables.files import parse_configurations

MAIN_METRICS = ("latency_us", "avg_throughput_mbps")


def train(
    name: str,
    model: str = "auto",
    metrics: Iterable[str] | None = None,
    where: Mapping[str, str] | None = None,
    pool: bool = False,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Fit and save a model of each of `metrics` (default: all with enough results).

    Returns one row for each, with the `log_error` and `r2` of its mean on held-out configurations.
    """
    store = open_store()
    jobs = training_jobs(store, name, model, metrics, where, pool)
    trained = pd.DataFrame(
        {
            **{key: record[key] for key in ("metric", "model", "rows", "configurations")},
            **record["scores"].get("mean", {"log_error": None, "r2": None}),
            "settings": record["settings"],
        }
        for record in results_in_order(job_runner(store), store, jobs, progress)
    ).astype({"log_error": float, "r2": float})
    skipped = [] if metrics else [metric for metric in METRICS if metric not in set(trained["metric"])]
    trained.attrs["notes"] = [f"too few trusted results to train {', '.join(skipped)}"] if skipped else []
    return trained


def predict(
    name: str, configurations: pd.DataFrame, model: str | None = None, metrics: Iterable[str] | None = None
) -> pd.DataFrame:
    """One row for each configuration, in order: its parameters, the predictions, and `extrapolated`.

    Each `<metric>_<statistic>` has a 90% interval in `_low` and `_high`. `extrapolated_in` names the
    parameters outside the training range. `model` defaults to the kind trained last. `attrs["notes"]` says
    what to beware of, such as results newer than the model.
    """
    store = open_store()
    if not trained_metrics(store, name) and not has_dataset(store, name):
        raise missing_dataset(store, name)
    models = load_models(store, name, model, metrics)
    parsed = parse_configurations(pd.DataFrame(configurations)).reset_index(drop=True)
    outside = np.array([fitted.range.outside(parsed) for fitted in models])
    predicted = pd.concat(
        [parsed, *(fitted.predict(parsed) for fitted in models), _extrapolation(outside.max(axis=0))], axis=1
    )
    if isinstance(configurations, pd.DataFrame):
        predicted.index = configurations.index
    predicted.attrs["models"] = {fitted.metric: fitted.kind for fitted in models}
    predicted.attrs["notes"] = [*_range_notes(models, outside), *_newer_results(store, name, models)]
    return predicted


def evaluate(
    name: str,
    inside: Iterable[str] | None = None,
    models: Iterable[str] | None = None,
    metrics: Iterable[str] | None = None,
    where: Mapping[str, str] | None = None,
    pool: bool = False,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Score `models` (default: all) on `metrics` (default: latency and throughput); nothing is saved.

    Interpolation is five folds, grouped by configuration, of the rows that meet every limit in `inside`, such
    as "pub_count<=10". Extrapolation trains on those rows and tests on the rest. With no limits, the largest
    values are left outside. Returns one row for each model, split, metric and statistic.
    """
    store = open_store()
    rows, kinds = trusted_rows(store, name, where, pool), checked_models(models) or MODELS
    bounds, limits = parse_requirements(inside or default_boundary(rows))
    if bounds:
        raise InputError(f"{bounds[0].text} cannot be a boundary: limit one of {', '.join(PARAMETERS)}")
    within = np.full(len(rows), True)
    for limit in limits:
        within &= limit.allows(rows[limit.parameter].to_numpy())
    found = trainable_metrics(rows, metrics)
    chosen = found if metrics else [metric for metric in found if metric in MAIN_METRICS] or found
    scores = evaluate_models(store, job_runner(store), rows, within, kinds, chosen, progress)
    scores.attrs = {
        "inside": [limit.text for limit in limits],
        "inside_rows": int(within.sum()),
        "outside_rows": int((~within).sum()),
    }
    return scores


def reproduce(
    name: str,
    figures: str | Path | None = None,
    metrics: Iterable[str] | None = None,
    where: Mapping[str, str] | None = None,
    pool: bool = False,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Every score of the paper's grid under the paper's protocol; `figures` names an HTML page to draw.

    A cell with no scores says why in `failed`. `attrs["table"]` is Table I, published beside ours.
    """
    store = open_store()
    chosen = trusted_rows(store, name, where, pool)["result_id"]
    # The paper also used the values that ddsq distrusts.
    rows = load_dataset(store, name).set_index("result_id").loc[chosen].reset_index(drop=True)
    grid = run_grid(store, job_runner(store), rows, trainable_metrics(rows, metrics), progress)
    table = table_one(grid.scores)
    if figures:
        from ddsq.report.paper_figures import render_figures

        write_whole(Path(figures), render_figures(name, rows, grid, table).encode())
    grid.scores.attrs["table"] = table
    return grid.scores


def _newer_results(store: Store, name: str, models: list[Model]) -> list[str]:
    """A note, if the dataset has results that one of the models has not seen."""
    if {fitted.record["dataset_state"] for fitted in models} == {dataset_state(store, name)}:
        return []
    newer = count_results(store, name) - min(fitted.record["dataset_results"] for fitted in models)
    change = f"has {newer:,} newer result{'s' * (newer > 1)} than the model has seen"
    return [
        f"{name} {change if newer > 0 else 'has changed since the model was trained'}; run `ddsq train {name}`"
    ]


def _extrapolation(outside: np.ndarray) -> pd.DataFrame:
    bits = 1 << np.arange(len(PARAMETERS))
    labels = [" ".join(np.array(PARAMETERS)[code & bits > 0]) for code in range(2 * bits[-1])]
    names = np.array(labels, dtype=object)[outside @ bits]
    return pd.DataFrame({"extrapolated": outside.any(axis=1), "extrapolated_in": names})


def _range_notes(models: list[Model], outside: np.ndarray) -> list[str]:
    """`outside` is (models, configurations, PARAMETERS)."""
    notes = []
    for parameter, out in zip(PARAMETERS, outside.transpose(2, 0, 1), strict=True):
        if out.any():
            seen = models[out.sum(axis=1).argmax()].range.describe(parameter)
            share = f" in {out.any(axis=0).sum():,} of {out.shape[1]:,} configurations" * (out.shape[1] > 1)
            notes.append(f"extrapolated: {parameter} is outside the training range ({seen}){share}")
    return notes
