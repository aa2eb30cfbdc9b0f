"""What the measuring loop needs of a vendor's library: open, match, write and take."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Iterable
from typing import Protocol

from .plan import TopicPlan

#: Of a message's size on the wire: the encapsulation, the fields of `Sample`, and the payload's length.
HEADER_BYTES = 28
#: As a sequence number: the message was sent after the end, and is not counted.
AFTER_THE_END = -1
NO_ECHO = -1
#: One take copies at most so many messages, and so many bytes.
MOST_TAKEN, MOST_TAKEN_BYTES = 256, 1_000_000


class ParticipantError(Exception):
    """The participant cannot go on. The message is its last line."""


class Octets(ctypes.Structure):
    """A `sequence<octet>`, as the C mapping of IDL lays it out."""

    _fields_ = (
        ("capacity", ctypes.c_uint32),
        ("length", ctypes.c_uint32),
        ("buffer", ctypes.c_void_p),
        ("release", ctypes.c_bool),
    )


class Sample(ctypes.Structure):
    _fields_ = (
        ("sequence", ctypes.c_int64),
        ("sent_ns", ctypes.c_int64),  # of a message that is to be echoed, on its publisher's clock
        ("publisher", ctypes.c_int16),
        ("echoer", ctypes.c_int16),  # the subscriber that is to echo it
        ("payload", Octets),
    )


#: The fields of a `Sample` before its payload.
Header = tuple[int, int, int, int]
HEADER_FORMAT = f"=qqhh{ctypes.sizeof(Sample) - 20}x"


def blank_sample(size: int) -> Sample:
    payload = ctypes.create_string_buffer(size - HEADER_BYTES)
    octets = Octets(len(payload), len(payload), ctypes.cast(payload, ctypes.c_void_p))
    sample = Sample(echoer=NO_ECHO, payload=octets)
    sample.storage = payload  # keeps it alive
    return sample


def samples_to_take(size: int) -> ctypes.Array[Sample]:
    return (Sample * max(1, min(MOST_TAKEN, MOST_TAKEN_BYTES // size)))()


class Writer(Protocol):
    sample: Sample

    @property
    def write(self) -> Callable[[], int]:
        """Sends `sample`, and gives 0 or a code for `check`. It is the library's own, to cost no Python frame."""

    def matched(self) -> int: ...

    def check(self, code: int) -> None:
        """Raises ParticipantError unless the write only timed out, so that it may be tried again."""

    def flush(self) -> None:
        """Send what waits in a batch."""


class Subscription(Protocol):
    def matched(self) -> int: ...

    def take(self, timeout_ns: int) -> Iterable[Header]:
        """Waits for messages. What it gives holds until the next call."""


class Domain(Protocol):
    def writer(self, name: str, topic: TopicPlan) -> Writer: ...

    def reader(self, name: str, topic: TopicPlan) -> Subscription: ...

    def announce(self) -> None:
        """Make this participant known to its peers once more."""

    def close(self) -> None:
        """Give back what would outlast the process."""
