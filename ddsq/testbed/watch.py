"""Decides, from what the participants have done so far, when a run is over. It reads no clock."""

import signal
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ddsq.workloads.base import Participant, Timing

QUICKEST_LOOK_SEC, SLOWEST_LOOK_SEC = 0.03, 5


@dataclass
class Watch:
    """Times are seconds since the participants were started."""

    participants: Sequence[Participant]
    duration_sec: int
    timing: Timing
    discovery_timeout_sec: float
    may_end_early: bool = False
    started_at: float | None = None  #: when the measurement was first seen to be under way
    publishers_gone_at: float | None = None
    crash: str | None = None
    timeout: str | None = None

    def is_over(self, now: float, exits: Mapping[str, int], started: bool) -> bool:
        """`exits` is by participant. Sets `crash` or `timeout` if the run ended badly."""
        if started and self.started_at is None:
            self.started_at = now
        for name, status in sorted(exits.items()):
            if status != 0:
                self.crash = f"{name} {_how_it_ended(status)}"
                return True
        publishers = [each for each in self.participants if each.side == "pub"] or self.participants
        running = [each.name for each in publishers if each.name not in exits]
        if not running and self.publishers_gone_at is None:
            self.publishers_gone_at = now
        if len(exits) == len(self.participants):
            return True
        if now <= self._deadline():
            return False
        if running and self.started_at is None:
            self.timeout = (
                f"no data flowed within {self.discovery_timeout_sec:g} s; run `ddsq doctor`, or raise "
                "discovery_timeout_sec in the testbed file"
            )
        elif running:
            self.timeout = f"{running[0]} hung: it still ran {self.timing.end_sec:g} s after the test's end"
        return True

    def measured_sec(self, now: float) -> float | None:
        """For how long the publishers were at work."""
        if self.started_at is None:
            return None
        return max(0, (self.publishers_gone_at or now) - self.started_at)

    def next_look_sec(self, now: float) -> float:
        """Seldom while the test is measured, so as not to disturb it; often around its start and end."""
        if self.started_at is None:
            wait = min(now / 4, 1)
        elif self.publishers_gone_at is not None:
            wait = (now - self.publishers_gone_at) / 10
        else:
            until_end = self.started_at + self.duration_sec - now
            # The start was seen up to a look late, and a crash or an early end should not go unseen for long.
            wait = min(until_end / 2, 0.25 if self.may_end_early else self.duration_sec / 4)
            if until_end < 0:
                wait = -until_end / 10
        return max(QUICKEST_LOOK_SEC, min(wait, SLOWEST_LOOK_SEC, self._deadline() - now))

    def _deadline(self) -> float:
        if self.publishers_gone_at is not None:
            # A best-effort subscriber that missed the end never ends, yet its data is good.
            end = self.publishers_gone_at
            if self.timing.subscribers_keep_time:
                end = max(end, (self.started_at or 0) + self.duration_sec)
            return end + self.timing.straggler_sec
        if self.started_at is None:
            return self.discovery_timeout_sec
        return self.started_at + self.duration_sec + self.timing.end_sec


def _how_it_ended(status: int) -> str:
    if 128 < status < 128 + signal.SIGRTMIN - 2:
        return f"was killed by signal {status - 128} ({signal.Signals(status - 128).name})"
    return f"exited with status {status}"
