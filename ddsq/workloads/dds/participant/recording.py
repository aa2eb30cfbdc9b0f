"""What a participant prints: one JSON value a line."""

from __future__ import annotations

import json
import os
import threading

#: A histogram keeps so many leading bits of a latency, which is within 0.1%.
PRECISION_BITS = 11


class Recorder:
    """Takes over stdout, and sends what a library prints there to stderr."""

    def __init__(self) -> None:
        self._file = os.fdopen(os.dup(1), "w")
        self._lock = threading.Lock()
        os.dup2(2, 1)

    def print(self, value: object) -> None:
        with self._lock:
            print(json.dumps(value, separators=(",", ":")), file=self._file, flush=True)


class Latencies:
    """A histogram, so that its size does not grow with the test. Latencies are rounded up, never down."""

    def __init__(self) -> None:
        self.counts: dict[int, int] = {}
        self._count = self._sum = self._worst = 0  # since `take_summary`

    def add(self, latency_ns: int) -> None:
        latency_ns = max(latency_ns, 1)  # a clock's error may exceed a short latency
        self._count += 1
        self._sum += latency_ns
        self._worst = max(self._worst, latency_ns)
        dropped = max(0, latency_ns.bit_length() - PRECISION_BITS)
        rounded = -(-latency_ns >> dropped) << dropped
        self.counts[rounded] = self.counts.get(rounded, 0) + 1

    def take_summary(self) -> list[int]:
        """The mean and the worst since the last call, in microseconds. Empty if there were none."""
        summary = [self._sum // self._count // 1000, self._worst // 1000] if self._count else []
        self._count = self._sum = self._worst = 0
        return summary

    def pairs(self) -> list[tuple[int, int]]:
        return sorted(self.counts.copy().items())
