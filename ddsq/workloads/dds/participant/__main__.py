"""One process of a test: the n-th publisher, or the n-th subscriber, of every topic that has so many.

Usage: python -m participant PLAN SIDE NUMBER ADDRESS PROFILE LIBRARY
"""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any, NoReturn

from . import host
from .binding import Domain, ParticipantError
from .control import Coordinator, Status, Timeline, poll_sec
from .cyclone import CycloneDomain
from .fastdds import FastDdsDomain
from .plan import SECOND_NS, RunPlan
from .publishing import PacedPublisher, SaturatingPublisher
from .recording import Recorder
from .stream import Stream
from .subscribing import PacedSubscriber, SaturatingSubscriber, SubscriberStream

DOMAINS: dict[str, Callable[[str, int, str], Domain]] = {"cyclone": CycloneDomain, "fastdds": FastDdsDomain}
PACED: dict[str, type[Stream]] = {"pub": PacedPublisher, "sub": PacedSubscriber}
SATURATING: dict[str, type[Stream]] = {"pub": SaturatingPublisher, "sub": SaturatingSubscriber}
#: How often a participant reports while it measures.
REPORT_SEC = 0.2
#: While peers are missing, it announces itself again after so many polls: 0.5 s, if there are two of them.
ANNOUNCE_POLLS = 250
#: How long its threads and the library get to stop.
CLOSING_SEC = 1.5


def start_thread(target: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=target, daemon=True)
    thread.start()
    return thread


class Process:
    def __init__(self, plan: RunPlan, side: str, number: int, address: str) -> None:
        self._plan, self._name, self._address = plan, f"{side}_{number}", address
        self._recorder = Recorder()
        self._timeline = Timeline(plan, address)
        self._own_sockets = [self._timeline.channel.socket.fileno()]
        self._own_threads = [threading.current_thread()]
        if self._name == "pub_0":
            coordinator = Coordinator(plan)
            self._own_sockets.append(coordinator.channel.socket.fileno())
            self._own_threads.append(start_thread(coordinator.run))
        self._streams = [
            (PACED if topic.rate_hz else SATURATING)[side](
                plan, topic, number, self._timeline, self._recorder
            )
            for topic in plan.topics
            if number < (topic.pubs if side == "pub" else topic.subs)
        ]
        self._threads: list[threading.Thread] = []
        self._result: dict[str, Any] = {"ignored": host.unset_vendor_variables(plan.vendor)}

    def run(self, library: str, profile: str) -> None:
        opened_ns = time.monotonic_ns()
        domain = DOMAINS[self._plan.vendor](library, self._plan.domain, profile)
        try:
            for stream in self._streams:
                stream.open(domain)
            if self._address.startswith("127."):
                host.keep_to_loopback(self._own_sockets)
            self._discover(domain, opened_ns)
            if self._timeline.started:
                self._measure()
            self._print_result()
        finally:
            self._close(domain)

    def _discover(self, domain: Domain, opened_ns: int) -> None:
        """Until the test starts, or it is plain that it will not."""
        plan, timeline = self._plan, self._timeline
        heard_ns = announced_ns = time.monotonic_ns()
        matched_ns = None
        while not (timeline.started or timeline.over):
            unmatched = sum(stream.unmatched() for stream in self._streams)
            if not unmatched and matched_ns is None:
                matched_ns = time.monotonic_ns()
            if unmatched and time.monotonic_ns() > announced_ns + ANNOUNCE_POLLS * poll_sec(plan) * SECOND_NS:
                domain.announce()
                announced_ns = time.monotonic_ns()
            answered = timeline.round_trip_ns
            timeline.exchange(self._status(ready=not unmatched and timeline.clock.settled), poll_sec(plan))
            if timeline.round_trip_ns != answered:
                heard_ns = time.monotonic_ns()
            elif time.monotonic_ns() > heard_ns + plan.discovery_sec * SECOND_NS:
                if matched_ns:
                    raise ParticipantError(
                        f"DDS gets through, but pub_0 does not answer at {plan.coordinator}, UDP port {plan.port}; "
                        "let that port through the firewall"
                    )
                break
        offset = timeline.clock.at(opened_ns)
        self._result.update(
            reached=bool(timeline.round_trip_ns),
            unmatched=sum(stream.unmatched() for stream in self._streams),
            opened_ns=opened_ns + offset,
            matched_ns=matched_ns and matched_ns + offset,
        )

    def _measure(self) -> None:
        plan, timeline = self._plan, self._timeline
        self._recorder.print("started")
        drops, cpu_ns, from_ns = host.drop_counters(), self._middleware_cpu_ns(), timeline.elapsed_ns()
        self._threads = [start_thread(loop) for stream in self._streams for loop in stream.loops()]
        clock_error_ns = 0.0
        while (left_ns := timeline.length_ns - timeline.elapsed_ns()) > 0 and not timeline.over:
            timeline.exchange(self._status(), min(max(REPORT_SEC, 10 * poll_sec(plan)), left_ns / SECOND_NS))
            clock_error_ns = max(clock_error_ns, timeline.clock.error_ns)
        cpu_share = (self._middleware_cpu_ns() - cpu_ns) / (timeline.elapsed_ns() - max(0, from_ns))
        last_ns = timeline.length_ns + (plan.repair_sec + 1) * SECOND_NS
        while not timeline.over and timeline.elapsed_ns() < last_ns:
            timeline.exchange(self._status(), 5 * poll_sec(plan))
        self._result.update(
            cpu_percent=100 * max(0, cpu_share),
            clock_error_ns=clock_error_ns,
            measured_sec=timeline.length_ns / SECOND_NS,
            drops={name: count - drops[name] for name, count in host.drop_counters().items()},
        )

    def _status(self, ready: bool = True) -> Status:
        subscribers = [stream for stream in self._streams if isinstance(stream, SubscriberStream)]
        paced = [stream for stream in subscribers if isinstance(stream, PacedSubscriber)]
        return {
            "name": self._name,
            "ready": ready,
            "hears": self._timeline.started or any(stream.reader.matched() for stream in subscribers),
            "done": bool(self._threads) and all(stream.done for stream in self._streams),
            "missed": {stream.topic.name: stream.missed() for stream in paced if self._threads},
        }

    def _middleware_cpu_ns(self) -> int:
        """All that the process has used, less its reports and its pacing."""
        own = sum(
            time.clock_gettime_ns(time.pthread_getcpuclockid(each.ident or 0)) for each in self._own_threads
        )
        return time.process_time_ns() - own - sum(stream.pacing_cpu_ns for stream in self._streams)

    def _print_result(self) -> None:
        self._recorder.print(
            {
                **self._result,
                "memory_bytes": host.peak_memory_bytes(),
                "buffers": host.socket_buffers(self._own_sockets),
                "topics": {stream.topic.name: stream.result() for stream in self._streams},
            }
        )

    def _close(self, domain: Domain) -> None:
        """A thread may be stuck in the library behind a backlog, so none of this is waited for long."""

        def close() -> None:
            for thread in self._threads:
                thread.join()
            domain.close()

        self._timeline.over = True
        start_thread(close).join(CLOSING_SEC)


def fail(error: BaseException | None) -> NoReturn:
    if isinstance(error, ParticipantError):
        print(error, file=sys.stderr, flush=True)
    elif error:
        traceback.print_exception(type(error), error, error.__traceback__)
    os._exit(1)


def stop(*_: object) -> NoReturn:
    raise ParticipantError("stopped before the end")


def main(plan_file: str, side: str, number: str, address: str, profile: str, library: str) -> NoReturn:
    threading.excepthook = lambda failure: fail(failure.exc_value)
    signal.signal(signal.SIGTERM, stop)
    try:
        with open(plan_file) as file:
            plan = RunPlan.parse(file.read())
        Process(plan, side, int(number), address).run(library, os.path.abspath(profile))
    except Exception as error:
        fail(error)
    os._exit(0)  # the libraries' own exit handlers wait for peers that have left


if __name__ == "__main__":
    main(*sys.argv[1:])
