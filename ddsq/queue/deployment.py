"""The queue as a command sees it: the one that `DDSQ_REDIS_URL` names, or the store's own."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ddsq.campaign.campaign import LOCAL
from ddsq.errors import InputError, QueueError
from ddsq.queue.consent import require_consent, trust_testbed
from ddsq.queue.ledger import Ledger
from ddsq.queue.ledger.connection import LEASE_SEC, RENEWAL_SEC, RedisAwayError, deployment_url
from ddsq.queue.ledger.workers import CPU_QUEUE
from ddsq.queue.producer import reopen, reopen_all
from ddsq.queue.relay import RelayedStore
from ddsq.queue.shared_store import deployment_store
from ddsq.queue.stack import Stack
from ddsq.queue.status import Status, read_status
from ddsq.queue.upgrade import upgrade_ledger
from ddsq.spec.declarations import Declarations
from ddsq.store.records import campaign_names
from ddsq.store.store import Store, configured_store, local_folder

if TYPE_CHECKING:
    from ddsq.testbed.file import Testbed

POLL_SEC = 0.2
#: How long a command waits for a testbed's worker, which may only just have been started, to declare its workloads.
DECLARATION_WAIT_SEC = 5
log = logging.getLogger(__name__)


class Deployment:
    """Use it in a `with` block: whatever it starts ends there, unless another command still uses it."""

    def __init__(self) -> None:
        self._own_store = configured_store()
        url = deployment_url()
        self._source: Ledger | Stack = Ledger(url) if url else Stack(local_folder(self._own_store))
        self.stack = None if isinstance(self._source, Ledger) else self._source

    def __enter__(self) -> "Deployment":
        try:
            if self.stack:
                self.stack.start_redis()
            upgrade_ledger(self.ledger)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        if self.stack:
            self.stack.stop()

    @property
    def is_empty(self) -> bool:
        """Known without starting anything: nothing was ever submitted in this store."""
        return bool(self.stack and not self.stack.exists and not campaign_names(self._own_store))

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
            return store if self.ledger.workers.count(CPU_QUEUE) else None
        return store if self.stack or os.environ.get("DDSQ_DATA") or store.identity() else None

    def reopen_campaigns(self, name: str | None = None) -> None:
        """Without a deployment, put back in the ledger the one named, or all, if only the store knows them."""
        if self.stack and name:
            reopen(self.ledger, self._own_store, name)
        elif self.stack:
            reopen_all(self.ledger, self._own_store)

    def declared(
        self, testbed: str, given: Path | None = None, campaign_file: Path | None = None
    ) -> dict[str, Declarations]:
        """The workloads of a testbed: from its worker, or without a deployment from its file. Runs nothing."""
        if self.stack:
            workloads = _read_testbed(self._testbed_file(testbed, given, campaign_file)).workloads()
            return {name: workload.declarations for name, workload in workloads.items()}
        deadline = time.monotonic() + DECLARATION_WAIT_SEC
        while (declared := self.ledger.workers.declared(testbed)) is None:
            if time.monotonic() > deadline:
                raise QueueError(
                    f"the campaign's workload is not built in, and no worker of testbed {testbed} has said what "
                    "its file defines; check the name, or start or upgrade `ddsq worker testbed FILE` first"
                )
            time.sleep(POLL_SEC)
        return declared

    def reboots(self, testbed: str, given: Path | None, campaign_file: Path | None) -> bool | None:
        """Whether the testbed does so before each test. None if its file is not at hand."""
        if self.stack and testbed != LOCAL:
            with suppress(InputError):
                endpoints = _read_testbed(self._testbed_file(testbed, given, campaign_file)).endpoints
                return any(endpoint.reboot and not endpoint.is_local for endpoint in endpoints)
        return None

    def find_testbed(self, name: str, given: Path | None = None, campaign_file: Path | None = None) -> str:
        """The file for the local stack's worker, checked and agreed to. A deployment's workers have their own."""
        if not self.stack:
            return ""
        path = self._testbed_file(name, given, campaign_file)
        if isinstance(path, str):
            return path
        if given:
            trust_testbed(path)
        else:
            require_consent(path)
        return str(path.resolve())

    def _testbed_file(self, name: str, given: Path | None, campaign_file: Path | None) -> Path | str:
        if name == LOCAL and not given:
            return LOCAL
        folders = [campaign_file.absolute().parent.parent] if campaign_file else []
        usual = [folder / "testbeds" / f"{name}.toml" for folder in (*folders, local_folder(self._own_store))]
        beside = [campaign_file.with_name(f"{name}.toml")] if campaign_file else []
        others = [path for path in (*usual, *beside, self._remembered(name)) if path != campaign_file]
        path = given or next((path for path in others if path.is_file()), None)
        if not path:
            raise InputError(f"there is no file for testbed {name}: write {usual[0]}, or pass --testbed FILE")
        if (found := _read_testbed(path).name) != name:
            raise InputError(f"{path} describes testbed {found}, but the campaign asks for {name}")
        return LOCAL if name == LOCAL else path

    def serve(self, testbed: str, testbed_file: str) -> None:
        """Without a deployment, start the workers and Flower."""
        if not self.stack:
            return
        if testbed != LOCAL:
            remembered = self._remembered(testbed)
            if remembered.is_symlink():
                remembered.unlink()
            with suppress(FileExistsError):  # a file of the user's own, or another command was quicker
                remembered.symlink_to(testbed_file)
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
                if attend and self.stack and time.monotonic() > attended_at + RENEWAL_SEC:
                    self.reopen_campaigns(name)  # should Redis have come back empty
                    self.ledger.campaigns.attend(name, LEASE_SEC)
                    attended_at = time.monotonic()
                status = read_status(self.ledger, name)
            except RedisAwayError as error:
                if not said:
                    said = str(error)
                    log.warning("%s; waiting for it", said)
                attended_at = 0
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
                    self.ledger.campaigns.attend(name, -1)

    def _remembered(self, testbed: str) -> Path:
        return local_folder(self._own_store) / "stack" / f"{testbed}.toml"


def _read_testbed(path: Path | str) -> "Testbed":
    """Most commands need none, and start sooner without its module."""
    from ddsq.testbed.file import read_testbed

    return read_testbed(path)
