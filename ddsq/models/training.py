"""Training a dataset's models as CPU jobs, one for each metric."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import pandas as pd

from ddsq.jobs import Job
from ddsq.models.archive import save_model
from ddsq.models.model import Model
from ddsq.models.saturation import loss_statistics
from ddsq.models.targets import checked_models, trainable_metrics
from ddsq.spec.declarations import Declarations
from ddsq.store.columns import CONDITIONS
from ddsq.store.datasets import count_results, dataset_state
from ddsq.store.selection import select
from ddsq.store.store import Store

LIBRARIES = ("ddsq", "numpy", "pandas", "scikit-learn", "scipy")


def training_jobs(
    store: Store,
    name: str,
    model: str = "auto",
    metrics: Iterable[str] | None = None,
    where: Mapping[str, str] | None = None,
    pool: bool = False,
) -> list[Job]:
    """One job for each of `metrics`; by default, each modelled one that has enough results. Raises ModelError."""
    [model] = checked_models(model)
    shared = {"name": name, "model": model, "where": dict(where or {}), "pool": pool}
    declarations, rows = select(store, name, where, pool)
    return [
        Job("train", {**shared, "metric": each}) for each in trainable_metrics(rows, declarations, metrics)
    ]


def train_metric(
    store: Store,
    name: str,
    metric: str,
    model: str = "auto",
    where: Mapping[str, str] | None = None,
    pool: bool = False,
) -> dict[str, Any]:
    """The job: fit and save one model. Returns its record."""
    trained = trained_model(store, name, metric, model, where, pool)
    save_model(store, name, trained)
    return trained.record


def trained_model(
    store: Store, name: str, metric: str, kind: str, where: Mapping[str, str] | None, pool: bool
) -> Model:
    """With a record of the results that it learnt from."""
    from ddsq.models.fitting import fit_model  # scikit-learn loads only where the fit runs

    # Before the rows, so that a result arriving meanwhile counts as unseen.
    state, results = dataset_state(store, name), count_results(store, name)
    declarations, rows = select(store, name, where, pool)
    fitted = fit_model(rows, declarations, metric, kind)
    record = {
        "metric": fitted.metric,
        "model": fitted.kind,
        **fitted.record,
        "dataset_state": state,
        "dataset_results": results,
        "results_sha256": hashlib.sha256("\n".join(sorted(rows["result_id"])).encode()).hexdigest(),
        "losses": [each.column for each in loss_statistics(declarations, rows)],
        "measured": _measured_metrics(declarations, rows),
        "where": dict(where or {}),
        "pool": pool,
        "conditions": {column: sorted(map(str, rows[column].dropna().unique())) for column in CONDITIONS},
        "trained_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {library: version(library) for library in LIBRARIES},
    }
    return replace(fitted, record=record)


def _measured_metrics(declarations: Declarations, rows: pd.DataFrame) -> list[str]:
    """The modelled metrics that some test gave, whether or not its values can be trusted."""
    untrusted = " ".join(rows["untrusted"].unique()).split()
    return [
        each.name
        for each in declarations.metrics
        if each.modelled and (each.name in untrusted or rows[each.columns[0]].notna().any())
    ]
