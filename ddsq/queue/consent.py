"""A testbed file holds shell commands. One that ddsq finds by itself is used only with the user's consent."""

import hashlib
import json
import sys
from pathlib import Path

from ddsq.errors import InputError
from ddsq.files import cache_folder, write_whole
from ddsq.spec.settings import read_text, read_toml


def trust_testbed(path: str | Path) -> None:
    """Record that the user named this file or ddsq wrote it. That holds wherever it lies, until a value changes."""
    record = _record(path)
    if not record.exists():
        write_whole(record, f"{Path(path).absolute()}\n".encode())


def require_consent(path: Path) -> None:
    """Ask once, on a terminal. Raises InputError if the answer is no, or nobody is there to give one."""
    if _record(path).exists():
        return
    if sys.stdin and sys.stdin.isatty() and sys.stderr.isatty():
        shown = "".join(each for each in read_text(path) if each.isprintable() or each in "\n\t")
        question = f"{path} can run commands on this machine and on the hosts that it names. Use it? [y/N] "
        print(f"{shown}\n{question}", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() in ("y", "yes"):
            trust_testbed(path)
            return
    raise InputError(
        f"{path} can run shell commands, and you have not agreed to it as it now is. Read it, and if you "
        f"trust it, pass --testbed {path} to `submit` or `tune` once"
    )


def _record(path: str | Path) -> Path:
    """Outside the store, which may have come with the file."""
    values = json.dumps(read_toml(path)[0], sort_keys=True, default=str)
    return cache_folder() / "trusted-testbeds" / hashlib.sha256(values.encode()).hexdigest()
