"""The CPU jobs that a campaign's progress calls for. Each is safe to run twice.

`give_up` says why a job must not be tried in earnest again; it then only keeps the campaign moving.
"""

import json
from collections.abc import Callable, Sequence
from typing import Any

from ddsq.campaign.file import Campaign
from ddsq.campaign.sampling import batch_size, expand, repeated
from ddsq.errors import ModelError, QueueError
from ddsq.jobs import Job
from ddsq.queue.ledger import PREFIX, Ledger
from ddsq.queue.producer import enqueue
from ddsq.spec.configuration import parse_test
from ddsq.store.campaigns import save_campaign, save_error, save_failure
from ddsq.store.run import unpack_run
from ddsq.store.store import Store


def encode_jobs(jobs: Sequence[Job], prefix: str) -> list[dict[str, str]]:
    """The arguments stay JSON text, which Lua would round and reshape."""
    return [
        {"id": f"{prefix}:{number}", "kind": job.kind, "arguments": json.dumps(job.arguments)}
        for number, job in enumerate(jobs)
    ]


def restore(ledger: Ledger, store: Store, give_up: str | None, name: str) -> None:
    """Strike off what the store already has, for a producer that could not see it."""
    if give_up:
        raise QueueError(f"cannot compare {name} with the store: {give_up}")
    campaign = _campaign(ledger, name)
    enqueue(ledger, store, campaign, expand(campaign), purpose="restore")


def summarise(ledger: Ledger, store: Store, give_up: str | None, name: str, test: str, token: str) -> None:
    from ddsq.store.runs import add_run

    with ledger.reachable() as redis:
        packed = redis.get(f"{PREFIX}run:{token}")
    if packed is None:
        return
    run, _ = unpack_run(packed)
    if give_up and not run.failure:
        run.failure = f"its output cannot be summarised: {give_up}"
    if run.failure:
        save_failure(store, run, packed)
    else:
        add_run(store, packed)
    ledger("run_stored", campaign=name, test=test, token=token, failure=run.failure)


def plan(ledger: Ledger, store: Store, give_up: str | None, name: str, changes: int) -> None:
    from ddsq.search.planning import plan_batch

    if give_up:  # the stand-ins run meanwhile, and the next results bring another try
        ledger("planned_batch", name=name, changes=changes, tests=[])
        raise ModelError(f"planning failed: {give_up}")
    campaign = _campaign(ledger, name)
    count = min(batch_size(campaign), ledger("status", name=name)["reserve"] // campaign.repeats)
    planned = list(ledger("planned", name=name))  # first, because a test moves from here to `ended`
    taken = [parse_test(test) for test in (*planned, *ledger("ended", name=name))]
    failed = [parse_test(test) for test in ledger("failed", name=name)]
    batch = plan_batch(store, campaign, taken, failed, max(1, count))
    if batch.error is not None:
        save_error(store, name, batch.error)
    goal_met = campaign.meets_goal(batch.error)
    tests = [
        test.id for c in batch.configurations for test in repeated(campaign.test_of(c), campaign.repeats)
    ]
    ledger("planned_batch", name=name, changes=changes, tests=tests, error=batch.error, goal_met=goal_met)


def finish(ledger: Ledger, store: Store, give_up: str | None, name: str, changes: int) -> None:
    """Fan training out, one job for each metric."""
    from ddsq.models.training import training_jobs
    from ddsq.store.datasets import has_dataset

    jobs: list[Job] = []
    if not give_up:
        save_campaign(store, _campaign(ledger, name), len(ledger("ended", name=name)))
        jobs = training_jobs(store, name) if has_dataset(store, name) else []
    ledger("start_training", campaign=name, changes=changes, jobs=encode_jobs(jobs, f"train:{name}"))
    if give_up:
        raise ModelError(f"no model was trained: {give_up}")


def _campaign(ledger: Ledger, name: str) -> Campaign:
    return Campaign.model_validate_json(ledger("spec", name=name))


FOLLOWUPS: dict[str, Callable[..., Any]] = {job.__name__: job for job in (restore, summarise, plan, finish)}
