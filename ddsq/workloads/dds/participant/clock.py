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


class ClockOffset:
    """What to add to this endpoint's monotonic clock to get the coordinator's."""

    def __init__(self) -> None:
        self.error_ns = 0.0  #: the most by which the estimate can be wrong
        self.shared = False  #: both read one clock, so the offset is exactly 0
        self._line = (0, 0.0, 0.0)  # a time, the offset then, and the drift; one tuple, since threads read it
        self._recent: deque[Exchange] = deque(maxlen=64)
        self._estimates: deque[tuple[int, float]] = deque()
        self._count = 0
        self._delay_ns = float("inf")  # one way, with no queue

    @property
    def settled(self) -> bool:
        return self.shared or self._count >= FEWEST_EXCHANGES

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
        # An older exchange says less, by as much as the drift is still uncertain.
        watched_ns = now - self._estimates[0][0] if self._estimates else 0
        doubt = WANDER / max(1, watched_ns / SECOND_NS)
        low = max(each.low + (drift - doubt) * (now - each.at_ns) for each in self._recent)
        high = min(each.high + (drift + doubt) * (now - each.at_ns) for each in self._recent)
        offset = (low + high) / 2
        error = abs(high - low) / 2
        if self._count > FEWEST_EXCHANGES:
            leeway = WANDER * (now - since)
            expected = self.at(now)
            offset = _follow(expected, low + self._delay_ns, high - self._delay_ns, leeway)
            held = self.error_ns + abs(offset - expected) + leeway
            error = min(held, max(abs(high - offset), abs(offset - low)))
            drift = self._drift(now, offset)
        self._line, self.error_ns = (now, offset, drift), error

    def _drift(self, now: int, offset: float) -> float:
        estimates = self._estimates
        if not estimates or now - estimates[-1][0] > SECOND_NS / 4:
            estimates.append((now, offset))
        while estimates[0][0] < now - DRIFT_WINDOW_NS:
            estimates.popleft()
        then, earlier = estimates[0]
        return (offset - earlier) / (now - then) if now - then >= SECOND_NS else 0


def _follow(expected: float, low: float, high: float, leeway: float) -> float:
    """The offset, where `low` is right if the way here has no queue, and `high` if the way there has none.

    A test usually loads one direction, so the nearer is believed, but no faster than a clock can wander.
    """
    if low >= high:
        return (low + high) / 2
    nearer = low if expected - low < high - expected else high
    moved = min(max(nearer, expected - leeway), expected + leeway)
    return min(max(moved, low), high)
