"""Writes suggested configurations as a campaign file that `submit` runs."""

from pathlib import Path
from typing import Any

import pandas as pd
import tomlkit

from ddsq.campaign.campaign import Campaign
from ddsq.campaign.file import parse_campaign
from ddsq.errors import InputError
from ddsq.files import write_whole
from ddsq.spec.declarations import topics_of
from ddsq.spec.frames import completed, in_use, to_configurations
from ddsq.spec.parameters import VENDOR_DEFAULT
from ddsq.spec.standard import BASE_PROFILE, DURATION_SEC, LATENCY_COUNT, WORKLOAD
from ddsq.store.columns import UNRECORDED
from ddsq.store.selection import Selection
from ddsq.store.versions import WORKLOAD_VERSION
from ddsq.workloads.registry import built_in_workloads

#: What the file takes over from the dataset's campaign, so that its results join the others.
_KEPT = {
    "testbed",
    "workloads",
    "duration_sec",
    "latency_count",
    "repeats",
    "retries",
    "space_table",
    "topics",
}


def write_campaign_file(
    path: Path, name: str, chosen: pd.DataFrame, selection: Selection, campaign: Campaign | None
) -> None:
    """Raises InputError if ddsq could not run these tests."""
    declarations, rows = selection
    frame = completed(declarations, chosen)
    table: dict[str, Any] = {"name": name}
    if campaign:
        table |= campaign.model_dump(mode="json", include=_KEPT | {"shaping"}, exclude_defaults=True)
    else:
        table |= _like_results(frame, rows)
    if len(rows) and (not campaign or campaign.sampling.method == "tune"):
        for timing in (DURATION_SEC, LATENCY_COUNT):
            if rows[timing.name].notna().any():
                table[timing.name] = int(rows[timing.name].mode().max())
    needed = {*in_use(declarations, frame), *(campaign.space.axes if campaign else ())}
    needed |= {WORKLOAD.name} if frame[WORKLOAD.name].notna().all() else set()
    columns = [each for each in frame if each in needed - {BASE_PROFILE.name, WORKLOAD_VERSION.name}]
    tests = [
        {key: VENDOR_DEFAULT if value is None else value for key, value in configuration.items()}
        for configuration in to_configurations(declarations, frame[columns])
    ]
    table["sampling"] = {"method": "list", "tests": tests}
    parse_campaign(table, declared=lambda _: campaign.declared if campaign else {}, path=path)
    if campaign and campaign.base_profiles:
        table = {"name": name, BASE_PROFILE.name: _base_profiles(path.parent, campaign), **table}
    write_whole(path, tomlkit.dumps(table).encode())


def _like_results(frame: pd.DataFrame, rows: pd.DataFrame) -> dict[str, Any]:
    """For a dataset that was only imported."""
    workloads = frame[WORKLOAD.name].dropna().unique().tolist()
    if unknown := [each for each in workloads if each not in built_in_workloads()]:
        raise InputError(
            f"ddsq cannot run the workload {unknown[0]}; write the suggestions as a .csv instead"
        )
    table: dict[str, Any] = {WORKLOAD.name: workloads} if workloads else {}
    if len(rows) and (testbed := rows["testbed"].mode().max()) != UNRECORDED:
        table["testbed"] = testbed
    if topics := topics_of(frame.columns):
        table["topics"] = {topic: {} for topic in topics}
    return table


def _base_profiles(folder: Path, campaign: Campaign) -> dict[str, str]:
    """Each is put beside the campaign file, unless it is there."""
    for profile in campaign.base_profiles.values():
        path = folder / profile.file
        if not path.exists():
            write_whole(path, profile.text.encode())
        elif path.read_text(encoding="utf-8-sig") != profile.text:
            raise InputError(f"{path} is not the base profile of {campaign.name}; write to another folder")
    return {workload: profile.file for workload, profile in campaign.base_profiles.items()}
