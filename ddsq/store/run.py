"""A finished run as it travels from the testbed to the store: one zip of raw output and its manifest.

Importing this needs no pandas.
"""

import io
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ddsq.spec.declarations import Declarations
from ddsq.spec.link import Shaping
from ddsq.spec.parameters import Value
from ddsq.spec.tests import Test
from ddsq.store.checks import ZIP_ERRORS, DamagedFileError, checked_format
from ddsq.store.upgrades import upgraded_run

MANIFEST = "run.json"


class Run(BaseModel):
    """One attempt at a test."""

    format: Literal[2] = 2
    campaign: str
    test: str  #: `Test.id`; also the `result_id` of the run's row
    configuration: dict[str, Value]  #: with a value for every parameter
    duration_sec: int
    latency_count: int
    declarations: Declarations  #: of this workload in this campaign
    reader: str  #: the workload, for `registry.reader`, that understands the output
    attempt: int
    testbed: str
    workload: str
    workload_version: str = ""
    started_at: str  #: ISO 8601, UTC
    seconds: float  #: testbed time, reboot included
    environment: dict[str, dict[str, str]] = {}  #: by endpoint
    failure: str | None = None  #: why the run was not accepted
    distrust: str | None = None  #: why no model may learn from it, whatever its output says

    @property
    def shaping(self) -> str:
        return Shaping.of(self.configuration).label

    def as_test(self) -> Test:
        name, _, repeat = self.test.rpartition(".")
        return Test(name, self.configuration, self.duration_sec, self.latency_count, int(repeat))

    def as_record(self) -> dict[str, object]:
        """For JSON; the inverse of `run_from_record`."""
        return {"format": self.format, **self.model_dump(mode="json", exclude_defaults=True)}


def run_from_record(record: dict[str, object], where: str) -> Run:
    """Raises DamagedFileError or LaterFormatError."""
    try:
        if checked_format(record["format"], where) == 1:
            record = upgraded_run(record)
        return Run.model_validate(record)
    except (ValueError, KeyError, TypeError, AttributeError):
        raise DamagedFileError(where) from None


def pack_run(run: Run, folder: Path, target: Path) -> None:
    """Write the manifest and every file under `folder` to the zip `target`, holding none of them in memory."""
    with zipfile.ZipFile(
        target, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
    ) as archive:
        archive.writestr(MANIFEST, json.dumps(run.as_record()))
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder).as_posix()
            if path.is_file() and not path.is_symlink() and name != MANIFEST:
                archive.write(path, name)


def without_output(run: Run) -> bytes:
    """A packed run of the manifest alone."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr(MANIFEST, json.dumps(run.as_record()))
    return packed.getvalue()


def read_manifest(packed: Path | bytes, where: str = "the packed run") -> Run:
    """Raises DamagedFileError or LaterFormatError."""
    with _opened(packed, where) as archive:
        return run_from_record(json.loads(archive.read(MANIFEST)), where)


def unpack_run(packed: bytes, where: str = "the packed run") -> tuple[Run, dict[str, bytes]]:
    """The manifest and the other files. Raises DamagedFileError or LaterFormatError."""
    with _opened(packed, where) as archive:
        files = {member.filename: archive.read(member) for member in archive.infolist()}
        # Each file has a checksum but their list has none, and damage to it can hide some. The zip ends with a count.
        if len(files) != int.from_bytes(packed[-12:-10], "little"):
            raise DamagedFileError(where)
        return run_from_record(json.loads(files.pop(MANIFEST)), where), files


@contextmanager
def _opened(packed: Path | bytes, where: str) -> Iterator[zipfile.ZipFile]:
    with io.BytesIO(packed) if isinstance(packed, bytes) else packed.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive
        except ZIP_ERRORS:
            raise DamagedFileError(where) from None
