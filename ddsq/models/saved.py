"""A dataset's saved models."""

from collections.abc import Iterable
from contextlib import suppress

from ddsq.errors import ModelError, StoreError
from ddsq.models.archive import folder, from_bytes, write_model
from ddsq.models.model import Model
from ddsq.models.targets import MODELS, checked_metrics, listed
from ddsq.models.training import trained_model
from ddsq.spec.names import plain_word
from ddsq.store.checks import DamagedFileError
from ddsq.store.store import Store
from ddsq.store.upgrades import released_model_request


def trained_metrics(store: Store, name: str, kind: str | None = None) -> list[str]:
    """The metrics that have a saved model, of this kind or of any."""
    kinds = [kind] if kind else MODELS
    files = {file for each in kinds for file in store.names(folder(name, each))}
    return sorted(file.removesuffix(".npz") for file in files if file.endswith(".npz"))


def load_model(store: Store, name: str, metric: str, kind: str | None = None) -> Model:
    """The saved model of this kind; by default the one trained last. Raises ModelError.

    One that an earlier ddsq saved is fitted again, as it was asked for then.
    """
    try:
        chosen = kind or store.read_json(f"{folder(name, None)}/{metric}.json") or "auto"
    except DamagedFileError:
        raise ModelError(
            f"the model of {metric} in {name} is damaged; run `{_command(name, kind)}`"
        ) from None
    try:
        content = store.read(f"{folder(name, chosen)}/{metric}.npz")
        return from_bytes(content)
    except FileNotFoundError:
        raise ModelError(f"{name} has no model of {metric}; run `{_command(name, kind)}`") from None
    except ModelError as error:
        if (request := released_model_request(content)) is None:
            raise ModelError(
                f"the model of {metric} in {name} {error}; run `{_command(name, chosen)}`"
            ) from None
    model = trained_model(store, name, metric, chosen, request["where"], request["pool"])
    with suppress(StoreError):  # a read-only store still answers
        write_model(store, name, model)
    return model


def load_models(
    store: Store, name: str, kind: str | None = None, metrics: Iterable[str] | None = None
) -> list[Model]:
    """The models of `metrics` (default: all that were trained), which describe the same conditions."""
    trained, wanted = (
        trained_metrics(store, name, kind),
        list(dict.fromkeys(map(plain_word, listed(metrics)))),
    )
    if not trained:
        raise ModelError(
            f"{name} has no trained {f'{kind} model' if kind else 'model'}; run `{_command(name, kind)}`"
        )
    if not set(wanted) <= set(trained):
        wanted = checked_metrics(load_model(store, name, trained[0], kind).declarations, wanted)
    models = [load_model(store, name, metric, kind) for metric in wanted or trained]
    for other in models[1:]:
        if any(
            map(_share_none, models[0].record["conditions"].values(), other.record["conditions"].values())
        ):
            raise ModelError(
                f"the models of {models[0].metric} and {other.metric} learnt from different testbeds, "
                f"workloads or shaping; choose with --metric, or run `{_command(name, kind)}` again"
            )
    if wanted:
        return models
    order = {metric.name: place for place, metric in enumerate(models[0].declarations.metrics)}
    return sorted(models, key=lambda model: order.get(model.metric, len(order)))


def _share_none(values: list[str], others: list[str]) -> bool:
    return values != others and set(values).isdisjoint(others)


def _command(name: str, kind: str | None) -> str:
    return f"ddsq train {name}" + (f" --model {kind}" if kind not in (None, "auto") else "")
