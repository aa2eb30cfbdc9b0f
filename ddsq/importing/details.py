"""All that the store has on one test, whether a testbed ran it or it was imported."""

import json
from typing import Any, NamedTuple

import pandas as pd

from ddsq.errors import InputError
from ddsq.importing.bundles import find_entry
from ddsq.spec.declarations import Declarations
from ddsq.spec.frames import to_configurations
from ddsq.spec.parameters import Value, is_unset
from ddsq.store.checks import DamagedFileError
from ddsq.store.choosing import named
from ddsq.store.history import load_history
from ddsq.store.records import read_failure
from ddsq.store.run_results import read_run, summarise_run
from ddsq.store.store import Store
from ddsq.workloads.base import Series

_CIRCUMSTANCES = (
    "duration_sec",
    "latency_count",
    "testbed",
    "workload_version",
    "shaping",
    "measured_at",
    "run_sec",
    "source",
)


class Details(NamedTuple):
    """One result, or one test that failed."""

    id: str
    settings: dict[str, Value]  #: every parameter of its workload
    circumstances: dict[str, Any]  #: how long, where and when it ran, as far as that was recorded
    environment: dict[str, Any]
    results: dict[str, float]  #: by column; what was not measured is left out
    untrusted: list[str]  #: the metrics that no model learns from
    notes: list[str]
    failure: str | None
    excluded: str | None  #: the reason
    repeats: list[str]  #: the ids of the other results of the same test
    series: list[Series]
    declarations: Declarations

    def series_frame(self) -> pd.DataFrame:
        """A row for each value: `series`, `unit`, `number`, `seconds` (null if only the order is known), `value`."""
        frames = [
            pd.DataFrame(
                {
                    "series": each.label,
                    "unit": each.unit,
                    "number": range(1, len(each.values) + 1),
                    "seconds": float("nan") if each.seconds is None else each.seconds,
                    "value": each.values,
                }
            )
            for each in self.series
        ]
        if not frames:
            return pd.DataFrame(columns=["series", "unit", "number", "seconds", "value"])
        return pd.concat(frames, ignore_index=True)


def details_of(store: Store, name: str, test: str) -> Details:
    """`test` is an id, or a name, which stands for the first of its repeats. Raises InputError or StoreError."""
    history = load_history(store, name)
    found = named(history.rows, name, test).head(1)
    row = {column: value for column, value in found.to_dict("records")[0].items() if not is_unset(value)}
    result_id, declarations = row["result_id"], history.declarations[row["workload"]]
    failed, exclusion = history.failures.get(result_id), history.exclusions.get(result_id)
    notes = [] if failed else row["notes"].splitlines()
    try:
        series = series_of(store, name, result_id)
    except DamagedFileError as error:
        series = []
        notes.append(f"no series: {error}")
    repeats = history.rows.loc[history.rows["test"] == row.get("test"), "result_id"]
    return Details(
        result_id,
        to_configurations(declarations, found)[0],
        {column: row[column] for column in _CIRCUMSTANCES if column in row},
        _parsed(row["environment"]),
        {column: row[column] for column in declarations.statistics if column in row},
        row["untrusted"].split(),
        notes,
        failed.failure if failed else None,
        exclusion.reason if exclusion else None,
        [other for other in repeats if other != result_id],
        series,
        declarations,
    )


def _parsed(environment: str) -> dict[str, Any]:
    """An imported table may have any text there."""
    try:
        return dict(json.loads(environment))
    except (ValueError, TypeError):
        return {"imported": environment}


def series_of(store: Store, name: str, result_id: str) -> list[Series]:
    """Read from the raw output; none for a row of a table, or where the output holds none. Raises StoreError."""
    for read in (read_run, read_failure):
        try:
            return summarise_run(read(store, name, result_id), f"the output of {result_id}").reading.series
        except FileNotFoundError:
            continue
        except InputError:
            return []
    if not (found := find_entry(store, name, result_id)):
        return []
    from ddsq.importing.reading import reread

    entry, place = found
    return list(reread(entry).series.get(place, []))
