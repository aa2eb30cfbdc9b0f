"""The report and the table, made on demand by the commands that make them, and kept until the results change.

In a process of its own, such work neither holds up Flower nor leaves its memory there.
"""

import asyncio
import io
import os
import signal
import sys
import weakref
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from ddsq.errors import QueueError

COMMANDS = {"report.html": "report", "table.csv": "export"}


class Downloads:
    def __init__(self) -> None:
        self._folder: TemporaryDirectory[str] | None = None
        self._turn = asyncio.Lock()
        self._made_from: dict[Path, weakref.ref[object]] = {}
        self._process: asyncio.subprocess.Process | None = None

    async def make(self, name: str, file: str, results: object, relayed: bool) -> Path:
        """One at a time, and once for each `results`. Raises QueueError with the command's own message."""
        async with self._turn:
            self._folder = self._folder or TemporaryDirectory(prefix="ddsq-flower-")
            path = Path(self._folder.name, f"{name}-{file}")
            if path not in self._made_from or self._made_from[path]() is not results or not path.exists():
                path.parent.mkdir(exist_ok=True, mode=0o700)  # old temporary files get cleared away
                await self._run([COMMANDS[file], name, "--output", str(path)], relayed)
                self._made_from[path] = weakref.ref(results)
            return path

    async def _run(self, arguments: list[str], relayed: bool) -> None:
        environment = dict(os.environ)
        if relayed:
            environment.pop("DDSQ_DATA", None)  # it names another store than the deployment's
        self._process = await asyncio.create_subprocess_exec(
            *("nice", "setpriv", "--pdeathsig", "TERM", sys.executable, "-m", "ddsq", *arguments),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.DEVNULL,
            stderr=asyncio.subprocess.PIPE,
            env=environment,
        )
        _, said = await self._process.communicate()
        if self._process.returncode:
            reason = said.decode(errors="replace").strip() or f"it ended with {self._process.returncode}"
            raise QueueError(f"`ddsq {arguments[0]} {arguments[1]}` failed: {reason}")

    def stop(self) -> None:
        if self._process:
            with suppress(ProcessLookupError):
                self._process.send_signal(signal.SIGTERM)
        if self._folder:
            self._folder.cleanup()


def as_one_file(name: str, files: Mapping[str, str]) -> tuple[str, bytes]:
    """The name and content of a profile's only file, or of a zip of them all."""
    if len(files) == 1:
        [(file, text)] = files.items()
        return file, text.encode()
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for file, text in files.items():
            archive.writestr(file, text)
    return f"{name}-profile.zip", packed.getvalue()
