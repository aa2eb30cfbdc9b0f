"""CPU jobs, each under its own lease."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ddsq.jobs import Job
from ddsq.queue.ledger.connection import PREFIX, Operations


class ClaimedJob(NamedTuple):
    id: str
    job: Job
    claims: int  #: how many workers have started it since it was last put off, this one included
    campaign: str | None  #: None for a job that a command waits for


class Reply(NamedTuple):
    id: str
    result: Any = None
    error: str | None = None
    error_class: str = ""  #: its name in `ddsq.errors`


class JobOperations(Operations):
    def count_due(self) -> int:
        """How many could be claimed now. Also queues the planning and training that have become due."""
        return int(self._run("count_due"))

    def claim(self) -> ClaimedJob | None:
        """Take the most urgent job that is new, or whose worker has fallen silent."""
        reply = self._run("claim_job")
        if not reply:
            return None
        job = Job(reply["kind"], json.loads(reply["arguments"]))
        return ClaimedJob(reply["id"], job, reply["claims"], reply.get("campaign"))

    def renew(self, job_id: str) -> None:
        """Extend its lease."""
        self._run("renew_job", id=job_id)

    def defer(self, job_id: str, campaign: str, trouble: str) -> None:
        """Try it again later, for as long as that takes. The trouble is shown and notified meanwhile."""
        self._run("defer_job", id=job_id, campaign=campaign, trouble=trouble)

    def finish(self, reply: Reply) -> None:
        """A job may run twice; the first to finish answers."""
        self._run("finish_job", json.dumps(reply).encode(), id=reply.id, error=reply.error)

    def start_training(self, campaign: str, changes: int, jobs: Sequence[Job]) -> None:
        """Queue the jobs that train on a campaign's first `changes` results."""
        by_id = {f"train:{campaign}:{number}": job for number, job in enumerate(jobs)}
        self._run("start_training", campaign=campaign, changes=changes, jobs=_encoded(by_id))

    def add_batch(self, batch: str, jobs: Mapping[str, Job]) -> None:
        """Queue jobs, by id, whose replies a command will take. Adding one twice does no harm."""
        self._run("add_batch", batch=batch, jobs=_encoded(jobs))

    def has_batch(self, batch: str) -> bool:
        """False once Redis has been wiped."""
        return bool(self._run("has_batch", batch=batch))

    def take_reply(self, batch: str, timeout_sec: float) -> Reply | None:
        """The next one to come within the time."""
        with self._connection.reachable() as redis:
            popped = redis.blpop(f"{PREFIX}replies:{batch}", timeout=timeout_sec)
        return Reply(*json.loads(popped[1])) if popped else None

    def drop_batch(self, batch: str, job_ids: Sequence[str]) -> None:
        """Withdraw these jobs, and any replies that have not been taken."""
        self._run("drop_batch", batch=batch, ids=job_ids)


def _encoded(jobs: Mapping[str, Job]) -> list[dict[str, str]]:
    """The arguments stay JSON text, which Lua would round and reshape."""
    return [
        {"id": key, "kind": job.kind, "arguments": json.dumps(job.arguments)} for key, job in jobs.items()
    ]
