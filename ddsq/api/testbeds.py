"""Check a testbed."""

from collections.abc import Iterator
from pathlib import Path

from ddsq.errors import InputError
from ddsq.spec.declarations import hint
from ddsq.spec.settings import plain
from ddsq.testbed.doctor import Check, run_checks
from ddsq.testbed.file import read_testbed


def doctor(file: str | Path, workload: str | None = None, reboot: bool = False) -> Iterator[Check]:
    """Yields each check as it is made. It runs short tests unless one is running, and reboots only if asked."""
    testbed = read_testbed(file)
    workloads = testbed.workloads()
    if not workload:
        return run_checks(testbed, None, reboot)
    chosen = workloads.get(workload) or workloads.get(str(plain(workload)))
    if not chosen:
        raise InputError(f"there is no workload {workload!r}{hint(workload, list(workloads))}")
    return run_checks(testbed, chosen, reboot)
