"""One run on a testbed, from the reboot to the collected files."""

import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ddsq.errors import DdsqError, TestbedError
from ddsq.spec.link import Shaping
from ddsq.testbed import power
from ddsq.testbed.endpoint import Endpoint
from ddsq.testbed.errors import AbortedError, DisturbedError, UnreachableError
from ddsq.testbed.file import Testbed
from ddsq.testbed.launch import Launch, completed
from ddsq.testbed.links import open_link
from ddsq.testbed.processes import Processes, Progress
from ddsq.testbed.supervisor import Supervisor
from ddsq.testbed.watch import Watch
from ddsq.workloads.base import Ending, Order, Workload
from ddsq.workloads.excerpts import last_words

T = TypeVar("T")
INSPECTION_LASTS_SEC = 60
_NOT_ENVIRONMENT = {"ssh_port", "free_kb", "link_changes", "address"}


@dataclass(frozen=True)
class Attempt:
    environment: dict[str, dict[str, str]]  #: by endpoint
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
        self, order: Order, workload: Workload, token: str, supervisor: Supervisor, folder: Path
    ) -> Attempt:
        """Run the test, and put what its participants wrote into `folder`.

        Raises TestbedError if the testbed was at fault: DisturbedError once the test had started, and
        ImpossibleTestError if waiting cannot help. Raises AbortedError if the supervisor ended the run.
        However it ends, every endpoint that answers is left with no process and no shaping of ours.
        """
        order = completed(order, workload)
        for endpoint in self.endpoints:
            endpoint.token = token
        shaping = Shaping.of(order.test.configuration)
        try:
            with open_link(self.testbed, shaping, isolate=not self.testbed.host_network) as link:
                launch = Launch(self.testbed, order, workload, link, token)
                try:
                    attempt = self._run(launch, self._prepare(launch, supervisor), supervisor, folder)
                finally:
                    answering = [each for each in self.endpoints if each.name not in self._silent]
                    self._each(self._clear, answering, noted=False)
        except TestbedError:
            self._in_trouble = True
            self._inspections.clear()
            raise
        self._in_trouble = False
        return attempt

    def inspect(self, workload: Workload) -> dict[str, dict[str, str]]:
        """What the workload says of itself on each endpoint. Raises TestbedError where it cannot run."""
        return self._each(lambda endpoint: self._inspect(endpoint, workload))

    def close(self) -> None:
        for endpoint in self.endpoints:
            endpoint.shell.close()

    def _prepare(self, launch: Launch, supervisor: Supervisor) -> dict[str, dict[str, str]]:
        """Make the endpoints ready, and return the workload's inspections."""

        def check(endpoint: Endpoint) -> bool:
            """What a reboot will not mend is found before one, so that waiting does not mean rebooting."""
            fresh = power.reach(endpoint, supervisor)
            power.refuse_own_machine(endpoint)
            endpoint.check_fit()
            self._inspect(endpoint, launch.workload)
            if self._in_trouble:
                launch.link.apply(endpoint, launch.lifetime_sec)
                endpoint.clear()
            return fresh

        def ready(endpoint: Endpoint) -> dict[str, str]:
            if endpoint.settings.reboot and not fresh[endpoint.name]:
                power.reboot(endpoint, supervisor)
                endpoint.check_fit()
                if launch.workload.installation(endpoint.settings):  # its folder may not outlast a reboot
                    self._inspections.pop((endpoint.name, launch.workload.name), None)
            return self._inspect(endpoint, launch.workload)

        supervisor.phase("checking endpoints")
        fresh = self._each(check)
        by_name = {endpoint.name: endpoint for endpoint in self.endpoints}
        launch.link.check_crossed([by_name[name] for name in launch.placed.values()])
        supervisor.phase("rebooting" if any(each.settings.reboot for each in self.endpoints) else "preparing")
        return self._each(ready)

    def _run(
        self, launch: Launch, found: Mapping[str, dict[str, str]], supervisor: Supervisor, folder: Path
    ) -> Attempt:
        used = [endpoint for endpoint in self.endpoints if endpoint.name in launch.placed.values()]
        self._each(lambda endpoint: launch.link.apply(endpoint, launch.lifetime_sec), used)
        commands, files = launch.scripts(used, found)
        running = {each.name: Processes(each, launch.workload, commands[each.name]) for each in used}

        def on_each(step: Callable[[Processes], T]) -> list[T]:
            return list(self._each(lambda endpoint: step(running[endpoint.name]), used).values())

        supervisor.phase("starting")
        try:
            on_each(lambda each: each.start(files[each.endpoint.name], launch.lifetime_sec))
            ending = _follow(launch.watch(), on_each, launch.workload, supervisor, folder)
            supervisor.phase("collecting")
            overflows = on_each(lambda each: each.stop(set(each.commands) <= set(ending.exits)))
            on_each(lambda each: each.collect(folder))
        except TestbedError as error:
            raise DisturbedError(error) from None
        failure = next(filter(None, overflows), None) or launch.workload.judge(launch.order, ending)
        if failure:
            self._inspections.clear()
            self.inspect(launch.workload)  # the program itself may have gone
            failure = _with_last_words(failure, ending, launch.workload)
        versions = {name: found[name].get("version", "") for name in running}
        environment = {name: _environment(each, versions[name]) for name, each in running.items()}
        return Attempt(environment, " / ".join(sorted(set(versions.values()))), failure)

    def _inspect(self, endpoint: Endpoint, workload: Workload) -> dict[str, str]:
        key = endpoint.name, workload.name
        if key not in self._inspections or time.monotonic() > self._inspections[key][0]:
            found = endpoint.inspect(workload)
            self._inspections[key] = time.monotonic() + INSPECTION_LASTS_SEC, found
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
                if isinstance(error, UnreachableError):
                    self._silent.add(name)
                else:
                    self._silent.discard(name)
        for error in errors.values():
            if isinstance(error, AbortedError):
                raise error
        return {name: future.result() for name, future in futures.items()}


def _follow(
    watch: Watch,
    on_each: Callable[[Callable[[Processes], Progress]], list[Progress]],
    workload: Workload,
    supervisor: Supervisor,
    folder: Path,
) -> Ending:
    """Wait for the run's end."""
    launched = time.monotonic()
    while True:
        now = time.monotonic() - launched  # taken first: what is seen afterwards is no older
        seen = on_each(lambda each: each.progress(seek_start=watch.started_at is None))
        exits = {name: status for each in seen for name, status in each.exits.items()}
        if watch.is_over(now, exits, any(each.started for each in seen)):
            return Ending(folder, exits, watch.measured_sec(now), watch.crash, watch.timeout)
        supervisor.phase("starting" if watch.started_at is None else "measuring")
        supervisor.pause(watch.next_look_sec(now))


def _with_last_words(failure: str, ending: Ending, workload: Workload) -> str:
    """If the failure is a participant's crash, what that one last said."""
    if failure != ending.crash:
        return failure
    said = last_words(ending.folder / f"{failure.split()[0]}.log", workload.farewell)
    return f"{failure}: {said}" if said else failure


def _environment(processes: Processes, version: str) -> dict[str, str]:
    """As the run ended, which is when temperature and throttling tell most."""
    found = {
        key: value for key, value in processes.endpoint.facts.items() if value and key not in _NOT_ENVIRONMENT
    }
    if start_temperature := processes.facts_before.get("temperature_millicelsius"):
        found["start_temperature_millicelsius"] = start_temperature
    return {**found, "workload_version": version}
