"""Decides, from what the participants have done so far, when a run is over. It reads no clock."""

from collections.abc import Mapping
from dataclasses import dataclass

from ddsq.spec.configuration import Test

OVERTIME_SEC = 15  # for publishers to send their end markers and leave
STRAGGLER_SEC = 5  # for subscribers to follow them
CLOSE_POLL_SEC, SLOWEST_POLL_SEC = 0.1, 5


@dataclass
class Watch:
    """Times are seconds since the participants were started."""

    test: Test
    discovery_timeout_sec: float
    data_since: float | None = None
    publishers_gone_at: float | None = None
    failure: str | None = None

    def is_over(self, now: float, exits: Mapping[str, int], rows: Mapping[str, int]) -> bool:
        """`exits` and `rows` are by participant. Sets `failure` if the run ended badly."""
        c, duration = self.test.configuration, self.test.duration_sec
        if self.data_since is None and any(rows.values()):
            self.data_since = max(0, now - max(rows.values()))
        for name, status in sorted(exits.items()):
            if status:
                how = (
                    f"was killed by signal {status - 128}"
                    if 128 < status < 160
                    else f"exited with status {status}"
                )
                return self._fail(f"{name} {how}")
        running = [f"pub_{n}" for n in range(c.pub_count) if f"pub_{n}" not in exits]
        if not running:
            # A best-effort subscriber that missed the end marker never ends, yet its data is good.
            if self.publishers_gone_at is None:
                self.publishers_gone_at = now
            subscribers = (f"sub_{n}" for n in range(c.sub_count))
            covered = all(name in exits or rows.get(name, 0) >= duration for name in subscribers)
            return covered or now > self.publishers_gone_at + STRAGGLER_SEC
        if self.data_since is None:
            if now > self.discovery_timeout_sec:
                return self._fail(
                    f"no data flowed within {self.discovery_timeout_sec:g} s; run `ddsq doctor`, or raise "
                    "discovery_timeout_sec in the testbed file"
                )
        elif now > self.data_since + duration + OVERTIME_SEC:
            return self._fail(f"{running[0]} hung: it still ran {OVERTIME_SEC} s after the test's end")
        return False

    def next_look_sec(self, now: float) -> float:
        """Seldom while the test is measured, so as not to disturb it; often around its end."""
        until_end = (self.data_since or 0) + self.test.duration_sec - 1 - now
        if self.data_since is None:
            return min(max(CLOSE_POLL_SEC, now / 2), 1)
        return min(max(CLOSE_POLL_SEC, until_end), SLOWEST_POLL_SEC)

    def _fail(self, reason: str) -> bool:
        self.failure = reason
        return True
