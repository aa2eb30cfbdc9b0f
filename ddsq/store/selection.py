"""Which rows and values of a dataset a model may learn from."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ddsq.errors import InputError
from ddsq.spec.units import PARSERS
from ddsq.store.columns import CONDITIONS, METRICS, SETTINGS, STATISTICS
from ddsq.store.datasets import load_dataset
from ddsq.store.schema import OWN_RUN, UNRECORDED
from ddsq.store.store import Store

#: These grow with the length of the test, or settle as it goes on.
RUNNING_TOTALS = tuple(metric for metric in METRICS if "lost" in metric or "received" in metric)
FILTERS = (*CONDITIONS, "workload_version", "source", *SETTINGS)


def columns_of(metric: str) -> list[str]:
    return [f"{metric}_{statistic}" for statistic in STATISTICS]


def trusted_rows(
    store: Store, name: str, where: Mapping[str, str] | None = None, pool: bool = False
) -> pd.DataFrame:
    """The rows that match `where`, with NaN for each value that cannot be trusted.

    Unless `pool`, mixed testbeds, workloads or shaping raise InputError, and running totals are kept only
    for the commonest duration.
    """
    rows = matching(attributed(store, name, load_dataset(store, name)), name, where or {})
    if not pool:
        _refuse_mixed(rows, name)
    return trusted_values(rows, pool)


def trusted_values(rows: pd.DataFrame, pool: bool = False) -> pd.DataFrame:
    """A copy with NaN for untrusted values and, unless `pool`, for running totals of the rarer durations."""
    rows = rows.copy()
    codes, lists = pd.factorize(rows["untrusted"])
    durations = rows["duration_sec"].fillna(0)
    odd_duration = (durations != durations.mode().max()).to_numpy() & (not pool)
    for metric in METRICS:
        hidden = np.array([metric in each.split() for each in lists])[codes]
        if metric in RUNNING_TOTALS:
            hidden |= odd_duration
        if hidden.any():
            rows.loc[hidden, columns_of(metric)] = np.nan
    return rows


def attributed(store: Store, name: str, rows: pd.DataFrame) -> pd.DataFrame:
    """Results imported under a campaign's name are that campaign's, whichever came first.

    So those of its workload take its testbed and shaping, where they recorded none and contradict neither.
    """
    from ddsq.store.campaigns import load_campaign  # with pydantic, which an import has no need of

    unrecorded = rows[["testbed", "shaping"]] == UNRECORDED
    if not unrecorded.any(axis=None) or not (record := load_campaign(store, name)):
        return rows
    campaign = record[0]
    own = rows.loc[rows["source"] == OWN_RUN, list(CONDITIONS)]
    # The campaign file may have been edited since; its first run says what it was.
    testbed, workload, shaping = (
        own.iloc[0] if len(own) else (campaign.testbed, campaign.workload, campaign.shaping.label)
    )
    agrees = unrecorded | (rows[["testbed", "shaping"]] == [testbed, shaping])
    adopted = agrees.all(axis=1) & (rows["workload"] == workload)
    return rows.assign(
        testbed=rows["testbed"].mask(adopted, testbed), shaping=rows["shaping"].mask(adopted, shaping)
    )


def matching(rows: pd.DataFrame, name: str, where: Mapping[str, str]) -> pd.DataFrame:
    """Raises InputError if no row matches."""
    for column, value in where.items():
        if column not in FILTERS:
            raise InputError(f"cannot select by {column}; use one of {', '.join(FILTERS)}")
        chosen = rows[rows[column] == PARSERS.get(column, str)(value)]
        if chosen.empty:
            raise InputError(f"no result in {name} has {column}={value}; it has {_tally(rows[column])}")
        rows = chosen.reset_index(drop=True)
    return rows


def _tally(values: pd.Series) -> str:
    counts = values.value_counts()
    shown = ", ".join(f"{value} ({count:,})" for value, count in counts.head(8).items())
    return (shown or "none") + (", ..." if len(counts) > 8 else "")


def _refuse_mixed(rows: pd.DataFrame, name: str) -> None:
    if mixed := [column for column in CONDITIONS if rows[column].nunique() > 1]:
        found = "; ".join(f"{column}: {_tally(rows[column])}" for column in mixed)
        example = f"{mixed[0]}={rows[mixed[0]].mode()[0]}"
        raise InputError(
            f"{name} mixes results measured under different conditions ({found}). Choose one, as with "
            f"--where {repr(example) if ' ' in example else example}, or pass --pool to treat them as alike"
        )
