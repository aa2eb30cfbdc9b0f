"""Publishing a topic: at its rate, or as fast as the middleware takes it."""

from __future__ import annotations

import ctypes
import time
from collections.abc import Callable
from typing import Any

from .binding import AFTER_THE_END, NO_ECHO, Domain
from .plan import SECOND_NS
from .recording import Latencies
from .stream import PATIENCE_NS, Stream

#: A sleep ends late, which would count as latency, so the last of a wait is spent awake: at most so long,
#: and so much of one core for all publishers together.
AWAKE_NS, AWAKE_SHARE = 250_000, 0.1
PR_SET_TIMERSLACK = 29


class PacedPublisher(Stream):
    def open(self, domain: Domain) -> None:
        self._writer = domain.writer(self.data_name, self.topic)
        self._writer.sample.publisher = self.number
        self._schedule = self.plan.schedules(self.topic)[self.number]
        self._sent = 0
        self.done = True
        self._libc = ctypes.CDLL(None)
        all_rates = sum(topic.rate_hz * topic.pubs for topic in self.plan.topics)
        self._awake_ns = min(AWAKE_NS, AWAKE_SHARE * SECOND_NS / all_rates)

    def loops(self) -> list[Callable[[], None]]:
        return [self._publish]

    def unmatched(self) -> int:
        return max(0, self.topic.subs - self._writer.matched())

    def counts(self) -> list[int]:
        return [self._sent]

    def result(self) -> dict[str, Any]:
        due = self._schedule.due_before(self.timeline.length_ns)
        return {"sent": self._sent, "due": max(due, self._sent)}

    def _publish(self) -> None:
        """Goes on after the end, so that the last messages meet the same traffic and repairs as the others."""
        timeline, sample, schedule = self.timeline, self._writer.sample, self._schedule
        self._libc.prctl(PR_SET_TIMERSLACK, ctypes.c_ulong(1))
        sequence = 0
        while not timeline.over:
            due_ns = schedule.phase_ns + sequence * schedule.period_ns
            self.print_rows(timeline.elapsed_ns())
            if not self._sleep_until(due_ns - self._awake_ns):
                continue
            too_late = timeline.elapsed_ns() > timeline.length_ns + self.plan.catch_up_sec * SECOND_NS
            counts = not too_late and sequence < schedule.due_before(timeline.length_ns)
            sample.sequence = sequence if counts else AFTER_THE_END
            self._spin_until(due_ns)
            if self.send(self._writer):
                sequence += 1
                if counts:
                    self._sent = sequence

    def _sleep_until(self, elapsed_ns: float) -> bool:
        """False if that is still far off."""
        left_ns = elapsed_ns - self.timeline.elapsed_ns()
        if left_ns > 2 * PATIENCE_NS:
            time.sleep(PATIENCE_NS / SECOND_NS)
            return False
        if left_ns > 0:
            time.sleep(left_ns / SECOND_NS)
        return True

    def _spin_until(self, elapsed_ns: float) -> None:
        left_ns = elapsed_ns - self.timeline.elapsed_ns()
        if left_ns > 0:
            until = time.monotonic_ns() + left_ns
            self.pacing_cpu_ns -= time.thread_time_ns()
            release_lock = self._libc.abs  # any call into C lets the other topics' threads run
            while time.monotonic_ns() < until:
                release_lock(0)
            self.pacing_cpu_ns += time.thread_time_ns()


class SaturatingPublisher(Stream):
    """The first has one in `latency_count` of its messages echoed, by the subscribers in turn."""

    def open(self, domain: Domain) -> None:
        self._writer = domain.writer(self.data_name, self.topic)
        self._writer.sample.publisher = self.number
        self._echoes = domain.reader(self.echo_name, self.topic) if self.number == 0 else None
        self._warm_up = Latencies()
        self.done = not self._echoes
        self._sent = 0

    def loops(self) -> list[Callable[[], None]]:
        return [self._publish, self._time_echoes]

    def unmatched(self) -> int:
        echoers = self._echoes.matched() if self._echoes else self.topic.subs
        return max(0, self.topic.subs - min(self._writer.matched(), echoers))

    def counts(self) -> list[int]:
        return [self._sent]

    def result(self) -> dict[str, Any]:
        latencies = {"latencies": self.latencies.pairs(), "warm_up": self._warm_up.pairs()}
        return {"sent": self._sent, "due": self._sent, **latencies}

    def _publish(self) -> None:
        timeline = self.timeline
        time.sleep(max(0, -timeline.elapsed_ns() / SECOND_NS))
        while (elapsed_ns := timeline.elapsed_ns()) < timeline.length_ns and not timeline.over:
            self.print_rows(elapsed_ns)
            self._flood(time.monotonic_ns() + min(PATIENCE_NS, timeline.length_ns - elapsed_ns))
        self.print_rows(elapsed_ns)
        while not timeline.over:
            self.send_end(self._writer)
            time.sleep(PATIENCE_NS / SECOND_NS)

    def _flood(self, until_ns: float) -> None:
        """Send the next message that is to be echoed and those after it, or as many as there is time for."""
        sample, write, clock = self._writer.sample, self._writer.write, time.monotonic_ns
        ping, past = divmod(self._sent, self.plan.latency_count)
        until_ns = int(until_ns)
        if self._echoes and not past:
            if sample.echoer == NO_ECHO:  # else it is a retry, and the wait so far counts
                sample.sent_ns = clock()
            sample.sequence, sample.echoer = self._sent, ping % self.topic.subs
            if not self.send(self._writer):
                return
            sample.echoer = NO_ECHO
            self._sent += 1
        end = (ping + 1) * self.plan.latency_count
        for sequence in range(self._sent, end):
            sample.sequence = sequence
            if code := write():
                self._writer.check(code)
                end = sequence
                break
            if clock() > until_ns:
                end = sequence + 1
                break
        self._sent = end

    def _time_echoes(self) -> None:
        finished = set()
        while self._echoes and not self.timeline.over:
            headers = self._echoes.take(PATIENCE_NS)
            now_ns, elapsed_ns = time.monotonic_ns(), self.timeline.elapsed_ns()
            latencies = self._warm_up if elapsed_ns < self.timeline.length_ns / 5 else self.latencies
            for sequence, sent_ns, subscriber, _ in headers:
                if sequence == AFTER_THE_END:
                    finished.add(subscriber)
                else:
                    latencies.add((now_ns - sent_ns) // 2)
            self.done = len(finished) == self.topic.subs or self.waited_enough(elapsed_ns)
