"""Models in the store: numbers and JSON in an .npz file, so loading one runs no code from it."""

import io
import json
import zipfile
from collections.abc import Iterable
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from ddsq.errors import ModelError
from ddsq.models.auto_predictor import AutoPredictor, Scale
from ddsq.models.intervals import Calibration
from ddsq.models.model import Model
from ddsq.models.predictors import BaselinePredictor, Plane
from ddsq.models.process import Process
from ddsq.models.ranges import TrainingRange
from ddsq.models.targets import checked_metrics, checked_models
from ddsq.models.trees import Trees
from ddsq.models.trend import Trend
from ddsq.spec.names import checked_name
from ddsq.store.columns import METRICS
from ddsq.store.store import Store

FORMAT_VERSION = 1
#: All that a file can ask to have built.
PARTS = {
    part.__name__: part
    for part in (
        Model,
        Calibration,
        TrainingRange,
        Trees,
        BaselinePredictor,
        Plane,
        AutoPredictor,
        Scale,
        Trend,
        Process,
    )
}


def save_model(store: Store, name: str, model: Model) -> None:
    """Keep it beside the other kinds, and make it the one that answers for its metric by default."""
    store.write(f"{_folder(name, model.kind)}/{model.metric}.npz", to_bytes(model))
    store.write_json(f"{_folder(name, None)}/{model.metric}.json", model.kind)


def trained_metrics(store: Store, name: str, model: str | None = None) -> list[str]:
    """The metrics that have a saved model, of this kind or of any."""
    found = {file.partition(".")[0] for file in store.names(_folder(name, model))}
    return [metric for metric in METRICS if metric in found]


def load_model(store: Store, name: str, metric: str, model: str | None = None) -> Model:
    """The saved model of this kind; by default the one trained last. Raises ModelError."""
    [metric] = checked_metrics(metric)
    kind = model or store.read_json(f"{_folder(name, None)}/{metric}.json") or "auto"
    try:
        return from_bytes(store.read(f"{_folder(name, kind)}/{metric}.npz"))
    except FileNotFoundError:
        raise ModelError(f"{name} has no model of {metric}; run `{_command(name, model)}`") from None
    except ModelError as error:
        raise ModelError(f"the model of {metric} in {name} {error}; run `{_command(name, kind)}`") from None


def load_models(
    store: Store, name: str, model: str | None = None, metrics: Iterable[str] | None = None
) -> list[Model]:
    """The models of `metrics` (default: all that were trained), which describe the same conditions."""
    wanted = checked_metrics(metrics) or trained_metrics(store, name, model)
    if not wanted:
        raise ModelError(
            f"{name} has no trained {model or ''}{' ' * bool(model)}model; run `{_command(name, model)}`"
        )
    models = [load_model(store, name, metric, model) for metric in wanted]
    for other in models[1:]:
        if other.record.get("conditions") != models[0].record.get("conditions"):
            raise ModelError(
                f"the models of {models[0].metric} and {other.metric} learnt from different testbeds, "
                f"workloads or shaping; choose with --metric, or run `{_command(name, model)}` again"
            )
    return models


def to_bytes(model: Model) -> bytes:
    arrays: dict[str, Any] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[key := f"array{len(arrays)}"] = value
            return {"$array": key}
        if not is_dataclass(value):
            raise TypeError(f"a model cannot hold a {type(value).__name__}")
        return {"$part": type(value).__name__, **{f.name: getattr(value, f.name) for f in fields(value)}}

    text = json.dumps(model, default=plain)
    file = io.BytesIO()
    np.savez(file, format=FORMAT_VERSION, model=np.frombuffer(text.encode(), np.uint8), **arrays)
    return file.getvalue()


def from_bytes(content: bytes) -> Model:
    def built(node: dict[str, Any]) -> Any:
        if "$array" in node:
            return arrays[node["$array"]]
        return PARTS[node.pop("$part")](**node) if "$part" in node else node

    try:
        arrays = np.load(io.BytesIO(content), allow_pickle=False)
        if arrays["format"] > FORMAT_VERSION:
            raise ModelError("was saved by a later ddsq: upgrade, or train it again")
        model: Model = json.loads(arrays["model"].tobytes(), object_hook=built)
    except (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile):
        raise ModelError("is damaged") from None
    return model


def _folder(name: str, model: str | None) -> str:
    return f"models/{checked_name(name)}/{checked_models(model)[0] if model else 'latest'}"


def _command(name: str, model: str | None) -> str:
    return f"ddsq train {name}" + (f" --model {model}" if model not in (None, "auto") else "")
