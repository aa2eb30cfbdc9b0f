"""What the trend leaves for the members of `auto` to learn, pooled by cell."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from ddsq.models.auto_predictor import trend_at
from ddsq.models.features import Features
from ddsq.models.intervals import log_floor
from ddsq.models.load import DATAGRAM_BYTES, Load
from ddsq.models.pooling import Pooled
from ddsq.models.scale import topic_of
from ddsq.models.trend import KINDS, Trend
from ddsq.spec.metrics import Metric
from ddsq.spec.parameters import Role

NEIGHBOURS = 4  # the cell itself among them
STALL = 2.5  # in log units above the neighbours
#: A trend of a metric whose kind is not declared must leave no more than this share of a power law's error.
CLEAR_GAIN = 0.75


class Residuals(NamedTuple):
    """Ratios to the trend, as log1p(ratio / knee)."""

    counts: np.ndarray  #: the results in each cell
    logs: np.ndarray  #: (cells, statistics): their median
    noise: np.ndarray  #: and their variance
    knee: np.ndarray
    least: np.ndarray

    @classmethod
    def of(cls, pooled: Pooled, features: Features, trend: Trend | None) -> "Residuals":
        ratios = pooled.amounts / np.exp(trend_at(trend, pooled.load))[:, None]
        knee, least = _knees(ratios, bool(trend))
        logs, counts = np.log1p(ratios / knee), np.bincount(pooled.cell, pooled.weights)
        middles = pooled.medians(logs)
        if trend and trend.kind == "latency" and _differ_only_in_size(features, pooled.cell_load):
            middles = _without_stalls(pooled.cell_load, middles, counts)
        return cls(counts, middles, _noise(pooled, logs), knee, least)


def fitted_trend(pooled: Pooled, kind: str | None) -> Trend | None:
    """Of one of KINDS, through the middle of each cell."""
    if kind is None or not (positive := pooled.amounts[:, 0] > 0).any():
        return None
    pooled = pooled.take(positive)
    middles = pooled.medians(np.column_stack([np.log(pooled.amounts[:, 0]), *pooled.load]))
    return Trend.fit(Load(*middles.T[1:]), middles[:, 0], kind)


def trend_kind(metric: Metric, pooled: Pooled, features: Features) -> str | None:
    """The metric's own. If nothing is declared of it, one that fits far better than a power law does."""
    y = pooled.amounts[:, 0]
    if topic_of(metric) not in features.topics:
        return None
    if metric.kind in KINDS:
        return metric.kind
    if metric.kind != "other" or metric.distribution or metric.max is not None or not (y > 0).all():
        return None
    inputs = np.column_stack([pooled.inputs[pooled.cell, : len(features.encoding.columns)], np.ones(len(y))])
    errors: dict[str | None, float] = {}
    for kind in (None, "latency", "bit_rate", "message_rate"):
        left = np.log(y) - trend_at(fitted_trend(pooled, kind), pooled.load)
        errors[kind] = np.abs(left - inputs @ np.linalg.lstsq(inputs, left)[0]).mean()
    errors[None] *= CLEAR_GAIN
    return min(errors, key=lambda kind: errors[kind])


def _knees(ratios: np.ndarray, has_trend: bool) -> tuple[np.ndarray, np.ndarray]:
    """Where zeros are common, as in losses or a stalled rate, a log would make far too much of them."""
    zeros, knee = (ratios == 0).mean(axis=0), log_floor(ratios) / 10
    for column in np.flatnonzero(zeros > 0.02):
        positive = ratios[ratios[:, column] > 0, column]
        knee[column] = np.median(positive) if len(positive) else 1
    return knee, 0.003 * ((zeros > 0.02) & (zeros < 0.5) & has_trend)


def _noise(pooled: Pooled, logs: np.ndarray) -> np.ndarray:
    """The variance within each cell, drawn towards that of its regime where it has few results."""
    counts, regimes = np.bincount(pooled.cell)[:, None], pooled.cell_load.regime
    sums, squares, usual = np.zeros((3, len(counts), logs.shape[1]))
    np.add.at(sums, pooled.cell, logs)
    np.add.at(squares, pooled.cell, (logs - (sums / counts)[pooled.cell]) ** 2)
    for regime in np.unique(regimes[counts[:, 0] > 1]):
        repeated = (regimes == regime) & (counts[:, 0] > 1)
        usual[regimes == regime] = np.median(squares[repeated] / (counts[repeated] - 1), axis=0)
    return (squares + 2 * usual) / (counts + 1)


def _differ_only_in_size(features: Features, load: Load) -> bool:
    """If settings, rates or links differ too, a latency far above its neighbours' may well be their doing."""
    others = set(features.encoding.parameters) - features.load_parameters
    roles = {features.encoding.declarations.parameter(name).role for name in others}
    steady = (load.rate_hz, load.link_rate_mbps, load.link_delay_ms, load.link_loss_percent)
    return len(features.topics) == 1 and roles <= {Role.LOAD} and not np.ptp(steady, axis=1).any()


def _without_stalls(load: Load, middles: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A test that stalled once gives any latency at all; trees would carry it to everything beyond."""
    sizes = np.log(load[:3]).T * [0.5, 1, 1]
    places = np.column_stack([sizes, 10 * load.regime, 3 * (load.length > DATAGRAM_BYTES)])
    near = KDTree(places).query(places, np.arange(min(NEIGHBOURS, len(places))) + 1)[1]
    return np.where(
        counts[:, None] > 1, middles, np.minimum(middles, np.median(middles[near], axis=1) + STALL)
    )
