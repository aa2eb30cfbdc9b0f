"""The CPU jobs that a campaign's progress calls for. Each is safe to run twice."""

from collections.abc import Callable
from typing import NamedTuple

from ddsq.campaign.sampling import batch_size
from ddsq.errors import InputError, ModelError
from ddsq.jobs import Job
from ddsq.queue.ledger import Ledger
from ddsq.queue.ledger.descriptions import QueuedTest
from ddsq.queue.ledger.runs import RunKey
from ddsq.queue.producer import enqueue
from ddsq.store.checks import DamagedFileError
from ddsq.store.datasets import has_dataset
from ddsq.store.ended import ended_tests
from ddsq.store.records import save_attempt, save_campaign, save_error, save_failure
from ddsq.store.run import read_manifest
from ddsq.store.run_results import add_run, summarise_run
from ddsq.store.store import Store


class Followup(NamedTuple):
    run: Callable[..., None]  #: takes the ledger, the store and the job's arguments
    give_up: Callable[..., None]  #: keeps the campaign from hanging; takes the reason before the arguments


def restore(ledger: Ledger, store: Store, name: str) -> None:
    """Strike off what the store already has, for a producer that could not see it."""
    if campaign := ledger.campaigns.load(name):
        enqueue(ledger, store, campaign, purpose="restore")


def _halt(ledger: Ledger, _store: Store, reason: str, name: str) -> None:
    ledger.plans.halt(name, f"cannot compare it with the store: {reason}")


def summarise(ledger: Ledger, store: Store, name: str, test: str, token: str, retried: bool) -> None:
    """Move a run from Redis to the store. If its output holds no result, its test is run again."""
    key, packed = RunKey(name, test, token, retried), ledger.runs.download(token)
    if packed is None:
        return
    try:
        run = read_manifest(packed, "its run")
        if retried:
            save_attempt(store, run, packed)
        elif run.failure:
            save_failure(store, run, packed)
        else:
            add_run(store, packed)
    except (InputError, DamagedFileError) as error:
        if _is_readable(packed):
            raise  # the dataset is at fault, and the run waits until that is mended
        if isinstance(error, DamagedFileError):
            ledger.runs.run_again(key, "its run was damaged on the way to the store", attempts=0)
        else:
            _reject(ledger, store, f"its output cannot be summarised: {error}", *key)
    else:
        ledger.runs.stored(key, run.failure)


def _is_readable(packed: bytes) -> bool:
    try:
        summarise_run(packed)
    except (InputError, DamagedFileError):
        return False
    return True


def _reject(
    ledger: Ledger, store: Store, reason: str, name: str, test: str, token: str, retried: bool
) -> None:
    """The run counts as a failed attempt, and its output is kept."""
    key, packed, campaign = (
        RunKey(name, test, token, retried),
        ledger.runs.download(token),
        ledger.campaigns.load(name),
    )
    if packed is None or campaign is None:
        return
    run = read_manifest(packed).model_copy(update={"failure": reason})
    if run.attempt <= campaign.retries:
        save_attempt(store, run, packed)
        ledger.runs.run_again(key, reason, run.attempt)
    else:
        save_failure(store, run, packed)
        ledger.runs.stored(key, reason)


def plan(ledger: Ledger, store: Store, name: str) -> None:
    from ddsq.search.planning import plan_next

    campaign = ledger.campaigns.load(name)
    if not campaign:
        return
    basis = ledger.plans.pending(name)
    pending = [*basis.unstored, *(each.test for each in basis.queued)]
    count = max(1, min(batch_size(campaign), basis.stand_ins // campaign.repeats))
    planned = plan_next(store, campaign, pending, count)
    tests = [QueuedTest(each.test, tuple(each.give_up_on)) for each in planned.tests]
    taken = ended_tests(store, campaign).taken if tests else set()
    if campaign.sampling.method == "tune":
        if not (tests or pending or planned.finished):
            raise ModelError("the planner gave no test, and has not finished")
        ledger.plans.append(name, basis, tests, taken, planned.note, planned.finished)
        return
    if planned.error is not None:
        save_error(store, name, planned.error)
    repeats = [test for test in tests for _ in range(campaign.repeats)]
    ledger.plans.replace_stand_ins(
        name, basis, repeats, taken, planned.error, campaign.meets_goal(planned.error)
    )


def _go_on_unplanned(ledger: Ledger, _store: Store, reason: str, name: str) -> None:
    """An adaptive campaign runs its stand-ins, and its next results bring another try. A tuning one has none."""
    campaign = ledger.campaigns.load(name)
    if campaign and campaign.sampling.method == "tune":
        ledger.plans.halt(name, f"planning failed: {reason}")
    elif campaign:
        ledger.plans.replace_stand_ins(name, ledger.plans.pending(name))


def finish(ledger: Ledger, store: Store, name: str) -> None:
    """Record how many tests it came to, and fan training out, one job for each metric."""
    campaign = ledger.campaigns.load(name)
    if not campaign:
        return
    changes = ledger.plans.pending(name).changes
    save_campaign(store, campaign, len(ledger.campaigns.endings(name).tokens))
    jobs: list[Job] = []
    if campaign.sampling.method != "tune" and has_dataset(store, name):
        from ddsq.models.training import training_jobs

        jobs = training_jobs(store, name)
    ledger.jobs.start_training(name, changes, jobs)


def _finish_untrained(ledger: Ledger, _store: Store, _reason: str, name: str) -> None:
    if ledger.campaigns.load(name):
        ledger.jobs.start_training(name, ledger.plans.pending(name).changes, [])


FOLLOWUPS = {
    "restore": Followup(restore, _halt),
    "summarise": Followup(summarise, _reject),
    "plan": Followup(plan, _go_on_unplanned),
    "finish": Followup(finish, _finish_untrained),
}
