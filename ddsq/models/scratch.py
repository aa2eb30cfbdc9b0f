"""Frames that the jobs of one call share. They keep every job on the same rows while results arrive."""

import io
import re
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

import pandas as pd

from ddsq.errors import ModelError
from ddsq.store.store import Store

FOLDER = "scratch"
ABANDONED_AFTER_SEC = 7 * 86400
#: As `scratch_prefix` starts them. Any other file in the folder belongs to somebody else.
_FILE = re.compile(r"(\d+)-[0-9a-f]{32}-.+\.parquet")


@contextmanager
def scratch_prefix(store: Store) -> Iterator[str]:
    """The start of paths that are deleted on leaving, along with what killed callers left long ago."""
    own = f"{time.time():.0f}-{uuid.uuid4().hex}"
    try:
        yield f"{FOLDER}/{own}"
    finally:
        for name in store.names(FOLDER):
            made = _FILE.fullmatch(name)
            if made and (name.startswith(own) or int(made[1]) < time.time() - ABANDONED_AFTER_SEC):
                store.delete(f"{FOLDER}/{name}")


def write_frame(store: Store, path: str, frame: pd.DataFrame) -> None:
    store.write(f"{path}.parquet", frame.to_parquet())


def read_frame(store: Store, path: str) -> pd.DataFrame:
    try:
        return pd.read_parquet(io.BytesIO(store.read(f"{path}.parquet")), use_threads=False)
    except FileNotFoundError:
        raise ModelError("the command that queued this job has ended; run it again") from None
