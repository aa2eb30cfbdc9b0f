"""Finished runs on the testbed worker's own disk, kept until the store has them."""

import logging
import zlib
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

from ddsq.files import write_whole
from ddsq.queue.ledger import Ledger
from ddsq.store.run import unpack_run

#: The most that runs may take up in Redis. Beyond it they wait here, and the testbed carries on.
BACKLOG_CAP_BYTES = 32_000_000
log = logging.getLogger(__name__)


class Parcel(NamedTuple):
    campaign: str
    test: str
    token: str


class Spool:
    def __init__(self, folder: Path, ledger: Ledger) -> None:
        self.folder, self.ledger = folder, ledger

    def save(self, parcel: Parcel, packed: bytes) -> None:
        write_whole(self._path(parcel), packed)

    def parcels(self, campaign: str = "*", test: str = "*") -> list[Parcel]:
        """Oldest first."""
        found = (Parcel(*path.stem.split("@")) for path in self.folder.glob(f"{campaign}@{test}@*.zip"))
        return sorted(found, key=lambda parcel: parcel.token)

    def deliver_all(self) -> None:
        unknown = set()
        for parcel in self.parcels():
            state = "unknown" if parcel.campaign in unknown else self.deliver(parcel)
            if state == "full":
                return
            if state == "unknown":  # Redis was wiped; the runs wait for the campaign to be submitted again
                unknown.add(parcel.campaign)

    def deliver(self, parcel: Parcel, packed: bytes | None = None) -> str:
        """Take the run as far as it can go now, and return its state; at `drop` it is no longer needed.

        `packed` stands in for the file when the disk would not take it.
        """
        path = self._path(parcel)
        try:
            size = len(packed) if packed else path.stat().st_size
            about = {**parcel._asdict(), "size": size, "backlog_cap": BACKLOG_CAP_BYTES}
            state: str = self.ledger("run_state", **about)
            if state in ("offer", "upload"):
                packed = packed or path.read_bytes()
                run, _ = unpack_run(packed)
                state = self.ledger("offer_run", **about, seconds=run.seconds, failure=run.failure)
                if state == "upload":
                    state = self.ledger("upload_run", packed, **about)
        except FileNotFoundError:  # the worker's other process has just dropped it
            return "drop"
        except (BadZipFile, zlib.error):
            path.rename(path.with_suffix(".damaged"))
            log.warning("%s is damaged; submit %s again to repeat the test", path, parcel.campaign)
            return "drop"
        if state == "drop":
            path.unlink(missing_ok=True)
        return state

    def _path(self, parcel: Parcel) -> Path:
        return self.folder / f"{'@'.join(parcel)}.zip"
