"""The ledger: all job state, in Redis. Each Python file here has the typed methods of the Lua file beside it."""

from typing import Any

from ddsq.queue.ledger.campaigns import CampaignOperations
from ddsq.queue.ledger.connection import Connection
from ddsq.queue.ledger.jobs import JobOperations
from ddsq.queue.ledger.leases import LeaseOperations
from ddsq.queue.ledger.plans import PlanOperations
from ddsq.queue.ledger.progress import ProgressOperations
from ddsq.queue.ledger.runs import RunOperations
from ddsq.queue.ledger.workers import WorkerOperations


class Ledger(Connection):
    """Every operation is atomic. Each raises RedisAwayError for trouble that may pass, and else QueueError."""

    def __init__(self, url: str) -> None:
        super().__init__(url)
        self.campaigns = CampaignOperations(self)
        self.plans = PlanOperations(self)
        self.progress = ProgressOperations(self)
        self.leases = LeaseOperations(self)
        self.runs = RunOperations(self)
        self.jobs = JobOperations(self)
        self.workers = WorkerOperations(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return Ledger, (self.url,)
