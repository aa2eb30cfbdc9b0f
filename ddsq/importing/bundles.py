"""Imported files as the store keeps them: `.tar.zst` bundles, each with a manifest of how they were read."""

import io
import json
import tarfile
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import pyarrow as pa

from ddsq.store.checks import FORMAT_VERSION, DamagedFileError, checked_format, checksum
from ddsq.store.contents import Kind, bundle_checksum, own_files
from ddsq.store.parts import dataset_folder
from ddsq.store.store import Store
from ddsq.store.upgrades import upgraded_bundle_entry

MANIFEST = "import.json"


class BundleEntry(NamedTuple):
    """The files of one test or table, and all that is needed to read them again."""

    label: dict[str, Any]
    options: dict[str, Any]
    #: For each row that was added, by its place: its `result_id`, and the other columns that the files do not give.
    rows: dict[str, dict[str, Any]]
    files: Mapping[str, bytes]


def imports_folder(name: str) -> str:
    return f"{dataset_folder(name)}/imports"


def bundle_paths(store: Store, name: str) -> list[str]:
    """The oldest first."""
    return [file.path for file in own_files(store, name, Kind.BUNDLE)]


def save_bundle(store: Store, name: str, entries: Sequence[BundleEntry]) -> None:
    listed = [{**entry._asdict(), "files": list(entry.files)} for entry in entries]
    members = {MANIFEST: json.dumps({"format": FORMAT_VERSION, "units": listed}).encode()}
    for number, entry in enumerate(entries):
        members.update({f"{number}/{path}": content for path, content in entry.files.items()})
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
    bundle = sink.getvalue().to_pybytes()
    file = f"{time.time_ns()}-{uuid.uuid4().hex[:8]}-{checksum(bundle)}.tar.zst"
    store.write(f"{imports_folder(name)}/{file}", bundle)


def read_bundle(store: Store, path: str) -> list[BundleEntry]:
    """Raises DamagedFileError or LaterFormatError."""
    bundle = store.read(path)
    if bundle_checksum(path) not in (None, checksum(bundle)):
        raise DamagedFileError(store.where(path))
    try:
        content = pa.CompressedInputStream(pa.BufferReader(bundle), "zstd").read()
        with tarfile.open(fileobj=io.BytesIO(content), mode="r:") as archive:
            members = {
                each.name: content[each.offset_data : each.offset_data + each.size] for each in archive
            }
        manifest = json.loads(members[MANIFEST])
        if checked_format(manifest["format"], store.where(path)) == 1:
            manifest["units"] = map(upgraded_bundle_entry, manifest["units"])
        return [
            BundleEntry(**{**entry, "files": {file: members[f"{number}/{file}"] for file in entry["files"]}})
            for number, entry in enumerate(manifest["units"])
        ]
    except (OSError, tarfile.TarError, KeyError, ValueError, TypeError):
        raise DamagedFileError(store.where(path)) from None


def find_entry(store: Store, name: str, result_id: str) -> tuple[BundleEntry, str] | None:
    """The latest entry that gave this row, and the row's place in it. Damaged bundles are passed over."""
    for path in reversed(bundle_paths(store, name)):
        with suppress(DamagedFileError):
            if json.dumps(result_id).encode() not in _manifest_text(store.read(path)):
                continue
            for entry in read_bundle(store, path):
                for place, fields in entry.rows.items():
                    if fields["result_id"] == result_id:
                        return entry, place
    return None


def _manifest_text(bundle: bytes) -> bytes:
    """It comes first, so the files behind it are not decompressed. Empty if it cannot be read."""
    try:
        stream = pa.CompressedInputStream(pa.BufferReader(bundle), "zstd")
        header = tarfile.TarInfo.frombuf(stream.read(tarfile.BLOCKSIZE), "utf-8", "strict")
        return bytes(stream.read(header.size))
    except (OSError, tarfile.TarError, ValueError):
        return b""
