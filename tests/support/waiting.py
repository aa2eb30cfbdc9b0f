"""Waiting on real processes."""

import time
from contextlib import suppress

import psutil

from ddsq.errors import DdsqError


def until(condition, timeout=60, poll=0.02):
    """The first true value of `condition`. A DdsqError, as while Redis restarts, counts as false."""
    deadline, trouble = time.monotonic() + timeout, None
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except DdsqError as error:
            trouble = error
        time.sleep(poll)
    raise AssertionError(f"not true within {timeout} s" + (f"; last error: {trouble}" if trouble else ""))


def family(pid):
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(pid)
        return [process, *process.children(recursive=True)]
    return []


def signal_family(pid, number):
    for process in family(pid):
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def working_in(folder):
    """The live processes whose working folder or environment lies in `folder`, this one aside."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            places = [process.cwd(), process.environ().get("DDSQ_DATA", "")]
            if process.pid != psutil.Process().pid and any(each.startswith(str(folder)) for each in places):
                found.append(process)
    return found
