"""Switches that the data ties together, as a table does that gives one choice a column for each of its values.

Every row then obeys a linear rule, such as "exactly one of these is on". A configuration that breaks it may not
exist, and no model can tell what it would give, although each of its values was measured.
"""

import numpy as np
import pandas as pd

from ddsq.spec.frames import same

#: With fewer distinct rows for each switch than this, rules hold by chance.
ROWS_FOR_EACH_SWITCH = 2


def breaks_ties(candidates: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
    """Which candidates break a linear rule that all `rows` obey in their parameters of two values."""
    switches = {
        name: rows[name].dropna().iloc[0] for name in candidates if rows[name].nunique(dropna=False) == 2
    }

    def encoded(frame: pd.DataFrame) -> np.ndarray:
        columns = [same(frame[name], value).to_numpy(float) for name, value in switches.items()]
        return np.column_stack([np.ones(len(frame)), *columns])

    measured = encoded(rows[list(candidates)].drop_duplicates())
    if len(measured) < ROWS_FOR_EACH_SWITCH * measured.shape[1]:
        return np.zeros(len(candidates), bool)
    spreads, directions = np.linalg.eigh(measured.T @ measured)
    rules = directions[:, spreads < 1e-6]
    if not rules.size:
        return np.zeros(len(candidates), bool)
    return np.asarray((np.abs(encoded(candidates) @ rules) > 1e-6).any(axis=1))
