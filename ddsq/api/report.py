"""The HTML report from Python."""

from collections.abc import Mapping
from pathlib import Path

from ddsq.api.context import open_store
from ddsq.errors import InputError
from ddsq.files import write_whole
from ddsq.jobs import Progress
from ddsq.report.page import render_report


def write_report(
    name: str,
    path: str | Path,
    where: Mapping[str, str] | None = None,
    pool: bool = False,
    progress: Progress | None = None,
) -> Path:
    """Write one self-contained page about a campaign or dataset. It needs no trained model."""
    path = Path(path).expanduser().absolute()
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file, such as {path / 'report.html'}")
    write_whole(path, render_report(open_store(), name, where or {}, pool, progress).encode())
    return path
