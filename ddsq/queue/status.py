"""How a campaign stands, as the command and Flower's page show it."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

from ddsq.errors import QueueError
from ddsq.queue.ledger import Ledger
from ddsq.testbed.file import LOCAL

#: A test's time beyond its duration until the campaign has measured it: starting, or a Pi's reboot too.
LOCAL_OVERHEAD_SEC, REBOOT_OVERHEAD_SEC = 1, 60
FAULTS_BEFORE_WAITING = 3


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    PAUSED = "paused"
    STOPPED = "stopped"
    CANCELLED = "cancelled"
    SUMMARISING = "summarising"
    TRAINING = "training"
    FINISHED = "finished"


@dataclass(frozen=True)
class Current:
    test: str
    phase: str
    seconds: float


@dataclass(frozen=True)
class Failure:
    test: str
    reason: str
    given_up: bool
    at: str


@dataclass(frozen=True)
class Status:
    name: str
    testbed: str
    state: State
    total: int
    done: int
    failed: int
    remaining: int
    unstored: int  #: done or failed, but not yet in the store
    seconds_left: float
    current: Current | None = None
    notes: list[str] = field(default_factory=list)  #: why it is in this state
    troubles: list[str] = field(default_factory=list)  #: what is wrong with its workers, testbed or store
    recent_failures: list[Failure] = field(default_factory=list)
    endpoints: dict[str, str] = field(default_factory=dict)  #: "ok", or what is wrong
    error: float | None = None  #: an adaptive campaign's cross-validated latency log error

    @property
    def is_over(self) -> bool:
        return self.state is State.FINISHED or (self.state is State.CANCELLED and not self.current)

    @property
    def counts(self) -> str:
        left = f", about {span(self.seconds_left)} left" if self.remaining and not self.is_over else ""
        return f"{self.done:,} done, {self.failed:,} failed, {self.remaining:,} remaining{left}"

    @property
    def activity(self) -> str:
        position = min(self.total, self.done + self.failed + 1)
        return (
            f"{position} of {self.total}: {self.current.test}, {self.current.phase}" if self.current else ""
        )


def expected_sec(testbed: str, tests: int, mean_duration_sec: float) -> float:
    return tests * (mean_duration_sec + (LOCAL_OVERHEAD_SEC if testbed == LOCAL else REBOOT_OVERHEAD_SEC))


def span(seconds: float) -> str:
    """Such as `12 d 3 h`, `5 min 20 s` or `8 s`."""
    minutes, secs = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [(hours // 24, "d"), (hours % 24, "h"), (minutes, "min"), (secs, "s")]
    first = next((position for position, (count, _) in enumerate(parts) if count), 3)
    return " ".join(f"{count} {unit}" for count, unit in parts[first : first + 2] if count) or "0 s"


def unknown_campaign(name: str, known: list[str]) -> QueueError:
    others = f"it knows {', '.join(known)}; " if known else ""
    return QueueError(f"the queue has no campaign named {name}; {others}`ddsq submit` adds or restores one")


def read_statuses(ledger: Ledger) -> list[Status]:
    return [read_status(ledger, name) for name in sorted(ledger("names"))]


def read_status(ledger: Ledger, name: str) -> Status:
    raw = ledger("status", name=name)
    if not raw:
        raise unknown_campaign(name, sorted(ledger("names")))
    current = Current(**raw["current"]) if "current" in raw else None
    state = _state(raw)
    failures = [json.loads(entry) for entry in raw["recent"]][::-1]
    return Status(
        name=name,
        testbed=raw["testbed"],
        state=state,
        total=raw["done"] + raw["failed"] + raw["remaining"],
        done=raw["done"],
        failed=raw["failed"],
        remaining=raw["remaining"],
        unstored=raw["unstored"],
        seconds_left=round(_seconds_left(raw, current), 1),
        current=current,
        notes=_notes(name, raw, state),
        troubles=_troubles(raw, state),
        recent_failures=[Failure(**{**each, "at": _iso(each["at"])}) for each in failures],
        endpoints=json.loads(raw.get("health", "{}")),
        error=float(raw["error"]) if "error" in raw else None,
    )


def _iso(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def _state(raw: dict[str, Any]) -> State:
    if not raw["remaining"] and "current" not in raw:
        if raw["unstored"]:
            return State.SUMMARISING
        return State.TRAINING if raw["untrained"] or raw["training"] else State.FINISHED
    if raw["state"] != State.RUNNING:
        return State(raw["state"])
    if raw.get("faults", 0) >= FAULTS_BEFORE_WAITING:
        return State.WAITING
    if "current" in raw:
        return State.RUNNING
    if raw["unattended"]:
        return State.STOPPED
    return State.QUEUED if "behind" in raw or not raw["testbed_workers"] else State.RUNNING


def _seconds_left(raw: dict[str, Any], current: Current | None) -> float:
    runs = int(raw["runs"])
    each = (
        float(raw["run_sec"]) / runs if runs else expected_sec(raw["testbed"], 1, float(raw["duration_sec"]))
    )
    left: float = raw["remaining"] * each
    if float(raw["budget_sec"]):
        left = min(left, float(raw["budget_sec"]) - float(raw["busy_sec"]))
    return max(0, left - min(each, current.seconds if current else 0))


def _notes(name: str, raw: dict[str, Any], state: State) -> list[str]:
    unserved = raw["unattended"] and state not in (State.FINISHED, State.CANCELLED)
    notes = {
        f"paused; `ddsq resume {name}` carries on": state is State.PAUSED,
        "nothing is serving it; `ddsq submit` its file again to carry on": unserved,
        f"the testbed is busy with {raw.get('behind')}": state is State.QUEUED and "behind" in raw,
        f"ended early: {raw.get('stopped_early')}": "stopped_early" in raw,
        str(raw.get("cpu_error")): "cpu_error" in raw,
    }
    return [note for note, holds in notes.items() if holds]


def _troubles(raw: dict[str, Any], state: State) -> list[str]:
    deployed = "attended_until" not in raw  # the local stack starts its own workers
    no_testbed = deployed and raw["remaining"] and not raw["testbed_workers"]
    no_cpu = deployed and (raw["unstored"] or state is State.TRAINING) and not raw["cpu_workers"]
    troubles = {
        f"no worker serves testbed {raw['testbed']}; start `ddsq worker testbed FILE`": no_testbed,
        "no CPU worker is running; start `ddsq worker cpu`": no_cpu,
        f"testbed trouble: {raw.get('trouble')}": raw["remaining"] and "trouble" in raw,
        f"store trouble: {raw.get('store_trouble')}": "store_trouble" in raw,
    }
    return [trouble for trouble, holds in troubles.items() if holds]
