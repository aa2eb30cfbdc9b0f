"""Submitting and steering campaigns."""

import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from typing import Literal, NamedTuple

from pydantic_core import to_json

from ddsq.campaign.campaign import LOCAL, Campaign
from ddsq.campaign.sampling import batch_size
from ddsq.queue.ledger.connection import Operations, RedisAwayError
from ddsq.queue.ledger.descriptions import QueuedTest, describe, read_description
from ddsq.spec.tests import Test

STORED, REFUSED = "stored", "refused"  # as in common.lua
#: A test's time beyond its duration until the campaign has measured it: starting, or a Pi's reboot too.
LOCAL_OVERHEAD_SEC, REBOOT_OVERHEAD_SEC = 1, 60
_TESTS_AT_A_TIME = 2000  # Lua takes 8,000 arguments at most


def overhead_sec(testbed: str, reboots: bool | None = None) -> float:
    """Unless it is known whether it `reboots`, any testbed but the built-in one is taken to."""
    if reboots is None:
        reboots = testbed != LOCAL
    return REBOOT_OVERHEAD_SEC if reboots else LOCAL_OVERHEAD_SEC


class UnstoredTest(NamedTuple):
    test: Test  #: its configuration names its workload, and what else is not the default
    in_redis: bool  #: if not, its run is only on the testbed worker's disk


class Endings(NamedTuple):
    """The tests that the ledger takes to have ended, by id."""

    tokens: dict[str, str]  #: that of the accepted run, or STORED or REFUSED
    unstored: dict[str, UnstoredTest]
    runs: int  #: how many have ever been accepted


@dataclass
class Submission:
    """All that `submit` replaces of a campaign."""

    campaign: Campaign
    #: To `restore` corrects the queue of the same campaign, and to `reopen` adds one that the ledger lacks.
    purpose: Literal["submit", "restore", "reopen"]
    tests: Sequence[Test] = ()  #: in the order of running
    stand_ins: int = 0  #: how many of the last of them a planner may replace
    give_up_on: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  #: by test id
    done: Sequence[str] = ()  #: ids that have results in the store
    failed: Mapping[str, str] = field(default_factory=dict)  #: reasons, by the ids of failures in the store
    forget: Mapping[str, str] = field(default_factory=dict)  #: those of `Endings.tokens` that do not count
    runs_seen: int = 0  #: `Endings.runs` when all this was worked out
    reboots: bool | None = None  #: whether its testbed does, if that is known
    busy_sec: float = 0  #: testbed time so far
    attended_sec: float | None = None  #: if given, it runs only for this long, or while `attend` is called
    unverified: bool = False  #: a CPU worker must still compare it with the deployment's store
    trained: bool = False  #: the results so far call for no training
    plan_finished: bool = False  #: it is a tuning campaign that has ended


class CampaignOperations(Operations):
    def submit(self, submission: Submission) -> None:
        """Add a campaign, or replace its settings and its queue. A pause and any urgent tests stay."""
        campaign, tests = submission.campaign, submission.tests
        columns = tuple(tests[0].configuration) if tests else ()
        sent_apart = ("campaign", "tests", "stand_ins", "give_up_on")
        plain = {key: value for key, value in vars(submission).items() if key not in sent_apart}
        staged, settings = self._stage(submission, columns), _settings(submission, columns)
        if not self._run(
            "submit", name=campaign.name, staged=staged, count=len(tests), settings=settings, **plain
        ):
            raise RedisAwayError("Redis lost the tests while they were being queued; submit again")

    def _stage(self, submission: Submission, columns: tuple[str, ...]) -> str:
        """Upload the tests to keys that vanish if this process does. Redis adds some while the next are made ready."""
        staged, tests, give_up_on = uuid.uuid4().hex, submission.tests, submission.give_up_on
        stage = partial(self._run, "stage", staged=staged, first_stand_in=len(tests) - submission.stand_ins)
        with ThreadPoolExecutor(1) as sender:
            sent = None
            for start in range(0, len(tests), _TESTS_AT_A_TIME):
                some = {test.id: test for test in tests[start : start + _TESTS_AT_A_TIME]}
                descriptions = [
                    describe(test, give_up_on.get(key, ()), columns) for key, test in some.items()
                ]
                if sent:
                    sent.result()
                sent = sender.submit(stage, tests=list(some), descriptions=descriptions)
            if sent:
                sent.result()
        return staged

    def names(self) -> list[str]:
        """Of all campaigns, sorted."""
        return sorted(self._run("names"))

    def load(self, name: str) -> Campaign | None:
        """The campaign as last submitted."""
        spec = self._run("spec", name=name)
        return Campaign.model_validate_json(spec) if spec else None

    def endings(self, name: str) -> Endings:
        """Read these before the store, which is never behind what they say."""
        reply = self._run("ended", name=name)
        unstored = {
            test_id: UnstoredTest(read_description(test_id, description).test, in_redis)
            for test_id, (description, in_redis) in reply["unstored"].items()
        }
        return Endings(reply["tokens"], unstored, reply["runs"])

    def failures(self, name: str) -> dict[str, str]:
        """Why each failed test was given up, by its id."""
        return dict(self._run("failures", name=name))

    def set_state(self, name: str, state: Literal["running", "paused", "cancelled"]) -> None:
        """A pause is seen when the next test would start, and a cancellation when the lease is next renewed."""
        self._run("set_state", name=name, state=state)

    def attend(self, name: str, seconds: float) -> None:
        """Let a campaign of the local stack start tests for this much longer."""
        self._run("attend", name=name, seconds=seconds)

    def retry(self, name: str, tests: Mapping[str, QueuedTest]) -> None:
        """Put the failed tests of these ids at the front of the queue, with fresh attempts."""
        self._run("retry", name=name, tests={key: describe(*each).decode() for key, each in tests.items()})

    def forget(self, name: str) -> None:
        """Remove all trace of a campaign, with its jobs and any runs on their way to the store."""
        self._run("forget", name=name)

    def rename(self, name: str, renamed: Campaign) -> None:
        """Move a campaign's state and queue to another name. It must have no run under way."""
        self._run("rename", name=name, new_name=renamed.name, spec=_spec(renamed))


def _spec(campaign: Campaign) -> str:
    return campaign.model_dump_json(exclude_defaults=True)


def _settings(submission: Submission, columns: Sequence[str]) -> dict[str, object]:
    campaign, tests = submission.campaign, submission.tests
    adaptive = campaign.sampling.method == "adaptive"
    if tests:
        duration_sec = sum(test.duration_sec for test in tests) / len(tests)
    else:
        duration_sec = 0 if campaign.sampling.method == "tune" else campaign.duration_sec
    return {
        "spec": _spec(campaign),
        "testbed": campaign.testbed,
        # A test keeps its id when only these change, but it is another test.
        "scope": " ".join([campaign.testbed, *campaign.workloads]),
        "method": campaign.sampling.method,
        "priority": campaign.priority,
        "retries": campaign.retries,
        "columns": " ".join(columns),
        "base_profiles": to_json({name: each.text for name, each in campaign.base_profiles.items()}).decode(),
        "duration_sec": duration_sec,
        "expected_sec": duration_sec + overhead_sec(campaign.testbed, submission.reboots),
        "budget_sec": (campaign.sampling.hours or 0) * 3600 if adaptive else 0,
        "batch": batch_size(campaign) * campaign.repeats if adaptive else 0,
    }
