"""Check a testbed."""

from collections.abc import Iterator
from pathlib import Path

from ddsq.errors import InputError
from ddsq.testbed.doctor import Check, run_checks
from ddsq.testbed.file import read_testbed
from ddsq.workloads.registry import WORKLOADS


def doctor(file: str | Path, workload: str | None = None, reboot: bool = False) -> Iterator[Check]:
    """Yields each check as it is made. It runs a short test unless one is running, and reboots only if asked."""
    if workload and workload not in WORKLOADS:
        raise InputError(f"there is no workload {workload!r}; use {' or '.join(WORKLOADS)}")
    return run_checks(read_testbed(file), WORKLOADS[workload] if workload else None, reboot)
