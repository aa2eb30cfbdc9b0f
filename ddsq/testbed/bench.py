"""One run on a testbed, from the reboot to the collected files."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from ddsq.errors import DdsqError, TestbedError
from ddsq.spec.configuration import Test
from ddsq.spec.link import Shaping
from ddsq.testbed import power
from ddsq.testbed.endpoint import AbortedError, Endpoint
from ddsq.testbed.file import Testbed
from ddsq.testbed.placement import place
from ddsq.testbed.shaping import shape
from ddsq.testbed.shell import UnreachableError
from ddsq.testbed.supervisor import Supervisor
from ddsq.testbed.watch import OVERTIME_SEC, Watch
from ddsq.workloads.base import Network, Site, Workload
from ddsq.workloads.perftest.wholeness import least_rows, shortfall, without_idle_tail

T = TypeVar("T")
LONGEST_DISCOVERY_SEC = 120
INSPECTION_LASTS_SEC = 60
_NOT_ENVIRONMENT = {"owner", "ssh_port", "free_kb", "link_changes", "address"}


class WentDownError(TestbedError):
    """An endpoint fell silent or rebooted under the test's load, which the test may have caused."""


@dataclass
class Measurement:
    files: dict[str, bytes]
    environment: dict[str, dict[str, str]]
    workload_version: str
    failure: str | None  #: set if the test failed by itself


class Bench:
    """The endpoints of a testbed, with their connections, across runs."""

    def __init__(self, testbed: Testbed) -> None:
        self.testbed = testbed
        self.endpoints = [Endpoint(settings, testbed) for settings in testbed.endpoints]
        self.health = dict.fromkeys((endpoint.name for endpoint in self.endpoints), "not yet seen")
        self._silent: set[str] = set()
        self._inspections: dict[tuple[str, str], tuple[float, dict[str, str]]] = {}
        self._in_trouble = False

    def measure(
        self, test: Test, workload: Workload, shaping: Shaping, token: str, supervisor: Supervisor
    ) -> Measurement:
        """Raises TestbedError if the testbed was at fault and AbortedError if the supervisor ended the run.

        However it ends, every endpoint that answers is left with no process and no shaping of ours.
        """
        for endpoint in self.endpoints:
            endpoint.token = token
        try:
            sites = self._prepare(workload, shaping, supervisor)
            measurement = self._run(test, workload, sites, token, supervisor)
        except TestbedError:
            self._in_trouble = True
            self._inspections.clear()
            raise
        finally:
            self._each(self._clear, [each for each in self.endpoints if each.name not in self._silent], False)
        self._in_trouble = False
        return measurement

    def close(self) -> None:
        for endpoint in self.endpoints:
            endpoint.shell.close()

    def _prepare(self, workload: Workload, shaping: Shaping, supervisor: Supervisor) -> dict[str, Site]:
        def check(endpoint: Endpoint) -> bool:
            """What a reboot will not mend is found before one, so that waiting does not mean rebooting."""
            fresh = power.reach(endpoint, supervisor)
            power.refuse_own_machine(endpoint)
            endpoint.check_fit()
            self._inspect(endpoint, workload)
            if self._in_trouble:
                shape(endpoint, shaping)
                endpoint.clear()
            return fresh

        def ready(endpoint: Endpoint) -> Site:
            if endpoint.settings.reboot and not fresh[endpoint.name]:
                power.reboot(endpoint, supervisor)
            shape(endpoint, shaping)
            return Site(endpoint.settings, endpoint.facts["address"], self._inspect(endpoint, workload))

        supervisor.phase("checking endpoints")
        fresh = self._each(check)
        supervisor.phase("rebooting" if any(each.settings.reboot for each in self.endpoints) else "preparing")
        return self._each(ready)

    def _run(
        self, test: Test, workload: Workload, sites: dict[str, Site], token: str, supervisor: Supervisor
    ) -> Measurement:
        placed = place(test.configuration, self.testbed.endpoints)
        used = [endpoint for endpoint in self.endpoints if placed[endpoint.name]]
        before = {endpoint.name: dict(endpoint.facts) for endpoint in used}
        addresses = list(dict.fromkeys(sites[endpoint.name].address for endpoint in used))
        network = Network(self.testbed.domain, addresses, self.testbed.unicast_discovery, token)
        usual = max(min(LONGEST_DISCOVERY_SEC, test.duration_sec + 20), workload.start_up_sec(test))
        watch = Watch(test, self.testbed.discovery_timeout_sec or usual)
        lifetime_sec = watch.discovery_timeout_sec + test.duration_sec + 2 * OVERTIME_SEC

        def start(endpoint: Endpoint) -> None:
            site = sites[endpoint.name]
            commands = {each: workload.command(test, each, site, network) for each in placed[endpoint.name]}
            endpoint.start(workload.files(test, site, network), commands, lifetime_sec)

        def collect(endpoint: Endpoint) -> dict[str, bytes]:
            output = endpoint.collect()
            endpoint.check_undisturbed(before[endpoint.name])
            return output

        supervisor.phase("starting")
        self._each(start, used)
        exits = self._follow(watch, used, supervisor)
        supervisor.phase("collecting")
        files = {
            name: content for output in self._each(collect, used).values() for name, content in output.items()
        }
        files = {name: content for name, content in files.items() if content or name.endswith(".csv")}
        failure = watch.failure or shortfall(test, workload, files)
        if failure:
            failure = self._explain(failure, workload, files)
        else:
            _drop_idle_tails(files, exits, least_rows(test, workload))
        versions = sorted({sites[endpoint.name].found["version"] for endpoint in used})
        environment = {
            each.name: _environment(before[each.name], each.facts, sites[each.name]) for each in used
        }
        return Measurement(files, environment, " / ".join(versions), failure)

    def _follow(self, watch: Watch, used: list[Endpoint], supervisor: Supervisor) -> dict[str, int]:
        """Wait for the run's end, and return the exit status of each participant that left by itself."""
        started = time.monotonic()
        while True:
            now = time.monotonic() - started  # taken first: what is seen afterwards is no older
            try:
                seen = self._each(Endpoint.progress, used).values()
            except TestbedError as error:
                raise WentDownError(error) from None
            exits = {name: status for statuses, _ in seen for name, status in statuses.items()}
            if watch.is_over(now, exits, {name: count for _, rows in seen for name, count in rows.items()}):
                return exits
            supervisor.phase("starting" if watch.data_since is None else "measuring")
            supervisor.pause(watch.next_look_sec(now))

    def _explain(self, failure: str, workload: Workload, files: dict[str, bytes]) -> str:
        """The failure with the participant's last words. Raises TestbedError if the test is not to blame."""
        self._inspections.clear()
        self._each(lambda endpoint: self._inspect(endpoint, workload))
        said = files.get(f"{failure.split()[0]}.log", b"").decode(errors="replace")
        lines = [line.strip() for line in said.splitlines() if line.strip() not in ("", "Test ended.")]
        explained = f"{failure}: {lines[-1][:300]}" if lines and "exited" in failure else failure
        if "exited" in failure and workload.blames_testbed(said):
            raise TestbedError(f"{explained}; renew the licence on the endpoints")
        return explained

    def _inspect(self, endpoint: Endpoint, workload: Workload) -> dict[str, str]:
        key = endpoint.name, workload.name
        if key not in self._inspections or time.monotonic() > self._inspections[key][0]:
            self._inspections[key] = time.monotonic() + INSPECTION_LASTS_SEC, endpoint.inspect(workload)
        return self._inspections[key][1]

    def _clear(self, endpoint: Endpoint) -> None:
        with suppress(DdsqError):  # the next run clears it again before it starts
            endpoint.clear()

    def _each(
        self, step: Callable[[Endpoint], T], endpoints: Iterable[Endpoint] | None = None, noted: bool = True
    ) -> dict[str, T]:
        """Do `step` on the endpoints side by side. All finish before the first error is raised."""
        with ThreadPoolExecutor(len(self.endpoints)) as pool:
            chosen = self.endpoints if endpoints is None else endpoints
            futures = {endpoint.name: pool.submit(step, endpoint) for endpoint in chosen}
        errors = {name: future.exception() for name, future in futures.items()}
        for name, error in errors.items():
            if noted and not isinstance(error, AbortedError):
                self.health[name] = str(error or "ok")
                (self._silent.add if isinstance(error, UnreachableError) else self._silent.discard)(name)
        for error in errors.values():
            if isinstance(error, AbortedError):
                raise error
        return {name: future.result() for name, future in futures.items()}


def _drop_idle_tails(files: dict[str, bytes], exits: dict[str, int], keep_rows: int) -> None:
    """Of each subscriber that had to be stopped. What it printed stays beside it, as `.stdout`."""
    for name, output in list(files.items()):
        subscriber = name.removesuffix(".csv")
        stopped = name.startswith("sub_") and name.endswith(".csv") and subscriber not in exits
        if stopped and (trimmed := without_idle_tail(output, keep_rows)) != output:
            files[name], files[f"{subscriber}.stdout"] = trimmed, output


def _environment(before: dict[str, str], after: dict[str, str], site: Site) -> dict[str, str]:
    """As the run ended, which is when temperature and throttling tell most."""
    found = {key: value for key, value in after.items() if value and key not in _NOT_ENVIRONMENT}
    if "temperature_millicelsius" in before:
        found["start_temperature_millicelsius"] = before["temperature_millicelsius"]
    return {**found, "workload_version": site.found["version"]}
