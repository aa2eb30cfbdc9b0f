"""How a campaign stands, as the command and Flower's page show it."""

from dataclasses import dataclass, field
from enum import StrEnum

from ddsq.errors import QueueError
from ddsq.queue.ledger import Ledger
from ddsq.queue.ledger.progress import RecentFailure, RunningTest, Snapshot
from ddsq.queue.ledger.workers import CPU_QUEUE, testbed_queue
from ddsq.queue.upgrade import older_workers

FAULTS_BEFORE_WAITING = 3  # as in ledger/leases.lua


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    WAITING = "waiting"
    PAUSED = "paused"
    STOPPED = "stopped"
    CANCELLED = "cancelled"
    FAILED = "failed"
    SUMMARISING = "summarising"
    TRAINING = "training"
    FINISHED = "finished"


@dataclass(frozen=True)
class Status:
    name: str
    testbed: str
    state: State
    total: int  #: of a tuning campaign, only the tests planned so far
    done: int
    failed: int
    remaining: int
    unstored: int  #: done or failed, but not yet in the store
    seconds_left: float  #: until its last test ends, `seconds_ahead` included
    current: RunningTest | None = None
    notes: list[str] = field(default_factory=list)  #: why it is in this state
    troubles: list[str] = field(default_factory=list)  #: what is wrong with its workers, testbed or store
    recent_failures: list[RecentFailure] = field(default_factory=list)  #: tests whose last run failed
    endpoints: dict[str, str] = field(default_factory=dict)  #: "ok", or what is wrong
    error: float | None = None  #: an adaptive campaign's cross-validated latency log error
    method: str = "grid"
    more_failures: int = 0  #: older ones, beyond `recent_failures`
    seconds_ahead: float = 0  #: that the campaigns before it will take

    @property
    def is_over(self) -> bool:
        ended_early = self.state in (State.CANCELLED, State.FAILED) and not self.current
        return self.state is State.FINISHED or ended_early

    @property
    def counts(self) -> str:
        ended = f"{self.done:,} done, {self.failed:,} failed"
        if self.method == "tune":
            return ended
        left = f", about {span(self.seconds_left)} left" if self.remaining and not self.is_over else ""
        return f"{ended}, {self.remaining:,} remaining{left}"

    @property
    def activity(self) -> str:
        if not self.current:
            return ""
        position = min(self.total, self.done + self.failed + 1)
        place = f"test {position}" if self.method == "tune" else f"{position} of {self.total}"
        return f"{place}: {self.current.test}, {self.current.phase}"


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
    snapshots = {name: ledger.progress.snapshot(name) for name in ledger.campaigns.names()}
    return [_status(ledger, name, facts) for name, facts in snapshots.items() if facts]


def read_status(ledger: Ledger, name: str) -> Status:
    facts = ledger.progress.snapshot(name)
    if not facts:
        raise unknown_campaign(name, ledger.campaigns.names())
    return _status(ledger, name, facts)


def _status(ledger: Ledger, name: str, facts: Snapshot) -> Status:
    state = _state(facts)
    return Status(
        name=name,
        testbed=facts.testbed,
        state=state,
        total=facts.done + facts.failed + facts.remaining,
        done=facts.done,
        failed=facts.failed,
        remaining=facts.remaining,
        unstored=facts.unstored,
        seconds_left=round(facts.seconds_ahead + facts.seconds_left, 1),
        current=facts.current,
        notes=_notes(name, facts, state),
        troubles=_troubles(ledger, facts, state),
        recent_failures=facts.failures,
        endpoints=facts.health,
        error=facts.error,
        method=facts.method,
        more_failures=facts.failing - len(facts.failures),
        seconds_ahead=round(facts.seconds_ahead, 1),
    )


def _state(facts: Snapshot) -> State:
    if facts.state == State.FAILED:
        return State.FAILED
    if not (facts.remaining or facts.current or facts.tuning):
        if facts.unstored or facts.restoring:
            return State.SUMMARISING
        return State.TRAINING if facts.training else State.FINISHED
    if facts.state != State.RUNNING:
        return State(facts.state)
    if facts.faults >= FAULTS_BEFORE_WAITING:
        return State.WAITING
    if facts.current:
        return State.RUNNING
    if facts.unattended:
        return State.STOPPED
    return State.QUEUED if facts.behind or not facts.testbed_workers else State.RUNNING


def _notes(name: str, facts: Snapshot, state: State) -> list[str]:
    notes = []
    if state is State.PAUSED:
        notes.append(f"paused; `ddsq resume {name}` carries on")
    if facts.unattended and state not in (State.FINISHED, State.CANCELLED, State.FAILED):
        command = "tune" if facts.method == "tune" else "submit"
        notes.append(f"nothing is serving it; `ddsq {command}` its file again to carry on")
    if state is State.QUEUED and facts.behind:
        notes.append(f"the testbed is busy with {facts.behind}")
    if facts.stopped_early:
        notes.append(f"ended early: {facts.stopped_early}")
    return [*notes, *filter(None, (facts.note, facts.cpu_error))]


def _troubles(ledger: Ledger, facts: Snapshot, state: State) -> list[str]:
    refusals = [failure.reason for failure in facts.failures if failure.refused]
    troubles = []
    if facts.halted:
        troubles.append(facts.halted)
    elif refusals:
        troubles.append(f"some tests cannot run: {refusals[0]}")
    if not facts.needs_attending:  # the local stack starts its own workers
        needs_cpu = facts.unstored or facts.tuning or state in (State.SUMMARISING, State.TRAINING)
        if facts.remaining and not facts.testbed_workers:
            missing = f"no worker serves testbed {facts.testbed}; start `ddsq worker testbed FILE`"
            troubles.append(_too_old(ledger, testbed_queue(facts.testbed)) or missing)
        if needs_cpu and not facts.cpu_workers:
            troubles.append(
                _too_old(ledger, CPU_QUEUE) or "no CPU worker is running; start `ddsq worker cpu`"
            )
    if facts.remaining and facts.testbed_trouble:
        troubles.append(f"testbed trouble: {facts.testbed_trouble}")
    if facts.job_trouble:
        troubles.append(f"{facts.job_trouble}; this is tried again until it is mended")
    return troubles


def _too_old(ledger: Ledger, queue: str) -> str:
    names = ", ".join(older_workers(ledger, queue))
    return f"worker {names} runs an older version of ddsq; upgrade it, and nothing is lost" if names else ""
