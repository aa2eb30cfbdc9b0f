"""All that a dataset's name stands for: its results, its campaign's failures, and what was excluded of both."""

import json
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ddsq.spec.declarations import Declarations
from ddsq.spec.link import LINK_PARAMETERS, Shaping
from ddsq.store import conversion, schema
from ddsq.store.columns import EXCLUDED, OWN_RUN, UNRECORDED
from ddsq.store.datasets import has_dataset, read_dataset
from ddsq.store.exclusions import Exclusion, excluded_members, failure_key
from ddsq.store.records import load_campaign, load_failures
from ddsq.store.store import Store

if TYPE_CHECKING:
    from ddsq.campaign.campaign import Campaign
    from ddsq.store.run import Run


class History(NamedTuple):
    """Results in the order in which they were added, and then any failures."""

    declarations: dict[str, Declarations]  #: by workload
    rows: pd.DataFrame
    failures: "dict[str, Run]"  #: by the `result_id` of their rows
    exclusions: dict[str, Exclusion]  #: likewise

    def with_reasons(self) -> pd.DataFrame:
        """The rows, with the column `excluded`: the reason, or null."""
        reasons = {result_id: exclusion.reason for result_id, exclusion in self.exclusions.items()}
        return with_columns(self.rows, {EXCLUDED: self.rows["result_id"].map(reasons).astype("str")})

    def member(self, result_id: str) -> str:
        """What an exclusion calls this row."""
        failure = self.failures.get(result_id)
        return failure_key(result_id, failure.started_at) if failure else result_id


def with_columns(rows: pd.DataFrame, added: dict[str, Any]) -> pd.DataFrame:
    return pd.concat([rows, pd.DataFrame(added, index=rows.index)], axis=1)


def describe_run(run: "Run") -> dict[str, Any]:
    """The columns of its row, but for what its output says."""
    return {
        **run.configuration,
        "result_id": run.test,
        "test": run.as_test().name,
        "duration_sec": run.duration_sec,
        "latency_count": run.latency_count,
        "testbed": run.testbed,
        "workload": run.workload,
        "workload_version": run.workload_version or None,
        "shaping": run.shaping,
        "measured_at": run.started_at,
        "run_sec": run.seconds,
        "source": OWN_RUN,
        "environment": json.dumps(run.environment, sort_keys=True),
    }


def load_history(
    store: Store,
    name: str,
    failures: bool = True,
    outline: bool = False,
    campaign: "Campaign | None" = None,
) -> History:
    """An `outline` has no results. `campaign` stands in for the stored one. Raises StoreError if there is nothing."""
    runs = load_failures(store, name) if failures else []
    found = [read_dataset(store, name, outline)] if not runs or has_dataset(store, name) else []
    if runs and found:
        measured = set(found[0].table["result_id"].to_pylist())
        runs = [run for run in runs if run.test not in measured]
    if runs:
        found.append(_failure_rows(runs))
    stored = schema.merged(found) if len(found) > 1 else found[0]
    names = conversion.column_names(stored.declarations)
    if outline:
        outlined = schema.outline_names(stored.declarations)
        names = [column for column in names if column in outlined]
    rows = _attributed(store, name, conversion.to_frame(stored, names), campaign)
    history = History(dict(stored.declarations), rows, {run.test: run for run in runs}, {})
    if excluded := excluded_members(store, name):
        for result_id in rows["result_id"].tolist():
            if exclusion := excluded.get(history.member(result_id)):
                history.exclusions[result_id] = exclusion
    return history


def _failure_rows(runs: "Sequence[Run]") -> schema.Rows:
    runs = sorted(runs, key=lambda run: run.started_at)
    declarations = schema.united_by_workload({run.workload: run.declarations} for run in reversed(runs))
    frame = pd.DataFrame([describe_run(run) | {"notes": run.failure} for run in runs])
    after_every_result = np.iinfo(np.int64).max - len(runs)
    return conversion.to_rows(frame, declarations, after_every_result, 0)


def _attributed(store: Store, name: str, rows: pd.DataFrame, campaign: "Campaign | None") -> pd.DataFrame:
    """Results imported under a campaign's name are that campaign's, whichever came first.

    So those of its workloads take its testbed and link, where they recorded none and contradict neither.
    """
    no_testbed, no_link = rows["testbed"] == UNRECORDED, rows["shaping"] == UNRECORDED
    if not (no_testbed.any() or no_link.any()):
        return rows
    if campaign is None:
        record = load_campaign(store, name)
        if not record:
            return rows
        campaign = record[0]
    own = rows[rows["source"] == OWN_RUN]
    # The campaign file may have been edited since; its first run says what it was.
    testbed = own["testbed"].iloc[0] if len(own) else campaign.testbed
    link = _fixed_link(campaign)
    if link is not None and len(own) and own["shaping"].iloc[0] != UNRECORDED:
        link = Shaping.parse(own["shaping"].iloc[0])
    adopted = rows["workload"].isin(campaign.workloads) & (no_testbed | (rows["testbed"] == testbed))
    if link is None:
        adopted &= ~no_link
    else:
        adopted &= no_link | (rows["shaping"] == link.label)
        for column, value in {"shaping": link.label, **link.configuration}.items():
            if column in rows:
                rows[column] = rows[column].mask(adopted & no_link, value)
    rows["testbed"] = rows["testbed"].mask(adopted, testbed)
    return rows


def _fixed_link(campaign: "Campaign") -> Shaping | None:
    """None if the campaign measures several links."""
    axes = {each.name: campaign.space.axis(each.name) for each in LINK_PARAMETERS.values()}
    if any(len(axis) > 1 for axis in axes.values()):
        return None
    return Shaping.of({name: axis[0] for name, axis in axes.items()})
