"""One import from start to end, on every core. Its memory does not grow with the size of the input."""

import os
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ddsq.errors import InputError
from ddsq.importing.dataset_table import fingerprints
from ddsq.importing.kept import Kept, keep
from ddsq.importing.layout import Unit, find_units
from ddsq.importing.reading import Reading, left_out, read_unit
from ddsq.importing.sources import MAX_FILE_BYTES, UNREADABLE, open_source
from ddsq.jobs import Progress
from ddsq.store.columns import CONDITIONS, RESULT_COLUMNS, SETTINGS
from ddsq.store.datasets import add_results, load_dataset, result_keys
from ddsq.store.parts import key_of
from ddsq.store.rows import Outcome, Row, Status, frame_of
from ddsq.store.schema import UNRECORDED
from ddsq.store.store import Store

BATCH_BYTES, BATCH_UNITS = 8_000_000, 100
MAX_TEST_BYTES = 2_000_000_000
#: Rows are stored this often, so that an interrupted import loses little work.
FLUSH_ROWS, FLUSH_SECONDS = 1000, 10
DEFAULTS = {"testbed": UNRECORDED, "workload": "perftest", "shaping": UNRECORDED}


class Imported(NamedTuple):
    added: int
    outcomes: pd.DataFrame  #: `place`, `status` and `detail` of each test, and of each file passed over
    findings: list[str]  #: the metrics of a table that cannot be trusted


def import_path(
    store: Store,
    path: Path,
    name: str,
    conditions: Mapping[str, str],
    test: str | None = None,
    duration_sec: int | None = None,
    progress: Progress | None = None,
) -> Imported:
    """`conditions` are the CONDITIONS that the user gave. Raises InputError if `path` cannot be opened."""
    importer = _Importer(store, name, conditions, duration_sec)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with open_source(path, skip=store.location) as source:
        units, passed = find_units(source, test)
        # Threads suffice: parsing, sorting and compressing all run outside the interpreter's lock.
        pool = ThreadPoolExecutor(cores)
        try:
            readings = (each for batch in pool.map(importer.read_batch, _batches(units)) for each in batch)
            for done, reading in enumerate(readings, 1):
                importer.collect(reading)
                if progress:
                    progress(done, len(units))
        finally:
            pool.shutdown(cancel_futures=True)
    importer.flush()
    outcomes = pd.DataFrame(importer.outcomes + passed, columns=Outcome._fields, dtype="str")
    return Imported(importer.added, outcomes, importer.findings)


def _batches(units: Sequence[Unit]) -> Iterator[list[Unit]]:
    batch, size = list[Unit](), 0
    for unit in units:
        batch.append(unit)
        size += unit.size
        if size >= BATCH_BYTES or len(batch) >= BATCH_UNITS:
            yield batch
            batch, size = [], 0
    yield batch


class _Importer:
    def __init__(
        self, store: Store, name: str, conditions: Mapping[str, str], duration_sec: int | None
    ) -> None:
        self.store, self.name, self.conditions, self.duration_sec = store, name, conditions, duration_sec
        self.keys = result_keys(store, name)
        self.lock = threading.Lock()
        self.places: dict[str, str] = {}  # of each result so far
        self.waiting: list[Row] = []
        self.flushed_at = time.monotonic()
        self.added = 0
        self.outcomes: list[Outcome] = []
        self.findings: list[str] = []

    def read_batch(self, units: Sequence[Unit]) -> list[Reading]:
        """The files go into the store before their rows do, so that every row can be rebuilt."""
        readings, kept = [], []
        for unit in units:
            try:
                files = _contents(unit)
            except (*UNREADABLE, InputError) as error:
                readings.append(left_out(unit.label.place, f"cannot be read: {error}"))
                continue
            reading = read_unit(unit.label, files, self.duration_sec)
            firsts: dict[str, Row] = {}
            reading.rows[:] = [self._settle(row, firsts) for row in reading.rows]
            readings.append(reading)
            if new := [row for row in reading.rows if row.outcome.status != Status.PRESENT]:
                columns = ("result_id", *CONDITIONS)
                rows = {row.outcome.place: {key: row.description[key] for key in columns} for row in new}
                kept.append(Kept(unit.label, self.duration_sec, rows, files))
        if kept:
            keep(self.store, self.name, kept)
        return readings

    def _settle(self, row: Row, firsts: dict[str, Row]) -> Row:
        """Fix the row's conditions and id, and see whether the dataset has it."""
        fields = row.description
        stated = {key: fields[key] for key in CONDITIONS if fields.get(key) not in (None, UNRECORDED)}
        fields.update({**DEFAULTS, **stated, **self.conditions})
        first = firsts.setdefault(fields["result_id"], row)
        stored = key_of(fields["result_id"]) in self.keys
        # An id in a table is only unique in the dataset that it was exported from.
        if first is not row and _identity(first) != _identity(row):
            fields["result_id"] += f"~{_identity(row)}"
        elif stored and (stated or "~" not in fields["result_id"]):
            mark, earlier = self._stored_row(fields["result_id"])
            moved = any(
                earlier[key] not in (stated[key], UNRECORDED) for key in stated.keys() - self.conditions
            )
            if moved or mark != _fingerprint(row):
                fields["result_id"] += f"~{_identity(row)}"
        if key_of(fields["result_id"]) not in self.keys:
            return row
        if self.conditions:
            earlier = self._stored_row(fields["result_id"])[1]
            if not self.conditions.items() <= earlier.items():
                fields.update({**earlier, **self.conditions})
                return row._replace(outcome=Outcome(row.outcome.place, Status.RELABELLED))
        return row._replace(outcome=Outcome(row.outcome.place, Status.PRESENT))

    def _stored_row(self, result_id: str) -> tuple[str, dict[str, Any]]:
        with self.lock:
            return self._stored[result_id]

    @cached_property
    def _stored(self) -> dict[str, tuple[str, dict[str, Any]]]:
        """Each row's fingerprint and conditions. Loaded only when an id alone cannot settle a row."""
        rows = load_dataset(self.store, self.name)
        marks = fingerprints(*(rows[list(columns)].to_numpy(float) for columns in (SETTINGS, RESULT_COLUMNS)))
        known = zip(marks, rows[list(CONDITIONS)].to_dict("records"), strict=True)
        return dict(zip(rows["result_id"], known, strict=True))

    def collect(self, reading: Reading) -> None:
        for row in reading.rows:
            result_id, place = row.description["result_id"], row.outcome.place
            if result_id in self.places:
                self.outcomes.append(Outcome(place, Status.LEFT_OUT, f"a copy of {self.places[result_id]}"))
                continue
            self.places[result_id] = place
            self.outcomes.append(row.outcome)
            if row.outcome.status != Status.PRESENT:
                self.waiting.append(row)
        self.outcomes += reading.left_out
        self.findings += reading.findings
        if len(self.waiting) >= FLUSH_ROWS or time.monotonic() - self.flushed_at > FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        if self.waiting:
            replace = any(row.outcome.status == Status.RELABELLED for row in self.waiting)
            self.added += add_results(self.store, self.name, frame_of(self.waiting), replace)
        self.waiting, self.flushed_at = [], time.monotonic()


def _contents(unit: Unit) -> dict[str, bytes]:
    if unit.size > MAX_TEST_BYTES or any(file.size > MAX_FILE_BYTES for file in unit.files.values()):
        raise InputError(
            f"it is over the limit of {MAX_FILE_BYTES // 10**6} MB for a file "
            f"or {MAX_TEST_BYTES // 10**9} GB for a test"
        )
    return {path: file.read() for path, file in unit.files.items()}


def _fingerprint(row: Row) -> str:
    settings = np.array([[row.description[setting] for setting in SETTINGS]], float)
    return fingerprints(settings, row.results[np.newaxis])[0]


def _identity(row: Row) -> str:
    return f"{key_of(repr((_fingerprint(row), *(row.description[key] for key in CONDITIONS)))):016x}"
