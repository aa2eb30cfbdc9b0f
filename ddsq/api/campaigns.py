"""Submit, follow and steer campaigns."""

import gc
import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ddsq.api.queued import (
    deployment_of,
    forget_campaign,
    logs,
    measure_now,
    queue_missing,
    rename_campaign,
    retry,
)
from ddsq.campaign import feasibility
from ddsq.campaign.campaign import LOCAL, Campaign
from ddsq.campaign.file import read_campaign
from ddsq.campaign.sampling import expand
from ddsq.queue.deployment import Deployment
from ddsq.queue.ledger.campaigns import overhead_sec
from ddsq.queue.ledger.workers import CPU_QUEUE, testbed_queue
from ddsq.queue.preflight import check_this_machine
from ddsq.queue.producer import enqueue
from ddsq.queue.spool import Spool
from ddsq.queue.stack import FLOWER, REDIS
from ddsq.queue.status import State, Status, read_status, read_statuses
from ddsq.queue.upgrade import tell_older_worker
from ddsq.spec.names import checked_name
from ddsq.spec.tests import Test

__all__ = [
    "Outline",
    "cancel",
    "forget_campaign",
    "logs",
    "measure_now",
    "open_campaign",
    "pause",
    "queue_missing",
    "rename_campaign",
    "resume",
    "retry",
    "services_kept",
    "status",
    "submit",
    "wait",
    "watch",
]

Watcher = Callable[[Status], None]
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outline:
    """What a campaign comes to, before anything is known of its results. A tuning one has no tests yet."""

    name: str
    testbed: str
    workload: str
    method: str
    tests: int
    configurations: int
    measuring_sec: int
    expected_sec: float  #: with starting and rebooting
    warnings: list[str] = field(default_factory=list)  #: why no setting can carry its load or meet its needs


def open_campaign(
    path: str | Path, name: str | None = None, testbed: str | Path | None = None, tuning: bool = False
) -> Campaign:
    """Read a campaign file. A workload that is not built in is looked up in its testbed's file or worker."""
    given = Path(testbed) if testbed else None
    return read_campaign(path, name, lambda each: Deployment().declared(each, given, Path(path)), tuning)


def submit(
    campaign: str | Path | Campaign,
    wait: bool = False,
    dry_run: bool = False,
    testbed: str | Path | None = None,
    on_queued: Callable[[Outline, Status, str | None], None] | None = None,
    on_status: Watcher | None = None,
    name: str | None = None,
    file: str | Path | None = None,
) -> Outline | Status:
    """Queue the tests that have no result yet, and return the status; a `dry_run` only returns the outline.

    `name` replaces the campaign's own. Without `DDSQ_REDIS_URL` this starts Redis, the workers and Flower, and so
    always waits for the end; `testbed` then names the testbed's file, which is otherwise looked for near the
    campaign's (`file`, if `campaign` has been read already). `on_queued` also gets Flower's address.
    """
    if not isinstance(campaign, Campaign):
        file, campaign = campaign, open_campaign(campaign, name, testbed)
    elif name:
        campaign = campaign.model_copy(update={"name": checked_name(name)})
    with _without_garbage_collection():
        tests = expand(campaign)
    deployment = Deployment()
    files = Path(testbed) if testbed else None, Path(file) if file else None
    reboots = deployment.reboots(campaign.testbed, *files)
    outline = _outline(campaign, tests, reboots)
    for warning in outline.warnings:
        log.warning("warning: %s", warning)
    if dry_run:
        return outline
    testbed_file = deployment.find_testbed(campaign.testbed, *files)
    if deployment.stack:
        check_this_machine(campaign, testbed_file)
    with deployment:
        stack = deployment.stack
        if stack:  # runs that the last command left undelivered, so that they count as done
            Spool(stack.folder.parent / "spool" / campaign.testbed, deployment.ledger).deliver_all()
        enqueue(
            deployment.ledger,
            deployment.reachable_store,
            campaign,
            tests,
            attended=bool(stack),
            reboots=reboots,
        )
        tell_older_worker(deployment.ledger, campaign.testbed)
        queued = read_status(deployment.ledger, campaign.name)
        if not queued.is_over:
            deployment.serve(campaign.testbed, testbed_file)
        if on_queued:
            on_queued(outline, queued, stack.flower_url if stack else None)
        if not (wait or stack):
            return queued
        with deployment.attending(campaign.name) as statuses:
            return _until_over(statuses, on_status)


@contextmanager
def services_kept() -> Iterator[None]:
    """Without a deployment, what one call starts for the `local` testbed serves the next, until the block ends."""
    stack = Deployment().stack
    try:
        if stack:
            stack.use(REDIS, FLOWER, CPU_QUEUE, testbed_queue(LOCAL))
        yield
    finally:
        if stack:
            stack.stop()


def status(name: str | None = None) -> Status | list[Status]:
    """Of one campaign, or of all."""
    if name is None and Deployment().is_empty:
        return []
    with deployment_of(name) as deployment:
        return read_status(deployment.ledger, name) if name else read_statuses(deployment.ledger)


def watch(name: str | None = None) -> Iterator[list[Status]]:
    """The statuses a few times a second, until every campaign is over or has nothing to serve it."""
    with deployment_of(name) as deployment:
        names = [name] if name else deployment.ledger.campaigns.names()
        for statuses in zip(*map(deployment.follow, names), strict=True):
            yield list(statuses)
            if all(each.is_over or each.state is State.STOPPED for each in statuses):
                return


def wait(name: str, on_status: Watcher | None = None) -> Status:
    """Until the campaign has finished, failed or been cancelled, or has stopped because nothing serves it."""
    with deployment_of(name) as deployment:
        return _until_over(deployment.follow(name), on_status, State.STOPPED)


def pause(name: str) -> Status:
    """The running test finishes; no other starts until `resume`, even after a restart or another `submit`."""
    return _steer(name, "paused")


def resume(name: str) -> Status:
    """Carry on with a paused, cancelled or failed campaign."""
    return _steer(name, "running")


def cancel(name: str) -> Status:
    """Stop the running test too. Results so far are kept."""
    return _steer(name, "cancelled")


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A million tests hold no cycles, and Python would search them for some again and again."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _outline(campaign: Campaign, tests: Sequence[Test], reboots: bool | None) -> Outline:
    measuring_sec = sum(test.duration_sec for test in tests)
    expected_sec = measuring_sec + len(tests) * overhead_sec(campaign.testbed, reboots)
    if campaign.sampling.hours:
        expected_sec = min(expected_sec, campaign.sampling.hours * 3600)
    return Outline(
        name=campaign.name,
        testbed=campaign.testbed,
        workload=" and ".join(campaign.workloads),
        method=campaign.sampling.method,
        tests=len(tests),
        configurations=len({test.name for test in tests}),
        measuring_sec=measuring_sec,
        expected_sec=round(expected_sec, 1),
        warnings=feasibility.warnings(campaign),
    )


def _until_over(statuses: Iterator[Status], on_status: Watcher | None, *or_in: State) -> Status:
    while True:
        latest = next(statuses)
        if on_status:
            on_status(latest)
        if latest.is_over or latest.state in or_in:
            return latest


def _steer(name: str, state: Literal["running", "paused", "cancelled"]) -> Status:
    with deployment_of(name) as deployment:
        deployment.ledger.campaigns.set_state(name, state)
        return read_status(deployment.ledger, name)
