"""Datasets from Python: list them, take their rows out, and work the rows out again."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from ddsq.api.context import open_store
from ddsq.errors import StoreError
from ddsq.jobs import Progress
from ddsq.spec.declarations import Declarations, across_workloads, in_topic
from ddsq.store.columns import CONDITIONS
from ddsq.store.datasets import dataset_names
from ddsq.store.history import load_history
from ddsq.store.records import load_campaign
from ddsq.store.selection import matching, trusted_values
from ddsq.store.store import Store

if TYPE_CHECKING:
    from ddsq.importing.rebuilding import Rebuilt

log = logging.getLogger(__name__)


def load(name: str, where: Mapping[str, object] | None = None, trusted: bool = False) -> pd.DataFrame:
    """One row for each result. Settings that were never used have no column.

    With `trusted`, it is what models see: no excluded row, and NaN for each value that they leave out.
    """
    return _load(name, where, trusted)[0]


def _load(
    name: str, where: Mapping[str, object] | None, trusted: bool
) -> tuple[pd.DataFrame, dict[str, Declarations]]:
    from ddsq.store.exports import columns_worth_showing

    store = open_store()
    history = load_history(store, name, failures=False)
    declarations = across_workloads(history.declarations)
    rows = history.with_reasons() if history.exclusions and not trusted else history.rows
    shown = columns_worth_showing(rows, history.declarations, declarations, _named_in_campaign(store, name))
    rows = matching(rows, declarations, name, where or {})[shown]
    if trusted:
        rows = rows[~rows["result_id"].isin(list(history.exclusions))].reset_index(drop=True)
        rows = trusted_values(rows, declarations, pool=True)
    return rows, history.declarations


def _named_in_campaign(store: Store, name: str) -> list[str]:
    """The parameters that its file sets."""
    record = load_campaign(store, name)
    if not record:
        return []
    campaign = record[0]
    of_topics = (in_topic(topic, key) for topic, table in campaign.topics.items() for key in table)
    return [*campaign.space_table, *of_topics]


def export(name: str, path: str | Path, where: Mapping[str, object] | None = None) -> int:
    """Write the dataset as `.csv` or `.parquet`, and count its rows. Importing the file loses nothing."""
    from ddsq.store.exports import with_declarations
    from ddsq.tables.files import write_table

    rows, declarations = _load(name, where, trusted=False)
    write_table(with_declarations(rows, declarations), path)
    return len(rows)


def datasets() -> pd.DataFrame:
    """One row for each dataset in the store. One that cannot be read is left out, with a warning."""
    listed, problems = survey()
    for problem in problems:
        log.warning("%s", problem)
    return listed


def survey() -> tuple[pd.DataFrame, list[str]]:
    """The datasets, and why each of the others cannot be read. It reads none of their results."""
    store, listed, problems = open_store(), [], []
    for name in dataset_names(store):
        try:
            history = load_history(store, name, failures=False, outline=True)
        except StoreError as error:
            problems.append(str(error))
            continue
        rows = history.rows
        parameters = list({column for each in history.declarations.values() for column in each.names})
        conditions = (", ".join(sorted(rows[column].unique())) for column in CONDITIONS)
        listed.append((name, len(rows), len(rows[parameters].drop_duplicates()), *conditions))
    return pd.DataFrame(listed, columns=["name", "tests", "configurations", *CONDITIONS]), problems


def rebuild(name: str, progress: Progress | None = None) -> "Rebuilt":
    """Check every file of a dataset, set the damaged ones aside, and work the rows out again from the raw output."""
    from ddsq.importing import rebuilding

    return rebuilding.rebuild(open_store(), name, progress)
