"""The default model: how it is fitted. `auto_predictor` says how its parts combine."""

from dataclasses import replace

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

from ddsq.models.auto_predictor import MEMBERS, AutoPredictor, trend_at
from ddsq.models.distribution import representatives
from ddsq.models.encoding import Encoding, configuration_groups, grouped_folds
from ddsq.models.estimator import MetricRegressor
from ddsq.models.features import Features
from ddsq.models.gaussian_process import GaussianProcess
from ddsq.models.intervals import log_floor
from ddsq.models.load import Load
from ddsq.models.regression import Examples, Learnt
from ddsq.models.scale import topic_of
from ddsq.models.trees import Trees
from ddsq.models.trend import KINDS, Trend

TREES = 60
TREES_PER_FOLD = 12
#: With more cells than this, kernel settings cannot fit the held-out ones by chance, so folds borrow them.
FEW_CELLS = 100
ERROR_POWER = 4


class AutoRegressor(MetricRegressor):
    """Extra trees and Gaussian processes, around a bottleneck trend where the parameters allow one.

    Members weigh more the better they predict held-out configurations. The first statistic leads.
    """

    _shapes_values = True

    def _learn(self, examples: Examples) -> Learnt:
        features = Features.of(Encoding.of(examples.declarations, examples.frame), examples.frame)
        kind = _trend_kind(examples, features)
        whole = _fit(examples, features, kind, TREES)
        like = whole if len(whole.trees.values) > FEW_CELLS else None
        y, folds = examples.amounts, grouped_folds(configuration_groups(examples.frame))
        parts, members = [], np.empty((len(MEMBERS), *y.shape))
        for fold in folds:
            partial = _fit(examples.take(~fold), features, kind, TREES_PER_FOLD, like)
            cells, cell = features.cells(examples.frame[fold])
            said = partial.opinions(features.transform(cells), trend_at(partial.trend, cells, partial.topic))
            sizes = np.exp(trend_at(partial.trend, examples.frame[fold], partial.topic))[:, None]
            members[:, fold] = np.expm1(said.members[:, cell].clip(0, 60)) * partial.knee * sizes
            parts.append((partial, said, cell, sizes))
        floor = log_floor(y)
        errors = np.abs(np.log((members + floor) / (y + floor))).mean(axis=(1, 2)) + 1e-9
        weights = (errors.min() / errors) ** ERROR_POWER
        if kind is None:
            weights[1] = 0
        weights /= weights.sum()
        held_out, spread = np.empty((2, *y.shape))
        for fold, (partial, said, cell, sizes) in zip(folds, parts, strict=True):
            ratios, spreads = replace(partial, weights=weights).combined(said)
            held_out[fold], spread[fold] = ratios[cell] * sizes, spreads[cell]
        settings = {"trend": kind, "weights": dict(zip(MEMBERS, weights.round(2).tolist(), strict=True))}
        return Learnt(replace(whole, weights=weights), held_out, spread, settings)


def _trend_kind(examples: Examples, features: Features) -> str | None:
    kind = examples.metric.kind
    if topic_of(examples.metric) in features.topics and kind in KINDS and (examples.amounts[:, 0] > 0).any():
        return kind
    return None


def _fit(
    examples: Examples, features: Features, kind: str | None, trees: int, like: AutoPredictor | None = None
) -> AutoPredictor:
    """`like` lends its kernels, which are the slow part."""
    topic, y = topic_of(examples.metric), examples.amounts
    cells, cell = features.cells(examples.frame)
    counts = np.bincount(cell, examples.weights)
    trend = _trend(Load.of(examples.frame, topic), y[:, 0], cell, kind) if kind else None
    ratios = y / np.exp(trend_at(trend, examples.frame, topic))[:, None]
    knee, least = _knees(ratios, bool(trend))
    logs = np.log1p(ratios / knee)
    middles = _medians(logs, cell)
    inputs, sizes = features.transform(cells), trend_at(trend, cells, topic)[:, None]
    split_on = representatives(middles)
    forest = ExtraTreesRegressor(trees, random_state=0).fit(
        inputs, np.hstack([split_on, split_on + sizes]), counts
    )
    values = np.hstack([middles, middles**2 + _noise(logs, cell), sizes])
    kernels = [process.kernel for process in like.processes] if like else [True, False]
    processes = [
        GaussianProcess.fit(inputs, features.parameters, middles, counts, kernel) for kernel in kernels
    ]
    return AutoPredictor(
        features, topic, trend, knee, least, Trees.of(forest, inputs, values), processes, np.full(4, 0.25)
    )


def _trend(load: Load, y: np.ndarray, cell: np.ndarray, kind: str) -> Trend | None:
    if not (positive := y > 0).any():
        return None
    middles = _medians(np.column_stack([np.log(y[positive]), *load.take(positive)]), cell[positive])
    return Trend.fit(Load(*middles.T[1:]), middles[:, 0], kind)


def _knees(ratios: np.ndarray, has_trend: bool) -> tuple[np.ndarray, np.ndarray]:
    """Where zeros are common, as in losses or a stalled rate, a log would make far too much of them."""
    has_zeros = (ratios == 0).mean(axis=0) > 0.02
    middle = pd.DataFrame(ratios).where(ratios > 0).median().fillna(1).to_numpy()
    stalls = has_zeros & (np.median(ratios, axis=0) > 0) & has_trend
    return np.where(has_zeros, middle, log_floor(ratios) / 10), 0.003 * stalls


def _medians(values: np.ndarray, cell: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).groupby(cell).median().to_numpy()


def _noise(logs: np.ndarray, cell: np.ndarray) -> np.ndarray:
    """The variance within each cell, drawn towards the usual one where it has few results."""
    others = np.bincount(cell)[:, None] - 1
    variance = pd.DataFrame(logs).groupby(cell).var()
    return (others * variance.fillna(0).to_numpy() + 2 * variance.median().fillna(0).to_numpy()) / (
        others + 2
    )
