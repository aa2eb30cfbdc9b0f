"""Rows on their way into a dataset, and what became of each thing that was imported."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ddsq.spec.configuration import Test
from ddsq.store.columns import RESULT_COLUMNS
from ddsq.workloads.perftest.measurement import Measurement


class Status(StrEnum):
    TAKEN = "taken"
    IN_PART = "taken in part"
    RELABELLED = "relabelled"
    PRESENT = "already there"
    LEFT_OUT = "left out"


class Outcome(NamedTuple):
    place: str
    status: Status
    detail: str = ""


class Row(NamedTuple):
    description: dict[str, Any]  #: some of `schema.DESCRIPTION`
    results: np.ndarray  #: RESULT_COLUMNS
    outcome: Outcome


def measured_row(test: Test, found: Measurement, place: str = "", repeat: int = 1) -> Row:
    """Its id comes from the measurements and the folder's repeat number, not from where the files lie."""
    description = {
        "result_id": f"{test.name}~{found.digest}" + (f"-{repeat}" if repeat != 1 else ""),
        "test": test.name,
        **test.configuration._asdict(),
        "duration_sec": test.duration_sec,
        "latency_count": test.latency_count,
        "workload_version": found.version,
        "source": place,
        "untrusted": " ".join(found.untrusted),
    }
    status = Status.IN_PART if found.gaps else Status.TAKEN
    return Row(description, found.results, Outcome(place, status, "; ".join(found.gaps + found.remarks[:3])))


def frame_of(rows: Sequence[Row]) -> pd.DataFrame:
    results = pd.DataFrame(np.array([row.results for row in rows]), columns=RESULT_COLUMNS)
    return pd.concat([pd.DataFrame([row.description for row in rows]), results], axis=1)
