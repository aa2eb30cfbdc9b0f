"""Datasets: one row for each result, added by many writers at once. Counting them needs no pandas."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from ddsq.errors import InputError, StoreError
from ddsq.store import parts
from ddsq.store.checks import DamagedFileError, checksum
from ddsq.store.columns import EXCLUDED
from ddsq.store.exclusions import add_exclusion, exclusion_ids
from ddsq.store.records import failed_ids
from ddsq.store.store import Store

if TYPE_CHECKING:
    import pandas as pd

    from ddsq.spec.declarations import Declarations
    from ddsq.store.schema import Rows


def has_dataset(store: Store, name: str) -> bool:
    return bool(parts.list_parts(store, name))


def dataset_names(store: Store) -> list[str]:
    """Those that cannot be opened too. Other folders and files under `datasets` are not ddsq's."""
    names = []
    for name in store.names("datasets"):
        try:
            if has_dataset(store, name):
                names.append(name)
        except InputError:
            continue
        except StoreError:
            names.append(name)
    return names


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
    """Changes when rows are added or replaced, and when failures or exclusions change; and only then."""
    found = parts.read_keys(store, name)
    keys: set[int] = set().union(*found.values())
    state = f"{len(keys)}-{(sum(keys) + max((part.revision for part in found), default=0)) % 2**64:016x}"
    records = [*failed_ids(store, name), *exclusion_ids(store, name)]
    return f"{state}-{checksum(' '.join(records).encode())}" if records else state


def has_results(store: Store, name: str, ids: Sequence[str]) -> list[bool]:
    """Whether the dataset holds each `result_id`."""
    import numpy as np

    stored = np.frombuffer(b"".join(parts.read_keys(store, name).values()), np.uint64)
    return np.isin(np.array([parts.key_of(each) for each in ids], np.uint64), stored).tolist()


def read_dataset(store: Store, name: str, outline: bool = False) -> "Rows":
    """The rows in the order in which they were added. Raises StoreError if there are none.

    An `outline` lacks the results and remarks, and reads a small fraction of the dataset's bytes.
    """
    from ddsq.store import part_rows, schema

    read = part_rows.read_outline if outline else part_rows.read_rows
    found = parts.read_parts(store, name, partial(read, store))
    if not found:
        raise missing_dataset(store, name)
    return schema.merged(list(found.values()))


def load_declarations(store: Store, name: str) -> "dict[str, Declarations]":
    """By workload. Raises StoreError if there is no such dataset."""
    return dict(read_dataset(store, name, outline=True).declarations)


def load_dataset(store: Store, name: str, columns: Sequence[str] | None = None) -> "pd.DataFrame":
    """The rows as they are stored, with every declared column. Raises StoreError if there are none."""
    from ddsq.store import conversion

    rows = read_dataset(store, name, outline=columns is not None)
    known = conversion.column_names(rows.declarations)
    if columns is None:
        return conversion.to_frame(rows, known)
    if unknown := sorted(set(columns) - set(known)):
        raise InputError(f"{name} has no column {', '.join(unknown)}")
    if not set(columns) <= set(rows.table.column_names):
        rows = read_dataset(store, name)
    return conversion.to_frame(rows, columns)


def add_results(
    store: Store,
    name: str,
    frame: "pd.DataFrame",
    declarations_by_workload: "Mapping[str, Declarations]",
    replace: bool = False,
) -> int:
    """Add the rows whose `result_id` is new, and count them. With `replace`, the others are overwritten.

    Only `result_id` must be there. Raises InputError if a name means something else in the dataset already.
    """
    from ddsq.store import conversion, part_rows

    ids = frame["result_id"]
    first = ~ids.duplicated().to_numpy()
    new = first & [not known for known in has_results(store, name, ids.tolist())] if len(ids) else first
    wanted = first if replace else new
    if not wanted.any():
        return 0
    now = time.time_ns()
    chosen = frame if wanted.all() else frame[wanted]
    rows = conversion.to_rows(chosen, declarations_by_workload, now, now if replace else 0)
    _check_agreement(store, name, rows.declarations)
    if EXCLUDED in frame:
        for reason, excluded in frame[new].groupby(EXCLUDED)["result_id"]:
            if reason:
                add_exclusion(store, name, excluded.tolist(), str(reason))
    part_rows.write_rows(store, name, rows)
    part_rows.compact(store, name)
    return int(new.sum())


def _check_agreement(store: Store, name: str, declarations: "Mapping[str, Declarations]") -> None:
    """Rows whose declarations contradict the dataset's would make it unreadable."""
    from pydantic import ValidationError

    from ddsq.spec.declarations import united
    from ddsq.store import part_rows

    distinct = list(declarations.values())
    for part in parts.list_parts(store, name):
        with suppress(FileNotFoundError, DamagedFileError):
            distinct += [
                each for each in part_rows.read_declarations(store, part).values() if each not in distinct
            ]
    if len(distinct) == 1:
        return
    try:
        united(distinct)
    except InputError as error:
        cause = str(error)
    except ValidationError as error:
        cause = error.errors()[0]["ctx"]["error"]
    else:
        return
    raise InputError(f"these results do not fit {name}: {cause}; give them a dataset of their own")
