"""A whole dataset in one file: a zip of its stored files as they are, after a manifest that lists them.

A pack may come from anyone. Only files that ddsq itself would write are taken from it, and each is data.
"""

import json
import uuid
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from ddsq.errors import InputError
from ddsq.spec.names import checked_name
from ddsq.store import moving, parts
from ddsq.store.checks import FORMAT_VERSION, ZIP_ERRORS, DamagedFileError, checked_format
from ddsq.store.contents import Kind, StoredFile, check_content, own_files, recognised
from ddsq.store.datasets import missing_dataset
from ddsq.store.history import load_history
from ddsq.store.selection import has_tests
from ddsq.store.store import Store

MANIFEST = "ddsq-pack.json"
#: Stands for the dataset's name in the zip's paths.
_ANY_NAME = "NAME"
_FIRST_NAME_AT = 30  # in a zip


class Restored(NamedTuple):
    name: str
    added: int
    results: int  #: in the pack


def write_pack(store: Store, name: str, path: Path) -> None:
    """A campaign may run meanwhile. Raises StoreError, as for a damaged file."""
    if not moving.exists(store, name):
        raise missing_dataset(store, name)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with zipfile.ZipFile(draft, "x") as archive:
            archive.writestr(MANIFEST, json.dumps({"format": FORMAT_VERSION, "name": name}))
            for file, content in _contents(store, name):
                check_content(store, file, content, store.where(file.path))
                archive.writestr(file.of(_ANY_NAME).path, content)
        draft.replace(path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        draft.unlink(missing_ok=True)


def _contents(store: Store, name: str) -> Iterator[tuple[StoredFile, bytes]]:
    """The rows come first, so that each finds its raw output, which is always stored before it."""

    def read(part: parts.Part) -> dict[str, bytes]:
        paths = [part.index_path, part.path] if part.rows > 1 else [part.path]
        parts.read_index(store, part)
        return {path: store.read(path) for path in paths}

    for contents in parts.read_parts(store, name, read).values():
        for path, content in contents.items():
            kind = Kind.PART if path.endswith(".parquet") else Kind.INDEX
            yield StoredFile(kind, name, path.replace(f"datasets/{name}/", "datasets/{}/", 1)), content
    for file in own_files(store, name, *(set(Kind) - {Kind.PART, Kind.INDEX, Kind.SET_ASIDE})):
        with suppress(FileNotFoundError):  # a failure that has been retried since
            yield file, store.read(file.path)


def is_pack(path: str | Path) -> bool:
    """By how it starts, whatever it is called."""
    if not Path(path).is_file():
        return False
    with open(path, "rb") as file:
        start = file.read(_FIRST_NAME_AT + len(MANIFEST))
    return start.startswith(b"PK") and start[_FIRST_NAME_AT:] == MANIFEST.encode()


class PackedStore(Store):
    """A pack, read as a store that holds one dataset."""

    def __init__(self, archive: zipfile.ZipFile, path: Path, name: str | None) -> None:
        self.location, self._archive = str(path), archive
        members = archive.infolist()
        # Every file in it is compressed already, so a pack is never larger than it looks.
        if any(member.compress_type != zipfile.ZIP_STORED for member in members):
            raise InputError(
                f"{path} has been compressed again since `ddsq pack` wrote it; import the original"
            )
        if sum(member.file_size for member in members) > path.stat().st_size or len(members) != _count_in(
            path
        ):
            raise _damaged(path)
        manifest = json.loads(archive.read(MANIFEST))
        checked_format(manifest["format"], str(path))
        self.name = checked_name(name or manifest["name"])
        self.files: dict[str, StoredFile] = {}
        for member in members[1:]:
            file = recognised(self.name, member.filename.replace(f"/{_ANY_NAME}/", "/{}/", 1))
            if not file or file.kind is Kind.SET_ASIDE:
                raise InputError(
                    f"{path} holds {member.filename!r}, which is no part of a dataset; nothing was imported"
                )
            self.files[file.path] = file

    def read(self, path: str) -> bytes:
        if path not in self.files:
            raise FileNotFoundError(path)
        try:
            return self._archive.read(self.files[path].of(_ANY_NAME).path)
        except ZIP_ERRORS:
            raise _damaged(self.location) from None

    def names(self, folder: str) -> list[str]:
        inside = (path.removeprefix(f"{folder}/") for path in self.files if path.startswith(f"{folder}/"))
        return sorted({path.partition("/")[0] for path in inside})

    def write(self, path: str, content: bytes) -> None:
        raise InputError(f"{self.location} is a pack, which cannot be changed")

    def delete(self, path: str) -> None:
        self.write(path, b"")


def _count_in(path: Path) -> int:
    """Of the zip's files, by its last bytes: damage to their list can hide some."""
    with path.open("rb") as file:
        file.seek(-98, 2)
        end = file.read()
    return int.from_bytes(end[32:40] if end.startswith(b"PK\x06\x06") else end[-12:-10], "little")


def _damaged(path: str | Path) -> DamagedFileError:
    return DamagedFileError(str(path), "nothing was imported; copy or pack it again")


@contextmanager
def open_pack(path: Path, name: str | None) -> Iterator[PackedStore]:
    with path.open("rb") as file:
        try:
            packed = PackedStore(zipfile.ZipFile(file), path, name)
        except InputError:
            raise
        except ZIP_ERRORS:
            raise _damaged(path) from None
        yield packed


def restore_pack(store: Store, path: str | Path, name: str | None = None) -> Restored:
    """As the dataset `name`, by default its own. If that is there, it must be the same one, older or newer."""
    with open_pack(Path(path), name) as packed:
        name = packed.name
        try:
            for file in packed.files.values():
                check_content(packed, file, packed.read(file.path), str(path))
            theirs = _results(packed, name)
        except DamagedFileError:
            raise _damaged(path) from None
        command = f"ddsq import {Path(path).name} --name {name}"
        if moving.unfinished_command(store, name) == command or not moving.exists(store, name):
            moving.mark_unfinished(store, name, command)
            moving.delete_files(store, name)
            _copy(packed, store)
            moving.mark_finished(store, name)
            return Restored(name, len(theirs), len(theirs))
        ours = _results(store, name)
        if not theirs <= ours:
            if not ours <= theirs:
                raise InputError(f"{name} is there already with other results; give this pack another --name")
            _copy(packed, store)
        return Restored(name, len(theirs - ours), len(theirs))


def _results(store: Store, name: str) -> set[tuple[str, str]]:
    """Campaigns give their tests the same ids, so a result is known by its id and its time."""
    if not has_tests(store, name):
        return set()
    history = load_history(store, name)
    rows = history.rows[~history.rows["result_id"].isin(list(history.failures))]
    return set(zip(rows["result_id"], rows["measured_at"].fillna(""), strict=True))


def _copy(packed: PackedStore, store: Store) -> None:
    """The parts go last, so that a row never lacks its raw output or its exclusion."""
    present = set(own_files(store, packed.name))
    for file in sorted(own_files(packed, packed.name), key=lambda file: file.kind is Kind.PART):
        if file not in present or file.kind is Kind.RECORD:  # the pack is the later, so its records are too
            store.write(file.path, packed.read(file.path))
