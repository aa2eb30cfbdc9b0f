"""One machine of a testbed, and what a run does to it."""

import io
import shlex
import tarfile
from collections.abc import Callable, Mapping
from functools import cache
from importlib import resources
from pathlib import Path

from ddsq.errors import DdsqError, TestbedError
from ddsq.testbed.file import LOCAL, EndpointSettings, Testbed
from ddsq.testbed.shell import LocalShell, Shell
from ddsq.workloads.base import ROW_PATTERN, Participant, Workload, shell_path

NOT_OWNER = 97
LEAST_FREE_KB = 50_000


class AbortedError(DdsqError):
    """The run is no longer wanted, or another has taken its place. Nobody is at fault."""


@cache
def _functions() -> str:
    return resources.files("ddsq.testbed").joinpath("endpoint.sh").read_text("utf-8")


def _pairs(output: bytes) -> dict[str, str]:
    lines = output.decode(errors="replace").splitlines()
    return dict(line.removeprefix("./").split("=", 1) for line in lines if "=" in line)


class Endpoint:
    """Every command but `describe` is refused by the machine itself unless `token` names its owner."""

    def __init__(self, settings: EndpointSettings, testbed: Testbed) -> None:
        self.settings, self.testbed, self.name = settings, testbed, settings.name
        self.token = ""
        self.facts: dict[str, str] = {}
        self.shell: Shell
        if testbed.name == LOCAL:
            self.shell = LocalShell()
        else:
            from ddsq.testbed.ssh import SshShell

            self.shell = SshShell(settings, testbed)

    def run(self, what: str, script: str, owned: bool = True, remedy: str = "") -> bytes:
        """The script's stdout. `what` completes "cannot ..." in the TestbedError if it fails."""
        exports = "".join(f"export {key}={shell_path(value)}\n" for key, value in self.settings.env.items())
        # The braces make sh read all of it before it runs any, should the sender stall.
        whole = f"{{\n{self.preamble()}{exports}{'require_owner $token' * owned}\n{script}\n}} </dev/null\n"
        output = self.shell.run(whole, self.testbed.ssh_timeout_sec)
        if output.status == NOT_OWNER:
            raise AbortedError(f"another run has taken {self.name}")
        if output.status:
            cause = output.stderr.strip().splitlines()[-1:] or [f"exit status {output.status}"]
            raise TestbedError(f"{self.name}: cannot {what}: {cause[0]}{remedy and '; '}{remedy}")
        return output.stdout

    def preamble(self) -> str:
        workdir = shell_path(self.settings.workdir)
        absolute = "case $workdir in /*) ;; *) workdir=$HOME/$workdir ;; esac"
        return f"workdir={workdir} token={self.token}\n{absolute}\n{_functions()}"

    def describe(self) -> dict[str, str]:
        """Refresh `facts`: the machine's owner, boot id, network and environment."""
        interface = "lo" if self.testbed.name == LOCAL else self.settings.interface or ""
        script = f'mkdir -p "$workdir" && describe {shlex.quote(interface)}'
        self.facts = _pairs(self.run(f"use {self.settings.workdir}", script, owned=False))
        return self.facts

    @property
    def is_this_machine(self) -> bool:
        return self.facts["boot_id"] == Path("/proc/sys/kernel/random/boot_id").read_text().strip()

    def take(self, confirm_right: Callable[[], None]) -> None:
        """Become the owner, and clear away whatever an earlier run left.

        The owner is read before the right is confirmed and replaced only if unchanged, so a worker that
        freezes at any point in between cannot take the machine back from its successor.
        """
        previous = self.describe()["owner"]
        if previous != self.token:
            confirm_right()
        self.run("clear the last run", f"become_owner {shlex.quote(previous)} && clear_run", owned=False)

    def check_fit(self) -> None:
        facts = self.describe()
        if not facts["address"]:
            raise TestbedError(
                f"{self.name}: interface {facts['interface']!r} has no IPv4 address; set `interface`"
            )
        if int(facts["free_kb"]) < LEAST_FREE_KB:
            raise TestbedError(
                f"{self.name}: the disk under {self.settings.workdir} is full ({facts['free_kb']} kB free); "
                "free some space or set `workdir`"
            )

    def inspect(self, workload: Workload) -> dict[str, str]:
        script, remedy = workload.inspection(self.settings), workload.remedy(self.settings)
        return _pairs(self.run(f"run {workload.name}", script, owned=False, remedy=remedy))

    def start(
        self, files: Mapping[str, str], commands: Mapping[Participant, str], lifetime_sec: float
    ) -> None:
        """Should no worker come back, the processes and any shaping still end after `lifetime_sec`."""
        lines = [self.preamble()]
        for participant, command in commands.items():
            name = participant.name
            lines.append(f"({command} >{name}.csv 2>{name}.log; echo $? >{name}.exit) &")
        lines += [f"sleep {lifetime_sec:.0f}", "unshape", "kill -s KILL 0"]
        contents = {**files, "launch.sh": "\n".join(lines)}
        writes = [f"printf %s {shlex.quote(text)} >{name}" for name, text in contents.items()]
        self.run("start the test", " && ".join(['stop && mkdir -p "$run" && cd "$run"', *writes, "launch"]))

    def progress(self) -> tuple[dict[str, int], dict[str, int]]:
        """By participant: the exit status of those that have ended, and the rows of the subscribers."""
        try:
            seen = _pairs(self.run("follow the test", f"progress {shlex.quote(ROW_PATTERN)}"))
        except AbortedError:
            self.check_undisturbed(dict(self.facts))  # a reboot may have wiped the owner
            raise
        if seen.pop("boot_id") != self.facts["boot_id"]:
            raise TestbedError(f"{self.name} rebooted during the test")
        return (
            {key.removesuffix(".exit"): int(value) for key, value in seen.items() if key.endswith(".exit")},
            {key.removesuffix(".csv"): int(value) for key, value in seen.items() if key.endswith(".csv")},
        )

    def check_undisturbed(self, before: Mapping[str, str]) -> None:
        self.check_fit()
        if self.facts["boot_id"] != before["boot_id"]:
            raise TestbedError(f"{self.name} rebooted during the test")
        if self.facts.get("link_changes") != before.get("link_changes"):
            raise TestbedError(f"{self.name} lost its network link during the test")

    def collect(self) -> dict[str, bytes]:
        """Stop what still runs, remove any shaping, and fetch the output."""
        packed = self.run("collect the output", "stop && unshape && collect")
        try:
            with tarfile.open(fileobj=io.BytesIO(packed), mode="r:gz") as archive:
                streams = ((Path(entry.name).name, archive.extractfile(entry)) for entry in archive)
                return {name: stream.read() for name, stream in streams if stream}
        except (tarfile.TarError, EOFError):
            raise TestbedError(
                f"{self.name}: its output arrived damaged; it needs tar and gzip, and a login that prints nothing"
            ) from None

    def is_busy(self) -> bool:
        return bool(self.run("look for a running test", "! is_running || echo busy", owned=False))

    def clear(self) -> None:
        self.run("clear the run", "clear_run")
