"""Which rows and values of a dataset models and answers may use."""

import shlex
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from ddsq.errors import InputError
from ddsq.spec.declarations import Declarations, across_workloads, hint
from ddsq.spec.frames import same
from ddsq.spec.link import Shaping
from ddsq.spec.names import plain_word
from ddsq.spec.parameters import Parameter, Value, is_unset
from ddsq.spec.standard import DURATION_SEC, LATENCY_COUNT, RATE_HZ
from ddsq.store.columns import FAILED, OWN_RUN, UNRECORDED
from ddsq.store.conversion import has_link
from ddsq.store.datasets import has_dataset
from ddsq.store.history import load_history, with_columns
from ddsq.store.records import failed_ids
from ddsq.store.store import Store
from ddsq.store.versions import WORKLOAD_VERSION, with_versions

#: What `where` takes besides the parameters.
_LABELS = ("testbed", "workload", "workload_version", "shaping", "source")
_TIMING = {parameter.name: parameter for parameter in (DURATION_SEC, LATENCY_COUNT)}
_VALUES_SHOWN = 8


class Selection(NamedTuple):
    """`rows` have a column for all that is declared, the columns of every dataset, and `failed`."""

    declarations: Declarations
    rows: pd.DataFrame


def has_tests(store: Store, name: str) -> bool:
    """Whether there is a result or a failure to select."""
    return has_dataset(store, name) or bool(failed_ids(store, name))


def select(
    store: Store, name: str, where: Mapping[str, object] | None = None, pool: bool = False
) -> Selection:
    """The tests that match `where` and are not excluded, with NaN for each value that cannot be trusted.

    A test that did not work is a row with `failed` and no results. Unless `pool`, results whose conditions
    differ in something that is no input raise InputError, and running totals are kept only for the commonest
    duration. Raises StoreError if there is no such dataset.
    """
    history = load_history(store, name)
    rows = history.rows
    if history.exclusions:
        rows = rows[~rows["result_id"].isin(list(history.exclusions))].reset_index(drop=True)
    everything = across_workloads(history.declarations)
    rows = matching(rows, everything, name, where or {})
    used = {workload: history.declarations[workload] for workload in sorted(rows["workload"].unique())}
    declarations = across_workloads(used) if 0 < len(used) < len(history.declarations) else everything
    failed = did_not_work(rows, declarations)
    if not pool:
        _refuse_mixed(rows, declarations, name)
    rows = with_columns(trusted_values(rows, declarations, pool), {FAILED: failed})
    if len(rows) and WORKLOAD_VERSION.name not in declarations.names:
        rows[WORKLOAD_VERSION.name], version = with_versions(rows, failed)
        if version:
            declarations = Declarations(
                parameters=(*declarations.parameters, version), metrics=declarations.metrics
            )
    return Selection(declarations, rows)


def did_not_work(rows: pd.DataFrame, declarations: Declarations) -> pd.Series:
    """Whether each row has no result at all."""
    results = [column for column, statistic in declarations.statistics.items() if statistic.metric.modelled]
    return pd.Series(np.isnan(rows[results].to_numpy(float)).all(axis=1), rows.index)


def trusted_values(rows: pd.DataFrame, declarations: Declarations, pool: bool = False) -> pd.DataFrame:
    """A copy with NaN for untrusted values and, unless `pool`, for running totals of the rarer durations."""
    rows = rows.copy()
    codes, lists = pd.factorize(rows["untrusted"])
    durations = rows["duration_sec"].fillna(0)
    compares = pool or DURATION_SEC.name in declarations.names
    odd_duration = np.zeros(len(rows), bool) if compares else (durations != durations.mode().max()).to_numpy()
    for metric in declarations.metrics:
        hidden = np.array([metric.name in each.split() for each in lists], bool)[codes]
        if metric.cumulative:
            hidden |= odd_duration
        if hidden.any():
            rows.loc[hidden, [column for column in metric.columns if column in rows]] = np.nan
    return rows


def matching(
    rows: pd.DataFrame, declarations: Declarations, name: str, where: Mapping[str, object]
) -> pd.DataFrame:
    """The rows with these values, typed as in a file. Raises InputError if there are none."""
    for key, typed in where.items():
        column, value = _condition(declarations, key, typed)
        found = same(rows[column], value)
        if value == UNRECORDED:
            found |= rows[column].isna()
        if not found.any():
            raise InputError(f"no result in {name} has {key}={typed}; it has {_tally(rows[column])}")
        rows = rows[found].reset_index(drop=True)
    return rows


def _condition(declarations: Declarations, key: str, typed: object) -> tuple[str, Value]:
    column, text = plain_word(key), str(typed).strip()
    if column in (*_LABELS, *_TIMING) and text.lower() == UNRECORDED:
        return column, UNRECORDED
    if column == "shaping":
        return column, Shaping.parse(text).label
    if column in _LABELS:
        return column, text
    parameter: Parameter | None = declarations.find_parameter(key) or _TIMING.get(column)
    if not parameter:
        raise InputError(f"cannot select by {key}{hint(key, [*_LABELS, *_TIMING, *declarations.names])}")
    try:
        return parameter.name, parameter.parse(typed)
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def _spelt(value: object) -> str:
    """As `where` takes it."""
    if is_unset(value):
        return UNRECORDED
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def _tally(values: pd.Series) -> str:
    counts = values.value_counts(dropna=False)
    shown = [f"{_spelt(value)} ({count:,})" for value, count in counts.head(_VALUES_SHOWN).items()]
    if len(counts) > _VALUES_SHOWN:
        shown.append("...")
    return ", ".join(shown) or "none"


def mixed_conditions(rows: pd.DataFrame, declarations: Declarations) -> dict[str, pd.Series]:
    """The columns that differ between `rows` though they are no input of a model, with the values that count."""
    rates = [name for name in declarations.names if name.rpartition(".")[2] == RATE_HZ.name]
    counts = rows.loc[(rows[rates].fillna(0) == 0).any(axis=1) if rates else rows.index, "latency_count"]
    if (rows["source"] == OWN_RUN).any():
        counts = counts.dropna()  # a table imported into a campaign is taken to be like its runs
    compared = {"testbed": rows["testbed"], "latency_count": counts}
    if not has_link(declarations) or (rows["shaping"] == UNRECORDED).any():
        compared["shaping"] = rows["shaping"]
    return {
        column: values
        for column, values in compared.items()
        if column not in declarations.names and values.nunique(dropna=False) > 1
    }


def commonest_conditions(rows: pd.DataFrame, declarations: Declarations) -> dict[str, str]:
    """A `where` that leaves results which may be used together. Empty if they all may."""
    where = {}
    while mixed := mixed_conditions(rows, declarations):
        column, values = next(iter(mixed.items()))
        where[column] = _spelt(values.value_counts(dropna=False).index[0])
        rows = matching(rows, declarations, "", {column: where[column]})
    return where


def where_flags(where: Mapping[str, object]) -> str:
    """As they are typed in a shell."""
    return " ".join(f"--where {shlex.quote(f'{column}={value}')}" for column, value in where.items())


def _refuse_mixed(rows: pd.DataFrame, declarations: Declarations, name: str) -> None:
    if mixed := mixed_conditions(rows, declarations):
        found = "; ".join(f"{column}: {_tally(values)}" for column, values in mixed.items())
        raise InputError(
            f"{name} mixes results measured under different conditions ({found}). Choose one, as with "
            f"{where_flags(commonest_conditions(rows, declarations))}, or pass --pool to treat them as alike"
        )
