"""One machine of a testbed: running scripts on it, owning it, and finding out whether it is fit for a test."""

import shlex
import socket
from collections.abc import Callable
from functools import cache
from importlib import resources
from pathlib import Path

from ddsq.errors import TestbedError
from ddsq.spec.endpoint import EndpointSettings
from ddsq.testbed import links
from ddsq.testbed.errors import AbortedError, UnreachableError
from ddsq.testbed.file import Testbed
from ddsq.testbed.framing import Tail, Unframer, framed, new_mark
from ddsq.testbed.shell import LocalShell, Shell, Sink
from ddsq.workloads.base import Workload, shell_path

NOT_OWNER = 97
LEAST_FREE_KB = 50_000
LONGEST_ANSWER_BYTES = 4_000_000
INSTALLATION_TIMEOUT_SEC = 900
#: Starting a workload's program takes longer than any command of ddsq's own.
INSPECTION_PATIENCE = 4


@cache
def _functions() -> str:
    return resources.files("ddsq.testbed").joinpath("endpoint.sh").read_text("utf-8") + links.SHELL_FUNCTIONS


def pairs(output: bytes) -> dict[str, str]:
    """Of the lines that read `key=value`."""
    lines = output.decode(errors="replace").splitlines()
    return dict(line.split("=", 1) for line in lines if "=" in line)


def _own_folder(settings: EndpointSettings, testbed: Testbed) -> str:
    """Differs between machines, which may share a home folder, but not between testbeds on one machine."""
    words = ["ddsq", settings.host or socket.gethostname()]
    if settings.port:
        words.append(str(settings.port))
    if sum((each.host, each.port) == (settings.host, settings.port) for each in testbed.endpoints) > 1:
        words.append(settings.name)
    return "-".join(words).replace(":", "_")  # a colon would split a search path


class Endpoint:
    """An `owned` command is refused by the machine itself unless `token` names its owner."""

    def __init__(self, settings: EndpointSettings, testbed: Testbed) -> None:
        self.settings, self.testbed, self.name = settings, testbed, settings.name
        self.is_local = settings.is_local
        self.token = ""
        self.facts: dict[str, str] = {}
        self._own_folder = _own_folder(settings, testbed)
        self.shell: Shell
        if self.is_local:
            self.shell = LocalShell()
        else:
            from ddsq.testbed.ssh import SshShell

            self.shell = SshShell(settings, testbed)

    def run(
        self, what: str, script: str, owned: bool = True, remedy: str = "", timeout_sec: float | None = None
    ) -> bytes:
        """The script's stdout. `what` completes "cannot ..." in the TestbedError if it fails."""
        answer = Tail(LONGEST_ANSWER_BYTES)
        self.stream(what, script, answer, owned, remedy, timeout_sec)
        return bytes(answer.content)

    def stream(
        self,
        what: str,
        script: str,
        sink: Sink,
        owned: bool = True,
        remedy: str = "",
        timeout_sec: float | None = None,
    ) -> None:
        """As `run`, for output of any size."""
        lines = [self.preamble()]
        lines += [f"export {key}={shell_path(value)}" for key, value in self.settings.env.items()]
        if owned:
            lines.append('require_owner "$token"')
        mark, complaint = new_mark(), Tail(4000)
        stdout, stderr = Unframer(mark, sink), Unframer(mark, complaint)
        whole = framed("\n".join([*lines, script]), mark)
        status = self.shell.run(whole, timeout_sec or self.testbed.ssh_timeout_sec, stdout, stderr)
        stdout.finish()
        stderr.finish()
        if status == NOT_OWNER:
            raise AbortedError(f"another run has taken {self.name}")
        if not stdout.marks_seen:
            said = stderr.outside.last_line or stdout.outside.last_line or f"exit status {status}"
            raise TestbedError(f"{self.name}: cannot {what}: sh did not run the command: {said}")
        if status:
            message = f"{self.name}: cannot {what}: {complaint.last_line or f'exit status {status}'}"
            raise TestbedError(f"{message}; {remedy}" if remedy else message)

    def preamble(self) -> str:
        return (
            f"workdir={shell_path(self.settings.workdir)} token={shlex.quote(self.token)}\n"
            "case $workdir in /*) ;; *) workdir=$HOME/$workdir ;; esac\n"
            f"own=$workdir/{shlex.quote(self._own_folder)}\n{_functions()}"
        )

    @property
    def describing(self) -> str:
        """Shell that prints the `facts`."""
        return f"describe {shlex.quote('lo' if self.is_local else self.settings.interface or '')}"

    def describe(self) -> dict[str, str]:
        """Refresh `facts`: the machine's boot id, network and environment."""
        script = f"make_own_folder && {self.describing}"
        self.facts = pairs(self.run(f"use {self.settings.workdir}", script, owned=False))
        return self.facts

    @property
    def is_this_machine(self) -> bool:
        return self.facts["boot_id"] == Path("/proc/sys/kernel/random/boot_id").read_text().strip()

    def take(self, confirm_right: Callable[[], None]) -> None:
        """Become the owner, clear away whatever an earlier run left, and refresh `facts`.

        The owner is read before the right is confirmed and replaced only if unchanged, so a worker that
        freezes at any point in between cannot take the machine back from its successor.
        """
        script = 'make_own_folder && echo "$(readlink "$own/owner")"'
        previous = self.run(f"use {self.settings.workdir}", script, owned=False).decode().strip()
        if previous != self.token:
            confirm_right()
        steps = [f"become_owner {shlex.quote(previous)}", "stop_released_run", "clear_run", self.describing]
        if not self.is_local:
            steps.append('remove_queues "$interface"')  # a link of ours whose record was lost
        self.facts = pairs(self.run("clear the last run", " && ".join(steps), owned=False))

    def check_fit(self) -> None:
        """By the latest `facts`."""
        if not self.facts["address"]:
            raise TestbedError(
                f"{self.name}: interface {self.facts['interface']!r} has no IPv4 address; set `interface`"
            )
        if int(self.facts["free_kb"]) < LEAST_FREE_KB:
            raise TestbedError(
                f"{self.name}: the disk under {self.settings.workdir} is full "
                f"({self.facts['free_kb']} kB free); free some space or set `workdir`"
            )

    def inspect(self, workload: Workload) -> dict[str, str]:
        """What the workload says of itself here. If it is missing and can be installed, it first is."""

        def run(verb: str, script: str, timeout_sec: float) -> bytes:
            remedy = workload.remedy(self.settings)
            script = f"make_own_folder || exit\n{script}"
            return self.run(f"{verb} {workload.name}", script, False, remedy, timeout_sec)

        inspection = (
            "run",
            workload.inspection(self.settings),
            INSPECTION_PATIENCE * self.testbed.ssh_timeout_sec,
        )
        try:
            return pairs(run(*inspection))
        except UnreachableError:
            raise
        except TestbedError:
            if not (installation := workload.installation(self.settings)):
                raise
        run("install", installation, INSTALLATION_TIMEOUT_SEC)
        return pairs(run(*inspection))

    def is_busy(self) -> bool:
        return bool(self.run("look for a running test", "! is_running || echo busy", owned=False))

    def clear(self) -> None:
        self.run("clear the run", "clear_run")
