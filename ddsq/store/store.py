"""The store: a folder or an S3 prefix, whose files appear whole or not at all."""

import errno
import hashlib
import json
import os
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ddsq.errors import StoreError
from ddsq.files import cache_folder, write_whole
from ddsq.store.checks import FORMAT_VERSION, DamagedFileError, checked_format, checksum

MARKER = "store.json"


class Store(ABC):
    """Files under relative, `/`-separated paths. There is no lock and no append, since S3 has neither.

    Stores can be pickled. `read` raises FileNotFoundError; all other trouble is a StoreError.
    """

    location: str  #: where it is, for messages; never holds a secret

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    @abstractmethod
    def write(self, path: str, content: bytes) -> None:
        """Create or replace the file, atomically and durably."""

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """The sorted names of the files and folders directly in `folder`; none if it is missing."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """Remove the file if it is there. A path that ends in `/` is a folder, which goes only if it is empty."""

    def where(self, path: str) -> str:
        """A file's place, for messages."""
        return f"{self.location}/{path}"

    def read_json(self, path: str) -> Any:
        """A record that `write_json` wrote, or None. Raises DamagedFileError or LaterFormatError."""
        try:
            return decode_record(self.read(path), self.where(path))
        except FileNotFoundError:
            return None

    def write_json(self, path: str, content: Any) -> None:
        self.write(path, encode_record(content))

    def identity(self) -> str | None:
        """The same however the store is reached, so that two machines can tell whether they share it."""
        marker = self.read_json(MARKER)
        if marker is None:
            return None
        if "id" not in marker:
            raise DamagedFileError(self.where(MARKER))
        return str(marker["id"])

    def create_identity(self) -> str:
        self.write_json(MARKER, {"id": (identity := uuid.uuid4().hex)})
        return identity

    @contextmanager
    def _attempt(self, verb: str, path: str) -> Iterator[None]:
        if path.startswith("/") or ".." in path.split("/"):
            raise StoreError(f"{path!r} lies outside the store")
        try:
            yield
        except OSError as error:
            if verb == "read" and isinstance(error, FileNotFoundError):
                raise
            if verb in ("write", "delete") and error.errno in (errno.EROFS, errno.EACCES, errno.EPERM):
                raise read_only(self, error) from None
            raise StoreError(f"cannot {verb} {self.where(path)}: {error.strerror or error}") from None


def read_only(store: Store, error: OSError) -> StoreError:
    return StoreError(
        f"the store {store.location} is read-only ({error.strerror}), and this command writes to it; "
        "make it writable, or set DDSQ_DATA to a copy"
    )


def encode_record(content: Any) -> bytes:
    record = {"format": FORMAT_VERSION, "checksum": _checksum_of(content), "content": content}
    return json.dumps(record).encode()


def decode_record(stored: bytes, where: str) -> Any:
    try:
        record = json.loads(stored)
        has_checksum = checked_format(record["format"], where) > 1
        if has_checksum and record["checksum"] != _checksum_of(record["content"]):
            raise DamagedFileError(where)
        return record["content"]
    except (ValueError, KeyError, TypeError):
        raise DamagedFileError(where) from None


def _checksum_of(content: Any) -> str:
    return checksum(json.dumps(content).encode())


class FolderStore(Store):
    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser().absolute()
        self.location = str(self.root)

    def read(self, path: str) -> bytes:
        with self._attempt("read", path):
            return (self.root / path).read_bytes()

    def write(self, path: str, content: bytes) -> None:
        with self._attempt("write", path):
            write_whole(self.root / path, content)

    def names(self, folder: str) -> list[str]:
        with self._attempt("list", folder):
            found = os.listdir(self.root / folder) if (self.root / folder).is_dir() else []
        return sorted(name for name in found if not name.startswith("."))

    def delete(self, path: str) -> None:
        with self._attempt("delete", path):
            if path.endswith("/"):
                with suppress(OSError):
                    (self.root / path).rmdir()
            else:
                (self.root / path).unlink(missing_ok=True)


class S3Store(Store):
    """`s3://bucket/prefix?endpoint_override=...`, as pyarrow reads it."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._clients: dict[int, Any] = {}
        parts = urlsplit(url)
        self._root = (parts.netloc.rpartition("@")[2] + parts.path).rstrip("/")
        self.location = f"s3://{self._root}"

    def __reduce__(self) -> tuple[Any, ...]:
        return S3Store, (self._url,)

    @property
    def _files(self) -> Any:
        """One client for each process, since a forked one must not share its parent's connections."""
        from pyarrow import ArrowException, fs

        try:
            if os.getpid() not in self._clients:
                self._clients[os.getpid()] = fs.FileSystem.from_uri(self._url)[0]
            return self._clients[os.getpid()]
        except ArrowException:  # its text would repeat the URL, with any key in it
            raise StoreError(f"DDSQ_DATA is not a valid S3 URL for {self.location}") from None

    def read(self, path: str) -> bytes:
        with self._attempt("read", path), self._files.open_input_file(f"{self._root}/{path}") as stream:
            return bytes(stream.read())

    def write(self, path: str, content: bytes) -> None:
        target = f"{self._root}/{path}"
        with self._attempt("write", path), self._files.open_output_stream(target, compression=None) as stream:
            stream.write(content)

    def names(self, folder: str) -> list[str]:
        from pyarrow.fs import FileSelector

        selector = FileSelector(f"{self._root}/{folder}".rstrip("/"), allow_not_found=True)
        with self._attempt("list", folder):
            return sorted(entry.base_name for entry in self._files.get_file_info(selector))

    def delete(self, path: str) -> None:
        if path.endswith("/"):
            return  # S3 has no folders
        with self._attempt("delete", path), suppress(FileNotFoundError):
            self._files.delete_file(f"{self._root}/{path}")


def store_at(location: str | Path) -> Store:
    """The store that a folder's path or an S3 URL names."""
    scheme, is_url, _ = str(location).partition("://")
    if is_url and scheme != "s3":
        raise StoreError(f"the store must be a folder or an s3:// URL, not a {scheme}:// URL")
    return S3Store(str(location)) if is_url else FolderStore(location)


def configured_store() -> Store:
    """The one that `DDSQ_DATA` names."""
    return store_at(os.environ.get("DDSQ_DATA") or "data")


def local_folder(store: Store) -> Path:
    """Where this machine keeps what has to be on a disk: Redis's files, and runs that await delivery."""
    if isinstance(store, FolderStore):
        return store.root
    return cache_folder() / hashlib.sha256(store.location.encode()).hexdigest()[:16]
