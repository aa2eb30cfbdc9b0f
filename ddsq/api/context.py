"""Which store and which CPUs a call uses, from `DDSQ_DATA` and `DDSQ_REDIS_URL`."""

import logging
import os
from functools import partial

from ddsq.jobs import Runner, run_locally
from ddsq.results.store import Store, configured_store

log = logging.getLogger(__name__)


def open_store() -> Store:
    """The one that `DDSQ_DATA` names; failing that the deployment's, wherever it is; failing that `./data`."""
    url = os.environ.get("DDSQ_REDIS_URL")
    if os.environ.get("DDSQ_DATA") or not url:
        return configured_store()
    from ddsq.queue.ledger import Ledger
    from ddsq.queue.shared_store import deployment_store

    return deployment_store(Ledger(url), configured_store())


def job_runner(store: Store) -> Runner:
    """The deployment's CPU workers if there are any and they share `store`; else this machine's cores."""
    url = os.environ.get("DDSQ_REDIS_URL")
    if not url:
        return run_locally
    from ddsq.queue.ledger import CPU_QUEUE, Ledger
    from ddsq.queue.runner import run_on_workers
    from ddsq.queue.shared_store import registered_identity

    ledger = Ledger(url)
    if ledger("workers", queue=CPU_QUEUE) and registered_identity(ledger) == store.identity():
        return partial(run_on_workers, ledger)
    log.warning("no CPU worker of %s uses %s, so this runs here", ledger.address, store.location)
    return run_locally
