"""The Runner that hands jobs to a deployment's CPU workers."""

import json
import logging
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from ddsq import errors
from ddsq.jobs import Job
from ddsq.queue.followups import encode_jobs
from ddsq.queue.ledger import CPU_QUEUE, PREFIX, Ledger, RedisAwayError
from ddsq.store.store import Store

log = logging.getLogger(__name__)


def run_on_workers(ledger: Ledger, _store: Store, jobs: Sequence[Job]) -> Iterator[tuple[Job, Any]]:
    """Workers may come and go, and Redis may restart or be wiped. Unfinished jobs are withdrawn on leaving."""
    batch = uuid.uuid4().hex
    pending = {
        encoded["id"]: (job, encoded) for job, encoded in zip(jobs, encode_jobs(jobs, batch), strict=True)
    }
    said, unsure = "", True
    try:
        while pending:
            try:
                if unsure:
                    ledger("add_batch", batch=batch, jobs=[encoded for _, encoded in pending.values()])
                with ledger.reachable() as redis:
                    popped = redis.blpop(f"{PREFIX}replies:{batch}", timeout=1)
                unsure = not popped and not ledger("has_batch", batch=batch)
                trouble = "" if popped or ledger("workers", queue=CPU_QUEUE) else "no CPU worker is running"
            except RedisAwayError as error:
                popped, unsure, trouble = None, True, str(error)  # a reply may have been lost on its way
                time.sleep(0.5)
            if trouble and trouble != said:
                log.warning("%s; waiting", trouble)
            said = trouble
            reply = json.loads(popped[1]) if popped else {}
            if "error" in reply:
                raise getattr(errors, reply["kind"], errors.QueueError)(reply["error"])
            if reply.get("id") in pending:
                yield pending.pop(reply["id"])[0], reply["result"]
    finally:
        with suppress(RedisAwayError):
            ledger("drop_batch", batch=batch, ids=list(pending))
