"""Emulation is slow, so the lab keeps every core busy."""

import os
from collections.abc import Callable
from multiprocessing.pool import AsyncResult, ThreadPool


def side_by_side(*jobs: Callable[[], None]) -> None:
    """Raises the first failure at once."""
    list(ThreadPool(len(jobs)).imap_unordered(lambda job: job(), jobs))


def in_spare_time(job: Callable[[], object]) -> AsyncResult:
    """The job, and each process that it starts, yields to all else. On Linux, each thread has its own niceness."""
    return ThreadPool(1, initializer=os.nice, initargs=[19]).apply_async(job)
