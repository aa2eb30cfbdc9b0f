"""The files of a dataset: immutable Parquet parts, found and counted without pandas or pyarrow.

There is no lock. A part is deleted only after a new part that holds all its rows is in the store, so a row
may be in two parts for a while but is never in none. Readers drop the doubles.
"""

import functools
import hashlib
import re
import uuid
from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

from ddsq.errors import StoreError
from ddsq.spec.names import checked_name
from ddsq.store.checks import FORMAT_VERSION, DamagedFileError, checked_format, checksum, sealed, unsealed
from ddsq.store.store import Store

#: This many parts of like size are merged into one, so a row is rewritten about log(n) / log(8) times.
FAN_IN = 8
MAX_LISTINGS = 50
KEY_BYTES = 8
#: While this record lies among the parts, the dataset is being moved or removed. It says how to finish that.
UNFINISHED = "unfinished.json"
T = TypeVar("T")


class UnfinishedError(StoreError):
    """A dataset cannot be used until the command that was moving or removing it has been run again."""


def dataset_folder(name: str) -> str:
    return f"datasets/{checked_name(name)}"


def parts_folder(name: str) -> str:
    return f"{dataset_folder(name)}/parts"


def key_of(result_id: str) -> int:
    return int.from_bytes(hashlib.blake2b(result_id.encode(), digest_size=KEY_BYTES).digest(), "little")


class Part(NamedTuple):
    """`v2-<rows>-<revision>-<first key>-<checksum>-<first added>-<random>.parquet`.

    The revision is when a row in it last replaced another, or 0. A part of several rows has an index beside it,
    `.keys`: the key of each row, then a small Parquet table of what was tested, without the results.
    """

    path: str
    version: int
    rows: int
    revision: int
    key: int
    checksum: str  #: empty in format 1
    added_ns: int  #: of its first row, so that `rebuild` can put a lost row back in its place; 0 in format 1

    @property
    def index_path(self) -> str:
        return self.path.removesuffix("parquet") + "keys"

    @property
    def tier(self) -> int:
        return (self.rows.bit_length() - 1) // (FAN_IN.bit_length() - 1)


class Index(NamedTuple):
    keys: "array[int]"
    outline: bytes  #: Parquet; empty in format 1


def parse_part(store: Store, path: str) -> Part | None:
    """None for a file that is no part, which ddsq leaves alone. Raises LaterFormatError."""
    file = path.rpartition("/")[2]
    versioned = re.fullmatch(r"v([1-9]\d*)-(.*)\.parquet", file)
    if not versioned:
        return None
    version = checked_format(int(versioned[1]), store.where(path))
    fields = re.fullmatch(
        r"([1-9]\d*)-(\d+)-([0-9a-f]{1,16})-(?:([0-9a-f]{8})-(\d+)-)?[0-9a-f]+", versioned[2]
    )
    if not fields:
        return None
    return Part(
        path,
        version,
        int(fields[1]),
        int(fields[2]),
        int(fields[3], 16),
        fields[4] or "",
        int(fields[5] or 0),
    )


def list_parts(store: Store, name: str) -> list[Part]:
    folder = parts_folder(name)
    files = store.names(folder)
    if UNFINISHED in files and (unfinished := store.read_json(f"{folder}/{UNFINISHED}")):
        raise UnfinishedError(
            f"{name} cannot be used until `{unfinished['command']}` has finished; run it again"
        )
    parts = (parse_part(store, f"{folder}/{file}") for file in files)
    return [part for part in parts if part]


def write_part(
    store: Store, name: str, content: bytes, ids: Sequence[str], revision: int, added_ns: int, outline: bytes
) -> Part:
    keys = array("Q", map(key_of, ids))
    fields = (len(keys), revision, f"{keys[0]:x}", checksum(content), added_ns, uuid.uuid4().hex[:8])
    path = f"{parts_folder(name)}/v{FORMAT_VERSION}-{'-'.join(map(str, fields))}.parquet"
    part = Part(path, FORMAT_VERSION, len(keys), revision, keys[0], fields[3], added_ns)
    if part.rows > 1:
        store.write(part.index_path, sealed(keys.tobytes() + outline))
    store.write(part.path, content)
    return part


def delete_part(store: Store, part: Part) -> None:
    store.delete(part.path)
    if part.rows > 1:
        store.delete(part.index_path)


def damaged(store: Store, path: str) -> DamagedFileError:
    name = path.split("/")[1]
    return DamagedFileError(store.where(path), f"`ddsq rebuild {name}` restores it from the raw output")


def read_content(store: Store, part: Part) -> bytes:
    """Raises DamagedFileError or FileNotFoundError."""
    content = store.read(part.path)
    if part.checksum and part.checksum != checksum(content):
        raise damaged(store, part.path)
    return content


def read_index(store: Store, part: Part) -> Index:
    """Raises DamagedFileError, or FileNotFoundError if the part has been merged away."""
    if part.rows == 1:
        return Index(array("Q", [part.key]), b"")
    length = part.rows * KEY_BYTES
    try:
        content = store.read(part.index_path)
        if part.checksum:
            content = unsealed(content, part.index_path)
    except (FileNotFoundError, DamagedFileError):
        folder, _, file = part.path.rpartition("/")
        if file not in store.names(folder):
            raise FileNotFoundError(part.path) from None
        raise damaged(store, part.index_path) from None
    if len(content) < length:
        raise damaged(store, part.index_path)
    return Index(array("Q", content[:length]), content[length:])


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
        f"a file of the dataset {name} is listed but cannot be read: {gone and store.where(gone.path)}"
    )


@functools.lru_cache(maxsize=256)
def _keys(store: Store, part: Part) -> "array[int]":
    return read_index(store, part).keys


def read_keys(store: Store, name: str) -> dict[Part, "array[int]"]:
    """The keys of the rows in each part."""
    return read_parts(store, name, functools.partial(_keys, store))
