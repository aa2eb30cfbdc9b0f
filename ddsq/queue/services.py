"""A background process that several commands share, and that ends with the last of them.

It holds `NAME.lock` while it lives, and each command that wants it holds `NAME.users`, shared. Beside it waits a
`flock` for the moment when there are no users, so that it ends even if its last user is killed.
"""

import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from ddsq.errors import QueueError

RESTART_SEC, PROVEN_AFTER_SEC, MOST_FALSE_STARTS = 0.5, 10, 3
STOP_TIMEOUT_SEC = 10
#: Becomes the service. The waiting part dies with it, and so never signals another process of the same id.
_UNTIL_UNUSED = f"""
tied='setpriv --pdeathsig KILL'
$tied flock --exclusive --no-fork "$0" sh -c "kill $$; $tied sleep {STOP_TIMEOUT_SEC}; kill -KILL 0" &
exec "$@"
"""


class Service:
    """Having one makes this command a user, whether or not it starts the process."""

    def __init__(self, folder: Path, name: str) -> None:
        self.name, self.log, self.lock_path = name, folder / f"{name}.log", folder / f"{name}.lock"
        self.proven = False  #: it has run for a while, so any trouble now may pass, as a full disk does
        self._users = (folder / f"{name}.users").open("a")
        fcntl.flock(self._users, fcntl.LOCK_SH)
        self._child: subprocess.Popen[bytes] | None = None
        self._started_at, self._log_start, self._false_starts = 0.0, 0, 0
        self._leaving: tuple[int, int] | None = None

    def may_need_starting(self) -> bool:
        """Raises QueueError if it has never worked and keeps failing to start."""
        if not self._child:
            return True
        age = time.monotonic() - self._started_at
        if self._child.poll() is None:
            self.proven = self.proven or age > PROVEN_AFTER_SEC
            return False
        if age < RESTART_SEC:
            return False
        _signal_group(self._child.pid, signal.SIGKILL)
        if self._child.returncode > 0 and not self.proven:
            self._false_starts += 1
        self._child = None
        if self._false_starts >= MOST_FALSE_STARTS:
            last_words = self.last_output().strip().rpartition("\n")[2]
            raise QueueError(f"{self.name} keeps failing to start: {last_words} (see {self.log})")
        return True

    def last_output(self) -> str:
        """Since this command last started it."""
        if not self._started_at:
            return ""
        with self.log.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    def start(
        self,
        lock: TextIO,
        command: Sequence[str],
        environment: Mapping[str, str],
        folder: Path | None = None,
        descriptors: Sequence[int] = (),
    ) -> None:
        """`lock` is that of `lock_path`, which passes to the process."""
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            self._child = subprocess.Popen(
                ["sh", "-c", _UNTIL_UNUSED, self._users.name, *command],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                cwd=folder,
                pass_fds=[lock.fileno(), *descriptors],
                start_new_session=True,
            )
        self._started_at = time.monotonic()
        os.ftruncate(lock.fileno(), 0)
        os.write(lock.fileno(), f"{self._child.pid} {lock.fileno()}".encode())

    def leave(self) -> None:
        """Stop being a user. The last one asks the process to end, and holds off new users until `await_end`."""
        with suppress(OSError, ValueError):  # there are other users, or it never ran
            fcntl.flock(self._users, fcntl.LOCK_EX | fcntl.LOCK_NB)
            pid, descriptor = map(int, self.lock_path.read_text().split())
            if self._holds_lock(pid, descriptor):
                self._leaving = pid, descriptor
                os.kill(pid, signal.SIGTERM)

    def await_end(self, deadline: float) -> None:
        """After `leave`. At the deadline, on the monotonic clock, it is killed."""
        if self._leaving:
            while self._holds_lock(*self._leaving) and time.monotonic() < deadline:
                time.sleep(0.01)
            _signal_group(self._leaving[0], signal.SIGKILL)
            if self._child:
                self._child.wait()
        self._users.close()

    def _holds_lock(self, pid: int, descriptor: int) -> bool:
        """So that no other process is taken for it, whoever has that id by now."""
        try:
            return self.lock_path.samefile(f"/proc/{pid}/fd/{descriptor}")
        except OSError:
            return False


def _signal_group(leader: int, number: int) -> None:
    with suppress(ProcessLookupError):
        os.killpg(leader, number)
