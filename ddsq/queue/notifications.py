"""Passes the ledger's notifications for a testbed on to the people named in its file."""

import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from ddsq.errors import QueueError
from ddsq.queue.heartbeat import heartbeat
from ddsq.queue.ledger import Ledger
from ddsq.queue.ledger.connection import LEASE_SEC
from ddsq.testbed.file import Testbed
from ddsq.testbed.notify import notify

OUTAGE_WORTH_TELLING_SEC = 20 * LEASE_SEC
RESEND_SEC = 4 * LEASE_SEC
log = logging.getLogger(__name__)


class _Notifier:
    def __init__(self, ledger: Ledger, testbed: Testbed) -> None:
        self.ledger, self.testbed = ledger, testbed
        self.unsent: list[deque[tuple[str, str]]] = [deque(maxlen=20) for _ in testbed.notify]
        self.resend_at = [0.0 for _ in testbed.notify]
        self.outage_told_at = time.monotonic() + OUTAGE_WORTH_TELLING_SEC

    def pass_on(self) -> None:
        try:
            while notification := self.ledger.workers.take_notification(self.testbed.name):
                self._add(*notification)
            self.outage_told_at = time.monotonic() + OUTAGE_WORTH_TELLING_SEC
        except QueueError as error:
            if time.monotonic() > self.outage_told_at:
                self.outage_told_at = float("inf")
                self._add(f"testbed {self.testbed.name} has lost Redis", str(error))
        for number, (url, unsent) in enumerate(zip(self.testbed.notify, self.unsent, strict=True)):
            while unsent and time.monotonic() > self.resend_at[number]:
                if problem := notify(url, *unsent[0]):
                    log.warning("notify[%d] failed and will be tried again: %s", number + 1, problem)
                    self.resend_at[number] = time.monotonic() + RESEND_SEC
                else:
                    unsent.popleft()

    def _add(self, title: str, body: str) -> None:
        log.info("%s: %s", title, body.replace("\n", " "))
        for unsent in self.unsent:
            unsent.append((title, body))


@contextmanager
def notifying(ledger: Ledger, testbed: Testbed) -> Iterator[None]:
    notifier = _Notifier(ledger, testbed)
    try:
        with heartbeat(notifier.pass_on, 0.5):
            yield
    finally:
        notifier.pass_on()
