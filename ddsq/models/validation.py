"""Predictions of rows that the model has not seen."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ddsq.models.encoding import configuration_groups, grouped_folds
from ddsq.models.fitting import fit_model
from ddsq.models.targets import targets
from ddsq.spec.declarations import Declarations


def cross_validated(
    rows: pd.DataFrame,
    declarations: Declarations,
    metric: str,
    kind: str = "auto",
    statistics: Sequence[str] | None = None,
) -> pd.DataFrame:
    """As `Model.predict`, for the rows that have the metric and under their index, in five grouped folds.

    That is five whole fits. `Model.record["scores"]` comes free with one. Raises ModelError.
    """
    frame, _, names, kept = targets(rows, declarations, metric, statistics)
    rows = rows[kept]
    parts = [
        fit_model(rows[~fold], declarations, metric, kind, names)
        .predict(frame[fold])
        .set_axis(np.flatnonzero(fold))
        for fold in grouped_folds(configuration_groups(frame))
    ]
    return pd.concat(parts).sort_index().set_axis(rows.index)
