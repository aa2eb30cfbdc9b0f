"""Puts a campaign in the ledger. The store has the last word on what is done, so this also rebuilds it."""

import uuid
from collections.abc import Collection, Sequence
from itertools import islice

from ddsq.campaign.configuration import Test, parse_test
from ddsq.campaign.file import Campaign
from ddsq.campaign.sampling import batch_size, repeated
from ddsq.errors import InputError
from ddsq.queue.ledger import PREFIX, Ledger, RedisAwayError
from ddsq.queue.terms import Terms
from ddsq.results.campaigns import load_campaign, load_error, load_failures, save_campaign
from ddsq.results.datasets import has_dataset, load_dataset
from ddsq.results.runs import finished_tests
from ddsq.results.store import Store

RESERVE = 10**9  # as in lua/common.lua
CHUNK = 20_000


def enqueue(
    ledger: Ledger,
    store: Store | None,
    campaign: Campaign,
    tests: Sequence[Test],
    attended: bool,
    only_if_new: bool = False,
) -> None:
    """Make the campaign's queue those of `tests` that have not ended.

    `store` is None when it cannot be reached; the ledger is then taken at its word. An `attended` campaign
    runs only while a command waits for it.
    """
    name = campaign.name
    ended: dict[str, str] = ledger("ended", name=name)  # read before the store, which is never behind it
    done: set[str] = set()
    failed: dict[str, str] = {}
    lost: dict[str, str] = {}
    busy_sec = 0.0
    earlier = stored_campaign(ledger, store, name)
    if store:
        done = finished_tests(store, name)
        failures = [run for run in load_failures(store, name) if run.test not in done]
        failed = {run.test: run.failure or "" for run in failures}
        lost = {test: token for test, token in ended.items() if test not in done and test not in failed}
        if campaign.sampling.hours and has_dataset(store, name):
            busy_sec = load_dataset(store, name, ["run_sec"])["run_sec"].sum() + sum(
                r.seconds for r in failures
            )
    over = done | failed.keys() | {test for test in ended if test not in lost or ended[test] != "stored"}
    if earlier and over:
        _check_comparable(earlier, campaign)

    orders = {test.id: order for order, test in enumerate(tests)}
    adaptive = campaign.sampling.method == "adaptive"
    if adaptive and tests:
        error, goal = store and load_error(store, name), campaign.sampling.goal
        planned = ledger("planned", name=name) if earlier and earlier.space == campaign.space else ()
        orders = {} if error and goal and error <= goal else _adaptive_orders(campaign, tests, over, planned)
    if store and not only_if_new:
        save_campaign(store, campaign, len(tests))

    settings = {
        "spec": campaign.model_dump_json(exclude_none=True),
        "terms": Terms.of(campaign).model_dump_json(),
        "testbed": campaign.testbed,
        "priority": campaign.priority,
        "duration_sec": sum(test.duration_sec for test in tests) / len(tests)
        if tests
        else campaign.duration_sec,
        "budget_sec": (campaign.sampling.hours or 0) * 3600,
        "batch": batch_size(campaign) * campaign.repeats if adaptive else 0,
    }
    known = {"done": list(done), "failed": failed, "lost": lost, "busy_sec": float(busy_sec)}
    manner = {"attended": attended, "only_if_new": only_if_new}
    scratch = _stage(ledger, orders)
    if not ledger(
        "submit", name=name, scratch=scratch, tests=len(orders), settings=settings, **known, **manner
    ):
        raise RedisAwayError("Redis lost the tests while they were being queued; submit again")


def stored_campaign(ledger: Ledger, store: Store | None, name: str) -> Campaign | None:
    """The campaign as last submitted."""
    if spec := ledger("spec", name=name):
        return Campaign.model_validate_json(spec)
    record = store and load_campaign(store, name)
    return record[0] if record else None


def _check_comparable(earlier: Campaign, campaign: Campaign) -> None:
    def conditions(each: Campaign) -> dict[str, str]:
        return {"testbed": each.testbed, "workload": each.workload, "shaping": each.shaping.label}

    for (key, old), new in zip(conditions(earlier).items(), conditions(campaign).values(), strict=True):
        if old != new:
            raise InputError(
                f"{campaign.name} already has results with {key} {old}, which do not count for {new}; "
                "give this campaign another name"
            )


def _adaptive_orders(
    campaign: Campaign, stand_ins: Sequence[Test], over: Collection[str], planned: Collection[str]
) -> dict[str, int]:
    """What is left of the budget: unfinished repeats, the planner's choices, then stand-ins."""
    begun = dict.fromkeys(parse_test(test)._replace(repeat=1) for test in sorted(over))
    repeats = [each.id for test in begun for each in repeated(test, campaign.repeats)]
    chosen = [test for test in dict.fromkeys([*repeats, *planned]) if test not in over]
    ahead = max(len(chosen), 0 if over else batch_size(campaign) * campaign.repeats)
    wanted = dict.fromkeys([*chosen, *(test.id for test in stand_ins if test.id not in over)])
    left = islice(wanted, max(0, len(stand_ins) - len(over)))
    return {test: order + (0 if order < ahead else RESERVE) for order, test in enumerate(left)}


def _stage(ledger: Ledger, orders: dict[str, int]) -> str:
    """Upload the tests to a scratch key, which vanishes if this process does."""
    scratch, items = uuid.uuid4().hex, iter(orders.items())
    key = f"{PREFIX}scratch:{scratch}"
    with ledger.reachable() as redis:
        while chunk := dict(islice(items, CHUNK)):
            redis.pipeline().zadd(key, chunk).expire(key, 600).execute()
    return scratch
