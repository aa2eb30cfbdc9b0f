"""The testbed's lease: one holder runs one test."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from ddsq.queue.ledger.connection import Operations
from ddsq.queue.ledger.descriptions import QueuedTest, read_description


@dataclass(frozen=True)
class Claim:
    """A test under a lease, as it came out of Redis. `queue.orders` checks it."""

    testbed: str
    token: str  #: of this run alone
    campaign: str
    test: str
    scope: str  #: the campaign's testbed and workloads at the time
    description: str
    columns: str
    base_profiles: Mapping[str, str]  #: XML, by workload
    retries: int
    attempt: int  #: from 1
    interruptions: int  #: earlier runs of this test under which the testbed broke down
    last_failure: str  #: why its last run was no result
    position: int
    total: int


class Outcome(StrEnum):
    """How a claim ended."""

    DONE = "done"
    FAILED = "failed"  #: by itself, and it has attempts left
    GIVEN_UP = "given up"  #: it has none left
    INTERRUPTED = "interrupted"  #: the testbed broke down under it, perhaps because of it
    TESTBED_FAULT = "testbed fault"  #: it could not start, but may once the testbed is mended
    CANNOT_RUN = "cannot run"  #: it never will on this testbed as it is set up
    STOPPED = "stopped"  #: it was no longer wanted


class Release(NamedTuple):
    outcome: Outcome
    reason: str = ""
    seconds: float = 0  #: of testbed time that a failed attempt took


class LeaseOperations(Operations):
    def has_test(self, testbed: str) -> bool:
        """Whether `claim` would give one."""
        return bool(self._run("has_test", testbed=testbed))

    def claim(self, testbed: str, token: str) -> Claim | None:
        """Take the lease and the next test, if the lease is free and there is one."""
        reply = self._run("claim_test", testbed=testbed, token=token)
        return Claim(**reply) if reply else None

    def renew(self, claim: Claim, phase: str, health: Mapping[str, str]) -> str | None:
        """Extend the lease, or say why the run must stop."""
        return self._run("renew", **_holder(claim), phase=phase, health=json.dumps(health)) or None

    def release(self, claim: Claim, release: Release, health: Mapping[str, str]) -> None:
        """Free the testbed and count the outcome. Only the holder's word counts, and only once."""
        self._run("release", **_holder(claim), **release._asdict(), health=json.dumps(health))

    def queued_test(self, campaign: str, test_id: str) -> QueuedTest | None:
        """The test that is waiting or running under this id."""
        reply = self._run("queued_test", campaign=campaign, test=test_id)
        return read_description(test_id, *reply) if reply else None


def _holder(claim: Claim) -> dict[str, str]:
    return {key: getattr(claim, key) for key in ("testbed", "token", "campaign", "test", "scope")}
