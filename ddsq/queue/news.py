"""Passes the ledger's news of a testbed on to the people named in its file."""

import json
import logging
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from ddsq.queue.heartbeat import heartbeat
from ddsq.queue.ledger import LEASE_SEC, Ledger, RedisAwayError
from ddsq.testbed.file import Testbed
from ddsq.testbed.notify import notify

OUTAGE_WORTH_TELLING_SEC = 20 * LEASE_SEC
RESEND_SEC = 4 * LEASE_SEC
log = logging.getLogger(__name__)


class _Announcer:
    def __init__(self, ledger: Ledger, testbed: Testbed) -> None:
        self.ledger, self.testbed = ledger, testbed
        self.unsent: list[deque[tuple[str, str]]] = [deque(maxlen=20) for _ in testbed.notify]
        self.resend_at = [0.0 for _ in testbed.notify]
        self.outage_told_at = time.monotonic() + OUTAGE_WORTH_TELLING_SEC

    def pass_on(self) -> None:
        try:
            while news := self.ledger("take_news", testbed=self.testbed.name):
                self._add(*json.loads(news))
            self.outage_told_at = time.monotonic() + OUTAGE_WORTH_TELLING_SEC
        except RedisAwayError as error:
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
def announcing(ledger: Ledger, testbed: Testbed) -> Iterator[None]:
    announcer = _Announcer(ledger, testbed)
    try:
        with heartbeat(announcer.pass_on, 0.5):
            yield
    finally:
        announcer.pass_on()
