"""The result of one test, from its participants' output."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from ddsq.errors import InputError
from ddsq.spec import standard
from ddsq.spec.declarations import Declarations
from ddsq.spec.tests import Test
from ddsq.workloads.base import Reading, Series
from ddsq.workloads.perftest import statistics
from ddsq.workloads.perftest.checks import Finding, check_ending, check_publisher, check_series
from ddsq.workloads.perftest.declarations import BATCH_BYTES, BATCHING
from ddsq.workloads.perftest.output import ParticipantOutput, read_output
from ddsq.workloads.perftest.statistics import LOST, RECEIVED, SECOND, without_warm_up

_SINGLE = (
    standard.LATENCY_SAMPLES,
    standard.DELIVERED_PERCENTAGE,
    standard.PUB_CPU_PERCENT,
    standard.SUB_CPU_PERCENT,
)
COLUMNS = (*statistics.PAPER_COLUMNS, *(metric.name for metric in _SINGLE))
#: Perftest steers towards its rate only roughly. A publisher within this share of it has kept up.
PACING_TOLERANCE = 0.02
HOLDS_WARM_UP = "from Perftest's summary, which holds the warm-up"

#: One side's participants, by the names of their files and in the order of their numbers.
Outputs = Mapping[str, ParticipantOutput]


class Measurement(NamedTuple):
    values: np.ndarray  #: of COLUMNS
    digest: str  #: of the numbers as they were printed, so the same however the files were saved or named
    gaps: list[str]  #: what is missing or doubtful
    remarks: list[str]  #: what was odd but cost nothing
    untrusted: list[str]  #: metrics
    series: list[Series]


def read_run(test: Test, declarations: Declarations, files: Mapping[str, bytes]) -> Reading:
    """A testbed's own run. Raises InputError unless every subscriber reported; all pings may be lost.

    Perftest's CPU use is a share of the whole machine, so `pub_0.cores` and the like turn it into cores.
    """

    def output(name: str) -> ParticipantOutput:
        found = read_output(files.get(f"{name}.csv", b""), "pub" if name == "pub_0" else "sub", length)
        cores = files.get(f"{name}.cores", b"").strip()
        return found._replace(cpu_percent=found.cpu_percent * int(cores)) if cores.isdigit() else found

    length = _setting(test, standard.DATALEN_BYTES.name)
    subscribers = {f"sub_{n}.csv": output(f"sub_{n}") for n in range(_setting(test, standard.SUB_COUNT.name))}
    # The bench stops one that missed the end marker. Its rows start late, and are a little over a second apart.
    fewest = max(1, round(0.98 * test.duration_sec) - 3)
    for name, each in subscribers.items():
        if each.rows > test.duration_sec:
            subscribers[name] = each.without_idle_tail(fewest)
    if silent := [f"{name} {each.remark}" for name, each in subscribers.items() if not each.measured]:
        raise InputError(", ".join(silent[:3]))
    found = measure(test, {"pub_0.csv": output("pub_0")}, subscribers)
    values = dict(zip(COLUMNS, found.values.tolist(), strict=True))
    declared = {column: value for column, value in values.items() if column in declarations.statistics}
    return Reading(declared, found.series, found.gaps + found.remarks, found.untrusted)


def measure(test: Test, publishers: Outputs, subscribers: Outputs, may_be_empty: bool = False) -> Measurement:
    """A duration or latency count of 0 is not known. Raises InputError if nothing was measured."""
    length, wanted = _setting(test, standard.DATALEN_BYTES.name), _setting(test, standard.SUB_COUNT.name)
    timing, reporting = (
        _measured(publishers, most=1),
        _measured(subscribers),
    )  # only the first publisher times
    if not (timing or reporting or may_be_empty):
        raise InputError(
            f"no latency ({_why(publishers, 'pub')}) and no throughput ({_why(subscribers, 'sub')})"
        )
    publisher = next(iter(timing.values()), ParticipantOutput(np.empty((1, 0))))
    latency = publisher.values[0]
    has_rows = any(each.rows for each in reporting.values())
    if has_rows:
        printed = statistics.stacked([each.values for each in reporting.values()], test.duration_sec)
    else:
        printed = statistics.summary_series([each.summary for each in reporting.values()])
    series = statistics.from_counts(printed, length) if reporting else printed
    delivered = min((_delivered(test, each) for each in reporting.values()), default=math.nan)

    rates = statistics.subscriber_statistics(series, wanted)
    if publisher.measured and not publisher.rows:
        latencies = statistics.summary_latency_statistics(publisher.summary, delivered)
        samples = _pings(test, reporting)
    else:
        latencies = statistics.latency_statistics(latency, delivered)
        samples = len(without_warm_up(latency))
    cpu = [each.cpu_percent for each in reporting.values() if not math.isnan(each.cpu_percent)]
    single = (samples, delivered, publisher.cpu_percent, sum(cpu) / len(cpu) if cpu else math.nan)
    values = np.concatenate(
        [latencies, (rates if has_rows else statistics.known_from_summaries(rates)).ravel(), single]
    )

    findings = list(_findings(test, publishers, subscribers, printed))
    used = {**timing, **reporting}
    remarks = [f"{name} {each.remark}" for name, each in used.items() if each.remark]
    if not all(each.rows for each in used.values()):
        remarks.insert(0, HOLDS_WARM_UP)
    return Measurement(
        values,
        _digest(test, publisher, reporting, latencies if math.isnan(delivered) else None),
        [finding.text for finding in findings],
        remarks,
        list(dict.fromkeys(metric for finding in findings for metric in finding.untrusted)),
        _series(latency, series if has_rows else series[:0]),
    )


def _setting(test: Test, name: str, default: int = 1) -> int:
    return int(test.configuration.get(name) or default)


def _measured(outputs: Outputs, most: int | None = None) -> dict[str, ParticipantOutput]:
    """Those with rows or, if none has any, those with a summary."""
    with_rows = [(name, each) for name, each in outputs.items() if each.rows]
    return dict((with_rows or [(name, each) for name, each in outputs.items() if each.summary])[:most])


def _why(outputs: Outputs, side: str) -> str:
    reasons = [f"{name} {each.remark}" for name, each in outputs.items() if not each.measured]
    return ", ".join(reasons[:2]) or f"there is no {side}_0.csv"


def _findings(
    test: Test, publishers: Outputs, subscribers: Outputs, printed: np.ndarray
) -> Iterator[Finding]:
    timing, reporting = _measured(publishers, most=1), _measured(subscribers)
    if not timing:
        yield Finding(f"no latency: {_why(dict(list(publishers.items())[:1]), 'pub')}")
    for name, output in timing.items():
        yield from check_publisher(name, output)
    if len(reporting) < (wanted := _setting(test, standard.SUB_COUNT.name)):
        lost = "no totals" if reporting else "no throughput"
        causes = [
            f"{name} {each.remark or 'has no rows'}"
            for name, each in subscribers.items()
            if name not in reporting
        ]
        yield Finding(", ".join([f"{lost}: rows from {len(reporting)} of {wanted} subscribers", *causes[:1]]))
    if reporting:
        yield from check_series(list(reporting), printed, _setting(test, standard.DATALEN_BYTES.name))
    endings = (check_ending(name, each, test.duration_sec) for name, each in reporting.items() if each.rows)
    yield from {tuple(finding.untrusted): finding for ending in endings for finding in ending}.values()


def _delivered(test: Test, subscriber: ParticipantOutput) -> float:
    """The percentage of a paced test's messages that came. A publisher that falls behind lowers it."""
    rate = _setting(test, standard.RATE_HZ.name, 0) * _setting(test, standard.PUB_COUNT.name)
    if not rate:
        return math.nan
    if subscriber.summary:
        received, lost = subscriber.summary["received"], subscriber.summary["lost"]
        seconds = test.duration_sec or subscriber.rows
    else:
        counts = subscriber.values[[RECEIVED, LOST], : test.duration_sec or None]
        (received, lost), seconds = counts[:, -1], counts.shape[1]
        if seconds >= (1 - PACING_TOLERANCE) * test.duration_sec - 3:
            seconds = max(1, seconds - 1)  # the last row may come after the end
    kept_up = received + lost >= (1 - PACING_TOLERANCE) * rate * seconds - 1
    return float(100 * received / max(1, received + lost if kept_up else rate * seconds))


def _pings(test: Test, subscribers: Outputs) -> float:
    """About how many latencies a summary rests on, which it does not say. One batch in so many has a ping."""
    counts = [each.summary["received"] for each in subscribers.values() if each.summary]
    if not counts or not test.latency_count:
        return math.nan
    messages = test.latency_count * _setting(test, standard.PUB_COUNT.name)
    if test.configuration.get(BATCHING.name):
        batch_bytes = int(test.configuration.get(BATCH_BYTES.name) or BATCH_BYTES.default or 0)
        messages *= max(1, batch_bytes // _setting(test, standard.DATALEN_BYTES.name))
    return max(1, math.ceil(sum(counts) / len(counts) / messages))


def _digest(
    test: Test, publisher: ParticipantOutput, subscribers: Outputs, latencies: np.ndarray | None
) -> str:
    """It is part of stored ids, so it must never change. `latencies` are the plain statistics, if at hand."""
    latency, rows = publisher.values[0], [each.values for each in subscribers.values() if each.rows]
    digest = hashlib.sha256(f"{test.name} {len(latency)}".encode() + latency[:1000].tobytes())
    if not len(latency) and not rows and (publisher.summary or subscribers):
        summaries = [list(each.summary.values())[:4] for each in (publisher, *subscribers.values())]
        digest.update(repr(summaries).encode())
    for values in rows:
        digest.update(values[:, :: values.shape[1] // 16 + 1].tobytes())
    if latencies is None or not len(latency):
        latencies = statistics.latency_statistics(latency)
    series = statistics.stacked(rows, test.duration_sec)
    rates = statistics.subscriber_statistics(series, _setting(test, standard.SUB_COUNT.name))
    # With the extremes and percentiles of every series, a sample of the rows tells any two runs apart.
    digest.update(np.nan_to_num(np.vstack([latencies, rates])[:, 2:].astype(np.float32)).tobytes())
    return digest.hexdigest()[:12]


def _series(latency: np.ndarray, subscribers: np.ndarray) -> list[Series]:
    series = (
        [Series(standard.LATENCY_US.title, standard.LATENCY_US.unit, None, latency)] if len(latency) else []
    )
    if len(subscribers):
        seconds, averages = np.arange(1, subscribers.shape[2] + 1), subscribers.mean(axis=0)
        for metric in standard.SUBSCRIBER_SERIES:
            if metric.kind in ("bit_rate", "message_rate", "loss"):
                values = averages[SECOND.index(metric.name)]
                series.append(Series(f"{metric.title} per subscriber", metric.unit, seconds, values))
    return series
