"""Subscribing to a topic: counting what comes, and timing it or echoing it."""

from __future__ import annotations

from abc import abstractmethod
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from .binding import AFTER_THE_END, Domain, Header
from .plan import SECOND_NS
from .stream import PATIENCE_NS, Stream


class SubscriberStream(Stream):
    def open(self, domain: Domain) -> None:
        self.reader = domain.reader(self.data_name, self.topic)
        self.expected = [0] * self.topic.pubs  #: each publisher's next sequence number
        self.skipped = 0  #: DDS delivers in order, so these will never come
        self.finished: set[int] = set()  #: the publishers from which nothing more counts
        self.timed_out = False

    def loops(self) -> list[Callable[[], None]]:
        return [self._subscribe]

    def unmatched(self) -> int:
        return max(0, self.topic.pubs - self.reader.matched())

    def counts(self) -> list[int]:
        return [sum(self.expected) - self.skipped, self.skipped]

    def result(self) -> dict[str, Any]:
        return {
            "received": self.counts()[0],
            "latencies": self.latencies.pairs(),
            "timed_out": self.timed_out,
        }

    @abstractmethod
    def count(self, headers: Iterable[Header], elapsed_ns: float) -> None: ...

    def answer(self) -> None:
        """Called after each take."""

    def _subscribe(self) -> None:
        timeline = self.timeline
        while not timeline.over:
            headers = self.reader.take(PATIENCE_NS)
            elapsed_ns = timeline.elapsed_ns()
            if elapsed_ns >= self.next_row_ns:
                self.print_rows(elapsed_ns)
            if not self.done:  # later messages are only taken, so that the writer is not held back
                self.count(headers, elapsed_ns)
                if elapsed_ns >= timeline.length_ns:
                    self.timed_out = self.waited_enough(elapsed_ns)
                    self.done = self.timed_out or self.has_all()
            self.answer()

    def has_all(self) -> bool:
        return len(self.finished) == self.topic.pubs


class PacedSubscriber(SubscriberStream):
    """Times every message from when it was due."""

    def open(self, domain: Domain) -> None:
        super().open(domain)
        self._schedules = self.plan.schedules(self.topic)
        self._late = [0] * len(self.topic.deadlines)

    def count(self, headers: Iterable[Header], elapsed_ns: float) -> None:
        expected = self.expected
        for sequence, _, publisher, _ in headers:
            if sequence >= expected[publisher]:
                self.skipped += sequence - expected[publisher]
                expected[publisher] = sequence + 1
                period_ns, phase_ns = self._schedules[publisher]
                latency_ns = int(elapsed_ns - phase_ns - sequence * period_ns)
                self.latencies.add(latency_ns)
                for index, deadline in enumerate(self.topic.deadlines):
                    self._late[index] += latency_ns > deadline.within_ns
            elif sequence == AFTER_THE_END:
                self.finished.add(publisher)

    def has_all(self) -> bool:
        """At a low rate, the first message after the end is not worth waiting for."""
        whole_ns = self.plan.duration_sec * SECOND_NS
        return all(
            publisher in self.finished or self.expected[publisher] >= schedule.due_before(whole_ns)
            for publisher, schedule in enumerate(self._schedules)
        )

    def missed(self) -> dict[str, Any]:
        """How many messages are certainly lost, and how many certainly miss each deadline."""
        now_ns = self.timeline.elapsed_ns()
        late = [
            self._late[index] + self.skipped + self._awaited(now_ns - deadline.within_ns)
            for index, deadline in enumerate(self.topic.deadlines)
        ]
        return {"lost": self.skipped, "late": late}

    def _awaited(self, due_before_ns: float) -> int:
        due_before_ns = min(due_before_ns, self.timeline.length_ns)
        return sum(
            max(0, schedule.due_before(due_before_ns) - self.expected[publisher])
            for publisher, schedule in enumerate(self._schedules)
        )


class SaturatingSubscriber(SubscriberStream):
    """Sends back, at full size, the messages that ask for it."""

    def open(self, domain: Domain) -> None:
        super().open(domain)
        self._echoer = domain.writer(self.echo_name, self.topic)
        self._echoer.sample.publisher = self.number
        self._unechoed: deque[int] = deque(maxlen=self.topic.qos.max_samples)

    def result(self) -> dict[str, Any]:
        """A reliable, keep-all writer that is still there has not lost what it has yet to deliver."""
        qos = self.topic.qos
        backlog = self.timed_out and qos.reliable and not qos.depth and not super().unmatched()
        return {**super().result(), "backlog": backlog}

    def unmatched(self) -> int:
        return max(super().unmatched(), 1 - self._echoer.matched())

    def count(self, headers: Iterable[Header], elapsed_ns: float) -> None:
        expected, number = self.expected, self.number
        for sequence, sent_ns, publisher, echoer in headers:
            if sequence != expected[publisher]:
                if sequence == AFTER_THE_END:
                    self.finished.add(publisher)
                if sequence < expected[publisher]:
                    continue
                self.skipped += sequence - expected[publisher]
            expected[publisher] = sequence + 1
            if echoer == number:
                self._unechoed.append(sent_ns)

    def answer(self) -> None:
        if self.done and not self._unechoed:
            self.send_end(self._echoer)
        while self._unechoed:
            self._echoer.sample.sent_ns = self._unechoed[0]
            if not self.send(self._echoer):
                break
            self._echoer.flush()
            self._unechoed.popleft()
