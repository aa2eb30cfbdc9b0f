"""Which workers there are, and what they offer."""

import json
from collections.abc import Mapping

from pydantic import TypeAdapter, ValidationError

from ddsq.errors import QueueError
from ddsq.queue.ledger.connection import PREFIX, Operations
from ddsq.spec.declarations import Declarations

CPU_QUEUE = "cpu"


def testbed_queue(testbed: str) -> str:
    return f"testbed.{testbed}"


class WorkerOperations(Operations):
    def present(self, queue: str, worker: str) -> None:
        """Count this worker as alive for the length of a lease."""
        self._run("present", queue=queue, worker=worker)

    def leave(self, queue: str, worker: str) -> None:
        """Stop counting it."""
        self._run("leave", queue=queue, worker=worker)

    def count(self, queue: str) -> int:
        """How many are alive."""
        return int(self._run("count_workers", queue=queue))

    def await_work(self, queue: str, timeout_sec: float) -> None:
        """Return when work has been added to the queue, or the time is up."""
        with self._connection.reachable() as redis:
            redis.blpop(f"{PREFIX}bell:{queue}", timeout=timeout_sec)

    def declare(self, testbed: str, workloads: Mapping[str, Declarations]) -> None:
        """Publish the parameters and metrics of the workloads that a testbed's file defines."""
        tables = {
            name: each.model_dump(mode="json", exclude_defaults=True) for name, each in workloads.items()
        }
        self._run("declare", testbed=testbed, workloads=json.dumps(tables))

    def declared(self, testbed: str) -> dict[str, Declarations] | None:
        """What its worker last declared, or None if none has ever joined."""
        text = self._run("declared", testbed=testbed)
        try:
            return TypeAdapter(dict[str, Declarations]).validate_json(text) if text else None
        except ValidationError:
            raise QueueError(
                f"cannot read the workloads of testbed {testbed}; upgrade ddsq here to its worker's version"
            ) from None

    def take_notification(self, testbed: str) -> tuple[str, str] | None:
        """Remove the oldest that is still to be sent, and return its title and body."""
        text = self._run("take_notification", testbed=testbed)
        return tuple(json.loads(text)) if text else None
