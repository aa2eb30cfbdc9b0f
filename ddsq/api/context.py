"""Which store and which CPUs a call uses, from `DDSQ_DATA` and `DDSQ_REDIS_URL`."""

import os

from ddsq.jobs import Runner, run_locally
from ddsq.results.store import Store, store_at


def open_store() -> Store:
    return store_at(os.environ.get("DDSQ_DATA") or "data")


def job_runner(store: Store) -> Runner:
    return run_locally
