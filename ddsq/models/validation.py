"""Predictions of rows that the model has not seen."""

from collections.abc import Sequence

import pandas as pd

from ddsq.models.features import grouped_folds
from ddsq.models.fitting import fit_model
from ddsq.models.targets import targets


def cross_validated(
    rows: pd.DataFrame, metric: str, model: str = "auto", statistics: Sequence[str] | None = None
) -> pd.DataFrame:
    """As `Model.predict`, for the rows that have the metric and under their index, in five grouped folds.

    That is five whole fits. `Model.record["scores"]` comes free with one. Raises ModelError.
    """
    x, _, names, kept = targets(rows, metric, statistics)
    rows = rows[kept]
    parts = [
        fit_model(rows[~fold], metric, model, names).predict(x[fold]).set_axis(fold.nonzero()[0])
        for fold in grouped_folds(x)
    ]
    return pd.concat(parts).sort_index().set_axis(rows.index)
