"""Rows on their way into a dataset, and what became of each thing that was imported."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ddsq.spec.declarations import Declarations
from ddsq.workloads.base import Series

DID_NOT_WORK = "no result: the test did not work"
#: How the id of output that came without a test name starts.
NAMELESS = "test~"


class ImportStatus(StrEnum):
    TAKEN = "taken"
    IN_PART = "taken in part"
    FAILED = "did not work"
    RELABELLED = "relabelled"
    PRESENT = "already there"
    LEFT_OUT = "left out"


class ImportOutcome(NamedTuple):
    place: str
    status: ImportStatus
    detail: str = ""


class ImportOptions(NamedTuple):
    """What the user said besides the files. It is stored with them, as JSON."""

    duration_sec: int | None = None
    workload: str | None = None
    parameters: Sequence[str] = ()  #: columns of a table, as typed; see `column_words`
    metrics: Sequence[str] = ()
    declarations: Mapping[str, Any] | None = None  #: what those columns turned out to be


class Row(NamedTuple):
    description: dict[str, Any]  #: parameters, and some of `store.columns.DESCRIPTION`
    columns: tuple[str, ...]  #: of `results`
    results: np.ndarray
    outcome: ImportOutcome
    #: The id that the same output has if it is imported with a test name rather than without, or the reverse.
    other_id: str | None = None
    kept: Mapping[
        str, Any
    ] = {}  #: the part of `description` that is not from these files, but stored earlier

    def with_status(self, status: ImportStatus) -> "Row":
        return self._replace(outcome=ImportOutcome(self.outcome.place, status))


@dataclass
class UnitRows:
    """What the files of one folder, or one table, gave."""

    rows: list[Row] = field(default_factory=list)
    declarations: dict[str, Declarations] = field(default_factory=dict)  #: by workload
    left_out: list[ImportOutcome] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)  #: metrics that cannot be trusted
    notes: list[str] = field(default_factory=list)  #: such as the columns that were ignored
    series: dict[str, list[Series]] = field(default_factory=dict)  #: by place
    table_declarations: Declarations | None = None  #: of a table whose columns the user chose

    @property
    def frame(self) -> pd.DataFrame:
        places = pd.DataFrame({"place": [row.outcome.place for row in self.rows]}, dtype="str")
        return pd.concat([frame_of(self.rows), places], axis=1) if self.rows else places

    def leave_out(self, place: str, why: object) -> "UnitRows":
        self.left_out.append(ImportOutcome(place, ImportStatus.LEFT_OUT, str(why)))
        return self


def frame_of(rows: Sequence[Row]) -> pd.DataFrame:
    results = [
        pd.DataFrame(np.array([row.results for row in alike]), columns=list(columns))
        for columns, alike in itertools.groupby(rows, key=lambda row: row.columns)
    ]
    descriptions = pd.DataFrame([row.description for row in rows])
    return pd.concat([descriptions, pd.concat(results, ignore_index=True)], axis=1)
