"""How well one metric is predicted for configurations that the model has not seen."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ddsq.models.encoding import configuration_groups, grouped_folds
from ddsq.models.fitting import fit_model
from ddsq.models.scores import repeat_noise
from ddsq.models.targets import MODELS, targets
from ddsq.report.drawing import sample
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Statistic

#: More tests than this make scores slower, but hardly surer.
MOST_TESTS = 1500
FEWEST_CONFIGURATIONS_KEPT = 200
#: Each fold takes a fit, so no more are held out once this many configurations have been predicted.
ENOUGH_HELD_OUT = 10


class Validation(NamedTuple):
    #: As `Model.predict`, under the rows' own index. Each was made without its configuration.
    held_out: pd.DataFrame
    #: For each statistic: its `tests`, each kind's scores in `models`, the `noise`, and the share `covered`.
    scores: list[dict[str, Any]]


def validate(rows: pd.DataFrame, declarations: Declarations, statistics: Sequence[Statistic]) -> Validation:
    """`statistics` are of one metric. Raises ModelError on too little data."""
    metric = statistics[0].metric.name
    rows = _whole_configurations(rows[targets(rows, declarations, metric).kept], declarations)
    groups = configuration_groups(rows[declarations.names])
    folds = list(grouped_folds(groups))
    parts: list[pd.DataFrame] = []
    fits = {kind: fit_model(rows[~folds[0]], declarations, metric, kind) for kind in MODELS}
    tested = np.zeros(len(rows), bool)
    for fold in folds:
        model = fit_model(rows[~fold], declarations, metric) if parts else fits["auto"]
        parts.append(model.predict(rows[fold]).set_axis(rows.index[fold]))
        tested |= fold
        if len(np.unique(groups[tested])) >= ENOUGH_HELD_OUT:
            break
    held_out, scores = pd.concat(parts), []
    for statistic in (each for each in statistics if each.name in fits["auto"].statistics):
        measured = rows.loc[held_out.index, statistic.column].dropna()
        low, high = (held_out.loc[measured.index, statistic.column + end] for end in ("_low", "_high"))
        scores.append(
            {
                "statistic": statistic,
                "tests": fits["auto"].record["rows"],
                "models": {kind: fit.record["scores"][statistic.name] for kind, fit in fits.items()},
                "noise": repeat_noise(groups, rows[statistic.column].to_numpy(float)),
                "covered": (int(measured.between(low, high).sum()), len(measured)),
            }
        )
    return Validation(held_out, scores)


def _whole_configurations(rows: pd.DataFrame, declarations: Declarations) -> pd.DataFrame:
    if len(rows) <= MOST_TESTS:
        return rows
    groups = configuration_groups(rows[declarations.names])
    count = groups.max() + 1
    kept = max(count * MOST_TESTS // len(rows), FEWEST_CONFIGURATIONS_KEPT)
    return sample(rows[np.random.default_rng(0).permutation(count)[groups] < kept], 2 * MOST_TESTS)
