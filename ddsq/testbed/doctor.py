"""Checks a testbed. Each failed check says how to mend it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from ddsq.errors import DdsqError, TestbedError
from ddsq.files import try_lock
from ddsq.spec.standard import MULTICAST
from ddsq.testbed import trial
from ddsq.testbed.bench import Bench
from ddsq.testbed.endpoint import Endpoint
from ddsq.testbed.errors import UnreachableError
from ddsq.testbed.file import Testbed
from ddsq.testbed.notify import notify
from ddsq.testbed.power import refuse_own_machine
from ddsq.testbed.sudo import check_sudo
from ddsq.workloads.base import Workload
from ddsq.workloads.registry import built_in_workloads

Verdict = Literal["ok", "FAILED", "warning", "skipped"]


@dataclass(frozen=True)
class Check:
    subject: str  #: an endpoint, or the testbed
    name: str
    verdict: Verdict
    detail: str


def run_checks(testbed: Testbed, workload: Workload | None, reboot: bool) -> Iterator[Check]:
    """With no `workload`, the file's own are tried, and each built-in one that all endpoints have."""
    wanted = [workload] if workload else list(testbed.workloads().values())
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
        else:
            yield from _try_out(testbed, usable, reboot)
    for number, url in enumerate(testbed.notify, 1):
        problem = notify(url, f"testbed {testbed.name} can reach you", "This is a test from `ddsq doctor`.")
        detail = f"{problem}; correct the URL" if problem else "a test message was sent"
        yield Check(testbed.name, f"notify[{number}]", "FAILED" if problem else "ok", detail)


def _try_out(testbed: Testbed, workloads: Sequence[Workload], reboot: bool) -> Iterator[Check]:
    """What only some campaigns need, multicast or a link, is a warning."""
    check = partial(_check, testbed.name)
    no_reboots = [endpoint.model_copy(update={"reboot": ""}) for endpoint in testbed.endpoints]
    unrebooted = testbed.model_copy(update={"endpoints": no_reboots})
    shaping = [
        _check(each.name, "shaping", partial(trial.try_shaping, Endpoint(each, testbed)), "warning")
        for each in testbed.endpoints
    ]
    yield from shaping
    if not workloads:
        yield Check(testbed.name, "discovery", "FAILED", "no workload is on all endpoints; install one")
    working = []
    for workload in workloads:
        first = testbed if reboot and workload is workloads[0] else unrebooted
        discovery = check("discovery", partial(trial.try_discovery, first, workload))
        yield discovery
        if discovery.verdict == "ok":
            working.append(workload)
            if workload.name in built_in_workloads() and MULTICAST.name in workload.declarations.names:
                yield check("multicast", partial(trial.try_multicast, unrebooted, workload), "warning")
    # A program of the user's own must also find its peers across the link.
    own = [each for each in working if each.name not in built_in_workloads()]
    if all(each.verdict == "ok" for each in shaping) and (testbed.is_local or len(shaping) > 1):
        for workload in own or working[:1]:
            yield check("link", partial(trial.try_link, unrebooted, workload), "warning")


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
    found = [check(each.name, partial(_version, endpoint, each)) for each in workloads]
    some = any(each.verdict == "ok" for each in found)
    for each in found:
        optional = some and each.name in built_in_workloads()
        yield replace(each, verdict="skipped") if optional and each.verdict != "ok" else each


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
    command = [word for word in rest if word != "-n"]
    if first != "sudo" or not command or command[0].startswith("-"):
        return "it has its own command, which `ddsq doctor --reboot` tries"
    check_sudo(endpoint, "reboot", command, "install workers/endpoint/sudoers")
    return "sudo allows it"


def _version(endpoint: Endpoint, workload: Workload) -> str:
    return f"version {endpoint.inspect(workload).get('version') or 'unknown'}"
