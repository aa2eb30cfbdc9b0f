"""A network namespace of our own, which stands in for a machine."""

import os
import shlex
import shutil
import subprocess

from ddsq.errors import TestbedError
from ddsq.testbed.links.shaping import SHELL_FUNCTIONS

TIMEOUT_SEC = 60
_PREAMBLE = f'as_root() {{ "$@"; }}\n{SHELL_FUNCTIONS}'


def search_path() -> str:
    return os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin"


def find_program(name: str) -> str:
    if found := shutil.which(name, path=search_path()):
        return found
    package = {"ip": "iproute2", "tc": "iproute2 (iproute-tc on Fedora)", "env": "coreutils"}
    raise TestbedError(f"{name} is missing; install {package.get(name, 'util-linux')}")


class Namespace:
    """It has no name and no file, so the kernel removes it with its last process, however ddsq ends.

    One idle process holds it open, by reading from a pipe that only we write to.
    """

    def __init__(self, name: str, kinds: list[str], parent: "Namespace | None" = None) -> None:
        """`kinds` are as for `unshare`. It shares the user namespace of `parent`. Raises TestbedError."""
        self.name = name
        self._kinds = [f"--{kind}" for kind in kinds]
        command = [find_program("unshare"), *self._kinds]
        if parent:
            self._in_user_namespace: bool = parent._in_user_namespace
            self._holder = _hold([*parent._enter(), *command])
            return
        try:
            self._in_user_namespace = False
            self._holder = _hold(command)
        except TestbedError:  # only root may do that
            self._in_user_namespace = True
            self._holder = _hold([*command, "--map-root-user"])

    @property
    def pid(self) -> int:
        return self._holder.pid

    def run(self, what: str, script: str) -> bytes:
        """Run `script` as this namespace's root."""
        try:
            done = subprocess.run(
                [*self._enter(), "sh", "-c", f"{_PREAMBLE}\n{script}"],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                timeout=TIMEOUT_SEC,
                env={"PATH": search_path()},
                start_new_session=True,
            )
        except subprocess.TimeoutExpired:
            raise TestbedError(f"{self.name}: cannot {what} within {TIMEOUT_SEC} s") from None
        if done.returncode:
            raise TestbedError(f"{self.name}: cannot {what}: {_last_line(done.stderr)}")
        return done.stdout

    def wrap(self, command: str) -> str:
        """Shell that runs `command` in here, as the user that we are and in the caller's folder."""
        words = self._enter()
        if self._in_user_namespace:
            words += [find_program("unshare"), f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
        return f'{shlex.join(words)} env --chdir="$PWD" sh -c {shlex.quote(command)}'

    def check_entry(self) -> None:
        """Raises TestbedError if `wrap` does not work here, as with an old util-linux."""
        done = subprocess.run(self.wrap("true"), shell=True, cwd="/", capture_output=True)
        if done.returncode:
            raise TestbedError(_last_line(done.stderr))

    def close(self) -> None:
        with self._holder:
            self._holder.kill()

    def _enter(self) -> list[str]:
        user = ["--user", "--preserve-credentials"] if self._in_user_namespace else []
        return [find_program("nsenter"), f"--target={self.pid}", *user, *self._kinds]


def _hold(unshare: list[str]) -> subprocess.Popen[bytes]:
    """Returns once the process is inside its namespaces."""
    pipe = subprocess.PIPE
    command = [*unshare, "sh", "-c", "echo && read never"]
    holder = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, cwd="/", start_new_session=True)
    assert holder.stdout
    if not holder.stdout.readline():
        raise TestbedError(_last_line(holder.communicate()[1]))
    return holder


def _last_line(stderr: bytes) -> str:
    return stderr.decode(errors="replace").strip().rpartition("\n")[2]
