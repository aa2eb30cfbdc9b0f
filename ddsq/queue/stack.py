"""The local stack: the Redis, workers and Flower that ddsq starts for itself when it has no deployment.

Each service has a lock in the store. Whichever command needs a service and finds its lock free starts it, so
commands on one store share a stack, and one takes over what another leaves. A service ends with its command.
"""

import json
import os
import secrets
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from ddsq.errors import QueueError
from ddsq.files import try_lock, write_whole
from ddsq.queue.ledger import Ledger, RedisAwayError

START_TIMEOUT_SEC = 60
STOP_TIMEOUT_SEC = 10
RESTART_SEC, PROVEN_AFTER_SEC, MOST_FALSE_STARTS = 0.5, 10, 3
FLOWER_PORT = 5555
_REDIS_SETTINGS = """\
bind 127.0.0.1
port {port}
requirepass {password}
dir .
save ""
appendonly yes
appendfsync always
maxmemory-policy noeviction
"""


def redis_server() -> str:
    program = shutil.which("redis-server") or shutil.which("valkey-server")
    if not program:
        managers = {
            "dnf": "dnf install redis",
            "pacman": "pacman -S valkey",
            "zypper": "zypper install redis",
        }
        command = next(
            (line for tool, line in managers.items() if shutil.which(tool)), "apt-get install redis-server"
        )
        raise QueueError(f"redis-server is missing; install it with: sudo {command}")
    return program


def free_port(preferred: int = 0) -> int:
    with socket.socket() as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind(("127.0.0.1", preferred))
        except OSError:
            probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


class Stack:
    def __init__(self, home: Path) -> None:
        self.folder = home / "stack"
        self._services: dict[str, list[str]] = {}
        self._children: dict[str, tuple[subprocess.Popen[bytes], float]] = {}
        self._false_starts: Counter[str] = Counter()
        self._proven: set[str] = set()
        self._ledger: Ledger | None = None

    @property
    def exists(self) -> bool:
        return (self.folder / "redis.json").exists()

    @property
    def ledger(self) -> Ledger:
        saved = self._saved("redis")
        url = f"redis://:{saved['password']}@127.0.0.1:{saved['port']}/0"
        if not self._ledger or self._ledger.url != url:
            self._ledger = Ledger(url)
        return self._ledger

    @property
    def flower_url(self) -> str | None:
        port = self._saved("flower").get("port")
        return f"http://127.0.0.1:{port}/campaigns" if port and "flower" in self._services else None

    def start_redis(self) -> None:
        self._services["redis"] = [redis_server(), "redis.conf"]
        self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        deadline = time.monotonic() + START_TIMEOUT_SEC
        while True:
            self.tend()
            with suppress(RedisAwayError, KeyError), self.ledger.reachable() as redis:
                redis.ping()
                return
            if time.monotonic() > deadline:
                raise QueueError(f"Redis did not start; see {self.folder / 'redis.log'}")
            time.sleep(0.02)

    def start_workers(self, testbed: str, testbed_file: str) -> None:
        ddsq = [sys.executable, "-m", "ddsq"]
        processes = str(min(4, len(os.sched_getaffinity(0))))
        self._services[f"testbed.{testbed}"] = [*ddsq, "worker", "testbed", testbed_file]
        self._services["cpu"] = ["nice", *ddsq, "worker", "cpu", "--adopt", "--processes", processes]
        self._services["flower"] = ["nice", *ddsq, "flower", "--address", "127.0.0.1", "--port"]
        self.tend()

    def tend(self) -> None:
        """Start each wanted service that nobody runs.

        One that cannot start at all raises QueueError. One that has worked is started again for as long as it
        takes, since the trouble may pass, as a full disk does.
        """
        for name in self._services:
            child, started = self._children.get(name, (None, 0))
            age = time.monotonic() - started
            if child and child.poll() is None:
                if age > PROVEN_AFTER_SEC:
                    self._proven.add(name)
                continue
            if child and age < RESTART_SEC:
                continue
            if child:
                self._bury(name)
            with suppress(*[OSError] * (name in self._proven)):
                if lock := try_lock(self.folder / f"{name}.lock"):
                    with lock:
                        self._start(name, lock.fileno())

    def stop(self) -> None:
        """The workers first, so that they can clear the endpoints and tell the ledger."""
        redis = [self._children.pop("redis")] if "redis" in self._children else []
        for group in (list(self._children.values()), redis):
            deadline = time.monotonic() + STOP_TIMEOUT_SEC
            for child, _ in group:
                child.terminate()
            for child, _ in group:
                with suppress(subprocess.TimeoutExpired):
                    child.wait(max(0, deadline - time.monotonic()))
                _kill_group(child)
        self._children.clear()

    def _bury(self, name: str) -> None:
        child, _ = self._children.pop(name)
        _kill_group(child)
        self._false_starts[name] += child.returncode > 0 and name not in self._proven
        if self._false_starts[name] >= MOST_FALSE_STARTS:
            log = self.folder / f"{name}.log"
            last_words = log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise QueueError(f"{name} keeps failing to start: {last_words} (see {log})")

    def _start(self, name: str, lock: int) -> None:
        command, environment = self._services[name], dict(os.environ)
        if name == "redis":
            saved = self._choose_port(name, 0, password=secrets.token_hex(24))
            write_whole(self.folder / "redis.conf", _REDIS_SETTINGS.format(**saved).encode(), mode=0o600)
        else:
            environment["DDSQ_REDIS_URL"] = self.ledger.url
        if name == "flower":
            command = [*command, str(self._choose_port(name, FLOWER_PORT)["port"])]
        with (self.folder / f"{name}.log").open("ab") as log:
            child = subprocess.Popen(
                ["setpriv", "--pdeathsig", "TERM", *command],  # it ends even if this process is killed
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                cwd=self.folder if name == "redis" else None,
                pass_fds=[lock],
                process_group=0,
            )
        self._children[name] = child, time.monotonic()

    def _choose_port(self, name: str, usual: int, **first_time: str) -> dict[str, object]:
        """The last one if it is still free, since running workers and open browsers know it."""
        earlier = self._saved(name)
        saved = {"format": 1, **first_time, **earlier, "port": free_port(earlier.get("port", usual))}
        if saved != earlier:
            write_whole(self.folder / f"{name}.json", json.dumps(saved).encode(), mode=0o600)
        return saved

    def _saved(self, name: str) -> dict[str, Any]:
        path = self.folder / f"{name}.json"
        return dict(json.loads(path.read_bytes())) if path.exists() else {}


def _kill_group(child: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    child.wait()
