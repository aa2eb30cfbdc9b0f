"""Which store a deployment's results go to, and reaching it from a machine that only has Redis."""

import json
import uuid
from typing import Any

from ddsq.errors import QueueError, StoreError
from ddsq.queue.ledger import CPU_QUEUE, LEASE_SEC, PREFIX, Ledger
from ddsq.store.store import Store

IDENTITY, REQUESTS = f"{PREFIX}store", f"{PREFIX}store:requests"
ANSWER_TIMEOUT_SEC = 60
#: Only results, models and records are served. These hold passwords, hosts and shell commands.
PRIVATE_FOLDERS = {"stack", "spool", "testbeds", "campaigns"}


def register_store(ledger: Ledger, store: Store, adopt: bool = False) -> str:
    """The store's identity, which becomes the deployment's if it has none or is told to `adopt` it."""
    with ledger.reachable() as redis:
        with redis.lock(f"{IDENTITY}:lock", timeout=LEASE_SEC, raise_on_release_error=False):
            identity = store.identity() or store.create_identity()  # workers often start together
        redis.set(IDENTITY, identity, nx=not adopt)
    check_store(ledger, store)
    return identity


def check_store(ledger: Ledger, store: Store) -> None:
    """Raises StoreError unless it is the deployment's: results would be split between the two."""
    identity = store.identity()
    if not identity or registered_identity(ledger) not in (None, identity):
        raise StoreError(
            f"this deployment keeps its results in another store than {store.location}; set DDSQ_DATA to "
            "the one that its other CPU workers use, or pass --adopt to move to this one"
        )


def restore_identity(ledger: Ledger, identity: str) -> None:
    """Should Redis have been wiped."""
    with ledger.reachable() as redis:
        redis.set(IDENTITY, identity, nx=True)


def registered_identity(ledger: Ledger) -> str | None:
    with ledger.reachable() as redis:
        identity = redis.get(IDENTITY)
    return identity.decode() if identity else None


def deployment_store(ledger: Ledger, own: Store) -> Store:
    """`own` if it is the deployment's store, or none is known yet; else that store through its CPU workers."""
    identity = registered_identity(ledger)
    return own if identity in (None, own.identity()) else RelayedStore(ledger)


class RelayedStore(Store):
    """Each call is a request in Redis that some CPU worker answers."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.location = f"the store of {ledger.address}"

    def read(self, path: str) -> bytes:
        return self._ask("read", path)

    def write(self, path: str, content: bytes) -> None:
        self._ask("write", path, content)

    def names(self, folder: str) -> list[str]:
        return list(json.loads(self._ask("names", folder)))

    def delete(self, path: str) -> None:
        self._ask("delete", path)

    def _ask(self, verb: str, path: str, content: bytes = b"") -> bytes:
        key = f"{REQUESTS}:{uuid.uuid4().hex}"
        request = _pack({"verb": verb, "path": path}, content)
        with self.ledger.reachable() as redis:
            redis.pipeline().set(key, request, ex=ANSWER_TIMEOUT_SEC).rpush(REQUESTS, key).execute()
            for second in range(1, ANSWER_TIMEOUT_SEC):
                if answer := redis.blpop(f"{key}:answer", timeout=1):
                    break
                if not self.ledger("workers", queue=CPU_QUEUE):
                    break
                if second % 5 == 0:  # its worker may have died, and every request is safe to repeat
                    redis.rpush(REQUESTS, key)
            redis.delete(key)
        if not answer:
            raise QueueError(f"no CPU worker answers for {self.location}; start one, or set DDSQ_DATA")
        header, body = _unpack(answer[1])
        if header.get("missing"):
            raise FileNotFoundError(path)
        if "error" in header:
            raise StoreError(header["error"])
        return body


def answer_request(ledger: Ledger, store: Store) -> None:
    """Wait a moment for one request, and answer it."""
    with ledger.reachable() as redis:
        popped = redis.blpop(REQUESTS, timeout=0.5)
        request = popped and redis.get(popped[1])
        if not request:
            return
        header, content = _unpack(request)
        try:
            answer = _pack({}, _perform(store, header["verb"], header["path"], content))
        except FileNotFoundError:
            answer = _pack({"missing": True})
        except StoreError as error:
            answer = _pack({"error": str(error)})
        key = popped[1] + b":answer"
        redis.pipeline().rpush(key, answer).expire(key, ANSWER_TIMEOUT_SEC).execute()


def _perform(store: Store, verb: str, path: str, content: bytes) -> bytes:
    top = path.split("/")[0]
    if top in PRIVATE_FOLDERS or top.startswith("."):
        raise StoreError(f"{path} is private to the server")
    if verb == "read":
        return store.read(path)
    if verb == "names":
        return json.dumps(store.names(path)).encode()
    if verb == "write":
        store.write(path, content)
    elif verb == "delete":
        store.delete(path)
    return b""


def _pack(header: dict[str, Any], body: bytes = b"") -> bytes:
    return json.dumps(header).encode() + b"\n" + body


def _unpack(message: bytes) -> tuple[dict[str, Any], bytes]:
    header, _, body = message.partition(b"\n")
    return json.loads(header), body
