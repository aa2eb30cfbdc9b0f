"""Which of the rows being imported a dataset has already."""

import threading
from collections import defaultdict, deque
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ddsq.importing.rows import ImportStatus, Row, UnitRows, frame_of
from ddsq.spec.declarations import Declarations
from ddsq.spec.link import LINK_PARAMETERS
from ddsq.store import conversion
from ddsq.store.columns import CONDITIONS, UNRECORDED
from ddsq.store.datasets import read_dataset, result_keys
from ddsq.store.parts import key_of
from ddsq.store.store import Store


def row_hashes(frame: pd.DataFrame) -> pd.Series:
    """Fractions count to single precision, so that a spreadsheet's last digits do not."""
    columns = {}
    for name in sorted(frame.columns):
        if frame[name].dtype.kind in "iufb":
            values = frame[name].to_numpy(dtype=float, na_value=np.nan)
            with np.errstate(over="ignore", invalid="ignore"):
                single = np.where(values % 1 == 0, values, values.astype(np.float32))
            columns[name] = np.nan_to_num(single, nan=-np.pi) + 0
        else:
            columns[name] = frame[name].astype("str").fillna("").to_numpy(object)
    return pd.util.hash_pandas_object(pd.DataFrame(columns or {"": np.zeros(len(frame))}), index=False)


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
            changed = self._match_table(found)
        else:
            self._separate_namesakes(found)
            changed = self._adopt_other_ids(found.rows)
        ids = [row.description["result_id"] for row in found.rows]
        stored = [self.has(result_id) for result_id in ids]
        labels = {}
        if any(stored) and (self._conditions or changed):
            known = [result_id for result_id, is_stored in zip(ids, stored, strict=True) if is_stored]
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
                is_named, fields["result_id"] = not fields["result_id"].startswith("test~"), row.other_id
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

    def _match_table(self, found: UnitRows) -> set[str]:
        """Give each row the id of a stored one with the same values. Returns the ids of those that gain something.

        A row that was stored from a table with other columns, as the start of its id shows, matches on those it has.
        """
        declarations = found.table_declarations
        if not self._keys or not found.rows or not declarations:
            return set()
        frame = frame_of(found.rows)
        names = [name for name in (*declarations.names, *declarations.statistics) if name in frame]
        layout = frame["result_id"][0].partition("~")[0]
        stored = self.rows.reindex(columns=names)
        for name in names:
            if (parameter := declarations.find_parameter(name)) and parameter.is_text:
                frame[name], stored[name] = frame[name].astype("str"), stored[name].astype("str")
            else:
                frame[name], stored[name] = frame[name].astype(float), stored[name].astype(float)
        matches = _pairs(frame[names], stored)
        exact = set(matches.values())
        others = stored[~stored.index.isin(exact) & ~stored.index.str.startswith(f"{layout}~")]
        for _, alike in others.groupby(row_hashes(others.isna()).to_numpy()):
            columns = list(alike.columns[alike.iloc[0].notna()])
            if columns and len(columns) < len(names):
                matches |= _pairs(frame.drop(index=list(matches))[columns], alike[columns])
        for position, row in enumerate(found.rows):
            if position in matches:
                self._keep_other_columns(found, position, matches[position], names)
            else:
                while self.has(row.description["result_id"]):
                    row.description["result_id"] += "~"
        changed = set(matches.values()) - exact
        is_redeclared = any(
            self.declarations.get(workload) != declarations for workload in found.declarations
        )
        return exact if is_redeclared and len(exact) == len(frame) else changed

    def _keep_other_columns(
        self, found: UnitRows, position: int, result_id: str, names: Sequence[str]
    ) -> None:
        row, declarations = found.rows[position], found.table_declarations or Declarations()
        row.description["result_id"] = result_id
        lacking = [name for name in (*declarations.names, *declarations.statistics) if name not in names]
        for name in self.rows.columns.intersection(lacking) if lacking else ():
            value = self.rows.at[result_id, name]
            row.description[name] = (
                None if pd.isna(value) else value if isinstance(value, str) else float(value)
            )


def _pairs(new: pd.DataFrame, stored: pd.DataFrame) -> dict[int, str]:
    """The id of a stored row for each new one that has its values. Each is used once, so repeats stay repeats."""
    waiting: dict[int, deque[str]] = defaultdict(deque)
    for result_id, mark in zip(stored.index.tolist(), row_hashes(stored).tolist(), strict=True):
        waiting[mark].append(result_id)
    marks = zip(new.index.tolist(), row_hashes(new).tolist(), strict=True)
    return {position: waiting[mark].popleft() for position, mark in marks if waiting[mark]}


def relabel(description: dict[str, Any], conditions: Mapping[str, str]) -> None:
    """The link's parameters follow from a new `shaping`, and the test's name from them."""
    if description.get("shaping") and conditions.get("shaping") not in (None, description["shaping"]):
        for name in ("test", *(parameter.name for parameter in LINK_PARAMETERS.values())):
            description.pop(name, None)
    description.update(conditions)
