"""How a stored file shows that it is whole, and of a format that this ddsq knows."""

import struct
import zipfile
import zlib

from ddsq.errors import StoreError

#: Of every format in the store. Those of version 1 have no checksum; see `upgrades`.
FORMAT_VERSION = 2
_CHECKSUM_BYTES = 4
#: What reading a damaged zip can raise.
ZIP_ERRORS = (
    zipfile.BadZipFile,
    zlib.error,
    struct.error,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
    KeyError,
    TypeError,
)


class DamagedFileError(StoreError):
    """A stored file is not as it was written."""

    def __init__(self, where: str, remedy: str = "run `ddsq rebuild` on its dataset") -> None:
        super().__init__(f"{where} is damaged" + (f"; {remedy}" if remedy else ""))


class LaterFormatError(StoreError):
    """A stored file was written by a later ddsq."""

    def __init__(self, where: str) -> None:
        super().__init__(f"{where} was written by a later ddsq; upgrade to read it")


def checksum(content: bytes) -> str:
    return f"{zlib.crc32(content):08x}"


def sealed(content: bytes) -> bytes:
    """With its checksum after it."""
    return content + zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def unsealed(stored: bytes, where: str) -> bytes:
    """The inverse of `sealed`. Raises DamagedFileError."""
    content, trailer = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
    if not content or zlib.crc32(content).to_bytes(_CHECKSUM_BYTES) != trailer:
        raise DamagedFileError(where)
    return content


def checked_format(version: object, where: str) -> int:
    """Raises LaterFormatError, or DamagedFileError if it is no version at all."""
    if not isinstance(version, int) or version < 1:
        raise DamagedFileError(where)
    if version > FORMAT_VERSION:
        raise LaterFormatError(where)
    return version
