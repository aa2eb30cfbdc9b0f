"""The files of a dataset: immutable Parquet parts, found and counted without pandas or pyarrow.

There is no lock. A part is deleted only after a new part that holds all its rows is in the store, so a row
may be in two parts for a while but is never in none. Readers drop the doubles.
"""

import functools
import hashlib
import uuid
from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from ddsq.errors import StoreError
from ddsq.spec.names import checked_name
from ddsq.store.store import Store

VERSION = 1
#: This many parts of like size are merged into one, so a row is rewritten about log(n) / log(8) times.
FAN_IN = 8
MAX_LISTINGS = 50
T = TypeVar("T")


def dataset_folder(name: str) -> str:
    return f"datasets/{checked_name(name)}"


def key_of(result_id: str) -> int:
    return int.from_bytes(hashlib.blake2b(result_id.encode(), digest_size=8).digest(), "little")


class Part(NamedTuple):
    """`v1-<rows>-<revision>-<key>-<random>.parquet`.

    The key of a single row is in the name; a larger part has a `.keys` file beside it. The revision is when
    a row in it last replaced another, or 0.
    """

    path: str
    rows: int
    revision: int
    key: int

    @property
    def keys_path(self) -> str:
        return self.path.removesuffix("parquet") + "keys"

    @property
    def tier(self) -> int:
        return (self.rows.bit_length() - 1) // (FAN_IN.bit_length() - 1)


def list_parts(store: Store, name: str) -> list[Part]:
    folder = f"{dataset_folder(name)}/parts"
    parts = []
    for file in store.names(folder):
        if not file.endswith(".parquet"):
            continue
        try:
            version, rows, revision, key, _ = file.split("-")
            if version != f"v{VERSION}":
                raise ValueError(version)
            parts.append(Part(f"{folder}/{file}", int(rows), int(revision), int(key, 16)))
        except ValueError:
            raise StoreError(
                f"{store.location}/{folder}/{file} is a stray file, or was written by a later ddsq; "
                "move it away or upgrade"
            ) from None
    return parts


def write_part(store: Store, name: str, content: bytes, ids: Sequence[str], revision: int) -> Part:
    keys = array("Q", map(key_of, ids))
    file = f"v{VERSION}-{len(keys)}-{revision}-{keys[0]:x}-{uuid.uuid4().hex[:16]}.parquet"
    part = Part(f"{dataset_folder(name)}/parts/{file}", len(keys), revision, keys[0])
    if part.rows > 1:
        store.write(part.keys_path, keys.tobytes())
    store.write(part.path, content)
    return part


def delete_part(store: Store, part: Part) -> None:
    store.delete(part.path)
    if part.rows > 1:
        store.delete(part.keys_path)


def read_parts(store: Store, name: str, read: Callable[[Part], T]) -> dict[Part, T]:
    """`read` of parts that together hold every row that was added before the call.

    A merge may delete a part after it was listed, or slip through a listing; so list again until a listing
    after the first holds nothing that has gone.
    """
    found: dict[Part, T] = {}
    for listing in range(MAX_LISTINGS):
        gone = None
        for part in list_parts(store, name):
            try:
                if part not in found:
                    found[part] = read(part)
            except FileNotFoundError:
                gone = part
        if listing and not gone:
            return found
    raise StoreError(
        f"a file of the dataset {name} is missing from {store.location}: {gone and gone.keys_path}"
    )


@functools.lru_cache(maxsize=256)
def _stored_keys(store: Store, path: str) -> bytes:
    return store.read(path)


def read_keys(store: Store, name: str) -> dict[Part, "array[int]"]:
    """The keys of the rows in each part."""
    return read_parts(
        store,
        name,
        lambda part: array("Q", _stored_keys(store, part.keys_path) if part.rows > 1 else [part.key]),
    )
