"""The default model: how it is fitted. `auto_predictor` says how its parts combine."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.stats import kruskal
from sklearn.ensemble import ExtraTreesRegressor

from ddsq.models.auto_predictor import AutoPredictor, Scale
from ddsq.models.cells import cells_of
from ddsq.models.estimator import MetricRegressor
from ddsq.models.features import grouped_folds, load_features, representatives
from ddsq.models.intervals import log_floor
from ddsq.models.model import predicted
from ddsq.models.process import Process
from ddsq.models.trees import Trees
from ddsq.models.trend import CONTRASTS, Trend, regimes

TREES = 80
TREES_PER_FOLD = 16
NEIGHBOURS = 4  # the cell itself among them
STALL = 2.5  # in log units above the neighbours


class AutoRegressor(MetricRegressor):
    """A bottleneck trend, corrected by extra trees and Gaussian processes. The first statistic leads.

    Durabilities are pooled unless keeping them apart lowers the held-out error by a standard error.
    """

    def _learn(self, x: np.ndarray, y: np.ndarray) -> None:
        best = _trial(self.metric, x, y, by_durability=False)
        if _differs_by_durability(x, best.errors):
            apart = _trial(self.metric, x, y, by_durability=True)
            gain = (np.abs(best.errors) - np.abs(apart.errors)).mean(axis=1)
            if gain.mean() > gain.std() / np.sqrt(len(gain)):
                best = apart
        self.predictor_, self.held_out_, self.held_out_spread_, _ = best
        self.settings_ = {"by_durability": best.predictor.by_durability}


class _Trial(NamedTuple):
    predictor: AutoPredictor
    held_out: np.ndarray
    spread: np.ndarray
    errors: np.ndarray  #: of `held_out`, in log units


def _trial(metric: str, x: np.ndarray, y: np.ndarray, by_durability: bool) -> _Trial:
    whole = _fit(metric, x, y, by_durability, TREES)
    held_out, spread = np.empty((2, *y.shape))
    for fold in grouped_folds(x):
        partial = _fit(metric, x[~fold], y[~fold], by_durability, TREES_PER_FOLD, whole.processes)
        held_out[fold], spread[fold] = predicted(partial, x[fold])
    floor = log_floor(y)
    return _Trial(whole, held_out, spread, np.log((y + floor) / (held_out + floor)))


def _differs_by_durability(x: np.ndarray, errors: np.ndarray) -> bool:
    """Whether there is a hint that it does, overall or in one regime. A hint only costs a second trial."""
    lean = errors.mean(axis=1)
    for rows in (np.full(len(x), True), *(regimes(x) == regime for regime in range(len(CONTRASTS)))):
        groups = [lean[rows & (x[:, 5] == level)] for level in np.unique(x[rows, 5])]
        if len(groups) > 1 and np.ptp(lean[rows]) > 0 and kruskal(*groups).pvalue < 0.05:
            return True
    return False


def _fit(
    metric: str,
    x: np.ndarray,
    y: np.ndarray,
    by_durability: bool,
    trees: int,
    like: list[Process] | None = None,
) -> AutoPredictor:
    """`like` lends its kernel settings, which are the slow part."""
    cells, cell = cells_of(x, by_durability)
    counts = np.bincount(cell)
    scale = _scale(metric, x, y[:, 0], cell)
    ratios = y / (scale.known(x) * np.exp(scale.learnt(x)))[:, None]
    knee, least = _knees(ratios, scale)
    logs = np.log1p(ratios / knee)
    middles = _medians(logs, cell)
    noise = _noise(logs, cell, regimes(cells))

    if metric == "latency_us":
        middles = _without_stalls(cells, middles, counts)
    trend, features = scale.learnt(cells)[:, None], load_features(cells)
    split_on = representatives(middles)
    forest = ExtraTreesRegressor(trees, random_state=0).fit(
        features, np.hstack([split_on, split_on + trend]), counts
    )
    typical = np.median(middles, axis=0)
    processes = []
    for regime in range(len(CONTRASTS)):
        rows = regimes(cells) == regime
        settings = like[regime].settings if like else None
        processes.append(Process.fit(cells[rows], middles[rows] - typical, counts[rows], settings))
    values = np.hstack([middles, middles**2 + noise, trend])
    return AutoPredictor(
        scale,
        knee,
        least,
        by_durability,
        float(cells[:, 0].max()),
        Trees.of(forest, features, values),
        typical,
        processes,
    )


def _scale(metric: str, x: np.ndarray, y: np.ndarray, cell: np.ndarray) -> Scale:
    """Every rate is a throughput per subscriber in other units. Losses and percentages have no trend."""
    counts_samples = metric.endswith(("samples_per_sec", "received_samples"))
    is_rate = counts_samples or metric.endswith("throughput_mbps")
    scale = Scale(np.array([-counts_samples, 0, metric.startswith("total_")]), None)
    positive = y > 0
    if not (is_rate or metric == "latency_us") or not positive.any():
        return scale
    logs = np.log(np.column_stack([x[:, :3], y / scale.known(x)])[positive])
    middles = _medians(np.column_stack([logs, x[positive, 3:]]), cell[positive])
    points = np.column_stack([np.exp(middles[:, :3]), middles[:, 4:]])
    return Scale(scale.powers, Trend.fit(points, middles[:, 3], is_rate))


def _knees(ratios: np.ndarray, scale: Scale) -> tuple[np.ndarray, np.ndarray]:
    """Where zeros are common, as in losses or a stalled rate, a log would make far too much of them."""
    has_zeros = (ratios == 0).mean(axis=0) > 0.02
    middle = pd.DataFrame(ratios).where(ratios > 0).median().fillna(1).to_numpy()
    stalls = has_zeros & (np.median(ratios, axis=0) > 0) & bool(scale.trend)
    return np.where(has_zeros, middle, log_floor(ratios) / 10), 0.003 * stalls


def _medians(values: np.ndarray, cell: np.ndarray) -> np.ndarray:
    return pd.DataFrame(values).groupby(cell).median().to_numpy()


def _noise(logs: np.ndarray, cell: np.ndarray, regime: np.ndarray) -> np.ndarray:
    """The variance within each cell, drawn towards that of its regime where it has few results."""
    others = np.bincount(cell)[:, None] - 1
    variance = pd.DataFrame(logs).groupby(cell).var()
    usual = variance.groupby(regime).transform("median").fillna(0).to_numpy()
    return (others * variance.fillna(0).to_numpy() + 2 * usual) / (others + 2)


def _without_stalls(cells: np.ndarray, middles: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A test that stalled once gives any latency at all; trees would carry it to everything beyond."""
    places = load_features(cells)[:, [0, 1, 2, 3, 4, 6]] * [0.5, 1, 1, 10, 10, 3]
    near = KDTree(places).query(places, np.arange(min(NEIGHBOURS, len(cells))) + 1)[1]
    limit = np.median(middles[near], axis=1) + STALL
    return np.where(counts[:, None] > 1, middles, np.minimum(middles, limit))
