"""The numbers behind the charts of one quantity. No model need be trained first."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ddsq.errors import ModelError
from ddsq.models.features import as_matrix, configuration_groups
from ddsq.models.fitting import fit_model
from ddsq.models.intervals import log_floor
from ddsq.models.model import Model
from ddsq.models.scores import log_error, paper_scores, repeat_noise
from ddsq.models.validation import cross_validated
from ddsq.report.quantities import LEVELS, Quantity, sample
from ddsq.spec.configuration import PARAMETERS

#: More tests than this make scores slower, but hardly surer.
MOST_VALIDATED = 1500
BASELINES = ("forest", "linear")
CURVE_POINTS = 40


@dataclass
class Analysis:
    quantity: Quantity
    rows: pd.DataFrame  #: those that measured it
    statistics: list[str]  #: those of the quantity's that were measured
    model: Model | None = None
    #: As `Model.predict`, for some of `rows` and under their index, each made without its configuration.
    held_out: pd.DataFrame | None = None
    scores: list[dict] = field(default_factory=list)
    lack: str = ""  #: why there is no model, or none was validated


def analyse(rows: pd.DataFrame, quantity: Quantity, trained: Model | None = None) -> Analysis:
    """`trained` is a model of just these rows, which saves fitting one."""
    statistics = [each for each in quantity.statistics if rows[quantity.column(each)].notna().any()]
    rows = rows[rows[list(map(quantity.column, statistics))].notna().any(axis=1)]
    analysis = Analysis(quantity, rows, statistics, lack="it was not measured")
    if not statistics:
        return analysis
    count = len(rows.drop_duplicates(list(PARAMETERS)))
    analysis.lack = f"{count} measured configuration{'s are' if count > 1 else ' is'} too few"
    with suppress(ModelError):
        analysis.model = trained or fit_model(rows, quantity.metric)
        analysis.statistics = [each for each in statistics if each in analysis.model.statistics]
        checked = _whole_configurations(rows)
        analysis.held_out = cross_validated(checked, quantity.metric)
        analysis.scores = _scores(analysis, checked, analysis.held_out)
    return analysis


def _whole_configurations(rows: pd.DataFrame) -> pd.DataFrame:
    if len(rows) <= MOST_VALIDATED:
        return rows
    groups = configuration_groups(as_matrix(rows))
    count = groups.max() + 1
    kept = max(count * MOST_VALIDATED // len(rows), 200)
    return sample(rows[np.random.default_rng(0).permutation(count)[groups] < kept], 2 * MOST_VALIDATED)


def _scores(analysis: Analysis, rows: pd.DataFrame, held_out: pd.DataFrame) -> list[dict]:
    quantity = analysis.quantity
    baselines = {kind: fit_model(rows, quantity.metric, kind).record["scores"] for kind in BASELINES}
    scores = []
    for statistic in analysis.statistics:
        column = quantity.column(statistic)
        if column not in held_out:
            continue
        known = rows.loc[held_out.index].dropna(subset=column)
        measured = known[column].to_numpy()
        value, low, high = (
            held_out.loc[known.index, column + end].to_numpy() for end in ("", "_low", "_high")
        )
        auto = {"log_error": log_error(measured, value), "r2": float(paper_scores(measured, value)["r2"])}
        models = {"auto": auto, **{kind: baselines[kind][statistic] for kind in BASELINES}}
        errors = pd.Series({kind: score["log_error"] for kind, score in models.items()}, dtype=float).dropna()
        scores.append(
            {
                "statistic": statistic,
                "tests": len(known),
                "models": models,
                "best": errors.idxmin() if len(errors) else None,
                "noise": repeat_noise(as_matrix(analysis.rows), analysis.rows[column].to_numpy()),
                "covered": float(((low <= measured) & (measured <= high)).mean()),
            }
        )
    return scores


def reference_configuration(rows: pd.DataFrame) -> pd.DataFrame:
    """One row: the measured configuration nearest to the middle of them all."""
    x = as_matrix(rows)
    sizes = np.log(x[:, :3])
    distance = (np.abs(sizes - np.median(sizes, axis=0)) / np.maximum(sizes.std(axis=0), 0.1)).sum(axis=1)
    distance += (x[:, 3:] != rows[list(LEVELS)].mode().to_numpy()[-1]).sum(axis=1)
    return rows.iloc[[int(distance.argmin())]][list(PARAMETERS)]


def sweep(model: Model, rows: pd.DataFrame, reference: pd.DataFrame, parameter: str) -> pd.DataFrame:
    """The predictions as `parameter` moves across what was measured, and the others stay at `reference`."""
    seen = rows[parameter]
    spaced = np.geomspace(max(seen.min(), 1), max(seen.max(), 1), CURVE_POINTS).round()
    values = np.unique(seen if parameter in LEVELS else spaced)
    configurations = reference.iloc[[0] * len(values)].assign(**{parameter: values})
    return model.predict(configurations).assign(**{parameter: values})


def influence(model: Model, rows: pd.DataFrame, statistic: str) -> dict[str, float]:
    """The factor by which a prediction typically moves when one parameter takes another measured value."""
    configurations = as_matrix(rows.drop_duplicates(list(PARAMETERS)))
    draw = np.random.default_rng(0)
    x, others = configurations[draw.integers(len(configurations), size=(2, 1000))]
    before = model.forecast(x, [statistic]).values[statistic]
    floor, factors = log_floor(before[:, np.newaxis]), {}
    for position, parameter in enumerate(PARAMETERS):
        changed = x[:, position] != others[:, position]
        if changed.any():
            moved = np.where(np.arange(len(PARAMETERS)) == position, others, x)[changed]
            after = model.forecast(moved, [statistic]).values[statistic]
            factors[parameter] = float(
                np.exp(np.abs(np.log((after + floor) / (before[changed] + floor))).mean())
            )
    return factors


def examples(analysis: Analysis, held_out: pd.DataFrame) -> dict[str, int]:
    """The tests at the 10th, 50th and 90th percentile of the error over their whole distribution."""
    columns = [
        column for column in held_out if column in analysis.rows and column.rpartition("_")[2].isdigit()
    ]
    measured = analysis.rows.loc[held_out.index, columns].dropna()
    if len(columns) < 3 or measured.empty:
        return {}
    floor = log_floor(measured.to_numpy())
    errors = np.log((held_out.loc[measured.index, columns] + floor) / (measured + floor)).abs().mean(axis=1)
    ranked = errors.sort_values().index
    shares = {"A good case": 0.1, "A typical case": 0.5, "A poor case": 0.9}
    return {title: ranked[round(share * (len(ranked) - 1))] for title, share in shares.items()}
