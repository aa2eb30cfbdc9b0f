"""The ledger: all job state, in Redis, changed only by the atomic operations under `lua/`."""

import json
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
from redis.backoff import NoBackoff
from redis.retry import Retry

from ddsq.errors import QueueError

PREFIX = "ddsq:1:"
#: How long a silent worker keeps its claim. It must be the same throughout a deployment.
LEASE_SEC = float(os.environ.get("DDSQ_LEASE_SEC") or 15)
RENEWAL_SEC = LEASE_SEC / 5
SOCKET_TIMEOUT_SEC = 10
CPU_QUEUE = "cpu"
_DISPATCH = "return cjson.encode(ops[ARGV[1]](cjson.decode(ARGV[2])) or false)"
log = logging.getLogger(__name__)


class RedisAwayError(QueueError):
    """Redis cannot be used just now. Workers and waiting commands try again."""


def deployment_url() -> str | None:
    """A certificate's path may start with `~/`, so that one URL serves every user."""
    return os.environ.get("DDSQ_REDIS_URL", "").replace("=~/", f"={quote(str(Path.home()))}/") or None


def testbed_queue(testbed: str) -> str:
    return f"testbed.{testbed}"


class Ledger:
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
                socket_connect_timeout=3,
                socket_keepalive=True,
                retry=Retry(NoBackoff(), 0),
            )
        except ValueError:
            raise QueueError(
                "DDSQ_REDIS_URL must look like redis://:PASSWORD@HOST:6379/0, or rediss:// for TLS, "
                "with any of / ? # @ in the password percent-encoded"
            ) from None
        folder = resources.files("ddsq.queue") / "lua"
        sources = [
            (folder / f"{part}.lua").read_text("utf-8") for part in ("common", "campaigns", "runs", "jobs")
        ]
        self._script = self.redis.register_script("\n".join([*sources, _DISPATCH]))

    def __reduce__(self) -> tuple[Any, ...]:
        return Ledger, (self.url,)

    def __call__(self, operation: str, blob: bytes = b"", /, **arguments: Any) -> Any:
        """Run one operation. Nothing comes back as False, and an empty list as an empty dict."""
        given = {key: value for key, value in arguments.items() if value is not None}
        with self.reachable():
            return json.loads(self._script(args=[operation, json.dumps({"lease": LEASE_SEC, **given}), blob]))

    def await_redis(self) -> None:
        said = ""
        while True:
            try:
                with self.reachable() as client:
                    client.ping()
                    return
            except RedisAwayError as error:
                if str(error) != said:
                    log.warning("%s; waiting for it", said := str(error))
                time.sleep(0.2)

    @contextmanager
    def reachable(self) -> Iterator[Any]:
        """The client, for what needs no script."""
        try:
            yield self.redis
        except redis.AuthenticationError:
            raise RedisAwayError(f"Redis at {self.address} refuses the password in DDSQ_REDIS_URL") from None
        except redis.RedisError as error:
            raise RedisAwayError(f"cannot use Redis at {self.address}: {error}") from None
