"""The files in a folder tree or an archive. No name in an archive is ever used as a path."""

import bz2
import functools
import gzip
import lzma
import os
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ddsq.errors import InputError

MAX_FILE_BYTES = 500_000_000  # a six-hour test writes under 100 MB
MAX_FILES = 2_000_000
#: An archive may expand to this many times its size, or to the floor if that is more. Real ones reach 25.
MAX_EXPANSION, EXPANSION_FLOOR = 200, 200_000_000
_TAR_OPENERS: dict[str, Callable[..., Any]] = {
    ".tar": open,
    **dict.fromkeys((".tar.gz", ".tgz"), gzip.open),
    **dict.fromkeys((".tar.bz2", ".tbz2"), bz2.open),
    **dict.fromkeys((".tar.xz", ".txz"), lzma.open),
}
TAR_ENDINGS = tuple(_TAR_OPENERS)
ARCHIVE_ENDINGS = (".zip", *TAR_ENDINGS)
#: What reading a damaged, encrypted or unreadable file raises.
UNREADABLE = (
    OSError,
    EOFError,
    RuntimeError,
    zipfile.BadZipFile,
    tarfile.TarError,
    zlib.error,
    lzma.LZMAError,
)


class File(NamedTuple):
    path: tuple[str, ...]  #: below what was imported
    size: int
    read: Callable[..., bytes]  #: all of it, or at most so many bytes


class Source(NamedTuple):
    above: tuple[str, ...]  #: the last few names on the way to it, which may name the test or the repeat
    files: list[File]
    single: bool = False


def single_file(name: str, content: bytes) -> Source:
    return Source((), [File((name,), len(content), lambda most=None: content[:most])], single=True)


@contextmanager
def open_source(path: Path, skip: str) -> Iterator[Source]:
    """`skip` is a folder not to look in: the store itself. Raises InputError."""
    path = Path(os.path.abspath(path.expanduser()))
    name = path.name.lower()
    above = path.parts[1:][-3:]
    with ExitStack() as stack:
        try:
            if path.is_dir():
                source = Source(above, list(_walk(str(path), (), skip)))
            elif name.endswith(".zip"):
                source = Source((path.stem,), _zip_files(stack.enter_context(zipfile.ZipFile(path)), path))
            elif name.endswith(TAR_ENDINGS):
                source = Source((path.name.partition(".t")[0],), _tar_files(path, stack))
            else:
                source = Source(
                    above[:-1],
                    [File((path.name,), path.stat().st_size, functools.partial(_read_file, str(path)))],
                    True,
                )
        except UNREADABLE as error:
            where = getattr(error, "filename", None) or path
            raise InputError(f"cannot read {where}: {getattr(error, 'strerror', None) or error}") from None
        yield source


def _walk(folder: str, path: tuple[str, ...], skip: str) -> Iterator[File]:
    for entry in list(os.scandir(folder)):
        here = (*path, entry.name)
        if entry.is_file():
            yield File(here, entry.stat().st_size, functools.partial(_read_file, entry.path))
        elif entry.is_dir() and entry.path != skip and not entry.name.startswith("."):
            target = os.path.realpath(entry.path) if entry.is_symlink() else None
            if target and any(os.path.samefile(target, parent) for parent in Path(entry.path).parents):
                continue
            try:
                yield from _walk(entry.path, here, skip)
            except PermissionError:
                # Stands in for what may be inside, so that the folder is reported and the rest goes on.
                yield File((*here, "pub_0.csv"), 0, functools.partial(_read_file, f"{entry.path}/pub_0.csv"))


def _read_file(path: str, most: int = -1) -> bytes:
    with open(path, "rb", buffering=0) as file:
        return file.read(most)


def _parts(name: str) -> tuple[str, ...]:
    return tuple(part for part in name.replace("\\", "/").split("/") if part not in ("", ".", "..")) or ("_",)


def _check_expansion(archive: Path, files: int, size: int) -> None:
    limit = max(EXPANSION_FLOOR, MAX_EXPANSION * archive.stat().st_size)
    if size > limit or files > MAX_FILES:
        raise InputError(
            f"{archive} expands past the limit of {limit // 10**6:,} MB ({MAX_EXPANSION} times its size, "
            f"at least {EXPANSION_FLOOR // 10**6} MB) or {MAX_FILES:,} files; "
            "if you trust it, unpack it and import the folder"
        )


def _zip_files(archive: zipfile.ZipFile, path: Path) -> list[File]:
    def read(member: zipfile.ZipInfo, most: int = MAX_FILE_BYTES) -> bytes:
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise OSError("it is not stored or deflated; unpack the archive first")  # no bound on expansion
        with archive.open(member) as file:
            return file.read(min(most, member.file_size + 1))

    members = [member for member in archive.infolist() if not member.is_dir()]
    _check_expansion(path, len(members), sum(member.file_size for member in members))
    return [File(_parts(each.filename), each.file_size, functools.partial(read, each)) for each in members]


class _Bounded:
    """A tar's bytes up to the limit, which so holds for its headers too."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        opener = next(opener for ending, opener in _TAR_OPENERS.items() if path.name.lower().endswith(ending))
        self.path, self.stream = path, stack.enter_context(opener(path, "rb"))
        self.tell, self.seek = self.stream.tell, self.stream.seek

    def read(self, size: int) -> bytes:
        _check_expansion(self.path, 0, self.tell() + size)
        return bytes(self.stream.read(size))


def _read_part(descriptor: int, start: int, size: int, most: int = MAX_FILE_BYTES) -> bytes:
    return os.pread(descriptor, min(size, most), start)


def _tar_files(path: Path, stack: ExitStack) -> list[File]:
    """A tar can only be read in order, so its files are copied end to end into one temporary file."""
    spool = stack.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
    files: dict[tuple[str, ...], File] = {}
    total = 0
    stream: Any = _Bounded(path, stack)
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        for count, member in enumerate(archive, 1):
            total += member.size
            _check_expansion(path, count, total)
            name = _parts(member.name)
            if member.islnk() and (target := files.get(_parts(member.linkname))):
                files[name] = target._replace(path=name)
            elif member.isfile() and (content := archive.extractfile(member)):
                read = functools.partial(_read_part, spool.fileno(), spool.tell(), member.size)
                files[name] = File(name, member.size, read)
                while member.size <= MAX_FILE_BYTES and (chunk := content.read(2**20)):
                    spool.write(chunk)
    spool.flush()
    return list(files.values())
