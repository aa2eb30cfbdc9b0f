"""Working on a campaign that has been submitted: its failures, further tests, and its place in the queue."""

import logging
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from ddsq.errors import InputError, QueueError
from ddsq.jobs import Progress
from ddsq.queue.deployment import Deployment
from ddsq.queue.ledger import Ledger
from ddsq.queue.ledger.campaigns import STORED
from ddsq.queue.ledger.connection import RedisAwayError
from ddsq.queue.ledger.descriptions import QueuedTest
from ddsq.queue.ledger.workers import CPU_QUEUE
from ddsq.queue.producer import enqueue, reopen
from ddsq.queue.spool import forget_spooled
from ddsq.queue.status import State, Status, read_status, unknown_campaign
from ddsq.spec.declarations import Configuration
from ddsq.spec.names import checked_name
from ddsq.spec.tests import parse_autoperf_name
from ddsq.store import records
from ddsq.store.ended import ended_tests
from ddsq.store.run import Run, unpack_run
from ddsq.store.run_results import read_run, runs_folder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunLog:
    """A run with what its participants printed."""

    run: Run
    files: dict[str, str]
    retried: bool = False  #: the test was run again after it


@contextmanager
def deployment_of(name: str | None) -> Iterator[Deployment]:
    """Raises QueueError unless the ledger knows the campaign, or can reopen it from the local store."""
    deployment = Deployment()
    if name and deployment.is_empty:
        raise unknown_campaign(checked_name(name), [])
    with deployment:
        deployment.reopen_campaigns(name and checked_name(name))
        if name:
            read_status(deployment.ledger, name)
        yield deployment


def retry(name: str, tests: Sequence[str] = ()) -> list[str]:
    """Queue the failed tests again with fresh attempts, or only those named. Returns their ids."""
    with deployment_of(name) as deployment:
        ledger, store = deployment.ledger, deployment.store
        failed, endings = ledger.campaigns.failures(name), ledger.campaigns.endings(name)
        recorded = {run.test: run for run in records.load_failures(store, name)}
        chosen = [_test_id(text, failed) for text in tests] or sorted(failed)
        for test in chosen:
            if test not in failed:
                raise QueueError(f"cannot retry {test} of {name}: it has not failed")
            if test in endings.unstored:
                raise QueueError(f"cannot retry {test} of {name}: no CPU worker has stored its failure yet")
        again = {test: QueuedTest(recorded[test].as_test()) for test in chosen if test in recorded}
        for test in again:
            records.save_attempt(store, recorded[test], records.read_failure(store, name, test))
            records.clear_failure(store, name, test)
        ledger.campaigns.retry(name, again)
        if len(again) < len(chosen) and (campaign := ledger.campaigns.load(name)):
            enqueue(ledger, store, campaign, purpose="restore")  # those that were refused, and so never ran
        return chosen


def logs(name: str, test: str | None = None) -> list[RunLog]:
    """Every run that failed, retried ones included; or every run of the one test named. Oldest first."""
    store = Deployment().store
    failures = records.load_failures(store, checked_name(name))
    attempts = records.load_attempts(store, name)
    accepted: list[bytes] = []
    if test:
        results = [file.removesuffix(".zip") for file in store.names(runs_folder(name))]
        test = _test_id(test, [*results, *(run.test for run in (*failures, *attempts))])
        failures, attempts = ([run for run in runs if run.test == test] for runs in (failures, attempts))
        accepted = [read_run(store, name, test)] if test in results else []
        if not (failures or attempts or accepted):
            raise QueueError(f"{name} has no finished run of {test}")
    elif not (failures or attempts or records.load_campaign(store, name)):
        raise QueueError(f"{store.location} has no campaign named {name}")
    found = [RunLog(run, _texts(records.read_attempt(store, run)), retried=True) for run in attempts]
    found += [RunLog(run, _texts(records.read_failure(store, name, run.test))) for run in failures]
    found += [RunLog(unpack_run(packed)[0], _texts(packed)) for packed in accepted]
    return sorted(found, key=lambda each: each.run.started_at)


def _texts(packed: bytes) -> dict[str, str]:
    """A program may print any bytes; those that are not UTF-8 are shown as escapes."""
    return {
        name: content.decode(errors="backslashreplace") for name, content in unpack_run(packed)[1].items()
    }


def _test_id(typed: str, known: Collection[str]) -> str:
    """As shown, with or without its repeat number, or in any of AutoPerf's spellings."""
    by_upper = {test_id.upper(): test_id for test_id in known}
    spellings = [typed, f"{typed}.1"]
    with suppress(InputError):
        spellings.append(parse_autoperf_name(typed).id)
    return next((by_upper[each.upper()] for each in spellings if each.upper() in by_upper), typed)


def measure_now(
    name: str,
    configurations: Sequence[Configuration],
    duration_sec: int | None = None,
    progress: Progress | None = None,
) -> list[str]:
    """Run these as the campaign ran its tests, ahead of all that is queued, and add them to its dataset.

    Returns their ids in order, once each is stored as a result or a failure.
    """
    with Deployment() as deployment:
        ledger, store = deployment.ledger, deployment.store
        campaign = reopen(ledger, store, checked_name(name))
        if not campaign:
            raise QueueError(
                f"{name} was only imported, so it has no testbed to confirm on; submit a campaign of that name"
            )
        for configuration in configurations:
            if refusal := campaign.refusal(configuration):
                raise InputError(refusal)
        testbed_file = deployment.find_testbed(campaign.testbed)
        own = [
            {key: value for key, value in each.items() if campaign.declarations.find_parameter(key)}
            for each in configurations
        ]
        tests = [QueuedTest(campaign.test_of(each, duration_sec)) for each in own]
        ids = ledger.plans.add_urgent(name, tests, ended_tests(store, campaign).taken)
        deployment.serve(campaign.testbed, testbed_file)
        _await_stored(deployment, name, ids, progress)
        failures, tokens = ledger.campaigns.failures(name), ledger.campaigns.endings(name).tokens
        if refused := [failures[each] for each in ids if each in failures and tokens[each] != STORED]:
            raise QueueError(refused[0])
        return ids


def _await_stored(deployment: Deployment, name: str, ids: list[str], progress: Progress | None) -> None:
    """Since a local stack ends with this call, also until the models have learnt from the tests."""
    said: set[str] = set()
    awaited = len(ids)
    for status in deployment.follow(name):
        if not awaited and not (deployment.stack and status.state is State.TRAINING):
            return
        for trouble in set(status.troubles) - said:
            log.warning("%s", trouble)
            said.add(trouble)
        with suppress(RedisAwayError):
            awaited = deployment.ledger.plans.count_awaited(name, ids)
        if progress:
            progress(len(ids) - awaited, len(ids))


def queue_missing(name: str) -> Status:
    """Queue whichever of a campaign's tests the store no longer counts as ended. A pause stays."""
    with Deployment() as deployment:
        ledger, store = deployment.ledger, deployment.store
        campaign = reopen(ledger, store, checked_name(name))
        if not campaign:
            raise QueueError(f"{name} was only imported, so it has no testbed to measure on")
        enqueue(ledger, store, campaign, purpose="restore")
        return read_status(ledger, name)


def refuse_if_running(name: str) -> None:
    """Raises QueueError while a campaign is being measured, stored or trained. Changes nothing."""
    deployment = Deployment()
    if not deployment.stack or deployment.stack.exists:
        with deployment:
            _refuse_if_running(deployment.ledger, checked_name(name))


def forget_campaign(name: str) -> None:
    """Remove a campaign from the queue, if it is there, with its undelivered runs. Raises QueueError if it runs."""
    deployment = Deployment()
    if deployment.stack and not deployment.stack.exists:
        return
    with deployment:
        _refuse_if_running(deployment.ledger, checked_name(name))
        deployment.ledger.campaigns.forget(name)
        if deployment.stack:
            forget_spooled(deployment.stack.folder.parent, name)


def rename_campaign(name: str, new_name: str) -> None:
    """Move a campaign's queue and pause to another name, if it has any. Raises QueueError if it runs."""
    deployment = Deployment()
    if deployment.stack and not deployment.stack.exists:
        return
    with deployment:
        ledger = deployment.ledger
        campaign, other = (
            ledger.campaigns.load(checked_name(name)),
            ledger.campaigns.load(checked_name(new_name)),
        )
        if not campaign:
            return
        _refuse_if_running(ledger, name)
        if read_status(ledger, name).unstored:
            raise QueueError(f"some runs of {name} are not yet in the store; let it carry on until they are")
        renamed = campaign.model_copy(update={"name": new_name})
        if other and other.model_dump() != renamed.model_dump():
            raise QueueError(f"the queue already has a campaign named {new_name}")
        ledger.campaigns.rename(name, renamed)
        if deployment.stack:
            forget_spooled(deployment.stack.folder.parent, name)


def _refuse_if_running(ledger: Ledger, name: str) -> None:
    facts = ledger.progress.snapshot(name)
    if not facts:
        return
    status = read_status(ledger, name)
    measuring = status.current or status.state in (State.QUEUED, State.RUNNING, State.WAITING)
    computing = (status.unstored or status.state is State.TRAINING) and ledger.workers.count(CPU_QUEUE)
    if measuring or computing:
        way_out = f"`ddsq cancel {name}` first, or let it finish" if measuring else "try again in a moment"
        raise QueueError(f"{name} is still running ({status.state}); {way_out}")
