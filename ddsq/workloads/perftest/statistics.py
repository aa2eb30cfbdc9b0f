"""From a test's series to its 13 metrics x 20 statistics."""

from collections.abc import Sequence

import numpy as np

from ddsq.store.columns import METRICS, PERCENTILES, STATISTICS

#: What a subscriber reports each second. The last three are running totals.
SECOND = ("throughput_mbps", "samples_per_sec", "lost_samples", "lost_samples_percentage", "received_samples")
_FRACTIONS = np.array(PERCENTILES) / 100


def describe(series: np.ndarray) -> np.ndarray:
    """The STATISTICS of each row of `series` (k, n), after its first fifth is dropped. Shape (k, 20)."""
    ordered = np.sort(series[:, series.shape[1] // 5 :], axis=1)
    last = ordered.shape[1] - 1
    below = (_FRACTIONS * last).astype(int)
    low, high = ordered[:, below], ordered[:, np.minimum(below + 1, last)]
    described = np.empty((len(series), len(STATISTICS)))
    described[:, 0] = ordered.mean(axis=1).clip(ordered[:, 0], ordered[:, -1])
    described[:, 1] = np.sqrt(np.square(ordered - described[:, :1]).mean(axis=1))
    described[:, 2], described[:, 3] = ordered[:, 0], ordered[:, -1]
    described[:, 4:] = low + (high - low) * (_FRACTIONS * last - below)
    described[np.isnan(ordered[:, -1])] = np.nan
    return described


def summarise(
    latency: np.ndarray, subscribers: Sequence[np.ndarray], sub_count: int, duration_sec: int
) -> np.ndarray:
    """The values of RESULT_COLUMNS; NaN where nothing was measured.

    `latency` has shape (n,), and each subscriber (5, seconds) in the order of SECOND. There are no totals
    unless all `sub_count` subscribers are given.
    """
    results = np.full((len(METRICS), len(STATISTICS)), np.nan)
    if len(latency):
        results[0] = describe(latency[np.newaxis])[0]
    if subscribers:
        seconds = min(duration_sec, *(each.shape[1] for each in subscribers))
        totals = np.sum([each[:, :seconds] for each in subscribers], axis=0)
        received_percentage = 100 * len(subscribers) - totals[SECOND.index("lost_samples_percentage")]
        described = describe(np.vstack([totals, received_percentage]))
        results[1::2] = described / len(subscribers)
        if len(subscribers) == sub_count:
            results[2::2] = described
    return results.ravel()
