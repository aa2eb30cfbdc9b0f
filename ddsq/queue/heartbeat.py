"""Doing something again and again beside the real work, whatever goes wrong."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from ddsq.errors import DdsqError

log = logging.getLogger(__name__)
RETRY_SEC = 0.5


@contextmanager
def heartbeat(beat: Callable[[], object], every_sec: float) -> Iterator[None]:
    """Call `beat` in a thread, at once and then at intervals, until the block ends. Each trouble is logged once."""
    stop = threading.Event()

    def keep_beating() -> None:
        trouble, wait_sec = "", 0.0
        while not stop.wait(wait_sec):
            try:
                beat()
                trouble, wait_sec = "", every_sec
            except Exception as error:
                if str(error) != trouble:
                    log.warning("%s", error, exc_info=not isinstance(error, DdsqError | OSError))
                trouble, wait_sec = str(error), RETRY_SEC

    thread = threading.Thread(target=keep_beating, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
