"""A finished run as it travels from the testbed to the store: one zip of raw output and its manifest."""

import io
import zipfile
from collections.abc import Mapping
from typing import Literal

from pydantic import BaseModel

MANIFEST = "run.json"


class Run(BaseModel):
    """One attempt at a test."""

    format: Literal[1] = 1
    campaign: str
    test: str  #: `Test.id`; also the `result_id` of the run's row
    attempt: int
    testbed: str
    workload: str
    workload_version: str = ""
    shaping: str  #: `Shaping.label`
    started_at: str  #: ISO 8601, UTC
    seconds: float  #: testbed time, reboot included
    environment: dict[str, dict[str, str]] = {}  #: by endpoint
    failure: str | None = None  #: why the run was not accepted


def pack_run(run: Run, files: Mapping[str, bytes]) -> bytes:
    """`files` are `pub_0.csv` and `sub_<j>.csv` in Perftest's format, and each participant's `.log`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(MANIFEST, run.model_dump_json(indent=1))
        for name, content in sorted(files.items()):
            archive.writestr(name, content)
    return buffer.getvalue()


def unpack_run(packed: bytes) -> tuple[Run, dict[str, bytes]]:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    return Run.model_validate_json(files.pop(MANIFEST)), files
