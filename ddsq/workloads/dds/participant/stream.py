"""One topic as one participant works on it, in threads of its own."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from .binding import AFTER_THE_END, NO_ECHO, Domain, Writer
from .control import Timeline
from .plan import SECOND_NS, RunPlan, TopicPlan
from .recording import Latencies, Recorder

#: No thread sleeps for longer without looking whether the test is over.
PATIENCE_NS = 20_000_000


class Stream(ABC):
    def __init__(
        self, plan: RunPlan, topic: TopicPlan, number: int, timeline: Timeline, recorder: Recorder
    ) -> None:
        self.plan, self.topic, self.number, self.timeline = plan, topic, number, timeline
        # Two tests that meet in a domain must not hear each other.
        self.data_name = f"ddsq_{plan.tag}_{plan.topics.index(topic)}"
        self.echo_name = f"{self.data_name}_echo"
        self.latencies = Latencies()
        self.done = False  #: it awaits nothing more
        self.pacing_cpu_ns = 0  #: spent on being punctual, which is not the middleware's cost
        self.next_row_ns = SECOND_NS
        self._recorder = recorder

    @abstractmethod
    def open(self, domain: Domain) -> None:
        """Create its writer and its reader."""

    @abstractmethod
    def loops(self) -> list[Callable[[], None]]:
        """Each runs in a thread from the start until the test is over."""

    @abstractmethod
    def unmatched(self) -> int:
        """How many peers are still to be found."""

    @abstractmethod
    def counts(self) -> list[int]:
        """Running totals for the row of each second."""

    @abstractmethod
    def result(self) -> dict[str, Any]: ...

    def print_rows(self, elapsed_ns: float) -> None:
        """For each second of the test that has passed: topic, second, counts, and latency's mean and worst."""
        while self.next_row_ns <= elapsed_ns:
            if self.next_row_ns <= self.timeline.length_ns:
                second = self.next_row_ns // SECOND_NS
                self._recorder.print(
                    [self.topic.name, second, *self.counts(), *self.latencies.take_summary()]
                )
            self.next_row_ns += SECOND_NS

    def waited_enough(self, elapsed_ns: float) -> bool:
        """Whether what has not come by now counts as never coming."""
        wait_sec = self.plan.repair_sec if self.topic.qos.reliable else self.plan.catch_up_sec
        return elapsed_ns > self.timeline.length_ns + wait_sec * SECOND_NS

    def send_end(self, writer: Writer) -> None:
        """With no payload, so that it gets through where it can."""
        sample = writer.sample
        sample.sequence, sample.echoer, sample.payload.length = AFTER_THE_END, NO_ECHO, 0
        self.send(writer)
        writer.flush()

    def send(self, writer: Writer) -> bool:
        """False if the writer stayed full for its blocking time."""
        if code := writer.write():
            writer.check(code)
        return not code
