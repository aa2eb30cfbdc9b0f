"""What a dataset's saved models say about some configurations, and what to beware of."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ddsq.models.model import Forecast, Model
from ddsq.models.questions import asked_configurations, whole_configurations
from ddsq.models.saturation import under_saturation
from ddsq.models.saved import load_model, load_models, trained_metrics
from ddsq.spec.declarations import Declarations
from ddsq.spec.frames import in_use
from ddsq.spec.metrics import Statistic
from ddsq.spec.units import counted
from ddsq.store.datasets import count_results, dataset_state
from ddsq.store.store import Store
from ddsq.tables.configurations import Configurations

WORKING = "chance_of_working"
#: The ends of two more columns' names. They are there only if some test was like that.
NEVER, MISSING = "_chance_of_never", "_chance_of_missing"
ROWS_FOR_LOSS = 200


class Answers(NamedTuple):
    predictions: pd.DataFrame
    declarations: Declarations
    losses: list[Statistic]  #: for each topic, what best shows how many messages are lost


def answer(
    store: Store,
    name: str,
    asked: Configurations | str | Path,
    kind: str | None,
    metrics: Iterable[str] | None,
) -> Answers:
    """See `ddsq.predict`."""
    models = load_models(store, name, kind, metrics)
    newest = max(models, key=lambda model: model.record["trained_at"])
    declarations = newest.declarations
    given, notes = asked_configurations(asked, declarations)
    unset = {parameter: None in span.listed for parameter, span in newest.range.spans.items()}
    frame = whole_configurations(given, declarations, newest.record["constants"], unset)
    varied = set(declarations.names) - set(newest.record["constants"][""])
    shown = {*given.columns, *in_use(declarations, frame), *varied}
    outside, tables = [], []
    for model in models:
        forecast = model.forecast(frame)
        outside.append(forecast.distances)
        tables.append(_predictions(forecast))
    predicted = pd.concat(
        [
            frame[[parameter for parameter in declarations.names if parameter in shown]],
            *tables,
            _extrapolation(declarations, outside, len(frame)).assign(
                **{WORKING: newest.chance_of_working(frame)}
            ),
        ],
        axis=1,
    )
    if isinstance(asked, pd.DataFrame):
        predicted.index = asked.index
    trained = trained_metrics(store, name, kind)
    losses = [declarations.statistics[column] for column in newest.record["losses"]]
    losses = [each for each in losses if each.metric.name in trained]
    if len(saturating := np.flatnonzero(under_saturation(declarations, frame))[:ROWS_FOR_LOSS]):
        loss_models = [load_model(store, name, each.metric.name, kind) for each in losses]
        notes.append(_saturation_note(frame.iloc[saturating], losses, loss_models))
    for model, distances in zip(models, outside, strict=True):
        notes += _range_notes(model, frame, distances)
        notes += _sample_notes(model)
    predicted.attrs["models"] = {model.metric: model.kind for model in models}
    predicted.attrs["notes"] = [*_one_each(notes), *_newer_results(store, name, models)]
    return Answers(predicted, declarations, losses)


def _predictions(forecast: Forecast) -> pd.DataFrame:
    model, (missing, *never) = forecast.model, forecast.model.absence.overall
    chances = {f"{model.metric}{MISSING}": forecast.missing} if missing else {}
    for statistic, share in zip(model.statistics, never, strict=True):
        if share:
            chances[f"{model.scale.metric.column(statistic)}{NEVER}"] = forecast.never[statistic]
    return forecast.table().assign(**chances)


def _extrapolation(
    declarations: Declarations, outside: list[dict[str, np.ndarray]], count: int
) -> pd.DataFrame:
    labels, label = [""], np.zeros(count, np.intp)
    for parameter in declarations.names:
        rows = np.flatnonzero(sum(distances.get(parameter, 0) for distances in outside))
        before, which = np.unique(label[rows], return_inverse=True)
        label[rows] = len(labels) + which
        labels += [f"{labels[each]} {parameter}".strip() for each in before]
    return pd.DataFrame({"extrapolated": label > 0, "extrapolated_in": pd.array(labels, "str").take(label)})


def _range_notes(model: Model, frame: pd.DataFrame, distances: dict[str, np.ndarray]) -> Iterator[str]:
    def share(rows: np.ndarray) -> str:
        return f" in {np.count_nonzero(rows):,} of {len(frame):,} configurations" if len(frame) > 1 else ""

    if not distances:
        return
    outside = frame[sum(distances.values()) > 0]
    for name, beyond in model.range.beyond_spans(outside).items():
        measured = model.range.describe(name)
        yield f"extrapolated: {name} is outside the training range ({measured}){share(beyond)}"
    for names, within in model.range.in_corners(outside).items():
        yield f"extrapolated: no result has such values of {' and '.join(names)} together{share(within)}"


def _sample_notes(model: Model) -> list[str]:
    thin = [Statistic(model.scale.metric, name) for name in model.record["too_few_samples"]]
    if not (titles := [each.title for each in thin if each.name in ("mean", "50", "99")]):
        return []
    return [f"most tests had too few samples to prove their {', '.join(titles)}; run longer ones"]


def _one_each(notes: list[str]) -> list[str]:
    """Models that learnt from other rows say nearly the same. The first to speak of a thing is heard."""
    by_subject = {note.split(" (")[0].split(" in ")[0]: note for note in reversed(notes)}
    return [note for note in dict.fromkeys(notes) if note in by_subject.values()]


def _saturation_note(frame: pd.DataFrame, losses: list[Statistic], models: list[Model]) -> str:
    """`models` are those of `losses`."""
    shown = []
    for loss, model in zip(losses, models, strict=True):
        if loss.name in model.statistics:
            values = model.forecast(frame, [loss.name]).values[loss.name]
            ends = dict.fromkeys(loss.metric.format(round(end, 3)) for end in (values.min(), values.max()))
            shown.append(f"{loss.title} {' to '.join(ends)}")
    return (
        "under saturation: publishers send as fast as they can, so latency includes the wait in full queues; "
        + (", ".join(shown) or "no model of their loss has been trained")
    )


def _newer_results(store: Store, name: str, models: list[Model]) -> list[str]:
    """A note, if the dataset has results that one of the models has not seen."""
    if {model.record["dataset_state"] for model in models} == {dataset_state(store, name)}:
        return []
    newer = count_results(store, name) - min(model.record["dataset_results"] for model in models)
    change = f"has {counted(newer, 'newer result')} than the model has seen"
    return [
        f"{name} {change if newer > 0 else 'has changed since the model was trained'}; run `ddsq train {name}`"
    ]
