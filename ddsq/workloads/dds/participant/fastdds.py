"""The binding to Fast DDS, through fastdds.cpp."""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Iterable
from ctypes import byref, c_bool, c_void_p
from functools import partial

from .binding import HEADER_FORMAT, Header, ParticipantError, Sample, blank_sample, samples_to_take
from .plan import TopicPlan

OUT_OF_RESOURCES, TIMEOUT = 5, 10


def profile_name(topic: str) -> str:
    """ROS 2 gives a topic the profile that has its full name."""
    return f"/{topic}"


class FastDdsDomain:
    def __init__(self, library: str, domain: int, profile: str) -> None:
        os.environ["SKIP_DEFAULT_XML_FILE"] = "1"
        self._dds = dds = ctypes.CDLL(library)
        dds.load_profile.restype = c_bool
        dds.open_participant.restype = dds.open_writer.restype = dds.open_reader.restype = c_void_p
        if not dds.load_profile(os.fsencode(profile)):
            raise ParticipantError("Fast DDS rejected the profile")
        self._participant = self._checked(dds.open_participant(domain), "the profile")

    def writer(self, name: str, topic: TopicPlan) -> FastDdsWriter:
        handle = self._dds.open_writer(self._participant, name.encode(), self._profile(topic))
        return FastDdsWriter(self._dds, self._checked(handle, "a writer's QoS"), topic.size)

    def reader(self, name: str, topic: TopicPlan) -> FastDdsReader:
        handle = self._dds.open_reader(self._participant, name.encode(), self._profile(topic))
        return FastDdsReader(self._dds, self._checked(handle, "a reader's QoS"), topic.size)

    def announce(self) -> None:
        """Fast DDS does that every 3 s by itself."""

    def close(self) -> None:
        """Its shared memory would stay in /dev/shm."""
        self._dds.close_participant(self._participant)

    def _profile(self, topic: TopicPlan) -> bytes | None:
        return profile_name(topic.name).encode() if topic.name else None

    def _checked(self, handle: int | None, what: str) -> c_void_p:
        if not handle:
            self._dds.flush_log()
            raise ParticipantError(f"Fast DDS rejected {what}")
        return c_void_p(handle)


class FastDdsWriter:
    def __init__(self, dds: ctypes.CDLL, handle: c_void_p, size: int) -> None:
        self.sample = blank_sample(size)
        self.write = partial(dds.write_sample, handle, byref(self.sample))
        self._matched = partial(dds.matched_readers, handle)

    def matched(self) -> int:
        return int(self._matched())

    def check(self, code: int) -> None:
        if code not in (OUT_OF_RESOURCES, TIMEOUT):
            raise ParticipantError(f"Fast DDS rejected a message (return code {code})")

    def flush(self) -> None:
        """Fast DDS holds nothing back."""


class FastDdsReader:
    def __init__(self, dds: ctypes.CDLL, handle: c_void_p, size: int) -> None:
        samples = samples_to_take(size)
        self._take = partial(dds.take_samples, handle, samples, len(samples))
        self._samples = memoryview(samples).cast("B")
        self._matched = partial(dds.matched_writers, handle)

    def matched(self) -> int:
        return int(self._matched())

    def take(self, timeout_ns: int) -> Iterable[Header]:
        count = self._take(timeout_ns)
        return struct.iter_unpack(HEADER_FORMAT, self._samples[: count * ctypes.sizeof(Sample)])
