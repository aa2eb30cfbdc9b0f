"""The bottleneck trend: the time that a message takes is the sum of a few costs, and the largest rules.

Each cost is paid per message or per byte, once or by each publisher, once or for each subscriber. A link
that caps throughput is a cost per byte and per copy; a busy processor is a cost per message. A queue that
holds fewer messages as they grow lies between the two, so a cost may also go by the root of the length.
The offered rate and the link add costs of their own. Which costs matter, and how much, is learnt for each
regime: reliable or not, multicast or not, paced or saturating.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

import numpy as np

from ddsq.models.load import DATAGRAM_BYTES, REGIMES, Load

#: The kinds of metric that have a trend.
KINDS = ("latency", "bit_rate", "message_rate", "message_count")
#: The power of data length, publishers and subscribers in each cost.
COSTS = np.array(list(product((0, 0.5, 1), (0, 1), (0, 1))), dtype=float)
COST_PRIOR = (2.0, 1.5, 1.5, 1.5, 4.0)  # standard deviations in log units, by `_contrasts`
NO_COST = -60.0
LEAST_NOISE = 0.2
STEPS = 30


class Prior(NamedTuple):
    sharpness: float  #: 1 adds the costs; infinity takes the largest
    balance: int  #: before any data, this many bytes are taken to cost as much as one message
    unexpected: float  #: in log units, how much smaller a cost starts for each power that is a surprise
    #: How far the three powers may move; a jump, and a slope, past one datagram; the offered rate's power.
    bends: tuple[float, ...]
    jump: float  #: what the jump is taken to be before any data: splitting a message can only delay it


LATENCY = Prior(1.3, 4096, 2.0, (0.06, 0.03, 0.03, 1.0, 0.3, 0.1), np.log(2))
RATE = Prior(1.5, 1500, 3.0, (0.02, 0.03, 0.03, 0.3, 0.05, 0.02), 0)  # at its cap, a rate is flat in length


@dataclass(frozen=True)
class Trend:
    kind: str  #: one of KINDS
    centre: np.ndarray  #: the logs of length, publishers, subscribers and rate at which costs are stated
    limits: np.ndarray  #: which of `_limits` occurred in training
    costs: np.ndarray  #: (REGIMES, COSTS and then the limits), as logs
    bends: np.ndarray  #: (REGIMES, Prior.bends)

    @classmethod
    def fit(cls, load: Load, logs: np.ndarray, kind: str) -> "Trend":
        """Gauss-Newton steps on a Student-t loss, so that a test that collapsed does not bend the trend."""
        prior, times = _prior(kind), _as_times(kind, load, logs)
        trend = expected = cls._expected(load, times, kind)
        by_regime = _contrasts(float((load.rate_hz > 0).mean()))
        width = expected.costs.shape[1]
        priors = np.column_stack(
            [np.tile(COST_PRIOR, (width, 1)).T, np.tile(prior.bends, (len(COST_PRIOR), 1))]
        )
        precision, regimes = priors.ravel() ** -2.0, load.regime
        groups = [(by_regime[each], np.flatnonzero(regimes == each)) for each in np.unique(regimes)]
        change = np.zeros_like(priors)
        for _ in range(STEPS):
            costs, bends = np.hsplit(by_regime @ change, [width])
            trend = replace(trend, costs=expected.costs + costs, bends=expected.bends + bends)
            fitted, slopes = trend._times(load)
            error = times - fitted
            noise = max(1.48 * float(np.median(np.abs(error))), LEAST_NOISE)
            curvature, pull = _normal_equations(
                groups, np.vstack(slopes).T, 3 / (2 * noise**2 + error**2), error
            )
            damping = np.diag(precision + 0.003 * np.diag(curvature) + 1)
            step = np.linalg.solve(curvature + damping, pull - precision * change.ravel())
            change += step.reshape(change.shape) / max(1, np.abs(step).max())
            if np.abs(step).max() < 0.01:
                break
        return trend

    @classmethod
    def _expected(cls, load: Load, times: np.ndarray, kind: str) -> "Trend":
        """Before the data has its say on anything but the overall size."""
        prior, paced = _prior(kind), load.rate_hz[load.rate_hz > 0]
        # Publishers queue behind each other, which adds delay but takes nothing from the total rate.
        # Unicast sends a copy for each subscriber.
        surprises = np.abs(COSTS[:, 1] - (kind == "latency")) + np.abs(COSTS[:, 2] - (1 - REGIMES[:, [1]]))
        costs = -prior.unexpected * surprises - (COSTS[:, 0] == 0.5)  # a root starts one log unit smaller
        counts = np.log([load.publishers, load.subscribers]).mean(axis=1)
        centre = np.array([np.log(prior.balance), *counts, np.log(paced).mean() if len(paced) else 0])
        bends = np.tile([0.0, 0, 0, prior.jump, 0, 0], (len(REGIMES), 1))
        trend = cls(kind, centre, np.empty(0, np.intp), costs, bends)
        costs = costs + np.median(times - trend._times(load)[0])
        # Nothing is quicker than a limit allows, so each starts just under the times measured with it.
        limits = _limits(kind, load)
        used = np.flatnonzero((limits > NO_COST).any(axis=1))
        sizes = [np.quantile((times - each)[each > NO_COST], 0.2) for each in limits[used]]
        return replace(trend, limits=used, costs=np.hstack([costs, np.tile(sizes, (len(REGIMES), 1))]))

    def predict(self, load: Load) -> np.ndarray:
        """The log of the latency or rate, (n,)."""
        return _as_times(self.kind, load, self._times(load)[0])

    def _times(self, load: Load) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray]]:
        """The log times, and their slopes in `costs` and `bends`."""
        regime, sizes = load.regime, np.log(load[:3]) - self.centre[:3, None]
        sharpness, terms = _prior(self.kind).sharpness, COSTS @ sizes
        if len(self.limits):
            terms = np.vstack([terms, _limits(self.kind, load)[self.limits]])
        costs = np.exp(sharpness * (terms + self.costs.T.take(regime, axis=1)))
        total = costs.sum(axis=0)
        past = np.maximum(np.log(load.length / DATAGRAM_BYTES), 0)
        rate = (_log(load.rate_hz) - self.centre[3]) * (load.rate_hz > 0)
        bends = np.vstack([sizes, past > 0, past, rate])
        times = np.log(total) / sharpness + (bends * self.bends.T.take(regime, axis=1)).sum(axis=0)
        return times, (costs / total, bends)


def _normal_equations(
    groups: list[tuple[np.ndarray, np.ndarray]], slopes: np.ndarray, weights: np.ndarray, error: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Of weighted least squares in each contrast times each slope. A group is a regime's contrasts and rows."""
    contrasts, products, pulls = np.array([each for each, _ in groups]), [], []
    for _, rows in groups:
        own = slopes[rows]
        weighted = own.T * weights[rows]
        products.append(weighted @ own)
        pulls.append(weighted @ error[rows])
    curvature = np.tensordot(contrasts[:, :, None] * contrasts[:, None, :], np.array(products), (0, 0))
    pull = (contrasts.T @ np.array(pulls)).ravel()
    return curvature.swapaxes(1, 2).reshape(len(pull), -1), pull


def _prior(kind: str) -> Prior:
    return LATENCY if kind == "latency" else RATE


def _as_times(kind: str, load: Load, logs: np.ndarray) -> np.ndarray:
    """From the log of a metric to the log of the time for each message, and back again."""
    if kind == "latency":
        return logs
    return np.log(load.length) - logs if kind == "bit_rate" else -logs


def _contrasts(paced_share: float) -> np.ndarray:
    """For each regime: what all share, and the effects of reliability, multicast, both, and pacing."""
    reliable, multicast = REGIMES.T[:2] - 0.5
    shared, paced = np.ones(len(REGIMES)), REGIMES[:, 2] - paced_share
    return np.column_stack([shared, reliable, multicast, 2 * reliable * multicast, paced])


def _limits(kind: str, load: Load) -> np.ndarray:
    """The logs of the costs that the offered rate and the link bring, each up to a factor. (limits, n)."""
    resent = -np.expm1(-load.packets_lost)  # the chance that a message loses a packet
    if kind == "latency":
        backlog = 1 - 1 / np.maximum(load.utilisation, 1)
        return _log(np.array([load.wire_sec, load.link_delay_ms, resent * load.reliable, backlog]))
    offered = np.where(load.rate_hz > 0, load.rate_hz * load.publishers, np.inf)
    return _log(np.array([load.wire_sec, 1 / offered, resent * (load.rate_hz == 0)]))


def _log(costs: np.ndarray) -> np.ndarray:
    return np.log(costs, out=np.full(costs.shape, NO_COST), where=costs > 0)
