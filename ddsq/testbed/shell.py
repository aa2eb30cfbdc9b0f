"""The one thing that ddsq needs from a machine: run a script, within a deadline."""

import os
import selectors
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from ddsq.testbed.errors import UnreachableError

#: Takes a stream of output piece by piece, so that none has to fit into memory.
Sink = Callable[[bytes], object]
CHUNK_BYTES = 1 << 20
#: This machine cannot be down, only busy.
LEAST_LOCAL_TIMEOUT_SEC = 120


class Shell(Protocol):
    def run(self, script: str, timeout_sec: float, stdout: Sink, stderr: Sink) -> int:
        """Feed `script` to `sh`, and return its status. Raises UnreachableError after `timeout_sec` of silence."""

    def close(self) -> None:
        """Drop any connection; the next `run` makes a new one."""


class LocalShell:
    def run(self, script: str, timeout_sec: float, stdout: Sink, stderr: Sink) -> int:
        # The worker's own settings hold passwords, and their names could pass for a test's parameters.
        env = {name: value for name, value in os.environ.items() if not name.startswith("DDSQ_")}
        pipe = subprocess.PIPE
        with (
            subprocess.Popen(
                ["sh"], stdin=pipe, stdout=pipe, stderr=pipe, env=env, start_new_session=True
            ) as process,
            selectors.DefaultSelector() as streams,
        ):
            assert process.stdin and process.stdout and process.stderr
            streams.register(process.stdout, selectors.EVENT_READ, stdout)
            streams.register(process.stderr, selectors.EVENT_READ, stderr)
            try:
                with suppress(BrokenPipeError), process.stdin:
                    process.stdin.write(script.encode())
                _drain(streams, max(timeout_sec, LEAST_LOCAL_TIMEOUT_SEC))
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        return process.returncode

    def close(self) -> None:
        pass


def _drain(streams: selectors.BaseSelector, timeout_sec: float) -> None:
    while streams.get_map():
        ready = streams.select(timeout_sec)
        if not ready:
            raise UnreachableError(f"a local command was silent for {timeout_sec:g} s")
        for stream, _ in ready:
            if chunk := os.read(stream.fd, CHUNK_BYTES):
                stream.data(chunk)
            else:
                streams.unregister(stream.fileobj)
