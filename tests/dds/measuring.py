"""One real test on the local testbed, with no queue."""

import secrets
import shlex
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from ddsq.campaign.declaring import for_tests
from ddsq.spec.declarations import topics_of
from ddsq.spec.requirements import parse_requirements
from ddsq.spec.tests import Test
from ddsq.testbed.bench import Bench
from ddsq.testbed.file import read_testbed
from ddsq.testbed.supervisor import Supervisor
from ddsq.workloads.base import Order
from ddsq.workloads.registry import built_in_workloads

VENDORS = ("cyclone", "fastdds")


class Measured(NamedTuple):
    values: dict
    notes: str
    failure: str | None
    version: str
    seconds: float
    files: dict

    def __getitem__(self, column):
        assert self.failure is None
        return self.values[column]


def measure(
    vendor,
    duration_sec=1,
    give_up_on=(),
    base_profile="",
    workload=None,
    latency_count=100,
    testbed="local",
    **typed,
):
    """`workload` stands in for the vendor's own. A topic's parameters are given as `**{"imu.rate_hz": 400}`."""
    workload = workload or built_in_workloads()[vendor]
    declarations = for_tests(vendor, workload.declarations, topics_of(typed))
    configuration = {name: declarations.parameter(name).checked(value) for name, value in typed.items()}
    test = Test("test", declarations.complete(configuration), duration_sec, latency_count)
    order = Order(test, base_profile, parse_requirements(give_up_on, declarations)[0])
    with tempfile.TemporaryDirectory() as folder, closing(Bench(read_testbed(testbed))) as bench:
        began = time.monotonic()
        attempt = bench.measure(order, workload, secrets.token_hex(8), Supervisor(), Path(folder))
        seconds = time.monotonic() - began
        files = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
    if attempt.failure:
        return Measured({}, "", attempt.failure, attempt.workload_version, seconds, files)
    reading = workload.read(test, declarations, files)
    return Measured(reading.values, "\n".join(reading.notes), None, attempt.workload_version, seconds, files)


def wrapped(vendor, around):
    """The vendor's workload, with `around(name, command)` as the shell that starts each participant."""

    class Wrapped(type(built_in_workloads()[vendor])):
        def command(self, order, participant, site, network):
            own = super().command(order, participant, site, network)
            return f"export cache\n{around(participant.name, f'sh -c {shlex.quote(own)}')}"

    return Wrapped()


def with_subscribers_clock_ahead(vendor, seconds):
    shift = f"unshare --time --fork --monotonic={seconds}"
    return wrapped(vendor, lambda name, command: f"{shift} {command}" if name.startswith("sub") else command)
