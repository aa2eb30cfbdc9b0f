"""The Runner that hands jobs to a deployment's CPU workers."""

import logging
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ddsq import errors
from ddsq.jobs import Job
from ddsq.queue.ledger import Ledger
from ddsq.queue.ledger.connection import RedisAwayError
from ddsq.queue.ledger.workers import CPU_QUEUE
from ddsq.store.store import Store

log = logging.getLogger(__name__)


def run_on_workers(ledger: Ledger, _store: Store, jobs: Sequence[Job]) -> Iterator[tuple[Job, Any]]:
    """Workers may come and go, and Redis may restart or be wiped. Unfinished jobs are withdrawn on leaving."""
    batch = uuid.uuid4().hex
    pending = {f"{batch}:{number}": job for number, job in enumerate(jobs)}
    said, must_add = "", True
    try:
        while pending:
            try:
                if must_add:
                    ledger.jobs.add_batch(batch, pending)
                reply = ledger.jobs.take_reply(batch, timeout_sec=1)
                must_add = not reply and not ledger.jobs.has_batch(batch)
                trouble = "" if reply or ledger.workers.count(CPU_QUEUE) else "no CPU worker is running"
            except RedisAwayError as error:
                reply, must_add, trouble = None, True, str(error)  # a reply may have been lost on its way
                time.sleep(0.5)
            if trouble and trouble != said:
                log.warning("%s; waiting", trouble)
            said = trouble
            if reply and reply.error:
                raise getattr(errors, reply.error_class, errors.QueueError)(reply.error)
            if reply and reply.id in pending:
                yield pending.pop(reply.id), reply.result
    finally:
        with suppress(RedisAwayError):
            ledger.jobs.drop_batch(batch, list(pending))
