"""One publisher or subscriber on Eclipse Cyclone DDS, measuring what RTI Perftest does.

ddsq copies this file to the endpoints, so it imports nothing from ddsq and runs on Python 3.9 or later.
Results go to stdout in Perftest's CSV format. The network settings come from CYCLONEDDS_URI.
"""

import argparse
import ctypes
import math
import struct
import time
from collections.abc import Callable
from typing import Any

from cyclonedds.core import DDSException, InstanceState, ReadCondition, SampleState, ViewState, WaitSet
from cyclonedds.domain import DomainParticipant
from cyclonedds.idl import make_idl_struct
from cyclonedds.idl.types import array, uint8
from cyclonedds.internal import load_cyclonedds
from cyclonedds.pub import DataWriter
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

LIBRARY: Any = load_cyclonedds()
HEADER = struct.Struct("<iiqq")  # publisher, subscriber asked to echo, sequence number, nanoseconds when sent
ENCAPSULATION_BYTES = 4
NO_ECHO = -1
READY, DONE = 0, 1
ANYTHING = SampleState.Any | ViewState.Any | InstanceState.Any
# A write keeps the interpreter's lock, so a blocked publisher has to come up this often to time its echoes.
BLOCK_NS = 200_000
# Bounded, so that a slow subscriber holds back a reliable publisher and loses a best-effort one's samples.
READER_SAMPLES, READER_BYTES = 256, 8_000_000
LINGER_SEC = 8


class Channel:
    """A topic whose samples are byte strings of one length."""

    def __init__(self, participant: DomainParticipant, name: str, length: int, *policies: Any) -> None:
        self.participant = participant
        self.type: Any = make_idl_struct(name, f"ddsq::{name}", {"content": array[uint8, length]})  # type: ignore
        self.topic = Topic(participant, name, self.type)
        self.policies = (Policy.History.KeepAll, *policies)

    def writer(self) -> DataWriter:
        return DataWriter(self.participant, self.topic, Qos(*self.policies))

    def reader(self, *policies: Any) -> DataReader:
        return DataReader(self.participant, self.topic, Qos(*self.policies, *policies))


def take(reader: DataReader) -> list[Any]:
    return [sample for sample in reader.take(N=64) if sample.sample_info.valid_data]


def send(writer: DataWriter, sample: Any) -> bool:
    """False if the writer's queue stayed full."""
    try:
        writer.write(sample)
    except DDSException as error:
        if error.code != DDSException.DDS_RETCODE_TIMEOUT:
            raise
        return False
    return True


def matched(entity: Any) -> int:
    """How many peers a reader or writer has. Through the C library, since the 0.10 binding cannot say."""
    peers = "publications" if isinstance(entity, DataReader) else "subscriptions"
    return int(getattr(LIBRARY, f"dds_get_matched_{peers}")(entity._ref, None, ctypes.c_size_t(0)))


def wait_until(condition: Callable[[], object]) -> None:
    while not condition():
        time.sleep(0.01)


class Participant:
    """What both sides share: the three topics, and who has said that they are ready or done."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.domain = DomainParticipant(options.domain)
        self.length = options.length - ENCAPSULATION_BYTES
        delivery = (
            Policy.Reliability.Reliable(BLOCK_NS) if options.reliability else Policy.Reliability.BestEffort
        )
        durability = Policy.Durability.TransientLocal if options.durability else Policy.Durability.Volatile
        self.data = Channel(self.domain, "Data", self.length, delivery, durability)
        self.echo = Channel(self.domain, "Echo", self.length, delivery, durability)
        replay = Policy.DurabilityService(0, Policy.History.KeepAll, -1, -1, -1)
        kept = (Policy.Reliability.Reliable(10**10), Policy.Durability.TransientLocal, replay)
        self.control = Channel(self.domain, "Control", 2, *kept)
        self.announcements = self.control.reader()
        self.announcer = self.control.writer()
        self.announced: dict[int, set[int]] = {READY: set(), DONE: set()}

    def announce(self, state: int, who: int) -> None:
        self.announcer.write(self.control.type(bytes([state, who])))

    def count(self, state: int) -> int:
        for sample in take(self.announcements):
            self.announced[sample.content[0]].add(sample.content[1])
        return len(self.announced[state])

    def all_ready(self) -> bool:
        return bool(self.count(READY) == self.options.subs + self.options.pubs)

    def linger(self) -> bool:
        """Whether some subscriber still measures, so that the load has to stay as it is."""
        return bool(self.count(DONE) < self.options.subs)


class Publisher(Participant):
    def run(self) -> None:
        options, writer = self.options, self.data.writer()
        echoes = self.echo.reader() if options.id == 0 else None
        wait_until(lambda: matched(writer) >= options.subs)
        if echoes:
            wait_until(lambda: matched(echoes) >= options.subs)
            print(f"\nIntervals One-Way Latency for {options.length} Bytes:")
            print("Length (Bytes), Latency (us), Ave (us), Std (us), Min (us), Max (us)")
        self.announce(READY, options.subs + options.id)
        wait_until(self.all_ready)

        content, latencies = bytearray(self.length), Latencies(options.length)
        sample, sequence, sent = self.data.type(content), 0, True
        next_check = now = time.monotonic_ns()
        end = now + options.duration * 10**9
        while True:
            now = time.monotonic_ns()
            if now > next_check:
                unheard = now > end + LINGER_SEC * 10**9 or (now > end and not matched(writer))
                if unheard or not self.linger():
                    return
                next_check = now + 2 * 10**7
            if sent:
                ping, rest = divmod(sequence, options.latency_count)
                asked = ping % options.subs if echoes and not rest and now < end else NO_ECHO
                HEADER.pack_into(content, 0, options.id, asked, sequence, now)
                sample.content = bytes(content)
                sequence += 1
            sent = send(writer, sample)
            for echo in take(echoes) if echoes else ():
                latencies.add((time.monotonic_ns() - HEADER.unpack_from(echo.content)[3]) / 2000)


class Latencies:
    """Prints each latency, half a round trip in microseconds, beside the running statistics."""

    def __init__(self, length: int) -> None:
        self.length, self.count, self.sum, self.squares, self.low, self.high = (
            length,
            0,
            0.0,
            0.0,
            math.inf,
            0.0,
        )

    def add(self, latency: float) -> None:
        self.count += 1
        self.sum += latency
        self.squares += latency**2
        self.low, self.high = min(self.low, latency), max(self.high, latency)
        mean = self.sum / self.count
        deviation = math.sqrt(max(0.0, self.squares / self.count - mean**2))
        print(f"{self.length},{latency:.1f},{mean:.1f},{deviation:.1f},{self.low:.1f},{self.high:.1f}")


class Subscriber(Participant):
    def run(self) -> None:
        options = self.options
        room = max(4, min(READER_SAMPLES, READER_BYTES // self.length))
        self.reader = self.data.reader(Policy.ResourceLimits(max_samples=room))
        self.echoer = self.echo.writer()
        self.arrivals = WaitSet(self.domain)
        self.arrivals.attach(ReadCondition(self.reader, ANYTHING))
        self.expected = [0] * options.pubs
        self.received = self.lost = 0
        self.unechoed: list[Any] = []
        wait_until(lambda: matched(self.reader) >= options.pubs)
        wait_until(lambda: matched(self.echoer))
        self.announce(READY, options.id)
        while not (self.received or self.all_ready()):
            self.receive(0.01)

        print(f"\nInterval Throughput for {options.length} Bytes:")
        print("Length (Bytes), Total Samples, Samples/s, Avg Samples/s, Mbps, Avg Mbps, ", end="")
        print("Lost Samples, Lost Samples (%)", flush=True)
        start = last = time.monotonic()
        counted = rows = 0
        while rows < options.duration:
            while (now := time.monotonic()) < start + rows + 1:
                self.receive(start + rows + 1 - now)
            # If the machine kept this process waiting for seconds, each of them has the rate over all.
            for _ in range(rows, min(options.duration, max(rows + 1, round(now - start)))):
                self.print_row((self.received - counted) / (now - last), self.received / (now - start))
                rows += 1
            last, counted = now, self.received
        self.announce(DONE, options.id)
        while matched(self.reader):
            if not self.linger() or time.monotonic() > last + LINGER_SEC:
                return
            self.receive(0.01)

    def receive(self, timeout_sec: float) -> None:
        samples = take(self.reader)
        for sample in samples:
            publisher, asked, sequence, _ = HEADER.unpack_from(sample.content)
            if sequence >= self.expected[publisher]:
                self.lost += sequence - self.expected[publisher]
                self.expected[publisher] = sequence + 1
                self.received += 1
                if asked == self.options.id:
                    self.unechoed.append(self.echo.type(sample.content))
        while self.unechoed and send(self.echoer, self.unechoed[0]):
            del self.unechoed[0]
        if not samples and not self.unechoed:
            self.arrivals.wait(int(timeout_sec * 1e9))

    def print_row(self, rate: float, mean_rate: float) -> None:
        megabits = self.options.length * 8 / 1e6
        percent = 100 * self.lost / max(1, self.received + self.lost)
        rates = f"{rate:.2f},{mean_rate:.2f},{rate * megabits:.4f},{mean_rate * megabits:.4f}"
        print(f"{self.options.length},{self.received},{rates},{self.lost},{percent:.4f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("side", choices=["pub", "sub"])
    for name in (
        "id",
        "length",
        "pubs",
        "subs",
        "reliability",
        "durability",
        "duration",
        "latency-count",
        "domain",
    ):
        parser.add_argument(f"--{name}", type=int, required=True)
    options = parser.parse_args()
    (Publisher if options.side == "pub" else Subscriber)(options).run()


if __name__ == "__main__":
    main()
