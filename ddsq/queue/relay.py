"""Reaching a deployment's store from a machine that only has Redis.

A CPU worker answers each call. Files travel in chunks and by publish and subscribe, so that a slow link is no
obstacle, and Redis neither holds them nor writes them to its log.
"""

import json
import random
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ddsq.errors import QueueError, StoreError
from ddsq.queue.heartbeat import heartbeat
from ddsq.queue.ledger import Ledger
from ddsq.queue.ledger.connection import CHUNK_BYTES, PREFIX, RedisAwayError
from ddsq.queue.ledger.workers import CPU_QUEUE
from ddsq.store.store import Store

REQUESTS, ANSWERS = f"{PREFIX}relay:requests:", f"{PREFIX}relay:answers:"
ANSWER_TIMEOUT_SEC = 30
MOST_TRIES = 3
#: Only results, models and records are served. These hold passwords, hosts and shell commands.
PRIVATE_FOLDERS = {"stack", "spool", "testbeds", "campaigns"}


class _NoAnswerError(Exception):
    """The worker has gone. Every call is safe to repeat with another."""


class RelayedStore(Store):
    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.location = f"the store of {ledger.address}"
        self._threads = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return RelayedStore, (self.ledger,)

    def read(self, path: str) -> bytes:
        return self._call("read", path)

    def write(self, path: str, content: bytes) -> None:
        self._call("write", path, content)

    def names(self, folder: str) -> list[str]:
        return list(json.loads(self._call("names", folder)))

    def delete(self, path: str) -> None:
        self._call("delete", path)

    def _call(self, verb: str, path: str, content: bytes = b"") -> bytes:
        for tries in range(MOST_TRIES):
            time.sleep(tries)
            try:
                if not hasattr(self._threads, "client"):
                    self._threads.client = _Client(self.ledger)
                return bytes(self._threads.client.call(verb, path, content))
            except (_NoAnswerError, RedisAwayError):
                vars(self._threads).clear()
                if not self.ledger.workers.count(CPU_QUEUE):
                    break
        raise QueueError(f"no CPU worker answers for {self.location}; start one, or set DDSQ_DATA")


class _Client:
    """One thread's conversation with one worker."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.name = ledger, uuid.uuid4().hex
        with ledger.reachable() as redis:
            workers = redis.pubsub_channels(f"{REQUESTS}*")
            if not workers:
                raise _NoAnswerError
            self.worker, self.answers = random.choice(workers), redis.pubsub()
            self.answers.subscribe(ANSWERS + self.name)
            self.answers.get_message(timeout=ANSWER_TIMEOUT_SEC)  # that it is subscribed

    def call(self, verb: str, path: str, content: bytes) -> bytes:
        """Send all but the last chunk of `content` ahead, make the call, and fetch the rest of its result."""
        starts = range(0, max(1, len(content)), CHUNK_BYTES)
        for start in starts[:-1]:
            self._ask({"verb": "put", "start": start}, content[start : start + CHUNK_BYTES])
        header, chunk = self._ask({"verb": verb, "path": path, "start": starts[-1]}, content[starts[-1] :])
        if header.get("missing"):
            raise FileNotFoundError(path)
        if "error" in header:
            raise StoreError(header["error"])
        rest = range(CHUNK_BYTES, header["size"], CHUNK_BYTES)
        return b"".join([chunk, *(self._ask({"verb": "get", "start": start})[1] for start in rest)])

    def _ask(self, header: dict[str, Any], body: bytes = b"") -> tuple[dict[str, Any], bytes]:
        number = uuid.uuid4().hex
        deadline = time.monotonic() + ANSWER_TIMEOUT_SEC
        with self.ledger.reachable() as redis:
            listening = redis.publish(
                self.worker, _pack({**header, "client": self.name, "number": number}, body)
            )
            while listening and time.monotonic() < deadline:
                if message := self.answers.get_message(timeout=2):
                    answer, chunk = _unpack(message["data"])
                    if answer.get("forgotten"):
                        break
                    if answer["number"] == number:
                        return answer, chunk
                else:
                    listening = redis.pubsub_numsub(self.worker)[0][1]
        raise _NoAnswerError


class _Server:
    def __init__(self, ledger: Ledger, store: Store) -> None:
        self.ledger, self.store = ledger, store
        self.requests = ledger.redis.pubsub(ignore_subscribe_messages=True)
        #: By client: when it was last heard of, and the file that it is sending or fetching.
        self.transfers: dict[str, tuple[float, bytearray]] = {}

    def answer_one(self) -> None:
        """Wait a moment for one request, and answer it."""
        with self.ledger.reachable() as redis:
            if not self.requests.subscribed:
                self.requests.subscribe(REQUESTS + uuid.uuid4().hex)
            if message := self.requests.get_message(timeout=0.25):
                header, body = _unpack(message["data"])
                answer, chunk = self._answer(header, body)
                redis.publish(
                    ANSWERS + header["client"], _pack({**answer, "number": header["number"]}, chunk)
                )
        oldest = time.monotonic() - 2 * ANSWER_TIMEOUT_SEC
        self.transfers = {client: each for client, each in self.transfers.items() if each[0] > oldest}

    def _answer(self, header: dict[str, Any], body: bytes) -> tuple[dict[str, Any], bytes]:
        verb, start = header["verb"], header["start"]
        _, held = self.transfers.pop(header["client"], (0, bytearray()))
        if len(held) < start:
            return {"forgotten": True}, b""
        if verb != "get":
            held[start:] = body
        if verb not in ("put", "get"):
            try:
                held, start = bytearray(_perform(self.store, verb, header["path"], bytes(held))), 0
            except FileNotFoundError:
                return {"missing": True}, b""
            except StoreError as error:
                return {"error": str(error)}, b""
        if verb == "put" or start + CHUNK_BYTES < len(held):
            self.transfers[header["client"]] = time.monotonic(), held
        return {"size": len(held)}, b"" if verb == "put" else bytes(held[start : start + CHUNK_BYTES])


@contextmanager
def relaying(ledger: Ledger, store: Store) -> Iterator[None]:
    """Answer the calls of every `RelayedStore` until the block ends."""
    server = _Server(ledger, store)
    with server.requests, heartbeat(server.answer_one, 0):
        yield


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
