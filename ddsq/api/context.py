"""Which store and which CPUs a call uses, from `DDSQ_DATA` and `DDSQ_REDIS_URL`."""

import logging
import os
from functools import partial
from typing import TYPE_CHECKING

from ddsq.jobs import Runner, run_locally
from ddsq.store.store import Store, configured_store

if TYPE_CHECKING:
    from ddsq.queue.ledger import Ledger

log = logging.getLogger(__name__)


def _ledger() -> "Ledger | None":
    if not os.environ.get("DDSQ_REDIS_URL"):
        return None
    from ddsq.queue.ledger import Ledger
    from ddsq.queue.ledger.connection import deployment_url
    from ddsq.queue.upgrade import upgrade_ledger

    ledger = Ledger(str(deployment_url()))
    upgrade_ledger(ledger)
    return ledger


def open_store() -> Store:
    """The one that `DDSQ_DATA` names; failing that the deployment's, wherever it is; failing that `./data`."""
    if os.environ.get("DDSQ_DATA") or not (ledger := _ledger()):
        return configured_store()
    from ddsq.queue.shared_store import deployment_store

    return deployment_store(ledger, configured_store())


def job_runner(store: Store) -> Runner:
    """The deployment's CPU workers if there are any and they share `store`; else this machine's cores."""
    if not (ledger := _ledger()):
        return run_locally
    from ddsq.queue.ledger.workers import CPU_QUEUE
    from ddsq.queue.runner import run_on_workers
    from ddsq.queue.shared_store import registered_identity

    if ledger.workers.count(CPU_QUEUE) and registered_identity(ledger) == store.identity():
        return partial(run_on_workers, ledger)
    log.warning("no CPU worker of %s uses %s, so this runs here", ledger.address, store.location)
    return run_locally
