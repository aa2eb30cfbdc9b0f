"""Training models, predicting with them, and scoring them."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from ddsq.api.context import job_runner, open_store
from ddsq.campaign.configuration import PARAMETERS
from ddsq.jobs import Progress, results_in_order
from ddsq.models.model import Model
from ddsq.models.saved import load_models
from ddsq.models.training import training_jobs
from ddsq.results.datasets import count_results, dataset_state
from ddsq.results.store import Store
from ddsq.results.tables import parse_configurations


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
    return pd.DataFrame(
        {
            **{key: record[key] for key in ("metric", "model", "rows", "configurations")},
            **record["scores"].get("mean", {"log_error": None, "r2": None}),
            "settings": record["settings"],
        }
        for record in results_in_order(job_runner(store), store, jobs, progress)
    ).astype({"log_error": float, "r2": float})


def predict(
    name: str, configurations: pd.DataFrame, model: str | None = None, metrics: Iterable[str] | None = None
) -> pd.DataFrame:
    """One row for each configuration, in order: its parameters, the predictions, and `extrapolated`.

    Each `<metric>_<statistic>` has a 90% interval in `_low` and `_high`. `extrapolated_in` names the
    parameters outside the training range. `model` defaults to the kind trained last. `attrs["notes"]` says
    what to beware of, such as results newer than the model.
    """
    store = open_store()
    models = load_models(store, name, model, metrics)
    parsed = parse_configurations(pd.DataFrame(configurations)).reset_index(drop=True)
    outside = np.array([fitted.range.outside(parsed) for fitted in models])
    predicted = pd.concat(
        [parsed, *(fitted.predict(parsed) for fitted in models), _extrapolation(outside.any(axis=0))], axis=1
    )
    if isinstance(configurations, pd.DataFrame):
        predicted.index = configurations.index
    predicted.attrs["models"] = {fitted.metric: fitted.kind for fitted in models}
    predicted.attrs["notes"] = [*_range_notes(models, outside), *newer_results(store, name, models)]
    return predicted


def newer_results(store: Store, name: str, models: list[Model]) -> list[str]:
    """A note, if the dataset has results that one of the models has not seen."""
    if {fitted.record["dataset_state"] for fitted in models} == {dataset_state(store, name)}:
        return []
    newer = count_results(store, name) - min(fitted.record["dataset_results"] for fitted in models)
    results = "1 newer result" if newer == 1 else f"{newer:,} newer results"
    return [f"{name} has {results} than the model has seen; run `ddsq train {name}`"] if newer > 0 else []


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
