"""The default model: how it is fitted. `auto_predictor` says how its parts combine."""

from dataclasses import replace

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from ddsq.models.auto_predictor import MEMBERS, AutoPredictor, trend_at
from ddsq.models.beyond import Continuation
from ddsq.models.distribution import representatives
from ddsq.models.encoding import Encoding, configuration_groups, grouped_folds
from ddsq.models.estimator import MetricRegressor
from ddsq.models.features import Features
from ddsq.models.gaussian_process import GaussianProcess
from ddsq.models.intervals import log_floor
from ddsq.models.load import Load
from ddsq.models.regression import Examples, Learnt
from ddsq.models.relevance import idle_parameters
from ddsq.models.residuals import Residuals, fitted_trend, trend_kind
from ddsq.models.scale import topic_of
from ddsq.models.trees import Trees
from ddsq.models.trend import Trend
from ddsq.spec.declarations import Declarations

TREES_PER_FOLD = 12
#: With more cells than this, a kernel cannot fit the held-out ones by chance, so the folds borrow it.
FEW_CELLS = 100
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
        kind = trend_kind(examples, features)
        trend = fitted_trend(examples, features, kind)
        # The processes pass over idle parameters by themselves. Cells of a load pool only once those are gone.
        idle = idle_parameters(features, Residuals.of(examples, features, trend)) if features.topics else []
        features = features.without(idle)
        if idle:
            trend = fitted_trend(examples, features, kind)
        residuals = Residuals.of(examples, features, trend)
        whole = _fit(examples, features, trend, residuals, self.n_estimators, None)
        weights, held_out, spread = _cross_validate(examples, whole, len(residuals.cells) > FEW_CELLS)
        continuation = None
        if trend:
            continuation = Continuation.fit(
                Load.of(residuals.cells, whole.topic), residuals.logs, residuals.counts
            )
        settings = {
            "trend": kind,
            "idle": idle,
            "weights": dict(zip(MEMBERS, weights.round(2).tolist(), strict=True)),
        }
        return Learnt(replace(whole, weights=weights, continuation=continuation), held_out, spread, settings)


def _fit(
    examples: Examples,
    features: Features,
    trend: Trend | None,
    residuals: Residuals,
    trees: int,
    like: AutoPredictor | None,
) -> AutoPredictor:
    """With even weights. `like` lends its kernels, which are the slow part."""
    topic, (cells, counts, logs, noise, knee, least) = topic_of(examples.metric), residuals
    inputs, sizes = features.transform(cells), trend_at(trend, cells, topic)[:, None]
    split_on = representatives(logs)
    forest = ExtraTreesRegressor(trees, random_state=0).fit(
        inputs, np.hstack([split_on, split_on + sizes]), counts
    )
    kernels = [process.kernel for process in like.processes] if like else [True, False]
    return AutoPredictor(
        features=features,
        topic=topic,
        trend=trend,
        knee=knee,
        least=least,
        trees=Trees.of(forest, inputs, np.hstack([logs, logs**2 + noise, sizes])),
        processes=[
            GaussianProcess.fit(inputs, features.parameters, logs, counts, kernel) for kernel in kernels
        ],
        continuation=None,
        weights=np.full(len(MEMBERS), 1 / len(MEMBERS)),
    )


def _cross_validate(
    examples: Examples, whole: AutoPredictor, borrow: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The members' weights, and with those the held-out amounts and their spreads."""
    features, y = whole.features, examples.amounts
    members, parts = np.empty((len(MEMBERS), *y.shape)), []
    for fold in grouped_folds(configuration_groups(examples.frame)):
        known, tested = examples.take(~fold), examples.frame[fold]
        trend = fitted_trend(known, features, whole.trend.kind if whole.trend else None)
        residuals = Residuals.of(known, features, trend)
        partial = _fit(known, features, trend, residuals, TREES_PER_FOLD, whole if borrow else None)
        cells, cell = features.cells(tested)
        opinions, sizes = partial.opinions(cells), np.exp(trend_at(trend, tested, whole.topic))[:, None]
        members[:, fold] = partial.ratios(opinions.members)[:, cell] * sizes
        parts.append((fold, partial, opinions, cell, sizes))
    floor = log_floor(y)
    errors = np.abs(np.log((members + floor) / (y + floor))).mean(axis=(1, 2)) + 1e-9
    weights = (errors.min() / errors) ** ERROR_POWER
    weights[weights < LEAST_WEIGHT] = 0
    if not whole.trend:
        weights[1] = 0  # it is the first member again
    weights /= weights.sum()
    held_out, spread = np.empty((2, *y.shape))
    for fold, partial, opinions, cell, sizes in parts:
        logs, spreads = replace(partial, weights=weights).combined(opinions)
        held_out[fold], spread[fold] = partial.ratios(logs)[cell] * sizes, spreads[cell]
    return weights, held_out, spread
