"""The queue as a command sees it: the one that `DDSQ_REDIS_URL` names, or the store's own."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ddsq.errors import InputError
from ddsq.queue.ledger import CPU_QUEUE, RENEWAL_SEC, Ledger, RedisAwayError, deployment_url
from ddsq.queue.shared_store import RelayedStore, deployment_store
from ddsq.queue.stack import Stack
from ddsq.queue.status import Status, read_status
from ddsq.store.store import Store, configured_store, local_folder
from ddsq.testbed.file import LOCAL, read_testbed

POLL_SEC = 0.2
log = logging.getLogger(__name__)


class Deployment:
    """Use it in a `with` block: whatever it starts ends there."""

    def __init__(self) -> None:
        self._own_store = configured_store()
        url = deployment_url()
        self._source: Ledger | Stack = Ledger(url) if url else Stack(local_folder(self._own_store))
        self.stack = None if isinstance(self._source, Ledger) else self._source

    def __enter__(self) -> "Deployment":
        if self.stack:
            try:
                self.stack.start_redis()
            except BaseException:
                self.stack.stop()
                raise
        return self

    def __exit__(self, *_: object) -> None:
        if self.stack:
            self.stack.stop()

    @property
    def is_empty(self) -> bool:
        """Known without starting anything: nothing was ever submitted in this store."""
        return bool(self.stack and not self.stack.exists)

    @property
    def ledger(self) -> Ledger:
        return self._source if isinstance(self._source, Ledger) else self._source.ledger

    @property
    def store(self) -> Store:
        """Where the results go, which on a laptop is not the local one."""
        return self._own_store if self.stack else deployment_store(self.ledger, self._own_store)

    @property
    def reachable_store(self) -> Store | None:
        """`store`, unless that needs a CPU worker and there is none, or is only a guess."""
        store = self.store
        if isinstance(store, RelayedStore):
            return store if self.ledger("workers", queue=CPU_QUEUE) else None
        return store if self.stack or os.environ.get("DDSQ_DATA") or store.identity() else None

    def find_testbed(self, name: str, given: Path | None = None, campaign_file: Path | None = None) -> str:
        """The file for the local stack's worker, checked. A deployment's workers have their own."""
        if not self.stack:
            return ""
        if name == LOCAL and not given:
            return LOCAL
        folders = [campaign_file.absolute().parent.parent] if campaign_file else []
        usual = [folder / "testbeds" / f"{name}.toml" for folder in (*folders, self.stack.folder.parent)]
        beside = [campaign_file.with_name(f"{name}.toml")] if campaign_file else []
        others = [path for path in (*usual, *beside, self._remembered(name)) if path != campaign_file]
        path = given or next((path for path in others if path.is_file()), None)
        if not path:
            raise InputError(f"there is no file for testbed {name}: write {usual[0]}, or pass --testbed FILE")
        if (found := read_testbed(path).name) != name:
            raise InputError(f"{path} describes testbed {found}, but the campaign asks for {name}")
        return str(path.resolve())

    def serve(self, testbed: str, testbed_file: str) -> None:
        """Without a deployment, start the workers and Flower."""
        if not self.stack:
            return
        if testbed != LOCAL:
            self._remembered(testbed).unlink(missing_ok=True)
            self._remembered(testbed).symlink_to(testbed_file)
        self.stack.start_workers(testbed, testbed_file)

    def ticks(self) -> Iterator[None]:
        """For ever, a few times a second, keeping the local stack alive."""
        while True:
            if self.stack:
                self.stack.tend()
            yield
            time.sleep(POLL_SEC)

    def follow(self, name: str, attend: bool = False) -> Iterator[Status]:
        """The campaign's status again and again, through outages of Redis. The caller decides when to stop."""
        attended_at, said = 0.0, ""
        for _ in self.ticks():
            try:
                status = read_status(self.ledger, name)
                if attend and self.stack and time.monotonic() > attended_at + RENEWAL_SEC:
                    self.ledger("attend", name=name)
                    attended_at = time.monotonic()
            except RedisAwayError as error:
                if not said:
                    log.warning("%s; waiting for it", said := str(error))
                continue
            said = ""
            yield status

    @contextmanager
    def attending(self, name: str) -> Iterator[Iterator[Status]]:
        """On the local stack a campaign runs only while a command follows it like this."""
        try:
            yield self.follow(name, attend=True)
        finally:
            if self.stack:
                with suppress(RedisAwayError):
                    self.ledger("attend", name=name, leaving=True)

    def _remembered(self, testbed: str) -> Path:
        return local_folder(self._own_store) / "stack" / f"{testbed}.toml"
