"""From the participants' output to a test's results."""

import math
from collections.abc import Mapping

import numpy as np

from ddsq.spec import standard
from ddsq.spec.declarations import in_topic
from ddsq.spec.metrics import STATISTICS
from ddsq.spec.statistics import describe, describe_latencies
from ddsq.spec.tests import Test
from ddsq.workloads.base import Reading, Series
from ddsq.workloads.dds import declarations
from ddsq.workloads.dds.notes import granted_buffers, notes_on, notes_on_clocks
from ddsq.workloads.dds.output import Outputs, Printout, parse_output
from ddsq.workloads.dds.participant.plan import TopicPlan
from ddsq.workloads.dds.planning import topic_plans
from ddsq.workloads.perftest.statistics import LOST, MBPS, PAPER_COLUMNS, from_counts, subscriber_statistics

#: Statistics of more latencies than this are taken from so many, evenly spaced by rank.
MOST_LATENCIES = 2_000_000


def read_run(vendor: str, test: Test, files: Mapping[str, bytes]) -> Reading:
    """Raises InputError if a participant's output is missing or cut short."""
    topics = topic_plans(vendor, test.configuration)

    def outputs(side: str, count: int) -> Outputs:
        names = [f"{side}_{number}" for number in range(count)]
        return [parse_output(name, files.get(f"{name}.out", b"")) for name in names]

    pubs = outputs("pub", max(topic.pubs for topic in topics))
    subs = outputs("sub", max(topic.subs for topic in topics))
    reading = Reading(_costs(pubs, subs), notes=notes_on(test, topics, pubs, subs))
    measured_sec = pubs[0].result.get("measured_sec", test.duration_sec)
    reading.values[declarations.MEASURED_SEC.name] = measured_sec
    for topic in topics:
        values, series = _read_topic(topic, int(measured_sec), pubs[: topic.pubs], subs[: topic.subs])
        reading.values |= {in_topic(topic.name, column): float(value) for column, value in values.items()}
        reading.series += [each._replace(label=f"{topic.name} {each.label}".strip()) for each in series]
    reading.notes += notes_on_clocks(topics, reading.values)
    return reading


def _costs(pubs: Outputs, subs: Outputs) -> dict[str, float]:
    """Each is of the process that costs the most."""

    def most(key: str, outputs: Outputs) -> float:
        return float(max((each.result[key] for each in outputs if key in each.result), default=math.nan))

    everyone = [*pubs, *subs]
    granted = granted_buffers(pubs, subs)
    values = {
        standard.PUB_CPU_PERCENT.name: most("cpu_percent", pubs),
        standard.SUB_CPU_PERCENT.name: most("cpu_percent", subs),
        standard.MEMORY_MB.name: most("memory_bytes", everyone) / 1e6,
        declarations.CLOCK_ERROR_US.name: (most("clock_error_ns", pubs) + most("clock_error_ns", subs))
        / 1000,
        declarations.GRANTED_RECEIVE_BUFFER.name: granted.get("receive", math.nan),
        declarations.GRANTED_SEND_BUFFER.name: granted.get("send", math.nan),
    }
    if all(each.result["matched_ns"] for each in everyone):
        values[standard.DISCOVERY_MS.name] = (
            most("matched_ns", everyone) - most("opened_ns", everyone)
        ) / 1e6
    return values


def _read_topic(
    topic: TopicPlan, seconds: int, pubs: Outputs, subs: Outputs
) -> tuple[dict[str, float], list[Series]]:
    due = sum(each.of(topic)["due"] for each in pubs)
    received = [each.of(topic)["received"] for each in subs]
    latency, samples = _paced_latency(topic, subs, due) if topic.rate_hz else _echo_latency(topic, pubs[0])
    by_second = _subscriber_series(topic, seconds, pubs, subs)
    statistics = np.vstack([latency, subscriber_statistics(by_second, topic.subs)])
    values = dict(zip(PAPER_COLUMNS, statistics.ravel(), strict=True))
    values[standard.LATENCY_SAMPLES.name] = samples
    if due or not topic.rate_hz:  # a test that is given up may end before a slow topic's first message
        values[standard.DELIVERED_PERCENTAGE.name] = 100 * min(received) / max(due, 1)

    times = np.arange(1, seconds + 1)
    series = [
        Series("throughput per subscriber", "Mbit/s", times, by_second[:, MBPS].mean(axis=0)),
        Series("lost messages", "", times, by_second[:, LOST].sum(axis=0)),
    ]
    return values, _latency_series(topic, subs if topic.rate_hz else pubs[:1]) + series


def _paced_latency(topic: TopicPlan, subs: Outputs, due: int) -> tuple[np.ndarray, int]:
    latencies, count = _expanded([pair for each in subs for pair in each.of(topic)["latencies"]])
    never = due * topic.subs - count
    return describe_latencies(
        latencies, len(latencies) + math.ceil(never * len(latencies) / max(count, 1))
    ), count


def _echo_latency(topic: TopicPlan, first: Printout) -> tuple[np.ndarray, int]:
    """Without the first fifth of the test, unless that leaves next to nothing."""
    result = first.of(topic)
    latencies, count = _expanded(result["latencies"])
    if count < 4:
        latencies, count = _expanded(result["latencies"] + result["warm_up"])
    return describe(latencies[np.newaxis])[0] if count else np.full(len(STATISTICS), np.nan), count


def _expanded(histogram: list[list[int]]) -> tuple[np.ndarray, int]:
    """The latencies in microseconds, and how many they stand for."""
    nanoseconds, counts = np.array(sorted(histogram), dtype=np.int64).reshape(-1, 2).T
    count = int(counts.sum())
    ranks = np.linspace(1, count, min(count, MOST_LATENCIES)).round()
    return nanoseconds[np.searchsorted(np.cumsum(counts), ranks)] / 1000, count


def _totals(rows: list[list[int]], column: int, seconds: int, final: int | None = None) -> np.ndarray:
    """A running total for each second. Where the rows end early, it is `final`, or else stays as it was."""
    totals = [row[column] for row in rows[:seconds]]
    if final is None:
        final = totals[-1] if totals else 0
    return np.array(totals + [final] * (seconds - len(totals)), dtype=float)


def _subscriber_series(topic: TopicPlan, seconds: int, pubs: Outputs, subs: Outputs) -> np.ndarray:
    """Shape (subscribers, 5, seconds). A gap in the sequence shows a loss only once a later message comes, so
    what was sent is also held against what had come by the very end.
    """
    sent = sum(_totals(each.rows[topic.name], 1, seconds, each.of(topic)["sent"]) for each in pubs)
    series = []
    for each in subs:
        received, skipped = (_totals(each.rows[topic.name], column, seconds) for column in (1, 2))
        result = each.of(topic)
        lost = skipped if result.get("backlog") else np.maximum(skipped, sent - result["received"])
        rate = np.diff(received, prepend=0)
        series.append([rate * topic.size * 8e-6, rate, lost, np.zeros(seconds), received])
    return from_counts(np.array(series), topic.size)


def _latency_series(topic: TopicPlan, timers: Outputs) -> list[Series]:
    counts = 2 if topic.rate_hz else 1
    timed = np.array(
        [[row[0], *row[-2:]] for each in timers for row in each.rows[topic.name] if len(row) > 1 + counts]
    )
    if not len(timed):
        return []
    seconds, position = np.unique(timed[:, 0], return_inverse=True)
    worst = np.zeros(len(seconds))
    np.maximum.at(worst, position, timed[:, 2])
    mean = np.bincount(position, timed[:, 1]) / np.bincount(position)
    return [Series("mean latency", "us", seconds, mean), Series("worst latency", "us", seconds, worst)]
