"""Reads a participant's file in little memory, however large it is and however long its lines."""

from collections.abc import Iterator
from pathlib import Path

EXCERPT_BYTES = 64_000


def both_ends(path: Path) -> str:
    """All of a small file, the start and the end of a large one, and nothing of a missing one."""
    if not path.exists():
        return ""
    with path.open("rb") as file:
        start = file.read(EXCERPT_BYTES)
        file.seek(max(len(start), path.stat().st_size - EXCERPT_BYTES))
        return (start + file.read()).decode(errors="replace")


def last_words(path: Path, farewell: str = "") -> str:
    """The last line that is neither blank nor the `farewell` which the program prints however it ends."""
    lines = (line.strip() for line in reversed(both_ends(path).splitlines()))
    return next((line[:300] for line in lines if line not in ("", farewell)), "")


def lines_of(path: Path, longest_bytes: int) -> Iterator[bytes]:
    """Each line with its end. Of a longer one only the start, with no end."""
    if not path.exists():
        return
    with path.open("rb") as file:
        while line := file.readline(longest_bytes):
            yield line
            while line and not line.endswith(b"\n"):
                line = file.readline(longest_bytes)
