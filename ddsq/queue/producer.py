"""Puts a campaign in the ledger. The store has the last word on what is done, so this also rebuilds it."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Literal

from ddsq.campaign.file import Campaign
from ddsq.campaign.sampling import batch_size, expand, repeated
from ddsq.errors import InputError
from ddsq.queue.ledger import PREFIX, Ledger, RedisAwayError
from ddsq.queue.shared_store import registered_identity
from ddsq.queue.terms import Terms
from ddsq.spec.configuration import Test, parse_test
from ddsq.store.campaigns import load_campaign, load_error, load_failures, save_campaign
from ddsq.store.datasets import has_dataset, load_dataset
from ddsq.store.runs import finished_tests
from ddsq.store.store import Store

RESERVE, STORED = 10**9, "stored"  # as in lua/common.lua
CHUNK = 20_000


@dataclass
class _History:
    """What the store knows of a campaign."""

    done: set[str] = field(default_factory=set)
    failed: dict[str, str] = field(default_factory=dict)
    imported: list[Test] = field(default_factory=list)
    busy_sec: float = 0
    error: float | None = None


def enqueue(
    ledger: Ledger,
    store: Store | None,
    campaign: Campaign,
    tests: Sequence[Test],
    attended: bool = False,
    purpose: Literal["submit", "restore", "register"] = "submit",
) -> None:
    """Make the campaign's queue those of `tests` that have not ended.

    Unless `store` is known to be the deployment's, a CPU worker does this again with its own, to `restore`.
    To `register` leaves a known campaign alone. An `attended` one runs only while a command waits for it.
    """
    name = campaign.name
    ended: dict[str, str] = ledger("ended", name=name)  # first: the store is never behind what this says
    history = _read_history(store, campaign) if store else _History()
    stored = history.done | history.failed.keys()
    lost = {test: token for test, token in ended.items() if store and test not in stored}
    over = stored | {test for test in ended if lost.get(test) != STORED}
    earlier = stored_campaign(ledger, store, name)
    if earlier and over:
        _check_comparable(earlier, campaign)
    if history.imported and tests:
        tests = expand(campaign, history.imported)

    orders = {test.id: order for order, test in enumerate(tests)}
    if campaign.sampling.method == "adaptive":
        planned = ledger("planned", name=name) if earlier and earlier.space == campaign.space else ()
        orders = (
            {} if campaign.meets_goal(history.error) else _adaptive_orders(campaign, tests, over, planned)
        )
    if store and purpose != "register":
        save_campaign(store, campaign, len(tests))
    identity = store and store.identity()
    accepted = ledger(
        "submit",
        name=name,
        purpose=purpose,
        scratch=_stage(ledger, orders),
        tests=len(orders),
        settings=_settings(campaign, tests),
        done=list(history.done),
        failed=history.failed,
        lost=lost,
        busy_sec=history.busy_sec,
        attended=attended,
        verified=attended or bool(identity and identity == registered_identity(ledger)),
    )
    if not accepted:
        raise RedisAwayError("Redis lost the tests while they were being queued; submit again")


def stored_campaign(ledger: Ledger, store: Store | None, name: str) -> Campaign | None:
    """The campaign as last submitted."""
    if spec := ledger("spec", name=name):
        return Campaign.model_validate_json(spec)
    record = store and load_campaign(store, name)
    return record[0] if record else None


def _read_history(store: Store, campaign: Campaign) -> _History:
    name = campaign.name
    done = finished_tests(store, name)
    failures = [run for run in load_failures(store, name) if run.test not in done]
    history = _History(done, {run.test: run.failure or "" for run in failures}, error=load_error(store, name))
    if campaign.sampling.method in ("random", "adaptive") and has_dataset(store, name):
        rows = load_dataset(store, name, ["result_id", "run_sec"])
        history.imported = [parse_test(test) for test in sorted(done - set(rows["result_id"].tolist()))]
        history.busy_sec = float(rows["run_sec"].sum()) + sum(run.seconds for run in failures)
    return history


def _settings(campaign: Campaign, tests: Sequence[Test]) -> dict[str, object]:
    adaptive = campaign.sampling.method == "adaptive"
    return {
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
