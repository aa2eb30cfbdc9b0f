"""From loads, conditions and requirements to confirmed settings."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ddsq.api import campaigns
from ddsq.api.context import open_store
from ddsq.api.profiles import Profile, profile_of
from ddsq.campaign.campaign import Campaign
from ddsq.campaign.file import parse_campaign
from ddsq.errors import QueueError
from ddsq.queue.deployment import Deployment
from ddsq.queue.status import Status
from ddsq.search.tuning.problem import TuningProblem
from ddsq.search.tuning.record import TuningRecord, load_tuning
from ddsq.spec.standard import WORKLOAD


def tune(
    campaign: str | Path | Mapping[str, Any],
    profiles: str | Path | None = None,
    name: str | None = None,
    testbed: str | Path | None = None,
    on_status: Callable[[Status], None] | None = None,
) -> TuningRecord:
    """Find settings that meet `require` under every load and condition, and confirm them on fresh, longer runs.

    `campaign` is a file, or a dict with the same keys. This waits for the end, and calling it again carries on.
    The record has `confirmed`, `tests`, `best` (every parameter), `changes` and, if nothing held, `blocking`.
    The folder `profiles` gets the vendor's file for settings that were confirmed. `name` replaces the
    campaign's own, and `testbed` is the testbed's file, as for `submit`.
    """
    problem = open_tune(campaign, name, testbed)
    file = None if isinstance(campaign, Mapping) else campaign
    status: Any = campaigns.submit(
        problem.campaign, wait=True, testbed=testbed, on_status=on_status, file=file
    )
    record = outcome_of(problem, status)
    if profiles and (profile := confirmed_profile(problem.campaign, record)):
        profile.write(profiles)
    return record


def open_tune(
    campaign: str | Path | Mapping[str, Any], name: str | None = None, testbed: str | Path | None = None
) -> TuningProblem:
    """Raises InputError for all that can be seen to be wrong before measuring."""
    if not isinstance(campaign, Mapping):
        return TuningProblem(campaigns.open_campaign(campaign, name, testbed, tuning=True))
    given = Path(testbed) if testbed else None
    table = {"name": "tune", **campaign}
    return TuningProblem(parse_campaign(table, name, lambda each: Deployment().declared(each, given), True))


def outcome_of(problem: TuningProblem, status: Status) -> TuningRecord:
    """Of a tune that was waited for. Raises QueueError if it was cut short."""
    record = load_tuning(open_store(), status.name)
    if not record or not record.finished or record.question != problem.digest:
        why = f": {status.troubles[0]}" if status.troubles else ""
        raise QueueError(f"the tune {status.name} is {status.state} and has no answer{why}")
    return record


def confirmed_profile(campaign: Campaign, record: TuningRecord) -> Profile | None:
    """None if nothing was confirmed, or the workload is a program with no vendor's settings."""
    if not record.confirmed or not record.best:
        return None
    declared = campaign.declared.get(str(record.best[WORKLOAD.name]))
    if declared and not declared.vendor:
        return None
    return profile_of({**record.best, "workload_version": record.tuned[0].workload_version}, campaign)
