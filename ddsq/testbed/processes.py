"""The participants of one run on one endpoint: starting them, following them and fetching their files."""

import shlex
import shutil
import tarfile
import tempfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import BinaryIO, NamedTuple

from ddsq.errors import TestbedError
from ddsq.spec.units import format_quantity
from ddsq.testbed.endpoint import Endpoint, pairs
from ddsq.testbed.errors import AbortedError
from ddsq.workloads.base import Workload, shell_writing

#: No file of a run grows beyond this, nor beyond half of the endpoint's free space.
LARGEST_FILE_BYTES = 2_000_000_000
#: With less left, output is about to be lost, and so is whatever else the endpoint writes.
RESERVE_KB = 10_000
BLOCK_BYTES = 512

# The leader outlives its command, since a session is known as ours by the folder that a member works in.
_LEADER = """\
trap : TERM INT
(ulimit -S -f {blocks}; exec sh .ddsq/{name}.sh) >{name}{suffix} 2>{name}.log
true >".ddsq/exit.{name}=$?"
exec sleep {lifetime_sec:.0f}
"""
_WATCHDOG = "sleep {lifetime_sec:.0f}\nfind_sessions session\nkill_sessions\nunshape\n"


class Progress(NamedTuple):
    exits: dict[str, int]  #: by participant, the status of each that has ended
    started: bool  #: whether the workload's `started_pattern` was sought and found


class Processes:
    def __init__(self, endpoint: Endpoint, workload: Workload, commands: Mapping[str, str]) -> None:
        """`commands` are by participant."""
        self.endpoint, self.workload, self.commands = endpoint, workload, commands
        self.facts_before = dict(endpoint.facts)
        self._most_blocks = min(LARGEST_FILE_BYTES, int(endpoint.facts["free_kb"]) * 500) // BLOCK_BYTES

    def start(self, files: Mapping[str, str], lifetime_sec: float) -> None:
        """Should no worker come back, the processes and any shaping still end after `lifetime_sec`."""
        watchdog = f"{self.endpoint.preamble()}\n{_WATCHDOG.format(lifetime_sec=lifetime_sec)}"
        scripts, launches = {".ddsq/watchdog-script": watchdog}, ["detach watchdog .ddsq/watchdog-script"]
        for name, command in self.commands.items():
            scripts[f".ddsq/{name}.sh"] = command
            scripts[f".ddsq/{name}.leader"] = _LEADER.format(
                name=name,
                suffix=self.workload.stdout_suffix,
                blocks=self._most_blocks,
                lifetime_sec=lifetime_sec,
            )
            launches.append(f"detach session .ddsq/{name}.leader")
        steps = ['mkdir -p "$run/.ddsq"', 'cd "$run"', shell_writing({**files, **scripts}), *launches]
        self.endpoint.run("start the test", " && ".join(steps))

    def progress(self, seek_start: bool) -> Progress:
        words = ["progress"]
        if seek_start:
            words.append(self.workload.started_pattern)
            words += [name + self.workload.stdout_suffix for name in self.commands]
        seen = pairs(self._run("follow the test", shlex.join(words)))
        self._check_undisturbed(seen)
        exits = {key.removeprefix("exit."): int(seen[key]) for key in seen if key.startswith("exit.")}
        return Progress(exits, "started" in seen)

    def stop(self, all_ended: bool) -> str | None:
        """End what still runs and remove any shaping. Returns the run's failure if a file grew too large."""
        steps = [] if all_ended else ["ask_to_end"]
        steps += ["stop", "unshape", self.endpoint.describing, "echo", f"cut_oversized {self._most_blocks}"]
        facts, _, oversized = self._run("stop the test", " && ".join(steps)).partition(b"\n\n")
        self.endpoint.facts = pairs(facts)
        if oversized:
            name = oversized.decode(errors="replace").splitlines()[0].removeprefix("./")
            limit = format_quantity(self._most_blocks * BLOCK_BYTES, "B")
            return (
                f"{name} grew to {limit}, the most that a file may take on {self.endpoint.name}, and only its "
                "start was kept; make the test print less, or run for less time"
            )
        self._check_undisturbed(self.endpoint.facts)
        if self.endpoint.facts.get("link_changes") != self.facts_before.get("link_changes"):
            raise TestbedError(f"{self.endpoint.name} lost its network link during the test")
        return None

    def collect(self, folder: Path) -> None:
        """Fetch the participants' files into `folder`, a piece at a time. Empty logs are left out."""

        def keep(chunk: bytes) -> None:
            try:
                packed.write(chunk)
            except OSError as error:  # which SSH would take for a broken connection
                raise self._no_room(folder, error) from None

        try:
            with tempfile.TemporaryFile(dir=folder, buffering=0) as packed:
                self.endpoint.stream("collect the output", shlex.join(["collect", *self.commands]), keep)
                packed.seek(0)
                _unpack(packed, folder)
        except (tarfile.TarError, EOFError, zlib.error):
            raise TestbedError(
                f"{self.endpoint.name}: its output arrived damaged; it needs tar and gzip"
            ) from None
        except OSError as error:
            raise self._no_room(folder, error) from None

    def _no_room(self, folder: Path, error: OSError) -> TestbedError:
        return TestbedError(f"cannot keep the output of {self.endpoint.name} in {folder}: {error.strerror}")

    def _run(self, what: str, script: str) -> bytes:
        try:
            return self.endpoint.run(what, script)
        except AbortedError:
            self._check_undisturbed(self.endpoint.describe())  # a reboot may have wiped the owner
            raise

    def _check_undisturbed(self, facts: Mapping[str, str]) -> None:
        name, workdir = self.endpoint.name, self.endpoint.settings.workdir
        if facts["boot_id"] != self.facts_before["boot_id"]:
            raise TestbedError(f"{name} rebooted during the test")
        if int(facts["free_kb"]) < RESERVE_KB:
            raise TestbedError(f"{name}: the disk under {workdir} is full; it filled up during the test")


def _unpack(packed: BinaryIO, folder: Path) -> None:
    with tarfile.open(fileobj=packed, mode="r:gz") as archive:
        for entry in archive:
            content = archive.extractfile(entry)
            if content and (entry.size or not entry.name.endswith(".log")):
                with (folder / Path(entry.name).name).open("wb") as file:
                    shutil.copyfileobj(content, file)
