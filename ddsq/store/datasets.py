"""Datasets: one row for each result, added by many writers at once. Counting them needs no pandas."""

import time
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ddsq.errors import InputError, StoreError
from ddsq.store import parts
from ddsq.store.parts import Part
from ddsq.store.store import Store

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa


def has_dataset(store: Store, name: str) -> bool:
    return bool(parts.list_parts(store, name))


def dataset_names(store: Store) -> list[str]:
    return [name for name in store.names("datasets") if has_dataset(store, name)]


def missing_dataset(store: Store, name: str) -> StoreError:
    known = dataset_names(store)
    way_out = f"it holds {', '.join(known)}" if known else "add one with `ddsq import` or `ddsq submit`"
    return StoreError(f"there is no dataset named {name} in {store.location}; {way_out}")


def result_keys(store: Store, name: str) -> set[int]:
    """`parts.key_of` each `result_id`."""
    return set().union(*parts.read_keys(store, name).values())


def count_results(store: Store, name: str) -> int:
    return len(result_keys(store, name))


def dataset_state(store: Store, name: str) -> str:
    """Changes when rows are added or replaced, and only then."""
    found = parts.read_keys(store, name)
    keys: set[int] = set().union(*found.values())
    return f"{len(keys)}-{(sum(keys) + max((part.revision for part in found), default=0)) % 2**64:016x}"


def has_results(store: Store, name: str, ids: Sequence[str]) -> list[bool]:
    """Whether the dataset holds each `result_id`."""
    import numpy as np

    stored = np.frombuffer(b"".join(parts.read_keys(store, name).values()), np.uint64)
    return np.isin(np.array([parts.key_of(each) for each in ids], np.uint64), stored).tolist()


def load_dataset(store: Store, name: str, columns: Sequence[str] | None = None) -> "pd.DataFrame":
    """The rows in the order in which they were added. Raises StoreError if there are none."""
    from ddsq.store import schema

    if unknown := sorted(set(columns or ()) - set(schema.COLUMNS)):
        raise InputError(f"a dataset has no column {', '.join(unknown)}")
    tables = parts.read_parts(store, name, lambda part: _read(store, part, columns))
    if not tables:
        raise missing_dataset(store, name)
    wanted = list(dict.fromkeys(columns or schema.COLUMNS))
    return schema.merged(list(tables.values())).select(wanted).to_pandas(use_threads=False)


def add_results(store: Store, name: str, frame: "pd.DataFrame", replace: bool = False) -> int:
    """Add the rows whose `result_id` is new, and count them. With `replace`, the others are overwritten."""
    from ddsq.store import schema

    ids = frame["result_id"]
    first = ~ids.duplicated().to_numpy()
    new = first & [not known for known in has_results(store, name, ids.tolist())] if len(ids) else first
    wanted = first if replace else new
    if wanted.any():
        now = time.time_ns()
        _write(store, name, schema.to_table(frame if wanted.all() else frame[wanted], now, now * replace))
        _compact(store, name)
    return int(new.sum())


def _read(store: Store, part: Part, columns: Sequence[str] | None = None) -> "pa.Table":
    from pyarrow import ArrowException

    from ddsq.store import schema

    content = store.read(part.path)
    try:
        return schema.from_parquet(content, columns)
    except (ArrowException, OSError):
        raise StoreError(
            f"{store.location}/{part.path} is damaged; delete it, then run `ddsq rebuild` to restore its rows"
        ) from None


def _write(store: Store, name: str, table: "pa.Table") -> None:
    from ddsq.store import schema

    ids = table["result_id"].to_pylist()
    parts.write_part(store, name, schema.to_parquet(table), ids, schema.latest_revision(table))


def _compact(store: Store, name: str) -> None:
    from ddsq.store import schema

    while True:
        tiers = defaultdict(list)
        for part in parts.list_parts(store, name):
            tiers[part.tier].append(part)
        crowded = next((tier for tier in tiers.values() if len(tier) >= parts.FAN_IN), None)
        if not crowded:
            return
        try:
            tables = [_read(store, part) for part in crowded]
        except FileNotFoundError:
            return  # another writer is merging them
        _write(store, name, schema.merged(tables))
        for part in crowded:
            parts.delete_part(store, part)
