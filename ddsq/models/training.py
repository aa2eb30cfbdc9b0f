"""Training a dataset's models as CPU jobs, one for each metric."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

from ddsq.jobs import Job
from ddsq.models.saved import save_model
from ddsq.models.targets import checked_models, trainable_metrics
from ddsq.store.columns import CONDITIONS
from ddsq.store.datasets import count_results, dataset_state
from ddsq.store.selection import trusted_rows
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
    """One job for each of `metrics`; by default, each that has enough results. Raises ModelError."""
    [model] = checked_models(model)
    shared = {"name": name, "model": model, "where": dict(where or {}), "pool": pool}
    rows = trusted_rows(store, name, where, pool)
    return [Job("train", {**shared, "metric": metric}) for metric in trainable_metrics(rows, metrics)]


def train_metric(
    store: Store,
    name: str,
    metric: str,
    model: str = "auto",
    where: Mapping[str, str] | None = None,
    pool: bool = False,
) -> dict[str, Any]:
    """Fit and save one model; returns its record."""
    from ddsq.models.fitting import fit_model  # scikit-learn loads only where the fit runs

    # Before the rows, so that a result arriving meanwhile counts as unseen.
    state, results = dataset_state(store, name), count_results(store, name)
    rows = trusted_rows(store, name, where, pool)
    fitted = fit_model(rows, metric, model)
    record = {
        "metric": metric,
        "model": fitted.kind,
        **fitted.record,
        "dataset": name,
        "dataset_state": state,
        "dataset_results": results,
        "results_sha256": hashlib.sha256("\n".join(sorted(rows["result_id"])).encode()).hexdigest(),
        "where": dict(where or {}),
        "pool": pool,
        "conditions": {column: sorted(map(str, rows[column].dropna().unique())) for column in CONDITIONS},
        "trained_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "versions": {library: version(library) for library in LIBRARIES},
    }
    save_model(store, name, replace(fitted, record=record))
    return record
