"""One import from start to end, on every core. Its memory does not grow with the size of the input."""

import itertools
import os
import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import pandas as pd

from ddsq.errors import InputError
from ddsq.importing.bundles import BundleEntry, save_bundle
from ddsq.importing.layout import Unit, find_units
from ddsq.importing.matching import StoredRows
from ddsq.importing.reading import read_unit
from ddsq.importing.rows import NAMELESS, ImportOptions, ImportOutcome, ImportStatus, Row, UnitRows, frame_of
from ddsq.importing.sources import MAX_FILE_BYTES, UNREADABLE, Source
from ddsq.jobs import Progress
from ddsq.spec.declarations import Declarations
from ddsq.spec.standard import WORKLOAD
from ddsq.store.columns import CONDITIONS
from ddsq.store.datasets import add_results
from ddsq.store.schema import united_by_workload
from ddsq.store.store import Store

BATCH_BYTES, BATCH_UNITS = 8_000_000, 100
MAX_TEST_BYTES = 2_000_000_000
#: Rows are stored this often, so that an interrupted import loses little work.
FLUSH_ROWS, FLUSH_SECONDS = 1000, 10


@dataclass
class Imported:
    """It unpacks as `added, outcomes, findings`."""

    added: int
    outcomes: pd.DataFrame  #: `place`, `status` and `detail` of each test, and of each file passed over
    findings: list[str]  #: the metrics of a table that cannot be trusted
    name: str  #: of the dataset
    notes: list[str]  #: such as the columns that were ignored
    declarations: Declarations | None = None  #: what the named columns of a table were taken to be

    def __iter__(self) -> Iterator[Any]:
        return iter((self.added, self.outcomes, self.findings))


def import_source(
    store: Store,
    source: Source,
    name: str,
    conditions: Mapping[str, str],
    options: ImportOptions,
    test: str | None = None,
    progress: Progress | None = None,
) -> Imported:
    """`conditions` are the CONDITIONS that the user gave, and `test` names a test whose folder does not."""
    importer = _Importer(store, name, conditions, options)
    units, passed = find_units(source, test, tables_only=bool(options.parameters or options.metrics))
    # A table of many tests may widen the declarations by which the next is read, so it goes alone.
    tables = [unit for unit in units if not unit.label.raw and not unit.label.test]
    tests = [unit for unit in units if unit.label.raw or unit.label.test]
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    # Threads suffice: parsing, sorting and compressing all run outside the interpreter's lock.
    pool = ThreadPoolExecutor(cores)
    try:
        read = (each for batch in pool.map(importer.read_batch, _batches(tests)) for each in batch)
        for done, found in enumerate(itertools.chain(read, map(importer.read_alone, tables)), 1):
            importer.collect(found)
            if progress:
                progress(done, len(units))
    finally:
        pool.shutdown(cancel_futures=True)
    importer.flush()
    outcomes = pd.DataFrame(importer.outcomes + passed, columns=ImportOutcome._fields, dtype="str")
    notes = [*importer.notes, *importer.note_on_folders()]
    return Imported(importer.added, outcomes, importer.findings, name, notes, importer.table_declarations)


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
        self, store: Store, name: str, conditions: Mapping[str, str], options: ImportOptions
    ) -> None:
        self.store, self.name, self.conditions, self.options = store, name, conditions, options
        self.stored = StoredRows(store, name, conditions)
        self.places: dict[str, str] = {}  # of each result so far
        self.folders: dict[str, set[str]] = defaultdict(set)  # of each configuration that came without a name
        self.waiting: list[Row] = []
        self.declarations: list[dict[str, Declarations]] = []  # of the waiting rows
        self.flushed_at = time.monotonic()
        self.added = 0
        self.outcomes: list[ImportOutcome] = []
        self.findings: list[str] = []
        self.notes: list[str] = []
        self.table_declarations: Declarations | None = None

    def read_alone(self, unit: Unit) -> UnitRows:
        if self.table_declarations:
            self.flush()
            self.stored = StoredRows(self.store, self.name, self.conditions)
        return self.read_batch([unit])[0]

    def read_batch(self, units: Sequence[Unit]) -> list[UnitRows]:
        """The files go into the store before their rows do, so that every row can be rebuilt."""
        read, entries = [], []
        for unit in units:
            try:
                files = _contents(unit)
            except (*UNREADABLE, InputError) as error:
                read.append(UnitRows().leave_out(unit.label.place, f"cannot be read: {error}"))
                continue
            found = read_unit(unit.label, files, self.options, None if unit.label.raw else self.stored)
            found.rows, found.series = self.stored.settle(found), {}
            read.append(found)
            if new := [row for row in found.rows if row.outcome.status != ImportStatus.PRESENT]:
                options = self.options._asdict()
                if found.table_declarations:
                    options["declarations"] = found.table_declarations.model_dump(
                        mode="json", exclude_defaults=True
                    )
                rows = {row.outcome.place: _settled_fields(row) for row in new}
                entries.append(BundleEntry(unit.label._asdict(), options, rows, files))
        if entries:
            save_bundle(self.store, self.name, entries)
        return read

    def collect(self, found: UnitRows) -> None:
        for row in found.rows:
            result_id, place = row.description["result_id"], row.outcome.place
            if result_id in self.places:
                self.outcomes.append(
                    ImportOutcome(place, ImportStatus.LEFT_OUT, f"a copy of {self.places[result_id]}")
                )
                continue
            self.places[result_id] = place
            self.outcomes.append(row.outcome)
            if row.outcome.status != ImportStatus.PRESENT:
                self.waiting.append(row)
                if row.other_id and result_id.startswith(NAMELESS):
                    self.folders[_configuration_key(row)].add(place.rpartition("/")[0])
        workloads = {row.description["workload"] for row in found.rows}
        self.declarations.append({workload: declarations_for(found, workload) for workload in workloads})
        self.outcomes += found.left_out
        self.findings += found.findings
        self.notes += found.notes
        self.table_declarations = found.table_declarations or self.table_declarations
        if len(self.waiting) >= FLUSH_ROWS or time.monotonic() - self.flushed_at > FLUSH_SECONDS:
            self.flush()

    def flush(self) -> None:
        if self.waiting:
            replace = any(row.outcome.status == ImportStatus.RELABELLED for row in self.waiting)
            declarations = united_by_workload(reversed(self.declarations))
            self.added += add_results(self.store, self.name, frame_of(self.waiting), declarations, replace)
        self.waiting, self.declarations, self.flushed_at = [], [], time.monotonic()

    def note_on_folders(self) -> list[str]:
        """A banner says nothing of the machines or the network, which people often put in a folder's name."""
        shared = [sorted(folders) for folders in self.folders.values() if len(folders) > 1]
        if not shared:
            return []
        first, second = (folder or "." for folder in shared[0][:2])
        return [
            f"Tests with the same banner lie in different folders, such as {first} and {second}, and count as "
            "repeats. If those were different machines or networks, import each again with its own --testbed."
        ]


def declarations_for(found: UnitRows, workload: str) -> Declarations:
    """Also for rows that were relabelled as another workload's."""
    if workload in found.declarations:
        return found.declarations[workload]
    other = next(iter(found.declarations.values()))
    chooser = WORKLOAD.but(choices=[workload], default=workload)
    parameters = tuple(chooser if each.name == WORKLOAD.name else each for each in other.parameters)
    return Declarations(parameters=parameters, metrics=other.metrics)


def _settled_fields(row: Row) -> dict[str, Any]:
    labels = {key: row.description[key] for key in ("result_id", *CONDITIONS) if row.description.get(key)}
    return {**row.kept, **labels}


def _configuration_key(row: Row) -> str:
    remarks = ("result_id", "source", "untrusted", "notes")
    return repr([pair for pair in row.description.items() if pair[0] not in remarks])


def _contents(unit: Unit) -> dict[str, bytes]:
    if unit.size > MAX_TEST_BYTES or any(file.size > MAX_FILE_BYTES for file in unit.files.values()):
        raise InputError(
            f"it is over the limit of {MAX_FILE_BYTES // 10**6} MB for a file "
            f"or {MAX_TEST_BYTES // 10**9} GB for a test"
        )
    return {path: file.read() for path, file in unit.files.items()}
