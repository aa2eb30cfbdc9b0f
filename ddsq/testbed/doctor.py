"""Checks a testbed. Each failed check says how to mend it."""

import secrets
import shlex
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from ddsq.errors import DdsqError, TestbedError
from ddsq.files import try_lock
from ddsq.spec.configuration import Configuration, Test
from ddsq.spec.link import Shaping
from ddsq.testbed.bench import Bench
from ddsq.testbed.endpoint import Endpoint
from ddsq.testbed.file import LOCAL, Testbed
from ddsq.testbed.notify import notify
from ddsq.testbed.power import refuse_own_machine
from ddsq.testbed.shaping import SUDO_REMEDY
from ddsq.testbed.shell import UnreachableError
from ddsq.testbed.supervisor import Supervisor
from ddsq.workloads.base import Workload
from ddsq.workloads.registry import WORKLOADS

Verdict = Literal["ok", "FAILED", "warning", "skipped"]
TRIAL_SEC = 4


@dataclass(frozen=True)
class Check:
    subject: str  #: an endpoint, or the testbed
    name: str
    verdict: Verdict
    detail: str


def run_checks(testbed: Testbed, workload: Workload | None, reboot: bool) -> Iterator[Check]:
    """With no `workload`, each one that all endpoints have is tried, and at least one must be there."""
    no_reboots = [endpoint.model_copy(update={"reboot": ""}) for endpoint in testbed.endpoints]
    unrebooted = testbed.model_copy(update={"endpoints": no_reboots})
    first = testbed if reboot else unrebooted
    wanted = [workload] if workload else list(WORKLOADS.values())
    with closing(Bench(testbed)) as bench, ThreadPoolExecutor(len(bench.endpoints)) as pool:
        reports = list(pool.map(lambda endpoint: list(_check_endpoint(endpoint, wanted)), bench.endpoints))
        checks = [check for report in reports for check in report]
        yield from checks
        healthy = all(check.verdict != "FAILED" for check in checks)
        busy = healthy and any(endpoint.is_busy() for endpoint in bench.endpoints)
    usable = [each for each in wanted if all(c.verdict == "ok" for c in checks if c.name == each.name)]
    with try_lock(testbed.lock_path) or nullcontext() as lock:
        if not healthy or busy or not lock:
            why = "a test is running" if healthy else "mend the failures above first"
            yield Check(testbed.name, "discovery", "skipped", why)
        elif not usable:
            yield Check(testbed.name, "discovery", "FAILED", "no workload is on all endpoints; install one")
        else:
            for each in usable:
                yield _check(testbed.name, "discovery", partial(_try_out, first, each, multicast=0))
                yield _check(
                    testbed.name, "multicast", partial(_try_out, unrebooted, each, multicast=1), "warning"
                )
    for number, url in enumerate(testbed.notify, 1):
        problem = notify(url, f"testbed {testbed.name} can reach you", "This is a test from `ddsq doctor`.")
        detail = f"{problem}; correct the URL" if problem else "a test message was sent"
        yield Check(testbed.name, f"notify[{number}]", "FAILED" if problem else "ok", detail)


def _check(subject: str, name: str, probe: Callable[[], str], otherwise: Verdict = "FAILED") -> Check:
    try:
        return Check(subject, name, "ok", probe())
    except DdsqError as error:
        return Check(subject, name, otherwise, str(error).removeprefix(f"{subject}: "))


def _check_endpoint(endpoint: Endpoint, workloads: Sequence[Workload]) -> Iterator[Check]:
    check = partial(_check, endpoint.name)
    login = check("login", lambda: _log_in(endpoint))
    yield login
    if login.verdict != "ok":
        return
    yield check("disk and network", lambda: _fitness(endpoint))
    if endpoint.settings.reboot:
        yield check("reboot", lambda: _may_reboot(endpoint))
    if endpoint.testbed.name != LOCAL:
        yield check("shaping", lambda: _may_shape(endpoint), "warning")
    found = [check(each.name, partial(_version, endpoint, each)) for each in workloads]
    some = any(each.verdict == "ok" for each in found)
    yield from (replace(each, verdict="skipped") if some and each.verdict != "ok" else each for each in found)


def _log_in(endpoint: Endpoint) -> str:
    try:
        return endpoint.describe()["kernel"]
    except UnreachableError as error:
        raise TestbedError(
            f"{error}; check its power, its cable, and `host` and `port` in the file"
        ) from None


def _fitness(endpoint: Endpoint) -> str:
    endpoint.check_fit()
    facts = endpoint.facts
    return f"{int(facts['free_kb']) // 1000:,} MB free; DDS uses {facts['address']} on {facts['interface']}"


def _may_reboot(endpoint: Endpoint) -> str:
    refuse_own_machine(endpoint)
    first, *rest = endpoint.settings.reboot.split()
    if first != "sudo":
        return "it has its own command, which `ddsq doctor --reboot` tries"
    command = shlex.join(word for word in rest if word != "-n")
    endpoint.run("reboot", f"may_sudo {command}", owned=False, remedy="install workers/endpoint/sudoers")
    return "sudo allows it"


def _may_shape(endpoint: Endpoint) -> str:
    rule = f"tc qdisc del dev {shlex.quote(endpoint.facts['interface'])} root"
    script = f'command -v tc && {{ [ "$(id -u)" = 0 ] || may_sudo {rule}; }}'
    endpoint.run("shape its network, should a campaign ask for that", script, owned=False, remedy=SUDO_REMEDY)
    return "tc is allowed"


def _version(endpoint: Endpoint, workload: Workload) -> str:
    return f"version {endpoint.inspect(workload)['version'] or 'unknown'}"


def _try_out(testbed: Testbed, workload: Workload, multicast: int) -> str:
    """A short real test, with participants on every endpoint."""
    pubs, subs = (sum(each.role in (side, "all") for each in testbed.endpoints) for side in ("pub", "sub"))
    duration = TRIAL_SEC if workload.missing_rows else 1
    test = Test(
        Configuration(1000, pubs, max(subs, 1 + multicast), 1 - multicast, multicast, 0), duration, 100
    )
    with closing(Bench(testbed)) as bench:
        failure = bench.measure(test, workload, Shaping(), secrets.token_hex(8), Supervisor()).failure
    if failure:
        fix = (
            "let the switch pass multicast"
            if multicast
            else (
                "let UDP pass between the endpoints, check `interface`, and for Perftest without multicast set "
                "unicast_discovery = true"
            )
        )
        raise TestbedError(f"{workload.name}: {failure.partition(';')[0]}; {fix}")
    return f"{workload.name} carried data between all endpoints"
