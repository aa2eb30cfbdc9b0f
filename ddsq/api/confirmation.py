"""Measure a few configurations now, ahead of whatever is queued."""

import pandas as pd

from ddsq.api.campaigns import measure_now
from ddsq.api.context import open_store
from ddsq.errors import QueueError
from ddsq.jobs import Progress
from ddsq.spec.frames import to_configurations
from ddsq.store.datasets import has_dataset, load_dataset
from ddsq.store.records import load_campaign
from ddsq.tables.configurations import parse_configurations


def confirm(name: str, picks: pd.DataFrame, progress: Progress | None = None) -> pd.DataFrame:
    """Run each row of `picks` as the campaign `name` ran its tests, and add the results to its dataset.

    Returns the new rows in the order of `picks`. A test that failed has no results in its row.
    """
    store = open_store()
    if not (record := load_campaign(store, name)):
        raise QueueError(
            f"{name} was only imported, so it has no testbed to confirm on; submit a campaign of that name"
        )
    campaign = record[0]
    settings = parse_configurations(picks, campaign.declarations, "picks")
    fixed = {parameter: axis[0] for parameter, axis in campaign.space.axes.items() if len(axis) == 1}
    configurations = [fixed | each for each in to_configurations(campaign.declarations, settings)]
    duration_sec = None
    if campaign.sampling.method == "tune" and has_dataset(store, name):
        duration_sec = int(load_dataset(store, name, ["duration_sec"])["duration_sec"].max())
    ids = measure_now(name, configurations, duration_sec, progress)
    rows = load_dataset(store, name) if has_dataset(store, name) else pd.DataFrame(columns=["result_id"])
    return rows.set_index("result_id").reindex(ids).reset_index().assign(**settings)
