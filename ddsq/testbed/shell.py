"""The one thing that ddsq needs from a machine: run a script, within a deadline."""

import subprocess
from typing import NamedTuple, Protocol

from ddsq.errors import TestbedError


class UnreachableError(TestbedError):
    """The endpoint does not answer. Waiting or cycling its power may help."""


class Output(NamedTuple):
    status: int
    stdout: bytes
    stderr: str


class Shell(Protocol):
    def run(self, script: str, timeout_sec: float) -> Output:
        """Feed `script` to `sh`. Raises UnreachableError after `timeout_sec` of silence."""

    def close(self) -> None:
        """Drop any connection; the next `run` makes a new one."""


class LocalShell:
    def run(self, script: str, timeout_sec: float) -> Output:
        try:
            done = subprocess.run(
                ["sh"],
                input=script.encode(),
                capture_output=True,
                timeout=timeout_sec,
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            raise UnreachableError(f"a local command did not end within {timeout_sec:g} s") from None
        return Output(done.returncode, done.stdout, done.stderr.decode(errors="replace"))

    def close(self) -> None:
        pass
