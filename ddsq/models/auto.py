"""The default model: how it is fitted. `auto_predictor` says how its parts combine."""

from dataclasses import replace

import numpy as np

from ddsq.models.auto_predictor import LEAST_SPREAD, MEMBERS, AutoPredictor, trend_at
from ddsq.models.beyond import Continuation
from ddsq.models.distribution import representatives
from ddsq.models.encoding import Encoding, configuration_groups, grouped_folds
from ddsq.models.estimator import MetricRegressor
from ddsq.models.features import Features
from ddsq.models.gaussian_process import GaussianProcess
from ddsq.models.intervals import log_floor
from ddsq.models.pooling import Pooled
from ddsq.models.regression import Constant, Examples, Learnt
from ddsq.models.relevance import idle_parameters
from ddsq.models.residuals import Residuals, fitted_trend, trend_kind
from ddsq.models.scale import topic_of
from ddsq.models.trees import Trees, extra_trees
from ddsq.models.trend import Trend
from ddsq.spec.declarations import Declarations

TREES_PER_FOLD = 12
#: With more cells than this, a kernel cannot fit the held-out ones by chance, so the folds borrow it.
FEW_CELLS = 100
CELLS_PER_RAMP = 2.5  # and with more than this for each of its ramps
#: A member with half the held-out error of another weighs 2 to this power as much.
ERROR_POWER = 4
LEAST_WEIGHT = 0.08  # of the best member's


class AutoRegressor(MetricRegressor):
    """Extra trees and Gaussian processes, around a bottleneck trend where the parameters allow one.

    Members weigh more the better they predict held-out configurations. The first statistic leads.
    `n_estimators` is the number of trees.
    """

    _shapes_values = True

    def __init__(
        self,
        metric: str | None = None,
        declarations: Declarations | None = None,
        n_estimators: int = 80,
    ) -> None:
        super().__init__(metric, declarations)
        self.n_estimators = n_estimators

    def _learn(self, examples: Examples) -> Learnt:
        features = Features.of(Encoding.of(examples.declarations, examples.frame), examples.frame)
        pooled = Pooled.of(examples, features)
        kind = trend_kind(examples.metric, pooled, features)
        trend = fitted_trend(pooled, kind)
        if not trend and not np.ptp(examples.amounts, axis=0).any():  # as with no loss at all
            constant, spread = (
                Constant(examples.amounts[0], LEAST_SPREAD),
                np.full_like(examples.amounts, LEAST_SPREAD),
            )
            return Learnt(constant, examples.amounts, spread, {"trend": None, "idle": [], "weights": {}})
        residuals = Residuals.of(pooled, features, trend)
        # The processes pass over idle parameters by themselves. Cells of a load pool only once those are gone.
        idle = idle_parameters(features, pooled, residuals) if features.topics else []
        if idle:
            features = features.without(idle)
            pooled = Pooled.of(examples, features)
            trend = fitted_trend(pooled, kind)
            residuals = Residuals.of(pooled, features, trend)
        whole = _fit(topic_of(examples.metric), features, pooled, trend, residuals, self.n_estimators, None)
        folds = grouped_folds(configuration_groups(examples.frame))
        weights, held_out, spread = _cross_validate(whole, pooled, folds)
        continuation = Continuation.fit(pooled.cell_load, residuals.logs, residuals.counts) if trend else None
        shares = dict(zip(MEMBERS, weights[:, 0].round(2).tolist(), strict=True))
        predictor = replace(whole, weights=weights, continuation=continuation)
        return Learnt(predictor, held_out, spread, {"trend": kind, "idle": idle, "weights": shares})


def _fit(
    topic: str,
    features: Features,
    pooled: Pooled,
    trend: Trend | None,
    residuals: Residuals,
    trees: int,
    like: AutoPredictor | None,
) -> AutoPredictor:
    """With even weights. `like` lends its kernels, which are the slow part."""
    counts, logs, noise, knee, least = residuals
    inputs, split_on = pooled.inputs, representatives(logs)
    sizes = trend_at(trend, pooled.cell_load)[:, None]
    forest = extra_trees(trees, inputs, np.hstack([split_on, split_on + sizes]), counts)
    kernels = [process.kernel for process in like.processes] if like else [True, False]
    return AutoPredictor(
        features=features,
        topic=topic,
        trend=trend,
        knee=knee,
        least=least,
        trees=Trees.of(forest, inputs, np.hstack([logs, logs**2 + noise, sizes])),
        processes=[GaussianProcess.fit(inputs, features.parameters, logs, counts, each) for each in kernels],
        continuation=None,
        weights=np.full((len(MEMBERS), len(knee)), 1 / len(MEMBERS)),
    )


def _cross_validate(
    whole: AutoPredictor, pooled: Pooled, folds: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The members' weights, and with those the held-out amounts and their spreads."""
    features, y, kind = whole.features, pooled.amounts, whole.trend.kind if whole.trend else None
    few = max(FEW_CELLS, CELLS_PER_RAMP * len(whole.processes[0].kernel.gains))
    like = whole if len(pooled.inputs) > few else None
    members, parts = np.empty((len(MEMBERS), *y.shape)), []
    for fold in folds:
        known, tested = pooled.take(~fold), pooled.take(fold)
        trend = fitted_trend(known, kind)
        residuals = Residuals.of(known, features, trend)
        partial = _fit(whole.topic, features, known, trend, residuals, TREES_PER_FOLD, like)
        opinions = partial.opinions(tested.inputs, tested.inputs, tested.cell_load)
        sizes = np.exp(trend_at(trend, tested.load))[:, None]
        members[:, fold] = partial.ratios(opinions.members)[:, tested.cell] * sizes
        parts.append((fold, partial, opinions, tested.cell, sizes))
    floor = log_floor(y)
    weights = _weights(np.abs(np.log((members + floor) / (y + floor))).mean(axis=1), bool(whole.trend))
    held_out, spread = np.empty((2, *y.shape))
    for fold, partial, opinions, cell, sizes in parts:
        logs, spreads = replace(partial, weights=weights).combined(opinions)
        held_out[fold], spread[fold] = partial.ratios(logs)[cell] * sizes, spreads[cell]
    return weights, held_out, spread


def _weights(errors: np.ndarray, has_trend: bool) -> np.ndarray:
    """From each member's held-out error on each statistic, (MEMBERS, statistics)."""
    errors = errors + 1e-9
    weights, overall = (errors.min(axis=0) / errors) ** ERROR_POWER, errors.mean(axis=1)
    if overall[2:].min() > overall.min():
        weights[2 + overall[2:].argmax()] = 0  # where trees are best, a second process only costs time
    if not has_trend:
        weights[1] = 0  # it is the first member again
    weights[weights < LEAST_WEIGHT * weights.max(axis=0)] = 0
    return weights / weights.sum(axis=0)
