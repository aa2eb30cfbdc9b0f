"""From a test to the plan that its participants follow."""

import math
from collections.abc import Sequence
from typing import Any

from ddsq.spec.declarations import Configuration, by_topic, in_topic
from ddsq.spec.link import Shaping
from ddsq.spec.requirements import Requirement
from ddsq.spec.standard import DELIVERED_PERCENTAGE, LATENCY_US
from ddsq.workloads.base import Network, Order
from ddsq.workloads.dds.participant.plan import SECOND_NS, Deadline, RunPlan, TopicPlan, TopicQos

#: A keep-all history holds at most so many bytes. So many messages is Fast DDS's own limit up to version 3.4,
#: and for Cyclone DDS, which stalls for 10 ms at a full reader, it is more than a reader that keeps up meets.
HISTORY_BYTES = 256_000_000
HISTORY_SAMPLES = {"cyclone": 100_000, "fastdds": 5000}
#: A transient-local, keep-all writer keeps at most so many messages for late readers.
MOST_REPLAYED = 5000
#: The participants seek each other for so long, and a second more for each of them.
DISCOVERY_SEC = 15
#: After the end, a publisher that is behind has so long to send what was due.
CATCH_UP_SEC = 1
#: And a reliable subscriber waits so much longer. Together they cover Fast DDS's default heartbeat of 3 s.
REPAIR_SEC = 2.5


def topic_plans(vendor: str, configuration: Configuration) -> list[TopicPlan]:
    """Of a configuration that has a value for every parameter."""
    return [_topic_plan(vendor, name, values) for name, values in by_topic(configuration).items()]


def _topic_plan(vendor: str, name: str, values: dict[str, Any]) -> TopicPlan:
    size, depth = int(values["datalen_bytes"]), int(values["history_depth"])
    most = max(depth, min(HISTORY_SAMPLES[vendor], HISTORY_BYTES // size))
    replayed = (depth or min(most, MOST_REPLAYED)) if values["durability"] else 0
    qos = TopicQos(bool(values["reliability"]), depth, most, replayed, bool(values["asynchronous"]))
    return TopicPlan(name, size, values["rate_hz"], int(values["pub_count"]), int(values["sub_count"]), qos)


def control_port(domain: int) -> int:
    """RTPS gives each domain 250 ports, and leaves the tenth unused."""
    return 7400 + 250 * domain + 9


def plan_of(vendor: str, order: Order, network: Network | None = None) -> RunPlan:
    """With no network, the plan is good only for its times and topics."""
    test = order.test
    topics = topic_plans(vendor, test.configuration)
    link = Shaping.of(test.configuration)
    round_trip_sec = 2 * (link.delay + link.jitter) / 1000
    # A load that the link can carry at all takes less than its period for a message.
    period_sec = max((min(1 / topic.rate_hz, 10) for topic in topics if topic.rate_hz), default=0)
    # A message that would still meet a requirement must not be given up for lost.
    bounds_sec = [
        each.threshold / 1e6 for each in order.give_up_on if each.statistic.metric.kind == "latency"
    ]
    catch_up_sec = max([CATCH_UP_SEC, period_sec, *bounds_sec]) + 2 * round_trip_sec
    participants = max(topic.pubs for topic in topics) + max(topic.subs for topic in topics)
    plan = RunPlan(
        vendor=vendor,
        domain=0,
        tag="",
        coordinator="",
        port=0,
        duration_sec=test.duration_sec,
        latency_count=test.latency_count,
        discovery_sec=DISCOVERY_SEC + participants + 10 * round_trip_sec,
        catch_up_sec=catch_up_sec,
        repair_sec=catch_up_sec + REPAIR_SEC + 2 * round_trip_sec,
        topics=tuple(topics),
    )
    plan = plan._replace(topics=tuple(_with_bounds(plan, topic, order.give_up_on) for topic in topics))
    if network is None:
        return plan
    first = next(address for each, address in network.address_of.items() if each.name == "pub_0")
    return plan._replace(
        domain=network.domain, tag=network.tag, coordinator=first, port=control_port(network.domain)
    )


def _with_bounds(plan: RunPlan, topic: TopicPlan, requirements: Sequence[Requirement]) -> TopicPlan:
    """Only a percentile, the maximum and the delivered share can be missed for certain before the end."""
    if not topic.rate_hz:
        return topic
    due = sum(schedule.due_before(plan.duration_sec * SECOND_NS) for schedule in plan.schedules(topic))
    deadlines, most_lost = [], []
    for requirement in requirements:
        metric, statistic = requirement.statistic
        if metric.name == in_topic(topic.name, DELIVERED_PERCENTAGE.name) and not requirement.is_ceiling:
            most_lost.append(math.floor(due * (100 - requirement.threshold) / 100 + 1e-9))
        percentile = "100" if statistic == "max" else statistic
        if (
            metric.name == in_topic(topic.name, LATENCY_US.name)
            and requirement.is_ceiling
            and percentile.isdigit()
        ):
            allowed = due * topic.subs * (100 - int(percentile)) // 100
            deadlines.append(Deadline(round(requirement.threshold * 1000), allowed))
    return topic._replace(deadlines=tuple(deadlines), most_lost=min(most_lost, default=None))
