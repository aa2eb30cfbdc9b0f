"""The coordinator's clock as another endpoint sees it, estimated from timed exchanges."""

from __future__ import annotations

import os
from collections import deque
from typing import NamedTuple

from .plan import SECOND_NS

#: The most by which two crystals are taken to differ in rate. A faster drift is still followed, with a lag.
WANDER = 200e-6
#: The estimate rests on the exchanges of so long, and the drift on the estimates of so long.
WINDOW_NS, DRIFT_WINDOW_NS = 2 * SECOND_NS, 20 * SECOND_NS
#: Before this many exchanges there is no estimate to start a test on.
FEWEST_EXCHANGES = 16
#: Endpoints are busy as they start. So an estimate that is rougher than this is given so long to improve.
ROUGH_NS, PATIENCE_NS = 1_000_000, SECOND_NS


def clock_identity() -> str:
    """The same for processes that read the same monotonic clock."""
    with open("/proc/sys/kernel/random/boot_id") as boot:
        namespace = "/proc/self/ns/time"
        return boot.read().strip() + (os.readlink(namespace) if os.path.exists(namespace) else "")


class Exchange(NamedTuple):
    """No datagram arrives before it is sent, so at `at_ns` the offset lay from `low` to `high`."""

    at_ns: int
    low: int
    high: int


class OffsetEstimate(NamedTuple):
    at_ns: int
    offset: float
    error: float


class ClockOffset:
    """What to add to this endpoint's monotonic clock to get the coordinator's."""

    def __init__(self) -> None:
        self.error_ns = 0.0  #: the most by which the estimate can be wrong
        self.shared = False  #: both read one clock, so the offset is exactly 0
        self._line = (0, 0.0, 0.0)  # a time, the offset then, and the drift; one tuple, since threads read it
        self._recent: deque[Exchange] = deque(maxlen=64)
        self._estimates: deque[OffsetEstimate] = deque()
        self._drift_error = WANDER
        self._count = 0
        self._delay_ns = float("inf")  # one way, with no queue

    @property
    def settled(self) -> bool:
        if self.shared:
            return True
        if self._count < FEWEST_EXCHANGES:
            return False
        return self.error_ns <= ROUGH_NS or self._watched_ns(self._recent[-1].at_ns) >= PATIENCE_NS

    def at(self, local_ns: int) -> float:
        since, offset, drift = self._line
        return offset + drift * (local_ns - since)

    def add(self, exchange: Exchange, same_identity: bool = False) -> None:
        self.shared = same_identity and exchange.low <= 0 <= exchange.high
        if self.shared:
            return
        now, (since, _, drift) = exchange.at_ns, self._line
        self._count += 1
        self._delay_ns = min(self._delay_ns, (exchange.high - exchange.low) / 2)
        self._recent.append(exchange)
        while self._recent[0].at_ns < now - WINDOW_NS:
            self._recent.popleft()
        low, high = self._bounds(now, drift, self._drift_error)
        offset, error = (low + high) / 2, abs(high - low) / 2
        if self._count > FEWEST_EXCHANGES:
            leeway = WANDER * (now - since)
            expected = self.at(now)
            # The drift is likely to be much nearer than it is sure to be.
            doubt = WANDER / max(1, self._watched_ns(now) / SECOND_NS)
            likely_low, likely_high = self._bounds(now, drift, doubt)
            offset = _follow(expected, likely_low + self._delay_ns, likely_high - self._delay_ns, leeway)
            held = self.error_ns + abs(offset - expected) + leeway
            error = min(held, max(abs(high - offset), abs(offset - low)))
            drift, self._drift_error = self._drift(OffsetEstimate(now, offset, error))
        self._line, self.error_ns = (now, offset, drift), error

    def _watched_ns(self, now: int) -> int:
        return now - self._estimates[0].at_ns if self._estimates else 0

    def _bounds(self, now: int, drift: float, doubt: float) -> tuple[float, float]:
        """An older exchange says less, by as much as the drift is in doubt."""
        low = max(each.low + (drift - doubt) * (now - each.at_ns) for each in self._recent)
        high = min(each.high + (drift + doubt) * (now - each.at_ns) for each in self._recent)
        return low, high

    def _drift(self, new: OffsetEstimate) -> tuple[float, float]:
        """With its error. An estimate from a moment when an endpoint was busy must not pass for drift."""
        estimates = self._estimates
        if not estimates or new.at_ns - estimates[-1].at_ns > SECOND_NS / 4:
            estimates.append(new)
        while estimates[0].at_ns < new.at_ns - DRIFT_WINDOW_NS:
            estimates.popleft()
        earlier = [old for old in estimates if new.at_ns - old.at_ns >= SECOND_NS]
        if not earlier:
            return 0, WANDER

        def error_since(old: OffsetEstimate) -> float:
            return (old.error + new.error) / (new.at_ns - old.at_ns)

        best = min(earlier, key=error_since)
        drift = min(max((new.offset - best.offset) / (new.at_ns - best.at_ns), -WANDER), WANDER)
        return drift, min(error_since(best), WANDER + abs(drift))


def _follow(expected: float, low: float, high: float, leeway: float) -> float:
    """The offset, where `low` is right if the way here has no queue, and `high` if the way there has none.

    A test usually loads one direction, so the nearer is believed, but no faster than a clock can wander.
    """
    if low >= high:
        return (low + high) / 2
    nearer = low if expected - low < high - expected else high
    moved = min(max(nearer, expected - leeway), expected + leeway)
    return min(max(moved, low), high)
