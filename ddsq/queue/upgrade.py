"""Carries over the ledger of ddsq 0.1, whose keys have format 1. Nothing else in the queue knows of it."""

import io
import json
import logging
import time
from contextlib import suppress
from typing import Any

from ddsq.campaign.campaign import Campaign
from ddsq.errors import QueueError
from ddsq.queue.ledger import Ledger
from ddsq.queue.ledger.campaigns import STORED, Submission
from ddsq.queue.ledger.connection import PREFIX, RENEWAL_SEC
from ddsq.queue.ledger.runs import RunKey
from ddsq.queue.shared_store import restore_identity
from ddsq.spec.tests import Test, parse_autoperf_name
from ddsq.store.checks import DamagedFileError
from ddsq.store.run import read_manifest

OLD = "ddsq:1:"
_OLD_FIRST_STAND_IN = 10**9
_OLD_PARTS = ("todo", "ended", "failed", "unstored", "attempts", "strikes", "settled", "recent", "training")
log = logging.getLogger(__name__)


class OlderWorkersError(QueueError):
    """Workers of ddsq 0.1 are still running its campaigns, which are left to them."""


def older_workers(ledger: Ledger, queue: str) -> dict[str, float]:
    """Those of ddsq 0.1 that serve this queue, each with when it was last seen."""
    with ledger.reachable() as redis:
        since = redis.time()[0] - 2 * RENEWAL_SEC
        seen = redis.zrangebyscore(f"{OLD}workers:{queue}", since, "+inf", withscores=True)
    return {name.decode(): at for name, at in seen}


def tell_older_worker(ledger: Ledger, testbed: str) -> None:
    """Such a worker writes this in its log, and sends it to the people named in its file."""
    if older_workers(ledger, f"testbed.{testbed}"):
        body = "A campaign from a later version is waiting. Upgrade ddsq on this machine; nothing is lost."
        with ledger.reachable() as redis:
            redis.rpush(f"{OLD}testbed:{testbed}:news", json.dumps(["this worker's ddsq is too old", body]))


def await_upgrade(ledger: Ledger) -> None:
    """`upgrade_ledger`, once the older workers have gone."""
    said = ""
    while True:
        try:
            return upgrade_ledger(ledger)
        except OlderWorkersError as error:
            if str(error) != said:
                said = str(error)
                log.warning("%s; waiting for that", said)


def upgrade_ledger(ledger: Ledger) -> None:
    """Move over any campaigns of format 1, with their pauses, queues and runs. Raises OlderWorkersError."""
    with ledger.reachable() as redis:
        if identity := redis.get(f"{OLD}store"):
            restore_identity(ledger, identity.decode())
        if not redis.exists(f"{OLD}campaigns"):
            return
        _await_older_workers(ledger, _old_campaigns(redis))
        with redis.lock(f"{PREFIX}upgrading", timeout=120, raise_on_release_error=False):
            for name, settings in _old_campaigns(redis).items():
                _carry_over(ledger, name, settings)
                keys = [f"{OLD}campaign:{name}", *(f"{OLD}campaign:{name}:{part}" for part in _OLD_PARTS)]
                forgetting = redis.pipeline().srem(f"{OLD}campaigns", name).unlink(*keys)
                forgetting.srem(f"{OLD}testbed:{settings['testbed']}:campaigns", name).execute()
            redis.unlink(*(OLD + key for key in ("jobs", "jobs:due", "jobs:claims", "backlog", "store")))
            for key in redis.scan_iter(f"{OLD}run:*"):
                redis.unlink(key)


def _old_campaigns(redis: Any) -> dict[str, dict[str, str]]:
    """Their settings, in the order in which they were submitted."""
    found = {
        name.decode(): _fields(redis, f"campaign:{name.decode()}")
        for name in redis.smembers(f"{OLD}campaigns")
    }
    return dict(sorted(found.items(), key=lambda item: float(item[1].get("submitted", 0))))


def _await_older_workers(ledger: Ledger, campaigns: dict[str, dict[str, str]]) -> None:
    """One that was killed a moment ago is told from one that lives by whether it is seen again."""
    for queue in {"cpu", *(f"testbed.{settings.get('testbed')}" for settings in campaigns.values())}:
        first = older_workers(ledger, queue)
        while seen := older_workers(ledger, queue):
            if alive := [name for name, at in seen.items() if at != first.get(name)]:
                raise OlderWorkersError(
                    f"{', '.join(alive)} runs an older version of ddsq, and still has this deployment's campaigns. "
                    "Upgrade or stop every such worker, and they are carried over with nothing lost"
                )
            time.sleep(0.1)


def _carry_over(ledger: Ledger, name: str, settings: dict[str, str]) -> None:
    """A run that is only on its worker's disk stays queued, and is offered again from there."""
    redis, campaign = ledger.redis, Campaign.model_validate_json(settings["spec"])
    ended, failed = _fields(redis, f"campaign:{name}:ended"), _fields(redis, f"campaign:{name}:failed")
    unstored = {test: token for test, token in ended.items() if token != STORED}
    todo = redis.zrange(f"{OLD}campaign:{name}:todo", 0, -1)
    submission = Submission(
        campaign,
        "submit",
        tests=[_test(campaign, test_id) for test_id in dict.fromkeys([*unstored, *map(bytes.decode, todo)])],
        stand_ins=redis.zcount(f"{OLD}campaign:{name}:todo", _OLD_FIRST_STAND_IN, "+inf"),
        done=[test for test in ended if test not in failed and test not in unstored],
        failed={test: reason for test, reason in failed.items() if test not in unstored},
        busy_sec=float(settings["busy_sec"]),
        attended_sec=-1 if "attended_until" in settings else None,
        unverified=bool(ledger.campaigns.load(name) or redis.hexists(f"{OLD}jobs", f"restore:{name}")),
        trained=settings["trained"] == settings["changes"]
        and not redis.exists(f"{OLD}campaign:{name}:training"),
    )
    ledger.campaigns.submit(submission)
    if settings["state"] != "running":
        ledger.campaigns.set_state(name, "paused" if settings["state"] == "paused" else "cancelled")
    for test, token in unstored.items():
        if packed := redis.get(f"{OLD}run:{token}"):
            key = RunKey(name, test, token)
            with suppress(DamagedFileError):  # its test stays queued
                ledger.runs.offer(key, read_manifest(packed))
                ledger.runs.upload(key, io.BytesIO(packed))


def _test(campaign: Campaign, test_id: str) -> Test:
    test = parse_autoperf_name(test_id)
    configuration = campaign.fitted({**test.configuration, **campaign.shaping.configuration})
    return campaign.namer.test(configuration, test.duration_sec, test.latency_count, test.repeat)


def _fields(redis: Any, key: str) -> dict[str, str]:
    return {field.decode(): value.decode() for field, value in redis.hgetall(OLD + key).items()}
