"""How the participants start and end together.

Each tells the coordinator, a thread of the first publisher, how it stands, and is told the test's times.
Every datagram holds the whole state, so any may be lost, and each exchange also compares the two clocks.
"""

from __future__ import annotations

import json
import socket
from contextlib import suppress
from select import select
from time import monotonic_ns
from typing import Any

from .binding import ParticipantError
from .clock import ClockOffset, Exchange, clock_identity
from .plan import SECOND_NS, RunPlan

#: ddsq's links let datagrams with this type of service pass with no queue, delay or loss.
AROUND_THE_LINK = 0xFC
#: A test that is given up still runs so long, to say how bad it was.
SHORTEST_NS = 1_500_000_000
#: Exchanges in a row. The later ones find both ends awake, and so time the path best.
BURST = 4

Status = dict[str, Any]


def poll_sec(plan: RunPlan) -> float:
    """How often a participant reports before the start."""
    return 0.001 * plan.participant_count


class Channel:
    """JSON over UDP among the participants of one test."""

    def __init__(self, tag: str, address: str, port: int) -> None:
        self._tag = tag.encode()
        self.socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self.socket.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, AROUND_THE_LINK)
        self.socket.setblocking(False)
        try:
            self.socket.bind((address, port))
        except OSError as error:
            raise ParticipantError(f"cannot listen on {address}, UDP port {port}: {error.strerror}") from None

    def send(self, message: Status, to: tuple[str, int]) -> None:
        """Stamps it with the time last of all, so that writing it out does not count as the path's delay."""
        body = json.dumps(message).encode()
        with suppress(OSError):  # as good as lost
            self.socket.sendto(b"%b %d %b" % (self._tag, monotonic_ns(), body), to)

    def receive(self, timeout_sec: float) -> tuple[Status, tuple[str, int]] | None:
        """A message, with when it was `sent` by the sender's clock and `received` by ours, and its sender."""
        if not select([self.socket], [], [], max(0, timeout_sec))[0]:
            return None
        now = monotonic_ns()
        try:
            datagram, sender = self.socket.recvfrom(65536)
            tag, sent, body = datagram.split(b" ", 2)
            if tag == self._tag:
                return {**json.loads(body), "sent": int(sent), "received": now}, sender
        except (OSError, ValueError):
            pass  # not from this test
        return None


class Coordinator:
    """Sets the `start`, brings the `end` forward when a bound is missed, and says when all is `over`."""

    def __init__(self, plan: RunPlan) -> None:
        self._plan = plan
        self.channel = Channel(plan.tag, plan.coordinator, plan.port)
        self._state: Status = {"start": None, "end": None, "over": False, "clock": clock_identity()}
        self._statuses: dict[tuple[str, int], Status] = {}
        self._last_joined_ns = monotonic_ns()

    def run(self) -> None:
        while True:
            if heard := self.channel.receive(1):
                status, sender = heard
                self.channel.send({**self._state, "asked": (status["sent"], status["received"])}, sender)
                if sender not in self._statuses:
                    self._last_joined_ns = status["received"]
                self._statuses[sender] = status
                if change := self._decide(status["received"]):
                    self._state.update(change)
                    # The first publisher leaves when it hears that all is over, so it is told last.
                    for address in sorted(
                        self._statuses, key=lambda each: self._statuses[each]["name"], reverse=True
                    ):
                        for _ in range(BURST):
                            self.channel.send(self._state, address)

    def _decide(self, now: int) -> Status:
        plan, state, statuses = self._plan, self._state, self._statuses.values()
        if state["over"]:
            return {}
        if state["start"] is None:
            if sum(status["ready"] for status in statuses) < plan.participant_count:
                if now < self._last_joined_ns + plan.discovery_sec * SECOND_NS:
                    return {}
                if not any(status["hears"] for status in statuses):
                    return {"over": True}
            round_trip_ns = max(status["round_trip_ns"] for status in statuses)
            start = now + round((0.02 + 5 * poll_sec(plan)) * SECOND_NS) + 3 * round_trip_ns
            return {"start": start, "end": start + plan.duration_sec * SECOND_NS}
        if all(status["done"] for status in statuses):
            return {"over": True}
        if state["start"] + SHORTEST_NS <= now < state["end"] and self._is_hopeless():
            return {"end": now}
        return {}

    def _is_hopeless(self) -> bool:
        for topic in self._plan.topics:
            reports = [
                each["missed"][topic.name] for each in self._statuses.values() if topic.name in each["missed"]
            ]
            if topic.most_lost is not None and any(report["lost"] > topic.most_lost for report in reports):
                return True
            for index, deadline in enumerate(topic.deadlines):
                if sum(report["late"][index] for report in reports) > deadline.allowed:
                    return True
        return False


class Timeline:
    """A participant's view of the test's times. Its threads read it, and `exchange` keeps it up to date."""

    def __init__(self, plan: RunPlan, address: str) -> None:
        self._coordinator = (plan.coordinator, plan.port)
        self._identity = clock_identity()
        self._start: int | None = None
        self.channel = Channel(plan.tag, address, 0)
        self.clock = ClockOffset()
        self.length_ns = plan.duration_sec * SECOND_NS  #: less once the test is given up
        self.round_trip_ns = 0  #: 0 until the coordinator has answered
        self.over = False

    @property
    def started(self) -> bool:
        return self._start is not None

    def elapsed_ns(self) -> float:
        """Since the start, on the coordinator's clock. Negative before it."""
        now = monotonic_ns()
        return now - (self._start or 0) + self.clock.at(now)

    def exchange(self, status: Status, timeout_sec: float) -> None:
        """Report, and listen for so long or until there is news."""
        until = monotonic_ns() + timeout_sec * SECOND_NS
        known = (self._start, self.length_ns, self.over)
        status = {**status, "round_trip_ns": self.round_trip_ns}
        self.channel.send(status, self._coordinator)
        asked = 1
        while known == (self._start, self.length_ns, self.over) and (now := monotonic_ns()) < until:
            if heard := self.channel.receive((until - now) / SECOND_NS):
                self._learn(heard[0])
                if "asked" in heard[0] and asked < BURST and not self.clock.shared:
                    self.channel.send(status, self._coordinator)
                    asked += 1

    def _learn(self, answer: Status) -> None:
        if "asked" in answer:
            sent, arrived = answer["asked"]
            exchange = Exchange(answer["received"], answer["sent"] - answer["received"], arrived - sent)
            self.clock.add(exchange, answer["clock"] == self._identity)
            self.round_trip_ns = answer["received"] - sent
        if answer["start"] is not None and self.round_trip_ns:
            self.length_ns = min(self.length_ns, answer["end"] - answer["start"])
            self._start = answer["start"]
        self.over = self.over or answer["over"]
