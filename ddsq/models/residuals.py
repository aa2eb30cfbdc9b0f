"""What the trend leaves for the members of `auto` to learn, pooled by cell."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ddsq.models.auto_predictor import trend_at
from ddsq.models.features import Features
from ddsq.models.intervals import log_floor
from ddsq.models.load import DATAGRAM_BYTES, Load
from ddsq.models.regression import Examples
from ddsq.models.scale import topic_of
from ddsq.models.trend import KINDS, Trend
from ddsq.spec.parameters import Role

NEIGHBOURS = 4  # the cell itself among them
STALL = 2.5  # in log units above the neighbours


class Residuals(NamedTuple):
    """Ratios to the trend, as log1p(ratio / knee)."""

    cells: pd.DataFrame
    counts: np.ndarray  #: the results in each cell
    logs: np.ndarray  #: (cells, statistics): their median
    noise: np.ndarray  #: and their variance
    knee: np.ndarray
    least: np.ndarray

    @classmethod
    def of(cls, examples: Examples, features: Features, trend: Trend | None) -> "Residuals":
        topic = topic_of(examples.metric)
        cells, cell = features.cells(examples.frame)
        ratios = examples.amounts / np.exp(trend_at(trend, examples.frame, topic))[:, None]
        knee, least = _knees(ratios, bool(trend))
        logs, counts = np.log1p(ratios / knee), np.bincount(cell, examples.weights)
        middles = _medians(logs, cell)
        if trend and trend.kind == "latency" and _differ_only_in_load(features):
            middles = _without_stalls(Load.of(cells, topic), middles, counts)
        return cls(cells, counts, middles, _noise(logs, cell), knee, least)


def fitted_trend(examples: Examples, features: Features, kind: str | None) -> Trend | None:
    """Of one of KINDS, through the middle of each cell."""
    y = examples.amounts[:, 0]
    if kind is None or not (positive := y > 0).any():
        return None
    load, cell = Load.of(examples.frame, topic_of(examples.metric)), features.cells(examples.frame)[1]
    middles = _medians(np.column_stack([np.log(y[positive]), *load.take(positive)]), cell[positive])
    return Trend.fit(Load(*middles.T[1:]), middles[:, 0], kind)


def trend_kind(examples: Examples, features: Features) -> str | None:
    """The metric's own. If nothing is declared of it, one that fits far better than a power law does."""
    metric, y = examples.metric, examples.amounts[:, 0]
    if topic_of(metric) not in features.topics:
        return None
    if metric.kind in KINDS:
        return metric.kind
    if metric.kind != "other" or metric.distribution or metric.max is not None or not (y > 0).all():
        return None
    inputs = np.column_stack([features.encoding.transform(examples.frame), np.ones(len(y))])
    errors: dict[str | None, float] = {}
    for kind in (None, *KINDS[:3]):
        left = np.log(y) - trend_at(fitted_trend(examples, features, kind), examples.frame, topic_of(metric))
        errors[kind] = np.abs(left - inputs @ np.linalg.lstsq(inputs, left)[0]).mean() * (1 if kind else 0.75)
    return min(errors, key=lambda kind: errors[kind])


def _knees(ratios: np.ndarray, has_trend: bool) -> tuple[np.ndarray, np.ndarray]:
    """Where zeros are common, as in losses or a stalled rate, a log would make far too much of them."""
    has_zeros = (ratios == 0).mean(axis=0) > 0.02
    middle = np.array([np.median(each[each > 0]) if each.any() else 1 for each in ratios.T])
    stalls = has_zeros & (np.median(ratios, axis=0) > 0) & has_trend
    return np.where(has_zeros, middle, log_floor(ratios) / 10), 0.003 * stalls


def _medians(values: np.ndarray, cell: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).groupby(cell).median().to_numpy()


def _noise(logs: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """The variance within each cell, drawn towards the usual one where it has few results."""
    others = np.bincount(cell)[:, None] - 1
    variance = np.nan_to_num(pd.DataFrame(logs).groupby(cell).var().to_numpy())
    usual = np.median(variance[others[:, 0] > 0], axis=0) if others.any() else 0
    return (others * variance + 2 * usual) / (others + 2)


def _differ_only_in_load(features: Features) -> bool:
    """If settings or links differ too, a latency far above its neighbours' may well be their doing."""
    others = set(features.encoding.parameters) - features.load_parameters
    roles = {features.encoding.declarations.parameter(name).role for name in others}
    return len(features.topics) == 1 and roles <= {Role.LOAD}


def _without_stalls(load: Load, middles: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A test that stalled once gives any latency at all; trees would carry it to everything beyond."""
    if any(
        np.ptp(each)
        for each in (load.rate_hz, load.link_rate_mbps, load.link_delay_ms, load.link_loss_percent)
    ):
        return middles
    places = np.column_stack(
        [np.log(load[:3]).T * [0.5, 1, 1], 10 * load.regime, 3 * (load.length > DATAGRAM_BYTES)]
    )
    near = KDTree(places).query(places, np.arange(min(NEIGHBOURS, len(places))) + 1)[1]
    return np.where(
        counts[:, None] > 1, middles, np.minimum(middles, np.median(middles[near], axis=1) + STALL)
    )
