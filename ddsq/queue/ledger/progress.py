"""Reading how a campaign stands."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime

from ddsq.queue.ledger.connection import Operations


@dataclass(frozen=True)
class RunningTest:
    test: str
    phase: str
    seconds: float


@dataclass(frozen=True)
class RecentFailure:
    """A test whose last run failed."""

    test: str
    reason: str
    given_up: bool
    refused: bool  #: the testbed can never run it, so it was not tried
    at: str  #: ISO 8601; empty if it is known only from the store


@dataclass(frozen=True)
class Snapshot:
    """The bare facts. `queue.status` says what they mean."""

    testbed: str
    method: str
    state: str  #: running, paused, cancelled or failed
    done: int
    failed: int
    remaining: int
    unstored: int
    tuning: bool  #: its planner may add more tests
    training: bool  #: under way or due
    restoring: bool  #: a CPU worker is to compare its queue with the store
    needs_attending: bool  #: it runs only while a command waits for it
    unattended: bool
    seconds_left: float  #: of its own tests
    seconds_ahead: float  #: of the campaigns that go first
    failures: list[RecentFailure]  #: the latest, newest first
    failing: int  #: how many there are in all
    testbed_workers: int
    cpu_workers: int
    current: RunningTest | None = None
    behind: str = ""  #: the other campaign whose test is running
    faults: int = 0  #: of the testbed, in a row
    testbed_trouble: str = ""
    health: dict[str, str] = field(default_factory=dict)  #: by endpoint
    job_trouble: str = ""  #: why a job is being put off
    cpu_error: str = ""  #: why one was given up
    stopped_early: str = ""
    halted: str = ""
    note: str = ""  #: the planner's
    error: float | None = None  #: an adaptive campaign's


class ProgressOperations(Operations):
    def snapshot(self, name: str) -> Snapshot | None:
        """None if the ledger has no such campaign."""
        reply = self._run("snapshot", name=name)
        if not reply:
            return None
        reply["failures"] = [RecentFailure(**each | {"at": _iso(each["at"])}) for each in reply["failures"]]
        reply["health"] = json.loads(reply.get("health", "{}"))
        if "current" in reply:
            reply["current"] = RunningTest(**reply["current"])
        if "error" in reply:
            reply["error"] = float(reply["error"])
        return Snapshot(**reply)


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds") if seconds else ""
