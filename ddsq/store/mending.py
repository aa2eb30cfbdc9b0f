"""Finds the damaged files of a dataset, puts right what it can, and sets the files aside."""

import re
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ddsq.store import conversion, part_rows, parts, schema
from ddsq.store.checks import DamagedFileError
from ddsq.store.columns import BOOKKEEPING
from ddsq.store.contents import Kind, StoredFile, check_content, own_files, set_aside
from ddsq.store.parts import Part
from ddsq.store.records import campaign_path, load_campaign
from ddsq.store.run import read_manifest
from ddsq.store.schema import Rows
from ddsq.store.store import MARKER, Store


class RowCounts(NamedTuple):
    rebuilt: int
    restored: int
    changed: int


class Mender:
    """Call `check_records`, `check_parts` and `replace_rows`, in that order."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name = store, name
        self.mended: list[str] = []
        self.problems: list[str] = []
        self._whole: dict[Part, Rows] = {}
        self._damaged: list[Part] = []
        self._bad_indexes: list[Part] = []

    def give_up(self, path: str, consequence: str) -> None:
        self.problems.append(f"{self._set_aside(path)}; {consequence}")

    def _set_aside(self, path: str) -> str:
        return f"{path} was damaged, and is now {set_aside(self.store, self.name, path)}"

    def check_records(self) -> None:
        """All but the rows and their raw output."""
        self._check_identity()
        kinds = (
            Kind.RECORD,
            Kind.FAILED_RUN,
            Kind.FAILED_RUN_RECORD,
            Kind.EXCLUSION,
            Kind.MODEL,
            Kind.MODEL_CHOICE,
        )
        for file in own_files(self.store, self.name, *kinds):
            try:
                check_content(self.store, file, self.store.read(file.path), self.store.where(file.path))
                if file.path == campaign_path(self.name):
                    load_campaign(self.store, self.name)
            except FileNotFoundError:
                continue
            except DamagedFileError:
                self._mend_record(file)

    def _check_identity(self) -> None:
        try:
            self.store.identity()
        except DamagedFileError:
            legible = re.search(rb'"([0-9a-f]{32})"', self.store.read(MARKER))
            self.mended.append(
                f"{self._set_aside(MARKER)}; if CPU workers refuse the store, start one with --adopt"
            )
            if legible:
                self.store.write_json(MARKER, {"id": legible[1].decode()})
            else:
                self.store.create_identity()

    def _mend_record(self, file: StoredFile) -> None:
        if file.kind is Kind.FAILED_RUN_RECORD:
            self._mend_failure(file.path)
        elif file.kind is Kind.FAILED_RUN:
            self.give_up(file.path, "the output of that failed run is lost")
        elif file.kind is Kind.EXCLUSION:
            self.give_up(file.path, "the results that it excluded count again, until you exclude them anew")
        elif file.path == campaign_path(self.name):
            self.give_up(file.path, "submit the campaign's file again, which measures only what is missing")
        elif file.kind is Kind.RECORD:
            self.mended.append(f"{self._set_aside(file.path)}; the campaign works it out again")
        else:
            self.mended.append(
                f"{self._set_aside(file.path)}; `ddsq train {self.name}` makes the model again"
            )

    def _mend_failure(self, path: str) -> None:
        """The zip beside the record has the same manifest."""
        try:
            run = read_manifest(self.store.read(path.removesuffix("json") + "zip"))
        except (FileNotFoundError, DamagedFileError):
            self.give_up(
                path, "that test no longer counts as failed, and the next `ddsq submit` runs it again"
            )
            return
        run.failure = run.failure or "its output could not be summarised"
        self.mended.append(f"{self._set_aside(path)}; it was written again from the run's output")
        self.store.write_json(path, run.as_record())

    def check_parts(self) -> None:
        found = parts.read_parts(self.store, self.name, self._checked)
        self._whole = {part: rows for part, rows in found.items() if rows}
        self._damaged = [part for part, rows in found.items() if not rows]

    def _checked(self, part: Part) -> Rows | None:
        try:
            parts.read_index(self.store, part)
        except DamagedFileError:
            self._bad_indexes.append(part)
        try:
            return part_rows.read_rows(self.store, part, use_index=part not in self._bad_indexes)
        except DamagedFileError:
            return None

    def replace_rows(self, fresh: Rows | None) -> RowCounts:
        """Write the stored rows and `fresh`, which replace them, as one part. Then clear the old parts away."""
        stored = schema.merged(list(self._whole.values())) if self._whole else None
        counts, pieces = RowCounts(0, 0, 0), [stored] if stored else []
        if fresh:
            fresh = _under_stored_names(fresh, stored) if stored else fresh
            counts, differing = _compared(stored, fresh)
            if differing.any():
                pieces.append(self._in_their_places(Rows(fresh.table.filter(differing), fresh.declarations)))
        if pieces:
            rows = schema.merged(pieces)
            part_rows.write_rows(self.store, self.name, rows)
        present = set(map(parts.key_of, rows.table["result_id"].to_pylist())) if pieces else set()
        for part in self._damaged:
            self._retire_damaged(part, present)
        for part in self._whole:
            with suppress(FileNotFoundError):  # a campaign has merged it since
                if part in self._bad_indexes:
                    self.mended.append(f"{self._set_aside(part.index_path)}; it was made again")
            with suppress(FileNotFoundError):
                if counts.changed and not part.checksum:
                    set_aside(
                        self.store, self.name, part.path
                    )  # nothing can tell damage from a corrected reader
            parts.delete_part(self.store, part)
        return counts

    def _in_their_places(self, rows: Rows) -> Rows:
        """A row of a damaged part goes back to where it was in the dataset, as far as that is known."""
        places = {}
        for part in self._damaged:
            with suppress(DamagedFileError):
                keys = parts.read_index(self.store, part).keys
                if part.rows > 1 and part.checksum:
                    times = part_rows.read_outline(self.store, part).table["added_ns"].to_pylist()
                    places.update(zip(keys, times, strict=True))
                elif part.added_ns:
                    places[part.key] = part.added_ns
        ids, times = (rows.table[column].to_pylist() for column in ("result_id", "added_ns"))
        added = [places.get(parts.key_of(each), time) for each, time in zip(ids, times, strict=True)]
        table = rows.table.drop_columns("added_ns").append_column("added_ns", pa.array(added, pa.int64()))
        return Rows(table, rows.declarations)

    def _retire_damaged(self, part: Part, present: set[int]) -> None:
        if part in self._bad_indexes:
            lost = None if part.key in present else "some"
        else:
            lost = len(set(parts.read_index(self.store, part).keys) - present)
        if lost and not part.checksum and part.key in present and part.rows > 1:
            lost = f"up to {lost}"  # its index has no checksum either, and may be what was damaged
        if lost:
            self.give_up(
                part.path, f"{lost} of its {part.rows} results have no raw output to restore them from"
            )
        else:
            self.mended.append(f"{self._set_aside(part.path)}; its rows were restored from the raw output")
        parts.delete_part(self.store, part)


def _positions(fresh: Rows, stored: Rows) -> pa.ChunkedArray:
    """Of each fresh row among the stored ones; null for a new one."""
    return pc.index_in(fresh.table["result_id"], stored.table["result_id"].combine_chunks())


def _under_stored_names(fresh: Rows, stored: Rows) -> Rows:
    """A test keeps the name that it has, though ddsq would name it otherwise today."""
    names = pc.coalesce(stored.table["test"].take(_positions(fresh, stored)), fresh.table["test"])
    return Rows(fresh.table.drop_columns("test").append_column("test", names), fresh.declarations)


def _compared(stored: Rows | None, fresh: Rows) -> tuple[RowCounts, np.ndarray]:
    """Also which of `fresh` are new, or differ in any column."""
    count = len(fresh.table)
    if not stored:
        return RowCounts(count, count, 0), np.ones(count, bool)
    positions = _positions(fresh, stored)
    is_new = positions.is_null().to_numpy()
    declarations = schema.united_by_workload([fresh.declarations, stored.declarations])
    names = [name for name in conversion.column_names(declarations) if name not in BOOKKEEPING]
    before = conversion.to_frame(Rows(stored.table.take(positions), declarations), names)
    after = conversion.to_frame(Rows(fresh.table, declarations), names)
    differs = (before != after) & (before.notna() | after.notna())
    results = list({column for each in declarations.values() for column in each.statistics})
    changed = (differs[results] & before[results].notna()).any(axis=1)
    return RowCounts(count, int(is_new.sum()), int(changed.sum())), differs.any(axis=1).to_numpy()
