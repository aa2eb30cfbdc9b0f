"""The way of a finished run from the testbed worker's disk to the store."""

import io
import math
from collections.abc import Callable
from enum import StrEnum
from typing import BinaryIO, NamedTuple

from ddsq.queue.ledger.connection import CHUNK_BYTES, PREFIX, Operations
from ddsq.queue.ledger.descriptions import describe
from ddsq.spec.standard import WORKLOAD
from ddsq.spec.tests import TestNamer
from ddsq.store.run import Run

#: The most that runs may take up in Redis. Beyond it they wait on the worker's disk, and the testbed carries on.
BACKLOG_CAP_BYTES = 32_000_000


class RunKey(NamedTuple):
    campaign: str
    test: str
    token: str
    retried: bool = False  #: a failed attempt that is not the test's last word; only its output is kept


class DeliveryStep(StrEnum):
    OFFER = "offer"
    UPLOAD = "upload"
    WAIT = "wait"  #: Redis has it, and the store does not yet
    FULL = "full"  #: Redis has no room for it yet
    UNKNOWN = "unknown"  #: Redis was wiped; it waits for its campaign to be submitted again
    DROP = "drop"  #: the store has it, or has no use for it


class RunOperations(Operations):
    def next_step(self, key: RunKey, size: int) -> DeliveryStep:
        """What the holder of a packed run of this size should do with it."""
        return DeliveryStep(self._run("next_step", **key._asdict(), size=size, backlog_cap=BACKLOG_CAP_BYTES))

    def offer(self, key: RunKey, run: Run) -> None:
        """Make this run its test's one result or failure, unless another was first. It sends none of the output."""
        changes = {**run.declarations.changes(run.configuration), WORKLOAD.name: run.workload}
        test = run.as_test()._replace(configuration=changes)
        about = {"testbed": run.testbed, "seconds": run.seconds, "failure": run.failure}
        about["description"] = describe(test).decode()
        about["id_today"] = (
            TestNamer(run.declarations).test(*test[1:]).id
        )  # those of ddsq 0.1 left the link out
        self._run("offer", **key._asdict(), **about, size=0, backlog_cap=0)

    def upload(self, key: RunKey, packed: BinaryIO, stopping: Callable[[], bool] = lambda: False) -> None:
        """Send it chunk by chunk, from where an earlier try ended. The last chunk queues the job that stores it."""
        size = packed.seek(0, io.SEEK_END)
        chunks, held = max(1, math.ceil(size / CHUNK_BYTES)), 0
        while held < chunks and not stopping():
            packed.seek(held * CHUNK_BYTES)
            chunk = packed.read(CHUNK_BYTES)
            held = self._run("append_chunk", chunk, **key._asdict(), index=held, chunks=chunks, size=size)

    def download(self, token: str) -> bytes | None:
        """The packed run, or None if it has been stored meanwhile."""
        with self._connection.reachable() as redis:
            return b"".join(redis.lrange(f"{PREFIX}run:{token}", 0, -1)) or None

    def stored(self, key: RunKey, failure: str | None) -> None:
        """The store has the run, as a result or as this failure."""
        self._run("stored", **key._asdict(), failure=failure)

    def run_again(self, key: RunKey, reason: str, attempts: int) -> None:
        """An accepted run has turned out to be no result: queue its test again, with `attempts` used up."""
        self._run("run_again", **key._asdict(), reason=reason, attempts=attempts)

    def settle(self, key: RunKey) -> None:
        """Remove it from Redis, and let its worker delete it."""
        self._run("settle", token=key.token)
