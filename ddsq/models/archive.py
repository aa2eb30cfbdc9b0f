"""A model as a file: numbers and JSON in an .npz with a checksum, so loading one runs no code from it."""

import io
import json
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from ddsq.errors import ModelError
from ddsq.models.auto_predictor import AutoPredictor
from ddsq.models.baseline_predictor import BaselinePredictor, Plane
from ddsq.models.beyond import Continuation
from ddsq.models.corners import Corner
from ddsq.models.encoding import Encoding, Flag, NumberLine
from ddsq.models.features import Features
from ddsq.models.gaussian_process import GaussianProcess
from ddsq.models.intervals import Calibration
from ddsq.models.kernel import Kernel, Ramps
from ddsq.models.model import Model
from ddsq.models.ranges import Span, TrainingRange
from ddsq.models.regression import Constant
from ddsq.models.scale import Scale
from ddsq.models.targets import checked_models
from ddsq.models.trees import Trees
from ddsq.models.trend import Trend
from ddsq.models.working import Classifier
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Metric
from ddsq.spec.names import checked_name
from ddsq.store.checks import FORMAT_VERSION, ZIP_ERRORS, DamagedFileError, sealed, unsealed
from ddsq.store.store import Store

#: All that a file can ask to have built.
PARTS = {
    part.__name__: part
    for part in (
        *(Model, Metric, Scale, Calibration, Classifier, TrainingRange, Span, Corner),
        *(Encoding, Flag, NumberLine, Features, Trees, BaselinePredictor, Plane),
        *(AutoPredictor, Constant, Trend, GaussianProcess, Kernel, Ramps, Continuation),
    )
}


def folder(name: str, kind: str | None) -> str:
    """Of a dataset's models of one kind; with none, of the notes that say which kind was trained last."""
    return f"models/{checked_name(name)}/{checked_models(kind)[0] if kind else 'latest'}"


def write_model(store: Store, name: str, model: Model) -> None:
    store.write(f"{folder(name, model.kind)}/{model.metric}.npz", to_bytes(model))


def save_model(store: Store, name: str, model: Model) -> None:
    """Keep it beside the other kinds, and make it the one that answers for its metric by default."""
    write_model(store, name, model)
    store.write_json(f"{folder(name, None)}/{model.metric}.json", model.kind)


def to_bytes(model: Model) -> bytes:
    arrays: dict[str, Any] = {
        "declarations": _text(model.declarations.model_dump_json(exclude_defaults=True))
    }

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[key := f"array{len(arrays)}"] = value
            return {"$array": key}
        if isinstance(value, Declarations):
            return {"$declarations": True}
        if isinstance(value, Metric):
            return {"$part": Metric.__name__, **value.model_dump(exclude_defaults=True)}
        if not is_dataclass(value):
            raise TypeError(f"a model cannot hold a {type(value).__name__}")
        return {"$part": type(value).__name__, **{f.name: getattr(value, f.name) for f in fields(value)}}

    text = json.dumps(model, default=plain)
    np.savez(file := io.BytesIO(), format=FORMAT_VERSION, model=_text(text), **arrays)
    return sealed(file.getvalue())


def from_bytes(content: bytes) -> Model:
    """Raises ModelError, whose message goes on from "the model"."""

    def built(node: dict[str, Any]) -> Any:
        if "$array" in node:
            return arrays[node["$array"]]
        if "$declarations" in node:
            return declarations
        return PARTS[node.pop("$part")](**node) if "$part" in node else node

    try:
        arrays = np.load(io.BytesIO(unsealed(content, "the model")), allow_pickle=False)
        if arrays["format"] > FORMAT_VERSION:
            raise ModelError("was saved by a later ddsq: upgrade, or train it again")
        declarations = Declarations.model_validate_json(arrays["declarations"].tobytes())
        model: Model = json.loads(arrays["model"].tobytes(), object_hook=built)
    except (DamagedFileError, *ZIP_ERRORS):
        raise ModelError("is damaged") from None
    return model


def _text(text: str) -> np.ndarray:
    return np.frombuffer(text.encode(), np.uint8)
