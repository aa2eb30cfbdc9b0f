"""The QoS that an application has to set in its code."""

import re
from collections.abc import Sequence

from ddsq.workloads.dds.participant.cyclone import BLOCKING_NS, LATENCY_BUDGET_NS
from ddsq.workloads.dds.participant.plan import TopicPlan, TopicQos


def _identifier(topic: TopicPlan, noun: str) -> str:
    """Such as `qos`, or `qos_lidar` where there are several topics."""
    return re.sub(r"\W", "_", f"{noun}_{topic.name}") if topic.name else noun


def cyclone_python(topics: Sequence[TopicPlan]) -> str:
    lines = [
        "# The QoS that was measured, for each DataWriter and DataReader. The rest is in cyclonedds.xml.",
        "from cyclonedds.qos import Policy, Qos",
    ]
    for topic in topics:
        qos = topic.qos
        policies = [
            f"Reliability.Reliable(max_blocking_time={BLOCKING_NS:_})"
            if qos.reliable
            else "Reliability.BestEffort",
            "Durability.TransientLocal" if qos.replayed else "Durability.Volatile",
            f"History.KeepLast({qos.depth})" if qos.depth else "History.KeepAll",
            f"ResourceLimits(max_samples={qos.max_samples})",
        ]
        if qos.replayed:
            policies.append(f"DurabilityService(0, Policy.History.KeepLast({qos.replayed}), -1, -1, -1)")
        if qos.asynchronous:
            policies.append(f"LatencyBudget({LATENCY_BUDGET_NS:_})")
        lines += [
            "",
            f"{_identifier(topic, 'qos').upper()} = Qos(",
            *(f"    Policy.{each}," for each in policies),
            ")",
        ]
    return "\n".join(lines) + "\n"


def cyclone_c(topics: Sequence[TopicPlan]) -> str:
    lines = [
        "/* The QoS that was measured, for each writer and reader. The rest is in cyclonedds.xml. */",
        "#include <dds/dds.h>",
    ]
    unlimited = "DDS_LENGTH_UNLIMITED"
    for topic in topics:
        qos = topic.qos
        calls = [
            f"reliability(qos, DDS_RELIABILITY_{_reliability(qos)}, {BLOCKING_NS})",
            f"durability(qos, DDS_DURABILITY_{_durability(qos)})",
            f"history(qos, DDS_HISTORY_{'KEEP_LAST' if qos.depth else 'KEEP_ALL'}, {qos.depth})",
            f"resource_limits(qos, {qos.max_samples}, {unlimited}, {unlimited})",
        ]
        if qos.replayed:
            limits = f"{unlimited}, {unlimited}, {unlimited}"
            calls.append(f"durability_service(qos, 0, DDS_HISTORY_KEEP_LAST, {qos.replayed}, {limits})")
        if qos.asynchronous:
            calls.append(f"latency_budget(qos, {LATENCY_BUDGET_NS})")
        lines += [
            "",
            f"static inline dds_qos_t *{_identifier(topic, 'create_measured_qos')}(void) {{",
            "  dds_qos_t *qos = dds_create_qos();",
            *(f"  dds_qset_{call};" for call in calls),
            "  return qos;",
            "}",
        ]
    return "\n".join(lines) + "\n"


def ros2(topics: Sequence[TopicPlan], vendor: str, profile_file: str) -> str:
    lines = [
        f"# The QoS that was measured, for create_publisher and create_subscription. Load {profile_file} too."
    ]
    if not all(topic.qos.depth for topic in topics):
        lines.append(
            "# ROS 2 cannot limit a keep-all history, so a depth stands in wherever that could grow for ever."
        )
    if vendor == "cyclone" and any(topic.qos.asynchronous for topic in topics):
        lines.append("# ROS 2 cannot make Cyclone DDS write asynchronously, as it did in the measurement.")
    if vendor == "fastdds":
        lines.append("# Set RMW_FASTRTPS_USE_QOS_FROM_XML=1, or ROS 2 overrides the profile's publish mode.")
    lines.append("from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile, ReliabilityPolicy")
    for topic in topics:
        qos = topic.qos
        lines += _ros2_profile(
            _identifier(topic, "qos").upper(), qos, qos.depth or qos.replayed, "publishers"
        )
        name = _identifier(topic, "subscription_qos").upper()
        lines += _ros2_profile(name, qos, qos.depth or qos.max_samples, "subscriptions")
    return "\n".join(lines) + "\n"


def _ros2_profile(name: str, qos: TopicQos, depth: int, user: str) -> list[str]:
    history = f"KeepLast({depth})" if depth else "KeepAll()"
    durability = "transient_local" if qos.replayed else "durability_volatile"
    return [
        "",
        f"# For {user}. In C++: rclcpp::QoS(rclcpp::{history}).{_reliability(qos).lower()}().{durability}()",
        f"{name} = QoSProfile(",
        f"    reliability=ReliabilityPolicy.{_reliability(qos)},",
        f"    durability=DurabilityPolicy.{_durability(qos)},",
        f"    history=HistoryPolicy.{'KEEP_LAST' if depth else 'KEEP_ALL'},",
        *([f"    depth={depth},"] if depth else []),
        ")",
    ]


def _reliability(qos: TopicQos) -> str:
    return "RELIABLE" if qos.reliable else "BEST_EFFORT"


def _durability(qos: TopicQos) -> str:
    return "TRANSIENT_LOCAL" if qos.replayed else "VOLATILE"
