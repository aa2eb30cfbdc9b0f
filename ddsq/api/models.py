"""Training models, predicting with them, and scoring them."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from ddsq.api.context import job_runner, open_store
from ddsq.errors import InputError, ModelError
from ddsq.files import write_whole
from ddsq.jobs import Progress, results_in_order
from ddsq.models.answers import Answers, answer
from ddsq.models.evaluation import default_boundary, evaluate_models
from ddsq.models.saved import trained_metrics
from ddsq.models.targets import MODELS, checked_models, main_metrics, trainable_metrics
from ddsq.models.training import training_jobs
from ddsq.paper.grid import run_grid
from ddsq.paper.table import PARAMETERS, table_one
from ddsq.spec.frames import varying
from ddsq.spec.requirements import parse_requirements
from ddsq.spec.standard import PAPER_METRICS
from ddsq.store.datasets import load_dataset, missing_dataset
from ddsq.store.selection import Selection, has_tests, select
from ddsq.tables.configurations import Configurations


def train(
    name: str,
    model: str = "auto",
    metrics: Iterable[str] | None = None,
    where: Mapping[str, str] | None = None,
    pool: bool = False,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Fit and save a model of each of `metrics` (default: all with enough results).

    Returns one row for each, with the `log_error` and `r2` on held-out configurations. For a distribution,
    they are of its mean.
    """
    store = open_store()
    jobs = training_jobs(store, name, model, metrics, where, pool)
    records = results_in_order(job_runner(store), store, jobs, progress)
    trained = pd.DataFrame(
        {
            **{key: record[key] for key in ("metric", "model", "rows", "configurations")},
            **next(iter(record["scores"].values())),
            "settings": record["settings"],
        }
        for record in records
    ).astype({"log_error": float, "r2": float})
    skipped = (
        [] if metrics else [each for each in records[0]["measured"] if each not in set(trained["metric"])]
    )
    trained.attrs["notes"] = [f"too few trusted results to train {', '.join(skipped)}"] if skipped else []
    return trained


def predict(
    name: str,
    configurations: Configurations | str | Path,
    model: str | None = None,
    metrics: Iterable[str] | None = None,
) -> pd.DataFrame:
    """One row for each configuration, in order: its parameters, the predictions, and `extrapolated`.

    `configurations` is a frame, a file, a list of dicts or one dict, whose values may be lists and ranges
    such as "1,5" or "1..25". Each result has a 90% interval in `_low` and `_high`. `extrapolated_in` names
    the parameters that lie outside what was measured. `model` defaults to the kind trained last.
    `attrs["notes"]` says what to beware of, such as results newer than the model.
    """
    return answers(name, configurations, model, metrics).predictions


def answers(
    name: str, configurations: Configurations | str | Path, model: str | None, metrics: Iterable[str] | None
) -> Answers:
    """What `predict` returns, with the declarations that say how to show it."""
    store = open_store()
    if not trained_metrics(store, name) and not has_tests(store, name):
        raise missing_dataset(store, name)
    return answer(store, name, configurations, model, metrics)


def evaluate(
    name: str,
    inside: Iterable[str] | None = None,
    models: Iterable[str] | None = None,
    metrics: Iterable[str] | None = None,
    where: Mapping[str, str] | None = None,
    pool: bool = False,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Score `models` (default: all) on `metrics` (default: latency and throughput, or else all). Nothing is saved.

    Interpolation is five folds, grouped by configuration, of the rows that meet every limit in `inside`, such
    as "pub_count<=10". Extrapolation trains on those rows and tests on the rest. With no limits, the largest
    values are left outside. Returns one row for each model, split, metric and statistic.
    """
    store, kinds = open_store(), checked_models(models) or MODELS
    declarations, rows = select(store, name, where, pool)
    rows = rows[~rows["failed"]]
    found = trainable_metrics(rows, declarations, metrics)
    chosen = found if metrics else main_metrics(declarations, found)
    bounds, limits = parse_requirements(inside or default_boundary(rows, declarations, chosen), declarations)
    if bounds:
        choices = ", ".join(varying(rows, declarations.names))
        raise InputError(f"{bounds[0].text} cannot be a boundary: limit one of {choices}")
    within = np.full(len(rows), True)
    for limit in limits:
        within &= limit.mask(rows[limit.parameter.name])
    scores = evaluate_models(
        store, job_runner(store), Selection(declarations, rows), within, kinds, chosen, progress
    )
    scores.attrs = {
        "inside": [limit.text for limit in limits],
        "inside_rows": int(within.sum()),
        "outside_rows": int((~within).sum()),
        "worst_tail": {each: "1" if declarations.metric(each).worse == "lower" else "99" for each in chosen},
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
    declarations, chosen = select(store, name, where, pool)
    if set(varying(chosen, declarations.names)) - set(PARAMETERS) or set(PARAMETERS) - set(
        declarations.names
    ):
        raise ModelError(
            f"the paper's models take {', '.join(PARAMETERS)} and no others, but the tests of {name} differ in "
            f"{', '.join(varying(chosen, declarations.names))}; choose some with --where, or use `ddsq evaluate`"
        )
    # The paper also used the values that ddsq distrusts.
    rows = load_dataset(store, name)
    rows = rows[rows["result_id"].isin(chosen["result_id"])].reset_index(drop=True)
    found = trainable_metrics(rows, declarations, metrics)
    if not metrics:
        found = [each.name for each in PAPER_METRICS if each.name in found] or found
    grid = run_grid(store, job_runner(store), Selection(declarations, rows), found, progress)
    table = table_one(grid.scores)
    if figures:
        from ddsq.report.paper_figures import render_figures

        write_whole(Path(figures), render_figures(name, rows, grid, table).encode())
    grid.scores.attrs["table"] = table
    return grid.scores
