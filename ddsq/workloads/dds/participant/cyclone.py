"""The binding to Cyclone DDS 0.10 and 11. It calls libddsc directly, so it needs no compiler and no headers."""

from __future__ import annotations

import ctypes
import os
import struct
from collections.abc import Iterable
from ctypes import byref, c_char_p, c_int64, c_size_t, c_uint32, c_void_p
from functools import partial
from itertools import compress

from .binding import HEADER_FORMAT, Header, ParticipantError, Sample, blank_sample, samples_to_take
from .plan import TopicPlan, TopicQos

TIMEOUT = -10
UNLIMITED = -1
KEEP_LAST, KEEP_ALL = 0, 1
ANY_STATE = 127
#: The size of a `dds_sample_info_t`, and where in it `valid_data` lies.
INFO_BYTES, VALID_DATA = 64, 12
#: The vendor's default. A write that blocks for longer is tried again.
BLOCKING_NS = 100_000_000
#: Any budget above zero hands the sending to a thread.
LATENCY_BUDGET_NS = 1_000_000

# The serialiser's program for `Sample`, in the terms of dds_opcodes.h: an operation and an offset for each field.
_FIELD, _SIGNED, _RETURN = 1 << 24, 1 << 2, 0
_INT64, _INT16 = _FIELD | 4 << 16 | _SIGNED, _FIELD | 2 << 16 | _SIGNED
_OCTETS = _FIELD | 7 << 16 | 1 << 8
_PROGRAM = (c_uint32 * 11)(
    *(_INT64, Sample.sequence.offset, _INT64, Sample.sent_ns.offset),
    *(_INT16, Sample.publisher.offset, _INT16, Sample.echoer.offset),
    *(_OCTETS, Sample.payload.offset, _RETURN),
)


class TopicDescriptor(ctypes.Structure):
    _fields_ = (
        ("size", c_uint32),
        ("alignment", c_uint32),
        ("flags", c_uint32),
        ("key_count", c_uint32),
        ("type_name", c_char_p),
        ("keys", c_void_p),
        ("operation_count", c_uint32),
        ("operations", ctypes.POINTER(c_uint32)),
        ("meta", c_char_p),
        ("unused", c_void_p * 16),  # type information, which is read only if a flag says so
    )


_DESCRIPTOR = TopicDescriptor(
    ctypes.sizeof(Sample), ctypes.alignment(Sample), 0, 0, b"ddsq::Sample", None, 6, _PROGRAM, b""
)


class CycloneDomain:
    def __init__(self, library: str, domain: int, profile: str) -> None:
        os.environ["CYCLONEDDS_URI"] = f"file://{profile}"
        self.dds = ctypes.CDLL(library)
        self.dds.dds_create_qos.restype = c_void_p
        self.dds.dds_strretcode.restype = c_char_p
        self.participant = self.checked(self.dds.dds_create_participant(domain, None, None), "the profile")

    def checked(self, code: int, what: str) -> int:
        if code < 0:
            raise ParticipantError(f"Cyclone DDS rejected {what} ({self.dds.dds_strretcode(code).decode()})")
        return code

    def writer(self, name: str, topic: TopicPlan) -> CycloneWriter:
        handle = self.dds.dds_create_writer(self.participant, self._topic(name), self._qos(topic.qos), None)
        return CycloneWriter(self, self.checked(handle, "a writer's QoS"), topic.size)

    def reader(self, name: str, topic: TopicPlan) -> CycloneReader:
        handle = self.dds.dds_create_reader(self.participant, self._topic(name), self._qos(topic.qos), None)
        return CycloneReader(self, self.checked(handle, "a reader's QoS"), topic.size)

    def announce(self) -> None:
        """By itself it would wait 8 s or more. It announces at once a participant whose QoS has changed."""
        qos = c_void_p(self.dds.dds_create_qos())
        news = os.urandom(8)
        self.dds.dds_qset_userdata(qos, news, c_size_t(len(news)))
        self.dds.dds_set_qos(self.participant, qos)

    def close(self) -> None:
        """Nothing outlasts the process, and deleting a writer would wait for its readers."""

    def _topic(self, name: str) -> int:
        handle = self.dds.dds_create_topic(self.participant, byref(_DESCRIPTOR), name.encode(), None, None)
        return self.checked(handle, "a topic")

    def _qos(self, wanted: TopicQos) -> c_void_p:
        dds = self.dds
        qos = c_void_p(dds.dds_create_qos())
        dds.dds_qset_reliability(qos, wanted.reliable, c_int64(BLOCKING_NS))
        dds.dds_qset_history(qos, KEEP_LAST if wanted.depth else KEEP_ALL, wanted.depth)
        dds.dds_qset_resource_limits(qos, wanted.max_samples, UNLIMITED, UNLIMITED)
        if wanted.replayed:
            dds.dds_qset_durability(qos, 1)
            limits = UNLIMITED, UNLIMITED, UNLIMITED
            dds.dds_qset_durability_service(qos, c_int64(0), KEEP_LAST, wanted.replayed, *limits)
        if wanted.asynchronous:
            dds.dds_qset_latency_budget(qos, c_int64(LATENCY_BUDGET_NS))
        return qos


class CycloneWriter:
    def __init__(self, domain: CycloneDomain, handle: int, size: int) -> None:
        self._domain, self._handle = domain, handle
        self.sample = blank_sample(size)
        self.write = partial(domain.dds.dds_write, handle, byref(self.sample))

    def matched(self) -> int:
        return int(self._domain.dds.dds_get_matched_subscriptions(self._handle, None, c_size_t(0)))

    def check(self, code: int) -> None:
        if code != TIMEOUT:
            self._domain.checked(code, "a message")

    def flush(self) -> None:
        self._domain.dds.dds_write_flush(self._handle)


class CycloneReader:
    def __init__(self, domain: CycloneDomain, handle: int, size: int) -> None:
        dds = domain.dds
        self._domain, self._handle = domain, handle
        waitset = dds.dds_create_waitset(domain.participant)
        dds.dds_waitset_attach(waitset, dds.dds_create_readcondition(handle, ANY_STATE), c_size_t(0))
        self._wait = partial(dds.dds_waitset_wait, waitset, None, c_size_t(0))
        samples = samples_to_take(size)
        pointers = (c_void_p * len(samples))(*map(ctypes.addressof, samples))
        self._infos = ctypes.create_string_buffer(INFO_BYTES * len(samples))
        self._take = partial(
            dds.dds_take, handle, pointers, self._infos, c_size_t(len(samples)), len(samples)
        )
        self._samples = memoryview(samples).cast("B")
        self._valid = memoryview(self._infos).cast("B")[VALID_DATA::INFO_BYTES]

    def matched(self) -> int:
        return int(self._domain.dds.dds_get_matched_publications(self._handle, None, c_size_t(0)))

    def take(self, timeout_ns: int) -> Iterable[Header]:
        self._wait(c_int64(timeout_ns))
        count = self._domain.checked(self._take(), "a take")
        headers = struct.iter_unpack(HEADER_FORMAT, self._samples[: count * ctypes.sizeof(Sample)])
        return compress(headers, self._valid)
