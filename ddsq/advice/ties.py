"""Bounds that many runs land on exactly, such as no loss at all.

A model of the amount, with an interval around it, cannot tell zero from nearly zero. So whether such a
bound is met is learnt directly, as a yes or no.
"""

import numpy as np
import pandas as pd

from ddsq.models.cells import cells_of
from ddsq.models.features import as_matrix, load_features
from ddsq.spec.requirements import Requirement

TIED_SHARE = 0.05


def is_tied(requirement: Requirement, rows: pd.DataFrame) -> bool:
    ties = rows[requirement.column].dropna() == requirement.threshold
    return bool(ties.sum() > max(1, TIED_SHARE * len(ties)))


def chance_of_meeting(requirement: Requirement, rows: pd.DataFrame, candidates: pd.DataFrame) -> np.ndarray:
    """The share of similar runs that met it."""
    from sklearn.ensemble import ExtraTreesRegressor  # slow to load, and rarely needed

    rows = rows.dropna(subset=requirement.column)
    trees = ExtraTreesRegressor(60, min_samples_leaf=2, random_state=0)
    trees.fit(load_features(as_matrix(rows)), requirement.met_by(rows[requirement.column]))
    cells, cell = cells_of(as_matrix(candidates), by_durability=True)
    share = trees.predict(load_features(cells))[cell]
    return np.asarray((share * len(rows) + 1) / (len(rows) + 2))  # no number of runs makes it certain
