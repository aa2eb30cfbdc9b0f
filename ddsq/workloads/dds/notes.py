"""What a user should know of a run: what was not granted or not used, and why messages did not come."""

import math
from collections.abc import Iterator, Mapping, Sequence

from ddsq.spec.declarations import in_topic
from ddsq.spec.link import Shaping
from ddsq.spec.tests import Test
from ddsq.spec.units import counted, format_quantity
from ddsq.workloads.dds.declarations import CLOCK_ERROR_US, ONE_FRAME_BYTES
from ddsq.workloads.dds.output import Outputs
from ddsq.workloads.dds.participant.clock import ROUGH_NS
from ddsq.workloads.dds.participant.plan import TopicPlan

SYSCTLS = {"receive": "net.core.rmem_max", "send": "net.core.wmem_max"}
#: Below this share of the messages, the likely cause is named.
EXPLAINED_BELOW = 0.99


def granted_buffers(pubs: Outputs, subs: Outputs) -> dict[str, int]:
    """The subscribers' receive buffer and the publishers' send buffer, where each is smallest."""
    granted = {}
    for direction, outputs in (("receive", subs), ("send", pubs)):
        if sizes := [size for each in outputs if (size := each.result["buffers"].get(direction))]:
            granted[direction] = min(sizes)
    return granted


def notes_on(test: Test, topics: Sequence[TopicPlan], pubs: Outputs, subs: Outputs) -> list[str]:
    notes = [
        f"{variable} is set where the test ran, and was not used; to build on your XML, name it as base_profile"
        for variable in dict.fromkeys(name for each in (*pubs, *subs) for name in each.result["ignored"])
    ]
    for direction, granted in granted_buffers(pubs, subs).items():
        asked = int(test.configuration[f"{direction}_buffer_bytes"] or 0)
        if granted < asked:
            notes.append(
                f"the {direction} buffer was capped at {format_quantity(granted, 'B')} of "
                f"{format_quantity(asked, 'B')}; `sudo sysctl -w {SYSCTLS[direction]}={asked}` lifts that"
            )
    measured_sec = pubs[0].result.get("measured_sec", test.duration_sec)
    if measured_sec < test.duration_sec:
        notes.append(
            f"ended after {measured_sec:.1f} of {test.duration_sec} s: a requirement could no longer be met"
        )
    if unmatched := [each for each in (*subs, *pubs) if each.result["unmatched"]]:
        return [*notes, f"{unmatched[0].name} did not find all its peers: {_why_unmatched(test, unmatched)}"]
    for topic in topics:
        due = sum(each.of(topic)["due"] for each in pubs[: topic.pubs])
        received = min(each.of(topic)["received"] for each in subs[: topic.subs])
        if received < EXPLAINED_BELOW * due:
            causes = "; ".join(_why_missing(test, topic, pubs[: topic.pubs], subs[: topic.subs]))
            came = f"{received:,} of {due:,} {topic.name} messages came".replace("  ", " ")
            notes.append(f"{came}: {causes}" if causes else came)
    return notes


def notes_on_clocks(topics: Sequence[TopicPlan], values: Mapping[str, float]) -> list[str]:
    """Only paced tests read two clocks."""
    error_us = values[CLOCK_ERROR_US.name]
    medians = [values.get(in_topic(each.name, "latency_us_50"), math.inf) for each in topics if each.rate_hz]
    if error_us > max(ROUGH_NS / 1000, min(medians, default=math.inf) / 2):
        return [
            f"a latency may be off by up to {format_quantity(error_us, 'us')}, since the endpoints or the "
            "network were too busy or slow for the clocks to be compared better"
        ]
    return []


def _why_unmatched(test: Test, unmatched: Outputs) -> str:
    link = Shaping.of(test.configuration)
    if test.configuration["transport"] == "shared_memory":
        return "shared memory does not cross a link or reach another host"
    if link.loss or link.corruption:
        return f"discovery did not get through a link with {link.label}"
    if not all(each.result["reached"] for each in unmatched):
        return "no UDP gets between the endpoints, as behind a firewall"
    return "ddsq's own datagrams get through, so a firewall or the base profile may keep out discovery"


def _why_missing(test: Test, topic: TopicPlan, pubs: Outputs, subs: Outputs) -> Iterator[str]:
    link = Shaping.of(test.configuration)
    published = [each.of(topic) for each in pubs]
    if unsent := sum(each["due"] - each["sent"] for each in published):
        yield f"publishing fell behind, and {counted(unsent, 'message')} stayed unsent"

    def dropped(counter: str) -> int:
        return max(each.result.get("drops", {}).get(counter, 0) for each in subs)

    lossy = link.loss or link.corruption
    if dropped("ReasmFails") or (lossy and dropped("ReasmReqds")):
        yield f"large datagrams lost some of their IP fragments (try max_datagram_bytes={ONE_FRAME_BYTES})"
    if overflows := dropped("RcvbufErrors"):
        yield f"a full receive buffer dropped {counted(overflows, 'datagram')} (try a larger receive_buffer_bytes)"
    if lossy and not topic.qos.reliable:
        yield "best effort does not repair what the link loses"
    if topic.qos.depth and any(row[2] for each in subs for row in each.rows[topic.name]):
        yield f"a history depth of {topic.qos.depth} lets newer messages replace those not yet delivered"
    if topic.qos.reliable and any(each.of(topic)["timed_out"] for each in subs):
        yield "the rest was still queued or unrepaired when the wait after the end ran out"
        if test.configuration.get("workload") == "fastdds" and not test.configuration["heartbeat_ms"]:
            yield "Fast DDS asks what is missing only every 3 s (try heartbeat_ms=10)"
    if test.configuration["multicast"] and not all(each.of(topic)["received"] for each in subs):
        yield "the network may not carry multicast"
