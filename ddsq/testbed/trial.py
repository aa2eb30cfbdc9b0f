"""Short real tests, with which `doctor` finds out whether a campaign would run."""

import secrets
import tempfile
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from ddsq.errors import TestbedError
from ddsq.spec.link import Shaping
from ddsq.spec.parameters import Value
from ddsq.spec.tests import Test
from ddsq.testbed.bench import Bench
from ddsq.testbed.endpoint import Endpoint
from ddsq.testbed.file import Testbed
from ddsq.testbed.launch import completed
from ddsq.testbed.links import LinkError, refusal
from ddsq.testbed.links.remote import RemoteLink
from ddsq.testbed.supervisor import Supervisor
from ddsq.workloads.base import Ending, Order, Workload
from ddsq.workloads.registry import built_in_workloads

TRIAL_SEC = 2
#: Both parts of a link that need no netem, and too mild to hinder any program.
TRIAL_LINK = Shaping.parse("rate=100mbit loss=0.01%")


def try_discovery(testbed: Testbed, workload: Workload) -> str:
    """With participants on every endpoint. Raises TestbedError, and blames the network only if it differs."""
    failure = _failure(testbed, workload, {})
    if not failure:
        return f"{workload.name} carried data between all endpoints"
    if len(testbed.endpoints) > 1 and not any(_failure(each, workload, {}) for each in _one_by_one(testbed)):
        raise TestbedError(
            f"{workload.name}: {failure.partition(';')[0]}, though it works on each endpoint alone; let UDP pass "
            "between the endpoints, check `interface`, and for Perftest without multicast set "
            "unicast_discovery = true"
        )
    if failure.startswith("no data flowed"):
        raise TestbedError(
            f"{workload.name}: {failure.partition(';')[0]}, even within one endpoint, so the network is not the "
            "cause; if its programs are slow to start, raise discovery_timeout_sec in the testbed file"
        )
    raise TestbedError(f"{workload.name}: {failure}")


def try_multicast(testbed: Testbed, workload: Workload) -> str:
    """Best effort, since a reliable writer would repair by unicast."""
    subscribers = max(2, _count(testbed, "sub"))
    if failure := _failure(testbed, workload, {"multicast": 1, "reliability": 0, "sub_count": subscribers}):
        raise TestbedError(f"{workload.name}: {failure.partition(';')[0]}; let the switch pass multicast")
    return f"{workload.name} carried multicast data between all endpoints"


def try_shaping(endpoint: Endpoint) -> str:
    """Makes a link on the endpoint and removes it. A kernel without netem passes, with what it can do."""

    def make(shaping: Shaping) -> None:
        if not endpoint.is_local:
            RemoteLink(shaping).apply(endpoint, TRIAL_SEC)
            endpoint.clear()
        elif why := refusal(shaping):
            raise LinkError(why)

    endpoint.token = secrets.token_hex(8)
    with closing(endpoint.shell):
        endpoint.take(lambda: None)
        try:
            make(TRIAL_LINK)
            try:
                make(Shaping.parse("delay=1ms"))
            except TestbedError as error:
                why_not = "its kernel lacks netem" if "netem" in str(error) else str(error)
                return f"it can limit the rate and lose packets, but not delay them: {why_not}"
        finally:
            endpoint.clear()
    return "it can limit the rate, and lose and delay packets"


def try_link(testbed: Testbed, workload: Workload) -> str:
    if failure := _failure(testbed, workload, TRIAL_LINK.configuration):
        raise TestbedError(f"{workload.name} failed across the link {TRIAL_LINK.label}: {failure}")
    return f"{workload.name} carried data across the link {TRIAL_LINK.label}"


def _count(testbed: Testbed, side: str) -> int:
    return sum(each.role in (side, "all") for each in testbed.endpoints)


def _one_by_one(testbed: Testbed) -> list[Testbed]:
    alone = [each.model_copy(update={"role": "all", "reboot": ""}) for each in testbed.endpoints]
    return [testbed.model_copy(update={"endpoints": [each]}) for each in alone]


def _failure(testbed: Testbed, workload: Workload, changes: Mapping[str, Value]) -> str | None:
    """A program of the user's own runs at its defaults, and a built-in one under a light load."""
    wanted: dict[str, Value] = {"pub_count": _count(testbed, "pub"), "sub_count": _count(testbed, "sub")}
    if workload.name in built_in_workloads():
        wanted |= {"datalen_bytes": 1000, "rate_hz": 100}
    configuration = {
        each.name: wanted[each.name]
        for each in workload.declarations.parameters
        if each.name in wanted and not each.refusal(wanted[each.name])
    }
    order = completed(Order(Test("trial", {**configuration, **changes}, TRIAL_SEC, 100)), workload)
    with closing(Bench(testbed)) as bench, tempfile.TemporaryDirectory(prefix="ddsq-") as folder:
        attempt = bench.measure(order, workload, secrets.token_hex(8), Supervisor(), Path(folder))
        return attempt.failure or workload.trial_failure(order, Ending(Path(folder), {}, None))
