"""Whether a run of Perftest is a result, going by what the program does.

A subscriber prints a row about once a second from its first message on, so a slow test has fewer rows than
seconds. It prints a summary when every publisher has told it of the end, which best effort may fail to do.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ddsq.workloads.base import Ending, Participant
from ddsq.workloads.excerpts import both_ends, lines_of

#: Real subscribers have rows for 98% of the seconds or more, less the first few.
LEAST_SHARE_OF_ROWS, UNPRINTED_SEC = 0.9, 3
LONGEST_LINE_BYTES = 1000

# Each captures the running total. The ninth column is CPU use; a summary has six or seven.
_ROW = re.compile(rb" *\d+, *(\d+)(?:, *[\d.]+){6,7} *\r?\n|Packets: *(\d+) .*Packets/s:.*\n")
_SUMMARY = re.compile(rb" *\d+, *(\d+)(?:, *[\d.]+){4,5} *\r?\n|Length: .*Packets: *(\d+) .*\n")
_LATENCY = re.compile(r"(?im)^ *\d+(, *[\d.]+){5,}$|^One.way Latency: |^Length: .*Latency")
_OUT_OF_MESSAGES = "Finishing test..."  # as against "Finishing test due to timer..."
_NO_ECHO = "No Pong samples have been received"
_LICENCE = re.compile(
    r"(?im)^.{0,200}(licen[cs]e.{0,200}\b(expired|invalid|not found|error)|No source for Licen).{0,200}"
)


@dataclass
class Subscriber:
    rows: int = 0
    rows_until_last_message: int = 0
    received: int = 0
    has_summary: bool = False


def read_subscriber(path: Path) -> Subscriber:
    seen = Subscriber()
    for line in lines_of(path, LONGEST_LINE_BYTES):
        if row := _ROW.match(line):
            seen.rows += 1
            if (total := int(row[1] or row[2])) > seen.received:
                seen.received, seen.rows_until_last_message = total, seen.rows
        elif summary := _SUMMARY.match(line):
            seen.has_summary = True
            seen.received = max(seen.received, int(summary[1] or summary[2]))
    return seen


def fewest_rows(duration_sec: int) -> int:
    return max(1, int(LEAST_SHARE_OF_ROWS * duration_sec) - UNPRINTED_SEC)


def failure(duration_sec: int, participants: Sequence[Participant], ending: Ending) -> str | None:
    """Why the run cannot be accepted, if it cannot."""
    subscribers = {
        each.name: read_subscriber(ending.folder / f"{each.name}.csv")
        for each in participants
        if each.side == "sub"
    }
    enough = fewest_rows(duration_sec)
    trouble = ending.crash or ending.timeout
    if trouble and not _only_the_exit_failed(list(subscribers.values()), enough, ending):
        return trouble
    for name, each in subscribers.items():
        if not each.received:
            return f"{name} received nothing"
    ran_its_time = any(each.rows >= enough for each in subscribers.values()) or (
        (ending.measured_sec or 0) >= duration_sec - UNPRINTED_SEC
        and _OUT_OF_MESSAGES not in both_ends(ending.folder / "pub_0.log")
    )
    for name, each in subscribers.items():
        if each.rows < enough and not (each.has_summary and ran_its_time):
            return f"{name} covered {each.rows} of {duration_sec} seconds"
    return None


def _only_the_exit_failed(subscribers: Sequence[Subscriber], enough_rows: int, ending: Ending) -> bool:
    """A publisher can hang, or crash for want of an echo, when the whole test has been measured."""
    timed = _LATENCY.search(both_ends(ending.folder / "pub_0.csv"))
    if not timed and _NO_ECHO not in both_ends(ending.folder / "pub_0.log"):
        return False
    if all(each.has_summary for each in subscribers):
        return True
    # With a long round trip, the news of the end may still be on its way.
    return not ending.crash and all(
        each.has_summary or each.rows_until_last_message >= enough_rows for each in subscribers
    )


def licence_complaint(participants: Sequence[Participant], folder: Path) -> str | None:
    """Connext's own messages go to stdout, and Perftest's to stderr."""
    for participant in participants:
        for suffix in (".csv", ".log"):
            if said := _LICENCE.search(both_ends(folder / f"{participant.name}{suffix}")):
                return f"{participant.name}: {said[0].strip()}"
    return None
