"""Reaching Redis, and telling the trouble that may pass from the trouble that cannot."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import resources
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import redis
from pydantic_core import from_json, to_json
from redis.backoff import NoBackoff
from redis.retry import Retry

from ddsq.errors import QueueError

PREFIX = "ddsq:2:"  # as in common.lua
#: How long a silent worker keeps its claim. It must be the same throughout a deployment.
LEASE_SEC = float(os.environ.get("DDSQ_LEASE_SEC") or 15)
RENEWAL_SEC = LEASE_SEC / 5
SOCKET_TIMEOUT_SEC = 10
#: The most that one command carries of a file, so that none times out on a link of 100 kbit/s or more.
CHUNK_BYTES = 100_000
_SCRIPTS = ("common", "workers", "campaigns", "plans", "progress", "leases", "runs", "jobs")
_DISPATCH = "return cjson.encode(ops[ARGV[1]](cjson.decode(ARGV[2])) or false)"
#: Redis is up, but its disk or memory is full, or it is still starting, occupied or a replica.
_PASSING_REFUSALS = ("MISCONF", "OOM", "maxmemory", "BUSY", "LOADING", "read only", "MASTERDOWN")
log = logging.getLogger(__name__)


class RedisAwayError(QueueError):
    """Redis cannot be used just now. Workers and waiting commands try again."""


def deployment_url() -> str | None:
    """A certificate's path may start with `~/`, so that one URL serves every user."""
    return os.environ.get("DDSQ_REDIS_URL", "").replace("=~/", f"={quote(str(Path.home()))}/") or None


class Connection:
    """Safe to share between threads, and to use after a fork. No error repeats the URL's password."""

    def __init__(self, url: str) -> None:
        self.url = url
        try:
            parts = urlsplit(url)
            if (
                parts.scheme not in ("redis", "rediss")
                or not parts.hostname
                or "@" in parts.path + parts.fragment
            ):
                raise ValueError
            self.address = f"{parts.hostname}:{parts.port or 6379}"
            self.redis: Any = redis.Redis.from_url(
                url,
                socket_timeout=SOCKET_TIMEOUT_SEC,
                socket_connect_timeout=5,
                socket_keepalive=True,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError:
            raise QueueError(
                "DDSQ_REDIS_URL must look like redis://:PASSWORD@HOST:6379/0, or rediss:// for TLS, "
                "with any of / ? # @ in the password percent-encoded"
            ) from None
        sources = [(resources.files(__package__) / f"{part}.lua").read_text("utf-8") for part in _SCRIPTS]
        self.script = self.redis.register_script("\n".join([*sources, _DISPATCH]))

    def await_redis(self) -> None:
        """Return once Redis answers, saying in the log why it does not."""
        said = ""
        while True:
            try:
                with self.reachable() as client:
                    client.ping()
                    return
            except RedisAwayError as error:
                if str(error) != said:
                    said = str(error)
                    log.warning("%s; waiting for it", said)
                time.sleep(0.2)

    @contextmanager
    def reachable(self) -> Iterator[Any]:
        """The client, with its errors turned into ours."""
        try:
            yield self.redis
        except redis.AuthenticationError:
            raise QueueError(f"Redis at {self.address} refuses the password in DDSQ_REDIS_URL") from None
        except redis.RedisError as error:
            raise self._explained(error) from None

    def _explained(self, error: redis.RedisError) -> QueueError:
        said = str(error)
        if "LATER_FORMAT" in said:
            return QueueError(
                f"a later version of ddsq has taken over the queue at {self.address}; upgrade ddsq on this "
                "machine. Nothing is lost meanwhile"
            )
        if "CERTIFICATE_VERIFY_FAILED" in said:
            return QueueError(f"cannot trust Redis at {self.address}; check ssl_ca_certs in the URL: {said}")
        if isinstance(error, redis.ResponseError) and not any(word in said for word in _PASSING_REFUSALS):
            return QueueError(f"Redis at {self.address} refused an operation of the ledger: {said}")
        return RedisAwayError(f"cannot use Redis at {self.address}: {said}")


class Operations:
    """Some of the script's operations."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def _run(self, operation: str, blob: bytes = b"", /, **arguments: Any) -> Any:
        """Lua gives False for nothing, and an empty dict for an empty list."""
        given = {key: value for key, value in arguments.items() if value is not None}
        with self._connection.reachable():
            reply = self._connection.script(args=[operation, to_json({"lease": LEASE_SEC, **given}), blob])
        return from_json(reply)
