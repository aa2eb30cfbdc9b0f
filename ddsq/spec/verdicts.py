"""What measured results say about requirements. Absence is never success."""

from collections.abc import Sequence
from enum import IntEnum

import numpy as np
import pandas as pd

from ddsq.spec.metrics import Statistic
from ddsq.spec.requirements import Requirement


class Verdict(IntEnum):
    """In order, so that the verdict on several requirements is the least of theirs."""

    MISSED = 0  #: the bound is broken, or the test failed or gave no value
    UNPROVEN = 1  #: within the bound, but on too few samples
    MET = 2


def measured(rows: pd.DataFrame, column: str) -> np.ndarray:
    """A result column as floats, NaN throughout if no row has it."""
    if column not in rows:
        return np.full(len(rows), np.nan)
    return rows[column].to_numpy(float, na_value=np.nan)


def has_too_few_samples(statistic: Statistic, rows: pd.DataFrame) -> np.ndarray:
    """False where the count was not recorded."""
    return measured(rows, statistic.metric.samples or "") < statistic.fewest_samples


def verdicts(requirements: Sequence[Requirement], rows: pd.DataFrame) -> np.ndarray:
    """The Verdict on each row, as an integer."""
    found = np.full(len(rows), Verdict.MET)
    for requirement in requirements:
        met = requirement.met_by(measured(rows, requirement.column))
        within = np.where(has_too_few_samples(requirement.statistic, rows), Verdict.UNPROVEN, Verdict.MET)
        found = np.minimum(found, np.where(met, within, Verdict.MISSED))
    return found


def margin(requirement: Requirement, values: np.ndarray) -> np.ndarray:
    """The room to spare, from -1 to 1 whatever the unit: negative beyond the bound, and -1 with no value."""
    threshold = requirement.threshold
    room = threshold - values if requirement.is_ceiling else values - threshold
    with np.errstate(invalid="ignore"):
        share = room / np.maximum(np.abs(values) + (abs(threshold) or 1), np.finfo(float).tiny)
    return np.where(np.isinf(values), np.sign(room), np.nan_to_num(share, nan=-1))
