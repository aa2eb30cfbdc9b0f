"""Whether a run's output covers the whole test."""

import re
from collections.abc import Mapping

from ddsq.spec.configuration import Test
from ddsq.workloads.base import ROW_PATTERN, Workload

_ROW = re.compile(ROW_PATTERN.encode())
_NUMBER = re.compile(rb"[0-9.]+")


def _total_samples(row: bytes) -> float:
    """The first number of a legacy row; the second, after the length, of a CSV row."""
    return float(_NUMBER.findall(row)[0 if row.startswith(b"Packets") else 1])


def least_rows(test: Test, workload: Workload) -> int:
    return max(1, test.duration_sec - workload.missing_rows)


def shortfall(test: Test, workload: Workload, files: Mapping[str, bytes]) -> str | None:
    """Why the run cannot be accepted, if it cannot."""
    for number in range(test.configuration.sub_count):
        *lines, _unterminated = files.get(f"sub_{number}.csv", b"").split(b"\n")
        rows = [line for line in lines if _ROW.match(line)]
        if len(rows) < least_rows(test, workload):
            return f"sub_{number} covered {len(rows)} of {test.duration_sec} seconds"
        if not _total_samples(rows[-1]):
            return f"sub_{number} received nothing"
    return None


def without_idle_tail(output: bytes, keep_rows: int) -> bytes:
    """A subscriber that missed the end marker goes on printing empty seconds, which are not measurements.

    The first `keep_rows` rows lie within the test whatever they hold.
    """
    *lines, _unterminated = output.split(b"\n")
    rows = [position for position, line in enumerate(lines) if _ROW.match(line)]
    end = len(lines)
    while len(rows) > keep_rows and _total_samples(lines[rows[-1]]) == _total_samples(lines[rows[-2]]):
        end = rows.pop()
    return b"".join(line + b"\n" for line in lines[:end])
