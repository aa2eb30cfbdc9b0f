"""The CPU worker: takes jobs from the ledger, one for each of its processes."""

import importlib
import logging
import os
from contextlib import AbstractContextManager, suppress
from typing import Any

from ddsq.errors import DdsqError, QueueError, StoreError
from ddsq.jobs import ONE_THREAD, run_job
from ddsq.queue.followups import FOLLOWUPS
from ddsq.queue.heartbeat import heartbeat
from ddsq.queue.ledger import Ledger
from ddsq.queue.ledger.connection import RENEWAL_SEC, RedisAwayError
from ddsq.queue.ledger.jobs import ClaimedJob, Reply
from ddsq.queue.ledger.workers import CPU_QUEUE
from ddsq.queue.relay import relaying
from ddsq.queue.shared_store import check_store, register_store, restore_identity
from ddsq.queue.worker import Show, TaskFailedError, Worker
from ddsq.store.checks import DamagedFileError
from ddsq.store.store import Store

#: A job that has outlived this many workers is taken to be what kills them.
MOST_CLAIMS = 8
#: Loaded before the pool forks, so that its processes share them and no testbed waits for an import.
PRELOADED = ("ddsq.store.history", "ddsq.search.planning")
log = logging.getLogger(__name__)


class CpuWorker(Worker):
    task_name = "ddsq.run_job"

    def __init__(self, ledger: Ledger, store: Store, processes: int, adopt: bool = False) -> None:
        os.environ.update(ONE_THREAD)
        super().__init__(ledger, CPU_QUEUE, processes)
        self.store, self.adopt = store, adopt

    def join(self) -> None:
        self.identity = register_store(self.ledger, self.store, self.adopt)
        for module in PRELOADED:
            with suppress(ImportError):  # the jobs that need it will say so
                importlib.import_module(module)

    def due(self) -> int:
        return self.ledger.jobs.count_due()

    def chores(self) -> list[AbstractContextManager[object]]:
        return [
            heartbeat(lambda: restore_identity(self.ledger, self.identity), RENEWAL_SEC),
            relaying(self.ledger, self.store),
        ]

    def work(self, show: Show) -> str:
        claimed = self.ledger.jobs.claim()
        if not claimed:
            return "nothing to do"
        kind, arguments = claimed.job
        title = " ".join(
            [kind, *(str(arguments[key]) for key in ("name", "test", "metric") if key in arguments)]
        )
        show(title)
        try:
            with heartbeat(lambda: self.ledger.jobs.renew(claimed.id), RENEWAL_SEC):
                check_store(self.ledger, self.store)  # a shared folder may have been unmounted
                reply = Reply(claimed.id, self._run(claimed))
        except RedisAwayError:
            raise  # the lease runs out, and the job is done again
        except Exception as error:
            reason = _explain(error)
            # A run is never given up for an error in reading it: a mended or later worker may do better.
            if claimed.campaign and (kind == "summarise" or _may_pass(error)):
                self.ledger.jobs.defer(claimed.id, claimed.campaign, f"cannot {title}: {reason}")
                log.warning("%s: put off: %s", title, reason)
                raise TaskFailedError(f"{title}: put off: {reason}") from None
            if kind in FOLLOWUPS:
                FOLLOWUPS[kind].give_up(self.ledger, self.store, reason, **arguments)
            reply = Reply(claimed.id, error=reason, error_class=type(error).__name__)
        self.ledger.jobs.finish(reply)
        log.info("%s: %s", title, reply.error or "done")
        if reply.error:
            raise TaskFailedError(f"{title}: {reply.error}")
        return f"{title}: done"

    def _run(self, claimed: ClaimedJob) -> Any:
        kind, arguments = claimed.job
        if claimed.claims > MOST_CLAIMS:
            reason = f"{MOST_CLAIMS} workers died on a {kind} job, perhaps for lack of memory"
            if kind == "summarise":
                return FOLLOWUPS[kind].give_up(self.ledger, self.store, reason, **arguments)
            raise QueueError(reason)
        if kind in FOLLOWUPS:
            return FOLLOWUPS[kind].run(self.ledger, self.store, **arguments)
        return run_job(self.store, claimed.job)


def _may_pass(error: Exception) -> bool:
    """As when the store's disk is full, or a file awaits a later ddsq."""
    return isinstance(error, StoreError | RedisAwayError) and not isinstance(error, DamagedFileError)


def _explain(error: Exception) -> str:
    if isinstance(error, DdsqError):
        return str(error)
    log.error("unexpected trouble in a job", exc_info=error)
    return f"{type(error).__name__}: {error}"
