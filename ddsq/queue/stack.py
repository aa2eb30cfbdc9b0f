"""The local stack: the Redis, workers and Flower that ddsq starts for itself when it has no deployment.

Commands on one store share a stack. Whichever needs a service that is not running starts it.
"""

import fcntl
import json
import logging
import os
import re
import secrets
import shutil
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, TextIO

from ddsq.errors import QueueError, StoreError
from ddsq.files import try_lock, write_whole
from ddsq.queue.ledger import Ledger
from ddsq.queue.ledger.workers import CPU_QUEUE, testbed_queue
from ddsq.queue.services import STOP_TIMEOUT_SEC, Service

START_TIMEOUT_SEC = 60
FLOWER_PORT = 5555
REDIS, FLOWER = "redis", "flower"
#: What Redis and Valkey say of an append-only log that they cannot load.
_DAMAGED_LOG = re.compile(
    r"Bad file format reading|Unknown command .* reading the append|Unexpected end of file reading|"
    r"reading the RDB (base file|preamble)|FATAL AOF MANIFEST|empty AOF manifest|append log file .* doesn't exist|"
    r"truncated file is not the last|RDB reading|REDIS BUG REPORT"
)
log = logging.getLogger(__name__)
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


def listening_socket(preferred_port: int = 0) -> socket.socket:
    """On loopback; on any port if the preferred one is taken."""
    try:
        return socket.create_server(("127.0.0.1", preferred_port))
    except OSError:
        return socket.create_server(("127.0.0.1", 0))


def free_port(preferred: int = 0) -> int:
    with listening_socket(preferred) as probe:
        return int(probe.getsockname()[1])


class Stack:
    def __init__(self, home: Path) -> None:
        self.folder = home / "stack"
        self._services: dict[str, Service] = {}
        self._commands: dict[str, list[str]] = {}
        self._ledger: Ledger | None = None

    @property
    def exists(self) -> bool:
        return (self.folder / "redis.json").exists()

    @property
    def ledger(self) -> Ledger:
        saved = self._saved(REDIS)
        url = f"redis://:{saved['password']}@127.0.0.1:{saved['port']}/0"
        if not self._ledger or self._ledger.url != url:
            self._ledger = Ledger(url)
        return self._ledger

    @property
    def flower_url(self) -> str | None:
        """It is this stack's, and takes connections as soon as `start_workers` returns."""
        port = self._saved(FLOWER).get("port")
        return f"http://127.0.0.1:{port}/campaigns" if port and FLOWER in self._commands else None

    def use(self, *names: str) -> None:
        """Keep these services from ending until `stop`, whoever starts them."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            for name in names:
                if name not in self._services:
                    self._services[name] = Service(self.folder, name)
        except OSError as error:
            raise StoreError(
                f"cannot write to the store {self.folder.parent}: {error.strerror}; the queue keeps its state "
                "there, so set DDSQ_DATA to a folder that you can write to"
            ) from None

    def start_redis(self) -> None:
        self._commands[REDIS] = [redis_server(), "redis.conf"]
        self.use(REDIS)
        deadline = time.monotonic() + START_TIMEOUT_SEC
        while True:
            self.tend()
            with suppress(QueueError, KeyError), self.ledger.reachable() as redis:
                redis.ping()
                return
            if time.monotonic() > deadline:
                raise QueueError(f"Redis did not start; see {self.folder / 'redis.log'}")
            time.sleep(0.02)

    def start_workers(self, testbed: str, testbed_file: str) -> None:
        ddsq = [sys.executable, "-m", "ddsq"]
        processes = str(min(4, len(os.sched_getaffinity(0))))
        self._commands[testbed_queue(testbed)] = [*ddsq, "worker", "testbed", testbed_file]
        self._commands[CPU_QUEUE] = ["nice", *ddsq, "worker", "cpu", "--adopt", "--processes", processes]
        self._commands[FLOWER] = ["nice", *ddsq, "flower", "--socket"]
        self.use(*self._commands)
        self.tend()

    def tend(self) -> None:
        """Start each wanted service that nobody runs. One that cannot start at all raises QueueError."""
        for name in self._commands:
            service = self._services[name]
            try:
                if service.may_need_starting():
                    self._start_unless_running(service)
            except OSError:
                if not service.proven:
                    raise

    def stop(self) -> None:
        """Those that no other command uses: the workers first, so that they can still tell the ledger."""
        redis = [self._services.pop(REDIS)] if REDIS in self._services else []
        for group in (self._services.values(), redis):
            deadline = time.monotonic() + STOP_TIMEOUT_SEC
            for service in group:
                service.leave()
            for service in group:
                service.await_end(deadline)
        self._services.clear()
        self._commands.clear()

    def _start_unless_running(self, service: Service) -> None:
        with (self.folder / "starting.lock").open("a") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)  # so that whoever finds a service running also finds its port
            if lock := try_lock(service.lock_path):
                with lock:
                    self._start(service, lock)

    def _start(self, service: Service, lock: TextIO) -> None:
        command, saved = self._commands[service.name], self._saved(service.name)
        if service.name == REDIS:
            self._set_aside_damaged_log(service)
            saved = {"password": secrets.token_hex(24), **saved, "port": free_port(saved.get("port", 0))}
            self._save(REDIS, saved)
            write_whole(self.folder / "redis.conf", _REDIS_SETTINGS.format(**saved).encode(), mode=0o600)
            service.start(lock, command, os.environ, self.folder)
            return
        environment = {**os.environ, "DDSQ_REDIS_URL": self.ledger.url}
        if service.name == FLOWER:
            with listening_socket(saved.get("port", FLOWER_PORT)) as listener:
                self._save(FLOWER, {"port": listener.getsockname()[1]})
                descriptor = listener.fileno()
                service.start(lock, [*command, str(descriptor)], environment, descriptors=[descriptor])
        else:
            service.start(lock, command, environment)

    def _set_aside_damaged_log(self, redis: Service) -> None:
        damaged, said = self.folder / "appendonlydir", redis.last_output()
        if damaged.exists() and _DAMAGED_LOG.search(said) and "Ready to accept" not in said:
            kept = damaged.rename(self.folder / f"damaged-{time.time_ns():x}")
            log.warning("Redis's log was damaged and is now %s; the queue is rebuilt from the store", kept)

    def _save(self, name: str, settings: dict[str, Any]) -> None:
        """A service keeps its port if it can, since running workers and open browsers know it."""
        if (settings := {**settings, "format": 1}) != self._saved(name):
            write_whole(self.folder / f"{name}.json", json.dumps(settings).encode(), mode=0o600)

    def _saved(self, name: str) -> dict[str, Any]:
        """Nothing, if the file is missing or damaged: the next start writes another."""
        try:
            saved = json.loads((self.folder / f"{name}.json").read_bytes())
            whole = saved["port"] in range(1, 65536) and re.fullmatch(r"\w*", saved.get("password", ""))
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return {}
        return dict(saved) if whole else {}
