"""Which of the rows being imported a dataset has already."""

import itertools
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ddsq.importing.cells import records
from ddsq.importing.rows import NAMELESS, ImportStatus, Row, UnitRows, frame_of
from ddsq.importing.table_matching import match_table, row_hashes
from ddsq.spec.declarations import Declarations
from ddsq.spec.link import LINK_PARAMETERS
from ddsq.store import conversion
from ddsq.store.columns import CONDITIONS, UNRECORDED
from ddsq.store.datasets import read_dataset, result_keys
from ddsq.store.parts import key_of
from ddsq.store.store import Store


class StoredRows:
    """A dataset as it was when the import began. Its rows are loaded only if ids alone cannot settle a row."""

    def __init__(self, store: Store, name: str, conditions: Mapping[str, str]) -> None:
        """`conditions` are those that the user gave."""
        self._store, self._name, self._conditions = store, name, conditions
        self._keys = result_keys(store, name)
        self._lock = threading.Lock()
        self._loaded: tuple[pd.DataFrame, dict[str, Declarations]] | None = None

    def _load(self) -> tuple[pd.DataFrame, dict[str, Declarations]]:
        with self._lock:
            if self._loaded is None and not self._keys:
                self._loaded = pd.DataFrame(), {}
            elif self._loaded is None:
                rows = read_dataset(self._store, self._name)
                frame = conversion.to_frame(rows, conversion.column_names(rows.declarations))
                self._loaded = frame.set_index("result_id"), dict(rows.declarations)
            return self._loaded

    @property
    def rows(self) -> pd.DataFrame:
        """By their ids."""
        return self._load()[0]

    @property
    def declarations(self) -> dict[str, Declarations]:
        return self._load()[1]

    def has(self, result_id: str | None) -> bool:
        return bool(self._keys and result_id) and key_of(str(result_id)) in self._keys

    def settle(self, found: UnitRows) -> list[Row]:
        """The rows with their final ids and conditions. Those that are stored are PRESENT or RELABELLED."""
        if found.table_declarations:
            changed = self._match_table(found, found.table_declarations)
        else:
            self._separate_namesakes(found)
            changed = self._adopt_other_ids(found.rows)
        ids = [row.description["result_id"] for row in found.rows]
        stored = [self.has(result_id) for result_id in ids]
        labels = {}
        if any(stored) and (self._conditions or changed):
            known = list(itertools.compress(ids, stored))
            labels = dict(zip(known, self.rows.loc[known, list(CONDITIONS)].to_dict("records"), strict=True))
        settled = []
        for row, result_id, is_stored in zip(found.rows, ids, stored, strict=True):
            earlier = labels.get(result_id, {})
            relabel(row.description, {**earlier, **self._conditions})
            if not is_stored:
                settled.append(row)
            elif result_id in changed or (earlier and not self._conditions.items() <= earlier.items()):
                settled.append(row.with_status(ImportStatus.RELABELLED))
            else:
                settled.append(row.with_status(ImportStatus.PRESENT))
        return settled

    def _adopt_other_ids(self, rows: Sequence[Row]) -> set[str]:
        """Output that was imported without its test's name is corrected by importing it with one."""
        renamed = set()
        for row in rows:
            fields = row.description
            if self.has(row.other_id) and not self.has(fields["result_id"]):
                is_named = not fields["result_id"].startswith(NAMELESS)
                fields["result_id"] = row.other_id
                stored = self.rows.loc[row.other_id]
                settings = [name for name, value in fields.items() if isinstance(value, int)]
                if is_named and any(stored.get(name) != fields[name] for name in settings):
                    renamed.add(fields["result_id"])
        return renamed

    def _separate_namesakes(self, found: UnitRows) -> None:
        """An id in a table is only unique in the dataset that it was exported from."""
        if found.series or not found.rows:
            return  # these ids come from the measurements
        ids = pd.Index([row.description["result_id"] for row in found.rows])
        stored = np.array([self.has(result_id) for result_id in ids])
        if not stored.any() and ids.is_unique:
            return
        frame = frame_of(found.rows)
        statistics = {
            name: each
            for declared in found.declarations.values()
            for name, each in declared.statistics.items()
        }
        # Shares of the running totals were once copied from Perftest's rounded ones.
        compared = [name for name, each in statistics.items() if name in frame and not each.metric.cumulative]
        described = frame.reindex(columns=[*CONDITIONS, "measured_at"])
        marks = row_hashes(pd.concat([frame[compared], described], axis=1))
        differs = (marks != marks.groupby(ids).transform("first")).to_numpy().copy()
        if stored.any():
            earlier = self.rows.reindex(index=ids[stored], columns=[*compared, *described.columns])
            ours, theirs = frame.loc[stored, compared].to_numpy(float), earlier[compared].to_numpy(float)
            other = (~np.isclose(ours, theirs, rtol=1e-5) & ~np.isnan(ours) & ~np.isnan(theirs)).any(axis=1)
            # A table that is no export is taken to be Perftest's, which does not undo a relabelling.
            passed = [*self._conditions, *(() if "environment" in frame else ("workload",))]
            for column in described.columns.difference(passed):
                given, kept = (
                    each.astype("str").fillna(UNRECORDED).to_numpy()
                    for each in (described.loc[stored, column], earlier[column])
                )
                is_stated = (given != UNRECORDED) & (kept != UNRECORDED)
                other |= is_stated & (given != kept)
            differs[stored] = other
        for position in np.flatnonzero(differs).tolist():
            found.rows[position].description["result_id"] += f"~{marks[position]:016x}"

    def _match_table(self, found: UnitRows, declarations: Declarations) -> set[str]:
        """Give each row the id of a stored one with its values. Returns the ids of those that gain something."""
        if not self._keys or not found.rows:
            return set()
        table = frame_of(found.rows)
        same, extended = match_table(table, self.rows, declarations)
        if len(same) + len(extended) < len(table):
            # Only a whole table is relabelled. Tests that failed on two testbeds look alike, and are not the same.
            elsewhere = [~self.rows[key].isin([value, UNRECORDED]) for key, value in self._conditions.items()]
            if np.any(elsewhere):
                same, extended = match_table(table, self.rows[~np.any(elsewhere, axis=0)], declarations)
        ids = same | extended
        lacking = self.rows.columns.intersection([*declarations.names, *declarations.statistics]).difference(
            table.columns
        )
        kept = records(self.rows.loc[list(ids.values()), lacking]) if len(lacking) else [{}] * len(ids)
        for (position, result_id), fields in zip(ids.items(), kept, strict=True):
            found.rows[position] = found.rows[position]._replace(kept=fields)
            found.rows[position].description.update(fields, result_id=result_id)
        for position, row in enumerate(found.rows):
            while position not in ids and self.has(row.description["result_id"]):
                row.description["result_id"] += "~"
        is_redeclared = any(self.declarations.get(each) != declarations for each in found.declarations)
        return set(ids.values() if is_redeclared and len(ids) == len(table) else extended.values())


def relabel(description: dict[str, Any], conditions: Mapping[str, str]) -> None:
    """The link's parameters follow from a new `shaping`, and the test's name from them."""
    if description.get("shaping") and conditions.get("shaping") not in (None, description["shaping"]):
        for name in ("test", *(parameter.name for parameter in LINK_PARAMETERS.values())):
            description.pop(name, None)
    description.update(conditions)
