"""From a test's series, or from its summaries alone, to the statistics of its metrics."""

from collections.abc import Mapping, Sequence

import numpy as np

from ddsq.spec import standard
from ddsq.spec.metrics import STATISTICS
from ddsq.spec.statistics import describe, describe_latencies

#: What a subscriber reports each second. The last three are running totals.
SECOND = ("throughput_mbps", "samples_per_sec", "lost_samples", "lost_samples_percentage", "received_samples")
MBPS, RATE, LOST, LOST_PERCENTAGE, RECEIVED = range(len(SECOND))
PAPER_COLUMNS = tuple(column for metric in standard.PAPER_METRICS for column in metric.columns)
#: Perftest prints Mbit/s to one decimal, which says too little below this.
COARSE_MBPS = 0.5
_MEAN, _MAX = STATISTICS.index("mean"), STATISTICS.index("max")


def without_warm_up(series: np.ndarray) -> np.ndarray:
    """The last four fifths along the last axis."""
    return series[..., series.shape[-1] // 5 :]


def latency_statistics(latency: np.ndarray, delivered_percentage: float = np.nan) -> np.ndarray:
    """Shape (20,). If the test is paced, the share of messages that never came is infinitely late."""
    kept = without_warm_up(latency)
    if not len(kept):
        return np.full(len(STATISTICS), np.nan)
    if 0 < delivered_percentage < 100:
        return describe_latencies(kept, round(len(kept) * 100 / delivered_percentage))
    return describe(kept[np.newaxis])[0]


def summary_latency_statistics(summary: Mapping[str, float], delivered_percentage: float) -> np.ndarray:
    """Like `latency_statistics`, with NaN for those that a summary lacks."""
    values = dict(summary)
    for name, share in (("50", 50), ("90", 90), ("99", 99), ("max", 100)):
        if delivered_percentage < share:
            values[name] = np.inf
    return np.array([values.get(name, np.nan) for name in STATISTICS])


def stacked(subscribers: Sequence[np.ndarray], duration_sec: int) -> np.ndarray:
    """Shape (subscribers, 5, seconds): cut to the shortest, and to the duration if that is known."""
    seconds = min((each.shape[1] for each in subscribers), default=0)
    seconds = min(seconds, duration_sec or seconds)
    return np.array([each[:, :seconds] for each in subscribers]).reshape(
        len(subscribers), len(SECOND), seconds
    )


def from_counts(printed: np.ndarray, length: int) -> np.ndarray:
    """`stacked` series, with what Perftest derives from its counts worked out again.

    Builds differ: the one for C# prints a loss of 25% as 0.25. Who never receives anything has lost all.
    """
    series = printed.copy()
    lost, received = printed[:, LOST], printed[:, RECEIVED]
    sent = lost + received
    percentage = 100 * lost / np.maximum(sent, 1)
    percentage[sent[:, -1] == 0] = 100
    series[:, LOST_PERCENTAGE] = np.where(np.isnan(sent), printed[:, LOST_PERCENTAGE], percentage)
    if printed[:, MBPS].max() < COARSE_MBPS and length * 8e-6 < 0.05 and not np.isnan(printed[:, RATE]).any():
        series[:, MBPS] = printed[:, RATE] * length * 8e-6
    return series


def subscriber_statistics(series: np.ndarray, sub_count: int) -> np.ndarray:
    """The average and the total of each of `standard.SUBSCRIBER_SERIES`, from `stacked` ones. Shape (12, 20).

    There are no totals unless all `sub_count` subscribers are given.
    """
    statistics = np.full((2 * len(standard.SUBSCRIBER_SERIES), len(STATISTICS)), np.nan)
    if len(series):
        totals = without_warm_up(series).sum(axis=0)
        described = describe(np.vstack([totals, 100 * len(series) - totals[LOST_PERCENTAGE]]))
        statistics[0::2] = described / len(series)
        if len(series) == sub_count:
            statistics[1::2] = described
    return statistics


def summary_series(summaries: Sequence[Mapping[str, float]]) -> np.ndarray:
    """Summaries as `stacked` series of one second."""
    rows = [[each["mbps"], each["rate"], each["lost"], np.nan, each["received"]] for each in summaries]
    return np.array(rows).reshape(len(summaries), len(SECOND), 1)


def known_from_summaries(statistics: np.ndarray) -> np.ndarray:
    """Of `subscriber_statistics`: the means of the rates and shares, and the last of each running total."""
    known = np.full_like(statistics, np.nan)
    for position in range(len(statistics)):
        statistic = _MAX if position // 2 in (LOST, RECEIVED) else _MEAN
        known[position, statistic] = statistics[position, statistic]
    return known


def summarise(
    latency: np.ndarray, subscribers: Sequence[np.ndarray], sub_count: int, duration_sec: int
) -> np.ndarray:
    """The values of PAPER_COLUMNS, of series as they are. NaN where nothing was measured."""
    series = stacked(subscribers, duration_sec)
    return np.vstack([latency_statistics(latency), subscriber_statistics(series, sub_count)]).ravel()
