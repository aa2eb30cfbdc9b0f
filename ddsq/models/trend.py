"""The bottleneck trend: the time that a message takes is the sum of a few costs, and the largest rules.

Each cost is paid per message or per byte, once or by each publisher, once or for each subscriber. A link
that caps throughput is a cost per byte and per copy; a busy processor is a cost per message. A queue that
holds fewer messages as they grow lies between the two, so a cost may also go by the root of the length.
Which costs matter, and how much, is learnt for each pair of reliability and multicast.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from ddsq.models.features import DATAGRAM_BYTES

#: The power of data length, publishers and subscribers in each cost.
COSTS = np.array(list(product((0, 0.5, 1), (0, 1), (0, 1))), dtype=float)
#: Rows are the regimes; columns are what all share, and the effects of reliability, multicast and both.
CONTRASTS = np.array([[1, r, m, 2 * r * m] for r in (-0.5, 0.5) for m in (-0.5, 0.5)])
COST_PRIOR = (2.0, 1.5, 1.5, 1.5)  # standard deviations in log units, by CONTRASTS
LEAST_NOISE = 0.2
STEPS = 30


class Prior(NamedTuple):
    sharpness: float  #: 1 adds the costs; infinity takes the largest
    balance: int  #: before any data, this many bytes are taken to cost as much as one message
    unexpected: float  #: in log units, how much smaller a cost starts for each power that is a surprise
    bends: tuple[float, ...]  #: how far the three powers may move; a jump, and a slope, past one datagram


LATENCY = Prior(1.3, 4096, 2.0, (0.06, 0.03, 0.03, 1.0, 0.3))
RATE = Prior(1.5, 1500, 3.0, (0.02, 0.03, 0.03, 0.3, 0.05))  # at its cap, a rate is flat in length


def regimes(x: np.ndarray) -> np.ndarray:
    """Each row's pair of reliability and multicast, 0 to 3."""
    return (2 * x[:, 3] + x[:, 4]).astype(np.intp)


@dataclass(frozen=True)
class Trend:
    centre: np.ndarray  #: (3,): the logs of length, publishers and subscribers at which costs are stated
    costs: np.ndarray  #: (regimes, COSTS), as logs
    bends: np.ndarray  #: (regimes, Prior.bends)
    is_rate: bool  #: bytes over time, rather than time

    @classmethod
    def fit(cls, x: np.ndarray, logs: np.ndarray, is_rate: bool) -> "Trend":
        """Gauss-Newton steps on a Student-t loss, so that a test that collapsed does not bend the trend."""
        prior = RATE if is_rate else LATENCY
        # Publishers queue behind each other, which adds delay but takes nothing from the total rate.
        # Unicast sends a copy for each subscriber.
        copies = np.array([1, 0, 1, 0])[:, None]
        expected = -prior.unexpected * (np.abs(COSTS[:, 1] - (not is_rate)) + np.abs(COSTS[:, 2] - copies))
        expected -= COSTS[:, 0] == 0.5  # a root starts one log unit smaller
        centre = np.array([np.log(prior.balance), *np.log(x[:, 1:3]).mean(axis=0)])
        trend = cls(centre, expected, np.zeros((len(CONTRASTS), len(prior.bends))), is_rate)
        times = np.log(x[:, 0]) - logs if is_rate else logs
        expected = expected + np.median(times - trend._times(x)[0])
        priors = np.column_stack([np.tile(COST_PRIOR, (len(COSTS), 1)).T, np.tile(prior.bends, (4, 1))])
        precision, contrasts = priors.ravel() ** -2.0, CONTRASTS[regimes(x)]
        change = np.zeros_like(priors)
        for _ in range(STEPS):
            costs, bends = np.hsplit(CONTRASTS @ change, [len(COSTS)])
            trend = replace(trend, costs=expected + costs, bends=bends)
            fitted, slopes = trend._times(x)
            error = times - fitted
            noise = max(1.48 * float(np.median(np.abs(error))), LEAST_NOISE)
            jacobian = (contrasts[:, :, None] * np.vstack(slopes).T[:, None, :]).reshape(len(x), -1)
            weighted = jacobian.T * (3 / (2 * noise**2 + error**2))
            curvature = weighted @ jacobian
            damping = np.diag(precision + 0.003 * np.diag(curvature) + 1)
            step = np.linalg.solve(curvature + damping, weighted @ error - precision * change.ravel())
            change += step.reshape(change.shape) / max(1, np.abs(step).max())
        return trend

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The log of the latency or rate, (n,)."""
        times = self._times(x)[0]
        return np.log(x[:, 0]) - times if self.is_rate else times

    def _times(self, x: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """The log times, and their slopes in `costs` and `bends`."""
        regime, logs = regimes(x), np.log(x.T[:3], order="C") - self.centre[:, None]
        sharpness = (RATE if self.is_rate else LATENCY).sharpness
        costs = np.exp(sharpness * (COSTS @ logs + self.costs.T.take(regime, axis=1)))
        total = costs.sum(axis=0)
        past = np.maximum(np.log(x[:, 0] / DATAGRAM_BYTES), 0)
        bends = np.vstack([logs, past > 0, past])
        times = np.log(total) / sharpness + (bends * self.bends.T.take(regime, axis=1)).sum(axis=0)
        return times, (costs / total, bends)
