"""Replaces a dataset's rows with those that its raw output gives, and retires its damaged parts."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ddsq.store import conversion, part_rows, parts, schema
from ddsq.store.checks import DamagedFileError
from ddsq.store.columns import REMARKS
from ddsq.store.contents import set_aside
from ddsq.store.damage import DamageReport
from ddsq.store.parts import Part
from ddsq.store.schema import Rows
from ddsq.store.store import Store


class RowCounts(NamedTuple):
    rebuilt: int = 0
    restored: int = 0
    changed: int = 0


class CheckedPart(NamedTuple):
    rows: Rows | None  #: None if it is damaged
    keys: set[int] | None  #: None if its index is


def check_parts(store: Store, name: str) -> dict[Part, CheckedPart]:
    def checked(part: Part) -> CheckedPart:
        rows = keys = None
        with suppress(DamagedFileError):
            keys = set(parts.read_index(store, part).keys)
        with suppress(DamagedFileError):
            rows = part_rows.read_rows(store, part, use_index=keys is not None)
        return CheckedPart(rows, keys)

    return parts.read_parts(store, name, checked)


def replace_rows(report: DamageReport, found: dict[Part, CheckedPart], fresh: Rows | None) -> RowCounts:
    """Write the rows of the whole parts, and `fresh` over them, as one part. Only then do the old parts go."""
    store = report.store
    whole = [each.rows for each in found.values() if each.rows]
    stored = schema.merged(whole) if whole else None
    counts, pieces = RowCounts(), [stored] if stored else []
    if fresh:
        fresh = _under_stored_names(fresh, stored) if stored else fresh
        counts, differing = _compared(stored, fresh)
        if differing.any():
            news = Rows(fresh.table.filter(differing), fresh.declarations)
            pieces.append(
                _in_their_places(store, news, [part for part, each in found.items() if not each.rows])
            )
    present: set[int] = set()
    if pieces:
        rows = schema.merged(pieces)
        part_rows.write_rows(store, report.name, rows)
        present = _keys_of(rows)
    for part, checked in found.items():
        with suppress(FileNotFoundError):  # a campaign has merged it since, or its index was lost
            if not checked.rows:
                _report_damaged(report, part, checked, present)
            elif counts.changed and not part.checksum:
                set_aside(
                    store, report.name, part.path
                )  # nothing tells damage from a reader that was corrected
            if checked.keys is None:
                report.mend(part.index_path, "it was made again")
        parts.delete_part(store, part)
    return counts


def _keys_of(rows: Rows) -> set[int]:
    return set(map(parts.key_of, rows.table["result_id"].to_pylist()))


def _in_their_places(store: Store, rows: Rows, damaged: list[Part]) -> Rows:
    """A row of a damaged part goes back to where it was in the dataset, as far as that is known."""
    places = {part.key: part.added_ns for part in damaged if part.rows == 1 and part.added_ns}
    for part in damaged:
        with suppress(DamagedFileError):
            outline = part_rows.read_outline(store, part).table
            keys = map(parts.key_of, outline["result_id"].to_pylist())
            places.update(zip(keys, outline["added_ns"].to_pylist(), strict=True))
    ids, times = (rows.table[column].to_pylist() for column in ("result_id", "added_ns"))
    added = [places.get(parts.key_of(each), time) for each, time in zip(ids, times, strict=True)]
    table = rows.table.drop_columns("added_ns").append_column("added_ns", pa.array(added, pa.int64()))
    return Rows(table, rows.declarations)


def _report_damaged(report: DamageReport, part: Part, checked: CheckedPart, present: set[int]) -> None:
    lost = len((checked.keys or {part.key}) - present)
    if lost and not part.checksum:
        with suppress(DamagedFileError):  # where the two disagree, it may be the index that is damaged
            lost = min(
                lost, len(_keys_of(part_rows.read_rows(report.store, part, use_index=False)) - present)
            )
    if lost:
        how_many = lost if checked.keys else "some"
        report.give_up(
            part.path, f"{how_many} of its {part.rows} results have no raw output to restore them from"
        )
    else:
        report.mend(part.path, "its rows were restored from the raw output")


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
    names = conversion.column_names(declarations)
    before = conversion.to_frame(Rows(stored.table.take(positions), declarations), names)
    after = conversion.to_frame(Rows(fresh.table, declarations), names)
    differs = (before != after) & (before.notna() | after.notna())
    changed = (differs & before.notna()).drop(columns=list(REMARKS)).any(axis=1)
    return RowCounts(count, int(is_new.sum()), int(changed.sum())), differs.any(axis=1).to_numpy()
