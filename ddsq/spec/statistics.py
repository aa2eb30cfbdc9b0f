"""From a series to the statistics of a distribution."""

import numpy as np

from ddsq.spec.metrics import PERCENTILES, STATISTICS

_FRACTIONS = np.array(PERCENTILES) / 100


def describe(series: np.ndarray) -> np.ndarray:
    """The STATISTICS of each row of `series` (k, n), with percentiles interpolated linearly. Shape (k, 20)."""
    ordered = np.sort(series, axis=1)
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


def describe_latencies(arrived: np.ndarray, due: int) -> np.ndarray:
    """The STATISTICS of `due` messages, of which those not in `arrived` are infinitely late. Shape (20,).

    A percentile is the least latency that so many of those due kept to. The mean, std and min are of those
    that came. If none did, nothing was measured and all are NaN.
    """
    if not len(arrived):
        return np.full(len(STATISTICS), np.nan)
    described = describe(arrived[np.newaxis])[0]
    ordered = np.append(np.sort(arrived), np.inf)
    ranks = -(-np.array([100, *PERCENTILES]) * max(due, len(arrived)) // 100)
    described[3:] = ordered[np.minimum(ranks - 1, len(arrived))]
    return described
