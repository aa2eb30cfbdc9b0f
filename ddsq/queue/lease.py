"""The hardware lock: a lease on a testbed for one run."""

import threading
import time
from collections.abc import Callable

from ddsq.queue.ledger import Ledger
from ddsq.queue.ledger.connection import RENEWAL_SEC, RedisAwayError
from ddsq.queue.ledger.leases import Claim, Release
from ddsq.testbed.errors import AbortedError
from ddsq.testbed.supervisor import Supervisor

LOOK_SEC = 0.05


class Lease(Supervisor):
    """While Redis is away the run goes on, but takes over no endpoint and cycles no power."""

    def __init__(
        self,
        ledger: Ledger,
        claim: Claim,
        health: dict[str, str],
        stopping: Callable[[], bool],
        show: Callable[[str], None],
    ) -> None:
        """`health` is kept up to date by the bench. `show` is told of each phase."""
        self._ledger, self._claim, self._health = ledger, claim, health
        self._stopping, self._show = stopping, show
        self._phase, self._shown, self._renewed_at = "claimed", "", 0.0
        self._lost: str | None = None
        self._turn = threading.Lock()

    def phase(self, name: str) -> None:
        self._phase = name

    def check(self) -> None:
        if self._lost or self._stopping():
            raise AbortedError(self._lost or "the worker is stopping")

    def confirm(self) -> None:
        while True:
            try:
                self._renew()
                return self.check()
            except RedisAwayError:
                self.pause(0.5)

    def keep(self) -> None:
        """Call every `LOOK_SEC`, from another thread than the run's, so that Redis never holds the run up."""
        phase = self._phase
        if phase != self._shown or time.monotonic() > self._renewed_at + RENEWAL_SEC:
            self._renew()
            self._show(phase)  # again at each renewal, for a Flower that has only just started
            self._shown = phase

    def release(self, release: Release) -> None:
        """Waits for Redis, unless the worker is stopping; the lease then runs out by itself."""
        while True:
            try:
                return self._ledger.leases.release(self._claim, release, self._health)
            except RedisAwayError:
                if self._stopping():
                    return None
                time.sleep(0.5)

    def _renew(self) -> None:
        with self._turn:
            if not self._lost:
                self._lost = self._ledger.leases.renew(self._claim, self._phase, self._health)
                self._renewed_at = time.monotonic()
