"""Imported files as the store keeps them: `.tar.zst` bundles, each with a manifest of how they were read."""

import io
import json
import tarfile
import time
import uuid
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from ddsq.errors import StoreError
from ddsq.importing.layout import Label
from ddsq.store.parts import dataset_folder
from ddsq.store.store import Store

VERSION = 1
MANIFEST = "import.json"


class Kept(NamedTuple):
    label: Label
    duration_sec: int | None
    #: For each row that was added, by its place: its `result_id` and conditions.
    rows: dict[str, dict[str, Any]]
    files: Mapping[str, bytes]


def imports_folder(name: str) -> str:
    return f"{dataset_folder(name)}/imports"


def keep(store: Store, name: str, units: list[Kept]) -> None:
    entries = [{**unit._asdict(), "label": unit.label._asdict(), "files": list(unit.files)} for unit in units]
    members = {MANIFEST: json.dumps({"format": VERSION, "units": entries}).encode()}
    for number, unit in enumerate(units):
        members.update({f"{number}/{path}": content for path, content in unit.files.items()})
    sink = pa.BufferOutputStream()
    # Written by hand: tarfile would copy every byte twice, holding the interpreter's lock.
    with pa.CompressedOutputStream(sink, "zstd") as stream:
        padding = b""
        for path, content in members.items():
            header = tarfile.TarInfo(path)
            header.size = len(content)
            stream.write(padding + header.tobuf(tarfile.GNU_FORMAT))
            stream.write(content)
            padding = bytes(-len(content) % tarfile.BLOCKSIZE)
        stream.write(padding + bytes(2 * tarfile.BLOCKSIZE))
    file = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.tar.zst"
    store.write(f"{imports_folder(name)}/{file}", sink.getvalue().to_pybytes())


def read_kept(store: Store, path: str) -> Iterator[Kept]:
    try:
        content = pa.CompressedInputStream(pa.BufferReader(store.read(path)), "zstd").read()
        with tarfile.open(fileobj=io.BytesIO(content)) as archive:
            members = {
                each.name: content[each.offset_data : each.offset_data + each.size] for each in archive
            }
        manifest = json.loads(members[MANIFEST])
    except (OSError, tarfile.TarError, KeyError, ValueError):
        raise StoreError(f"{store.location}/{path} is damaged") from None
    if manifest["format"] > VERSION:
        raise StoreError(f"{store.location}/{path} was written by a later ddsq; upgrade to read it")
    for number, entry in enumerate(manifest["units"]):
        files = {file: members[f"{number}/{file}"] for file in entry["files"]}
        yield Kept(Label(**entry["label"]), entry["duration_sec"], entry["rows"], files)
