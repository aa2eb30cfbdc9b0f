"""Where Flower listens. Beyond loopback it needs a login, and speaks TLS so that the login stays secret."""

import base64
import ipaddress
import os
import socket
import ssl
import tempfile
from typing import NamedTuple

from tornado.netutil import bind_sockets

from ddsq.errors import QueueError
from ddsq.queue.stack import FLOWER_PORT, listening_socket


class Listener(NamedTuple):
    sockets: list[socket.socket]
    address: str
    login: str  #: `user:password`, or empty
    tls: ssl.SSLContext | None

    @property
    def port(self) -> int:
        return int(self.sockets[0].getsockname()[1])

    @property
    def url(self) -> str:
        return f"{'https' if self.tls else 'http'}://{self.address}:{self.port}"


def open_listener(address: str, port: int | None, descriptor: int | None, any_port: bool) -> Listener:
    """On the socket that a `descriptor` holds open, or a new one. With `any_port`, the default port may be taken.

    `DDSQ_FLOWER_LOGIN` holds `user:password`. Raises QueueError.
    """
    login, published = os.environ.get("DDSQ_FLOWER_LOGIN", ""), not _is_loopback(address)
    if (login or published) and not all(login.partition(":")):
        raise QueueError(
            f"Flower needs a login to listen on {address!r}: set DDSQ_FLOWER_LOGIN to user:password"
        )
    tls = _tls_context(address) if published else None
    try:
        if descriptor is not None:
            sockets = [socket.socket(fileno=descriptor)]
        elif any_port and not port and address == "127.0.0.1":
            sockets = [listening_socket(FLOWER_PORT)]
        else:
            sockets = bind_sockets(port or FLOWER_PORT, address)
    except OSError as error:
        raise QueueError(
            f"Flower cannot listen on {address}:{port or FLOWER_PORT}: {error.strerror}"
        ) from None
    for each in sockets:
        each.setblocking(False)
    return Listener(sockets, address, login, tls)


def _is_loopback(address: str) -> bool:
    try:
        return ipaddress.ip_address(address).is_loopback
    except ValueError:
        return address == "localhost"


def _tls_context(address: str) -> ssl.SSLContext:
    """From the certificate and key that `make secrets` writes. They go by way of memory, never the disk."""
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        parts = [base64.b64decode(os.environ[name]) for name in ("DDSQ_TLS_CERTIFICATE", "DDSQ_TLS_KEY")]
        with tempfile.TemporaryFile(dir="/dev/shm", buffering=0) as chain:
            chain.write(b"\n".join(parts))
            context.load_cert_chain(f"/proc/self/fd/{chain.fileno()}")
    except (KeyError, ValueError, ssl.SSLError):
        raise QueueError(
            f"Flower needs a certificate to listen on {address!r}, or its login would cross the network in the "
            "clear: set DDSQ_TLS_CERTIFICATE and DDSQ_TLS_KEY to PEM files in base64, as `make secrets` does"
        ) from None
    return context
