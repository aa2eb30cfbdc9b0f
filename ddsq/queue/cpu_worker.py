"""The CPU worker: takes jobs from the ledger, one for each of its processes."""

import json
import logging
import os
from contextlib import AbstractContextManager
from typing import Any

from ddsq.errors import DdsqError, QueueError, StoreError
from ddsq.jobs import ONE_THREAD, Job, run_job
from ddsq.queue.followups import FOLLOWUPS
from ddsq.queue.heartbeat import heartbeat
from ddsq.queue.ledger import CPU_QUEUE, RENEWAL_SEC, Ledger, RedisAwayError
from ddsq.queue.shared_store import answer_request, check_store, register_store, restore_identity
from ddsq.queue.worker import Show, Worker
from ddsq.store.store import Store

#: A job that has outlived this many workers is taken to be what kills them.
MOST_CLAIMS = 8
log = logging.getLogger(__name__)


class CpuWorker(Worker):
    task_name = "ddsq.run_job"

    def __init__(self, ledger: Ledger, store: Store, processes: int, adopt: bool = False) -> None:
        os.environ.update(ONE_THREAD)
        super().__init__(ledger, CPU_QUEUE, processes)
        self.store, self.adopt = store, adopt

    def join(self) -> None:
        self.identity = register_store(self.ledger, self.store, self.adopt)

    def due(self) -> int:
        return int(self.ledger("count_jobs"))

    def chores(self) -> list[AbstractContextManager[object]]:
        return [
            heartbeat(lambda: restore_identity(self.ledger, self.identity), RENEWAL_SEC),
            heartbeat(lambda: answer_request(self.ledger, self.store), 0),
        ]

    def work(self, show: Show) -> str:
        claim = self.ledger("claim_job")
        if not claim:
            return "nothing to do"
        job = Job(claim["kind"], json.loads(claim["arguments"]))
        about = (job.arguments[key] for key in ("name", "test", "metric") if key in job.arguments)
        title = " ".join(map(str, (job.kind, *about)))
        show(title)
        killer = f"{MOST_CLAIMS} workers died on it" if claim["claims"] > MOST_CLAIMS else None
        reply: dict[str, Any] = {"id": claim["id"]}
        try:
            with heartbeat(lambda: self.ledger("renew_job", id=claim["id"]), RENEWAL_SEC):
                check_store(self.ledger, self.store)  # a shared folder may have been unmounted
                reply["result"] = self._run(job, killer)
        except RedisAwayError:
            raise  # the lease runs out, and the job is done again
        except Exception as error:
            reply.update(error=_explain(error), kind=type(error).__name__)
            if isinstance(error, StoreError) and "campaign" in claim:
                self.ledger("defer_job", id=claim["id"], campaign=claim["campaign"], error=str(error))
                return f"{title}: put off: {error}"
        self.ledger("finish_job", json.dumps(reply).encode(), id=claim["id"], error=reply.get("error"))
        log.info("%s: %s", title, reply.get("error", "done"))
        return f"{title}: {reply.get('error', 'done')}"

    def _run(self, job: Job, give_up: str | None) -> Any:
        if job.kind not in FOLLOWUPS:
            if give_up:
                raise QueueError(f"a {job.kind} job was given up: {give_up}, perhaps for lack of memory")
            return run_job(self.store, job)
        try:
            return FOLLOWUPS[job.kind](self.ledger, self.store, give_up, **job.arguments)
        except (StoreError, RedisAwayError):
            raise
        except Exception as error:
            if give_up:
                raise
            return self._run(job, _explain(error))


def _explain(error: Exception) -> str:
    if isinstance(error, DdsqError):
        return str(error)
    log.error("unexpected trouble in a job", exc_info=error)
    return f"{type(error).__name__}: {error}"
