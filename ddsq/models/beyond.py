"""How a ratio to the trend carries on beyond the measured message sizes and counts.

No held-out result can choose a kernel for that, and one that was chosen inside the range follows every local
slope. So this Gaussian process has a fixed, stiff kernel on the load alone, and fades back to the trend.
Only its noise is learnt, for each regime: where results scatter, it must not follow the last few.
"""

from dataclasses import dataclass

import numpy as np

from ddsq.models.kernel import distances, matern
from ddsq.models.load import DATAGRAM_BYTES, REGIMES, Load

MOST_POINTS = 200  # in each regime
#: For each of `_inputs`: the inverse of its length scale, and the standard deviation of its own slope.
GAINS = np.array([0.5, 0.8, 0.8, 1.4, 0.6, 0.3])
SLOPES = np.array([0.03, 0.06, 0.06, 0.1, 0.04, 0.02])
#: Standard deviations, in log units.
SIGNAL, LEVEL, NOISE = 0.4, 0.5, 0.12
#: The logs of the factors by which the noise may differ from that. Their prior is a standard normal.
NOISE_STEPS = np.linspace(-3, 3, 25)
#: This far outside the range, as the log of a factor, predictions rest wholly on what carries on.
HANDOVER = 0.05


@dataclass(frozen=True)
class Continuation:
    ends: np.ndarray  #: (2, 3): the least and the greatest length, publishers and subscribers
    centre: np.ndarray
    typical: np.ndarray  #: (outputs,)
    points: list[np.ndarray]  #: by regime, as are the weights
    weights: list[np.ndarray]

    @classmethod
    def fit(cls, load: Load, y: np.ndarray, counts: np.ndarray) -> "Continuation":
        inputs, typical = _inputs(load), np.median(y, axis=0)
        ends = np.array([np.min(load[:3], axis=1), np.max(load[:3], axis=1)])
        fitted = cls(ends, inputs.mean(axis=0), typical, [], [])
        shuffled = np.random.default_rng(0).permutation(len(y))
        for regime in range(len(REGIMES)):
            rows = shuffled[load.regime[shuffled] == regime][:MOST_POINTS]
            points = inputs[rows] - fitted.centre
            fitted.points.append(points)
            fitted.weights.append(_weights(points, y[rows] - typical, counts[rows]))
        return fitted

    def share(self, load: Load) -> np.ndarray:
        """How much say it has: from 0 inside the range to 1 beyond it. (n,)."""
        sizes = np.column_stack(load[:3])
        return np.minimum(np.abs(np.log(sizes / np.clip(sizes, *self.ends))).sum(axis=1) / HANDOVER, 1)

    def predict(self, load: Load) -> np.ndarray:
        """(n, outputs)."""
        inputs, regimes = _inputs(load) - self.centre, load.regime
        outputs = np.tile(self.typical, (len(inputs), 1))
        for regime in np.unique(regimes):
            rows = regimes == regime
            outputs[rows] += _covariance(inputs[rows], self.points[regime]) @ self.weights[regime]
        return outputs


def _weights(points: np.ndarray, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """With the noise that is likeliest for the first output, whatever its overall size. (points, outputs)."""
    trust = counts[:, None] ** 0.25  # repeats share part of their error
    signal, basis = np.linalg.eigh(trust * _covariance(points, points) * trust.T)
    rotated = basis.T @ (trust * y)
    variances = np.maximum(signal, 0) + (NOISE * np.exp(NOISE_STEPS[:, None])) ** 2
    misfit = (rotated[:, 0] ** 2 / variances).sum(axis=1) + 1e-12
    loss = len(y) * np.log(misfit) + np.log(variances).sum(axis=1) + NOISE_STEPS**2
    return trust * (basis @ (rotated / variances[loss.argmin(), :, None]))


def _inputs(load: Load) -> np.ndarray:
    length, publishers, subscribers = np.log(load[:3])
    split, burst = load.length > DATAGRAM_BYTES, length + publishers + np.log(load.copies)
    return np.column_stack([length, publishers, subscribers, split, publishers + subscribers, burst])


def _covariance(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return SIGNAL**2 * matern(True, distances(a * GAINS, b * GAINS)) + (a * SLOPES**2) @ b.T + LEVEL**2
