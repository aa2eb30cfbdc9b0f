"""A shell over one SSH connection, with deadlines that hold against a silent peer."""

import logging
import select
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import paramiko
from paramiko.hostkeys import HostKeyEntry

from ddsq.errors import TestbedError
from ddsq.spec.endpoint import EndpointSettings
from ddsq.testbed.errors import UnreachableError
from ddsq.testbed.file import Testbed
from ddsq.testbed.shell import CHUNK_BYTES, Sink
from ddsq.testbed.ssh_config import Route, find_route, host_key_lines

CONNECT_TIMEOUT_SEC = 3  # short, so that a host is found soon after it has booted
logging.getLogger("paramiko").setLevel(logging.CRITICAL)  # it logs a traceback for each booting host


class _RefuseUnknown(paramiko.MissingHostKeyPolicy):
    def __init__(self, message: str) -> None:
        self.message = message

    def missing_host_key(self, *_: Any) -> None:
        raise TestbedError(self.message)


class SshShell:
    def __init__(self, endpoint: EndpointSettings, testbed: Testbed) -> None:
        self._endpoint, self._testbed = endpoint, testbed
        self._client: paramiko.SSHClient | None = None
        self._socket: Any = None

    def run(self, script: str, timeout_sec: float, stdout: Sink, stderr: Sink) -> int:
        try:
            with self._deadline(self._testbed.ssh_timeout_sec):
                channel = self._transport().open_session(timeout=self._testbed.ssh_timeout_sec)
                channel.exec_command("sh")
                channel.sendall(script.encode())
                channel.shutdown_write()
            with channel:
                return self._read(channel, timeout_sec, stdout, stderr)
        except (OSError, EOFError, paramiko.SSHException) as error:
            self.close()
            cause = getattr(error, "strerror", None) or str(error) or "the connection broke"
            raise UnreachableError(f"{self._endpoint.name} does not answer over SSH: {cause}") from None

    def close(self) -> None:
        client, self._client = self._client, None
        with suppress(OSError, AttributeError):
            self._socket.shutdown(socket.SHUT_RDWR)  # frees a thread that is stuck on it
        for held in filter(None, (client, self._socket)):
            with suppress(OSError, EOFError):
                held.close()
        self._socket = None

    def _read(self, channel: paramiko.Channel, timeout_sec: float, stdout: Sink, stderr: Sink) -> int:
        """Both streams at once, since one left unread stalls the other."""
        while not channel.eof_received or channel.recv_ready() or channel.recv_stderr_ready():
            if not select.select([channel], [], [], timeout_sec)[0]:
                raise TimeoutError(f"silent for {timeout_sec:g} s")
            if channel.recv_ready():
                stdout(channel.recv(CHUNK_BYTES))
            elif channel.recv_stderr_ready():
                stderr(channel.recv_stderr(CHUNK_BYTES))
            elif channel.closed:
                break
        if not channel.status_event.wait(timeout_sec) or channel.exit_status < 0:
            raise EOFError
        return channel.exit_status

    @contextmanager
    def _deadline(self, timeout_sec: float) -> Iterator[None]:
        """paramiko's own waits ignore its timeouts; closing the connection ends them."""
        watchdog = threading.Timer(timeout_sec, self.close)
        watchdog.daemon = True
        watchdog.start()
        try:
            yield
        finally:
            watchdog.cancel()

    def _transport(self) -> paramiko.Transport:
        transport = self._client and self._client.get_transport()
        if not transport or not transport.is_active():
            self.close()
            transport = self._connect(find_route(self._endpoint, self._testbed)).get_transport()
        if not transport:
            raise EOFError
        return transport

    def _connect(self, route: Route) -> paramiko.SSHClient:
        name, client = self._endpoint.name, paramiko.SSHClient()
        for entry in filter(None, map(HostKeyEntry.from_line, host_key_lines(route))):
            client.get_host_keys().add(route.known_as, entry.key.get_name(), entry.key)
        accept = f"check its fingerprint and accept it once with `{route.login_command}`"
        client.set_missing_host_key_policy(_RefuseUnknown(f"{name}: its host key is unknown; {accept}"))
        if route.proxy:
            self._socket = paramiko.ProxyCommand(route.proxy)
        else:
            self._socket = socket.create_connection((route.host, route.port), CONNECT_TIMEOUT_SEC)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._client = client
        try:
            client.connect(
                route.known_as,
                username=route.user,
                key_filename=route.keys,
                sock=self._socket,
                look_for_keys=False,
            )
        except paramiko.BadHostKeyException:
            self.close()
            forget = f"ssh-keygen -R '{route.known_as}'"
            raise TestbedError(
                f"{name}: its host key has changed; if you know why, run `{forget}`, {accept}"
            ) from None
        except (paramiko.SSHException, ValueError):
            transport = client.get_transport()
            if not transport or not transport.is_active():
                raise EOFError from None
            self.close()
            raise TestbedError(
                f"{name}: no key lets {route.user} log in; run `ssh-copy-id -p {route.port} "
                f"{route.user}@{route.host}`, and load a key that has a passphrase into the agent"
            ) from None
        except TestbedError:
            self.close()
            raise
        return client
