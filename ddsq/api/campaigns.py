"""Submit, follow and steer campaigns."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ddsq.campaign.file import Campaign, read_campaign
from ddsq.campaign.sampling import expand
from ddsq.errors import QueueError
from ddsq.queue.deployment import Deployment
from ddsq.queue.producer import enqueue
from ddsq.queue.status import State, Status, expected_sec, read_status, read_statuses, unknown_campaign
from ddsq.spec.configuration import Test, checked_name, parse_test
from ddsq.store.campaigns import clear_failure, load_campaign, load_failures, read_failure
from ddsq.store.run import Run, unpack_run
from ddsq.store.runs import read_run
from ddsq.testbed.endpoint import Endpoint
from ddsq.testbed.file import LOCAL, read_testbed
from ddsq.workloads.registry import WORKLOADS

Watcher = Callable[[Status], None]


@dataclass(frozen=True)
class Outline:
    """What a campaign comes to, before anything is known of its results."""

    name: str
    testbed: str
    workload: str
    method: str
    tests: int
    configurations: int
    measuring_sec: int
    expected_sec: float  #: with starting and rebooting


@dataclass(frozen=True)
class Output:
    """A run with what its participants printed."""

    run: Run
    files: dict[str, str]


def submit(
    campaign: str | Path | Campaign,
    wait: bool = False,
    dry_run: bool = False,
    testbed: str | Path | None = None,
    on_queued: Callable[[Outline, Status, str | None], None] | None = None,
    on_status: Watcher | None = None,
) -> Outline | Status:
    """Queue the tests that have no result yet, and return the status; a `dry_run` only returns the outline.

    Without `DDSQ_REDIS_URL` this starts Redis, the workers and Flower, and so always waits for the end;
    `testbed` then names the testbed's file. `on_queued` also gets Flower's address.
    """
    file = None if isinstance(campaign, Campaign) else Path(campaign)
    chosen = campaign if isinstance(campaign, Campaign) else read_campaign(campaign)
    tests = expand(chosen)
    outline = _outline(chosen, tests)
    if dry_run:
        return outline
    deployment = Deployment()
    testbed_file = deployment.find_testbed(chosen.testbed, Path(testbed) if testbed else None, file)
    if testbed_file == LOCAL:  # nobody is about to mend it, so fail now instead of waiting
        local = read_testbed(LOCAL)
        Endpoint(local.endpoints[0], local).inspect(WORKLOADS[chosen.workload])
    with deployment:
        own = deployment.stack
        enqueue(deployment.ledger, deployment.reachable_store, chosen, tests, attended=bool(own))
        queued = read_status(deployment.ledger, chosen.name)
        if not queued.is_over:
            deployment.serve(chosen.testbed, testbed_file)
        if on_queued:
            on_queued(outline, queued, own.flower_url if own else None)
        if not (wait or own):
            return queued
        with deployment.attending(chosen.name) as statuses:
            return _until_over(statuses, on_status)


def status(name: str | None = None) -> Status | list[Status]:
    """Of one campaign, or of all."""
    if name is None and Deployment().is_empty:
        return []
    with _deployment_of(name) as deployment:
        return read_status(deployment.ledger, name) if name else read_statuses(deployment.ledger)


def watch(name: str | None = None) -> Iterator[list[Status]]:
    """The statuses a few times a second, until every campaign is over."""
    with _deployment_of(name) as deployment:
        names = [name] if name else sorted(deployment.ledger("names"))
        for statuses in zip(*map(deployment.follow, names), strict=True):
            yield list(statuses)
            if all(each.is_over for each in statuses):
                return


def wait(name: str, on_status: Watcher | None = None) -> Status:
    """Until the campaign has finished, is cancelled, or has stopped because nothing serves it."""
    with _deployment_of(name) as deployment:
        return _until_over(deployment.follow(name), on_status, State.STOPPED)


def pause(name: str) -> Status:
    """The running test finishes; no other starts until `resume`, even after a restart or another `submit`."""
    return _steer(name, "paused")


def resume(name: str) -> Status:
    """Carry on with a paused or cancelled campaign."""
    return _steer(name, "running")


def cancel(name: str) -> Status:
    """Stop the running test too. Results so far are kept."""
    return _steer(name, "cancelled")


def retry(name: str, tests: Sequence[str] = ()) -> list[str]:
    """Queue the failed tests again with fresh attempts, or only those named. Returns their ids."""
    with _deployment_of(name) as deployment:
        store, failed = deployment.store, deployment.ledger("failed", name=name)
        recorded = [run.test for run in load_failures(store, name) if run.test in failed]
        chosen = [parse_test(test).id for test in tests] or list(failed)
        for test in chosen:
            if test not in recorded:
                why = "no CPU worker has stored its failure yet" if test in failed else "it has not failed"
                raise QueueError(f"cannot retry {test} of {name}: {why}")
        for test in chosen:
            clear_failure(store, name, test)
        deployment.ledger("retry", name=name, tests=chosen)
        return chosen


def logs(name: str, test: str | None = None) -> list[Output]:
    """The last run of each failed test, or the run of the one test named, failed or not."""
    store = Deployment().store
    failed = [run.test for run in load_failures(store, checked_name(name))]
    if not failed and not test and not load_campaign(store, name):
        raise QueueError(f"{store.location} has no campaign named {name}")
    outputs = []
    for each in [parse_test(test).id] if test else failed:
        try:
            run, files = unpack_run((read_failure if each in failed else read_run)(store, name, each))
        except FileNotFoundError:
            raise QueueError(f"{name} has no finished run of {each}") from None
        outputs.append(
            Output(run, {file: content.decode(errors="replace") for file, content in files.items()})
        )
    return outputs


def _outline(campaign: Campaign, tests: Sequence[Test]) -> Outline:
    measuring_sec = sum(test.duration_sec for test in tests)
    expected = expected_sec(campaign.testbed, len(tests), measuring_sec / max(1, len(tests)))
    if campaign.sampling.hours:
        expected = min(expected, campaign.sampling.hours * 3600)
    counts = len(tests), len({test.configuration for test in tests})
    about = campaign.name, campaign.testbed, campaign.workload, campaign.sampling.method
    return Outline(*about, *counts, measuring_sec, round(expected, 1))


def _until_over(statuses: Iterator[Status], on_status: Watcher | None, *or_in: State) -> Status:
    while True:
        latest = next(statuses)
        if on_status:
            on_status(latest)
        if latest.is_over or latest.state in or_in:
            return latest


@contextmanager
def _deployment_of(name: str | None) -> Iterator[Deployment]:
    """Raises QueueError unless the ledger knows the campaign."""
    deployment = Deployment()
    if name and deployment.is_empty:
        raise unknown_campaign(checked_name(name), [])
    with deployment:
        if name:
            read_status(deployment.ledger, checked_name(name))
        yield deployment


def _steer(name: str, state: str) -> Status:
    with _deployment_of(name) as deployment:
        deployment.ledger("set_state", name=name, state=state)
        return read_status(deployment.ledger, name)
