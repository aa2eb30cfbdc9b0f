"""What every pick must say of itself: its loss, and whether the data ends there."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ddsq.advice.runs import Runs
from ddsq.models.model import Model
from ddsq.models.saturation import loss_statistics
from ddsq.spec.parameters import Parameter, Role
from ddsq.store.selection import Selection


def loss_percent(picks: pd.DataFrame, selection: Selection, models: Mapping[str, Model]) -> np.ndarray:
    """Of the worst topic: as measured, or else as predicted. `picks` has the parameters alone."""
    worst = np.full(len(picks), np.nan)
    runs = Runs(picks.reset_index(drop=True), selection.rows)
    for statistic in loss_statistics(*selection):
        values = np.full(len(picks), np.nan)
        model = models.get(statistic.metric.name)
        if model and statistic.name in model.statistics:
            values[:] = model.forecast(picks, [statistic.name]).values[statistic.name]
        facts = runs.summary(statistic)
        values[facts.index] = facts["median"]
        worst = np.fmax(worst, 100 - values if statistic.metric.kind == "delivery" else values)
    return worst


def at_edge(parameter: Parameter, values: pd.Series, rows: pd.DataFrame, upwards: bool) -> np.ndarray:
    """Where nothing beyond the value was tried, although the parameter goes further."""
    tried = rows[parameter.name].dropna()
    if parameter.zero_means:
        tried = tried[tried != 0]
    if parameter.type == "category" or tried.empty:
        return np.zeros(len(values), bool)
    if upwards:
        return ((values >= tried.max()) & (values != parameter.max)).to_numpy()
    return ((values <= tried.min()) & (values != parameter.min) & (values != 0)).to_numpy()


def edges(picks: pd.DataFrame, selection: Selection, sought: Mapping[str, bool]) -> np.ndarray:
    """For each pick, the parameters in which it lies at the edge of the data, with spaces between.

    Those are the loads at their heaviest, the settings at either end, and the `sought` ones at the end that
    the user asks for, which is the upper one where it says True.
    """
    declarations, rows = selection
    codes, labels = np.zeros(len(picks), np.intp), [""]
    for parameter in declarations.parameters:
        name = parameter.name
        if name in sought:
            directions = [sought[name]]
        elif rows[name].nunique() < 3 or parameter.role is Role.CONDITION:
            continue
        else:
            directions = [True] if parameter.role is Role.LOAD else [True, False]
        found = np.any([at_edge(parameter, picks[name], rows, upwards) for upwards in directions], axis=0)
        codes, distinct = pd.factorize(2 * codes + found)
        labels = [
            f"{labels[code // 2]} {name}".strip() if code % 2 else labels[code // 2] for code in distinct
        ]
    return np.array(labels, object)[codes]
