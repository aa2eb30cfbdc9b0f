"""What the participants of a test are told, and when each message of a paced topic is due."""

from __future__ import annotations

import json
import math
from typing import NamedTuple

SECOND_NS = 10**9
#: Its multiples spread evenly over 0 to 1, however many there are.
GOLDEN_RATIO = 0.6180339887


class TopicQos(NamedTuple):
    reliable: bool
    depth: int  #: 0 keeps all
    max_samples: int  #: the most that a history holds
    replayed: int  #: how many messages a late reader gets; 0 is volatile
    asynchronous: bool


class Deadline(NamedTuple):
    """A bound on a percentile: at most `allowed` messages, over all subscribers, may take longer."""

    within_ns: int
    allowed: int


class TopicPlan(NamedTuple):
    name: str  #: empty if it is the only one
    size: int
    rate_hz: float  #: 0 saturates
    pubs: int
    subs: int
    qos: TopicQos
    #: The test ends early once one of these is missed, or one subscriber has lost more than `most_lost`.
    deadlines: tuple[Deadline, ...] = ()
    most_lost: int | None = None


class RunPlan(NamedTuple):
    vendor: str
    domain: int
    tag: str
    coordinator: str  #: the address of the first publisher
    port: int
    duration_sec: int
    latency_count: int
    discovery_sec: float  #: how long the participants try to find each other
    catch_up_sec: float  #: how long after the end a publisher still sends what was due
    repair_sec: float  #: how long after the end a reliable subscriber waits for the rest
    topics: tuple[TopicPlan, ...]

    @classmethod
    def parse(cls, text: str) -> RunPlan:
        *fields, topics = json.loads(text)
        plain = [TopicPlan(*topic) for topic in topics]
        typed = [
            topic._replace(qos=TopicQos(*topic.qos), deadlines=tuple(map(Deadline._make, topic.deadlines)))
            for topic in plain
        ]
        return cls._make([*fields, tuple(typed)])

    @property
    def participant_count(self) -> int:
        return max(topic.pubs for topic in self.topics) + max(topic.subs for topic in self.topics)

    def schedules(self, topic: TopicPlan) -> list[Schedule]:
        """One for each publisher of a paced topic. Like independent programs, they do not send in step."""
        period = SECOND_NS / topic.rate_hz
        first = sum(each.pubs for each in self.topics[: self.topics.index(topic)])
        span = min(period, self.duration_sec * SECOND_NS)
        return [Schedule(period, (first + number) * GOLDEN_RATIO % 1 * span) for number in range(topic.pubs)]


class Schedule(NamedTuple):
    """Message n is due at `phase_ns + n * period_ns` after the start."""

    period_ns: float
    phase_ns: float

    def due_before(self, elapsed_ns: float) -> int:
        return max(0, math.ceil((elapsed_ns - self.phase_ns) / self.period_ns - 1e-6))
