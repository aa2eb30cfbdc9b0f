"""Finished runs on the testbed worker's own disk, kept until the store has them."""

import logging
import os
import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ddsq.queue.ledger import Ledger
from ddsq.queue.ledger.runs import DeliveryStep, RunKey
from ddsq.spec.declarations import Configuration
from ddsq.spec.link import Shaping
from ddsq.spec.standard import WORKLOAD
from ddsq.store.checks import DamagedFileError, LaterFormatError
from ddsq.store.run import Run, read_manifest

_RUN_FILE = re.compile(r"([^@]+)@([^@]+)@(\w+)(\.retried)?\.zip")
_WORK_PREFIX = ".work-"
_LATEST = 3
log = logging.getLogger(__name__)


class Spool:
    """It removes only files and folders with names of its own making."""

    def __init__(self, folder: Path, ledger: Ledger) -> None:
        self.folder, self.ledger = folder, ledger
        self._passed_over: set[RunKey] = set()

    def work_folder(self, token: str) -> Path:
        """A new, empty one for a run's output. Call it under the lease: it clears away those of killed runs."""
        for left_over in self.folder.glob(f"{_WORK_PREFIX}*"):
            shutil.rmtree(left_over, ignore_errors=True)
        folder = self.folder / f"{_WORK_PREFIX}{token}"
        folder.mkdir(parents=True)
        return folder

    def add(self, key: RunKey, packed: Path) -> None:
        """Move in a packed run from the same disk. It survives a power cut once this returns."""
        _sync(packed)
        self.folder.mkdir(parents=True, exist_ok=True)
        packed.replace(self._path(key))
        _sync(self.folder)

    def keys(self) -> list[RunKey]:
        """Oldest first."""
        matches = (_RUN_FILE.fullmatch(path.name) for path in self.folder.glob("*.zip"))
        found = (RunKey(match[1], match[2], match[3], bool(match[4])) for match in matches if match)
        return sorted(found, key=lambda key: key.token)

    def deliver_all(self, stopping: Callable[[], bool] = lambda: False) -> None:
        """On a slow link this takes long, so no test waits for it."""
        unknown = set()
        for key in self.keys():
            if key.campaign not in unknown and not stopping():
                step = self.deliver(key, stopping)
                if step is DeliveryStep.FULL:
                    return
                if step is DeliveryStep.UNKNOWN:
                    unknown.add(key.campaign)

    def deliver(self, key: RunKey, stopping: Callable[[], bool] = lambda: False) -> DeliveryStep:
        """Take the run as far as it can go now, and return its next step."""
        step = self.offer(key)
        if step is not DeliveryStep.UPLOAD:
            return step
        with suppress(FileNotFoundError), self._path(key).open("rb") as packed:
            self.ledger.runs.upload(key, packed, stopping)
        return DeliveryStep.WAIT

    def offer_latest(self, test_id: str = "") -> None:
        """The last few runs, and any that may be of this test: its name can be an older one with a digest added."""
        keys = self.keys()
        for key in keys:
            if key in keys[-_LATEST:] or test_id.startswith(key.test.rpartition(".")[0]):
                self.offer(key)

    def offer(self, key: RunKey) -> DeliveryStep:
        """Tell the ledger of the run, which is quick whatever its size, and return its next step."""
        path = self._path(key)
        try:
            size = path.stat().st_size
            step = self.ledger.runs.next_step(key, size)
            if step is DeliveryStep.OFFER:
                self._offer(key, read_manifest(path, str(path)))
                step = self.ledger.runs.next_step(key, size)
        except FileNotFoundError:  # the worker's other process has just dropped it
            return DeliveryStep.DROP
        except DamagedFileError:
            path.rename(path.with_suffix(".damaged"))
            log.warning(
                "%s is damaged and was set aside; submit %s again to repeat the test", path, key.campaign
            )
            return DeliveryStep.DROP
        except LaterFormatError as error:
            if key not in self._passed_over:
                self._passed_over.add(key)
                log.warning("%s; it is kept until then", error)
            return DeliveryStep.WAIT
        if step is DeliveryStep.DROP:
            path.unlink(missing_ok=True)
        return step

    def _offer(self, key: RunKey, run: Run) -> None:
        """The campaign may have been edited since, so that the run's id now stands for another test."""
        queued = self.ledger.leases.queued_test(key.campaign, key.test)
        if queued and not _is_run_of(run, queued.test.configuration):
            log.warning("a run of %s is dropped: %s now asks for other conditions", key.test, key.campaign)
            self.ledger.runs.settle(key)
        else:
            self.ledger.runs.offer(key, run)

    def _path(self, key: RunKey) -> Path:
        ending = ".retried.zip" if key.retried else ".zip"
        return self.folder / f"{key.campaign}@{key.test}@{key.token}{ending}"


def _is_run_of(run: Run, configuration: Configuration) -> bool:
    """Within a campaign's ids, only the workload can differ, or the link of a run from ddsq 0.1."""
    return configuration.get(WORKLOAD.name) == run.workload and Shaping.of(configuration).label == run.shaping


def _sync(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def forget_spooled(home: Path, campaign: str) -> None:
    """Delete a campaign's undelivered runs from every spool in this folder."""
    for path in home.glob(f"spool/*/{campaign}@*.zip"):
        if _RUN_FILE.fullmatch(path.name):
            path.unlink(missing_ok=True)
