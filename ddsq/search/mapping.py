"""The tests that best fill in a map of the whole space, so that a model can predict the rest."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits

from ddsq.errors import ModelError
from ddsq.models.encoding import Encoding
from ddsq.models.features import Features
from ddsq.models.fitting import fit_model
from ddsq.models.model import Model
from ddsq.models.working import has_failed
from ddsq.search.uncertainty import LANDMARKS, MapKernel, PosteriorVariance
from ddsq.spec.declarations import Declarations
from ddsq.spec.frames import completed
from ddsq.spec.metrics import Statistic

SHORTLIST = 2000  #: how many candidates are compared; a batch is chosen from a sample of any more
HOPELESS = 0.3  #: below this chance of ending with a result, a test is not proposed


class MapModel(NamedTuple):
    """The model whose error a map is to lower."""

    model: Model
    statistic: Statistic

    @property
    def error(self) -> float | None:
        """Its cross-validated log error."""
        error: float | None = self.model.record["scores"].get(self.statistic.name, {}).get("log_error")
        return error


def mapped_statistic(declarations: Declarations) -> Statistic | None:
    """The mean of the latency, or else of the first metric."""
    modelled = [metric for metric in declarations.metrics if metric.modelled]
    metric = min(modelled, key=lambda metric: metric.kind != "latency", default=None)
    return Statistic(metric, metric.statistics[0]) if metric else None


def model_so_far(declarations: Declarations, rows: pd.DataFrame) -> MapModel | None:
    """None while there are too few results."""
    statistic = mapped_statistic(declarations)
    if not statistic or rows.empty:
        return None
    statistics = ("mean", "50", "99") if statistic.metric.distribution else statistic.metric.statistics
    try:
        return MapModel(
            fit_model(rows, declarations, statistic.metric.name, statistics=statistics), statistic
        )
    except ModelError:
        return None


def plan_map(
    declarations: Declarations,
    candidates: pd.DataFrame,
    rows: pd.DataFrame,
    count: int,
    queued: pd.DataFrame | None = None,
    model: MapModel | None = None,
    seed: int = 1,
) -> pd.DataFrame:
    """The `count` of `candidates` that best add to the results in `rows`, most useful first, on one core.

    They keep their index. Nothing measured, queued or failed is proposed.
    The candidates also say what is to be predicted.
    """
    rng = np.random.default_rng(seed)
    offered = completed(declarations, candidates).iloc[rng.permutation(len(candidates))].drop_duplicates()
    parts = [completed(declarations, each) for each in (rows, rows[:0] if queued is None else queued)]
    # One table of every configuration: the results first, then what is queued, then what is on offer.
    table = pd.concat([*(part for part in parts if len(part)), offered], ignore_index=True)
    encoding = Encoding.of(declarations, table)
    x = encoding.transform(table)
    first_offered = len(table) - len(offered)
    is_repeat = table.duplicated().to_numpy()
    fresh = first_offered + np.flatnonzero(~is_repeat[first_offered:])
    if not len(fresh) or not x.shape[1]:
        return offered.iloc[fresh - first_offered]
    fresh = fresh[np.union1d(np.arange(min(len(fresh), SHORTLIST)), _ends(x[fresh]).argmax(axis=0))]

    failed = has_failed(rows)
    informative = np.setdiff1d(np.arange(first_offered), np.flatnonzero(failed))
    known = table.iloc[informative].drop_duplicates().index.to_numpy()
    # Results inside the candidates' range stand for the part of it that is no longer on offer.
    least, greatest = x[first_offered:].min(axis=0), x[first_offered:].max(axis=0)
    inside = known[((x[known] >= least) & (x[known] <= greatest)).all(axis=1)]
    landmarks = table.iloc[np.r_[first_offered : len(table), inside]].drop_duplicates().index.to_numpy()
    landmarks = rng.choice(landmarks, min(len(landmarks), LANDMARKS), replace=False)

    with threadpool_limits(1):
        success = np.ones(len(table))
        if failed.any() and not failed.all():
            needed = np.union1d(fresh, landmarks)
            success[needed] = _chance_of_result(encoding, table[: len(rows)], failed, table.iloc[needed])
        fresh = fresh[success[fresh] >= HOPELESS]
        if not len(fresh):
            return offered[:0]
        kernel = MapKernel(encoding, table)
        variance = PosteriorVariance(kernel, fresh, known, landmarks)
        weights = success[landmarks] * _interval_widths(model, table.iloc[landmarks])
        picks = _picks(variance, weights, success[fresh], _ends(x[fresh], x[:first_offered]), count)
    return offered.iloc[fresh[picks] - first_offered]


def _picks(
    variance: PosteriorVariance, weights: np.ndarray, success: np.ndarray, ends: np.ndarray, count: int
) -> list[int]:
    """One at a time, by expected gain. Ends that no test has reached go first."""
    picks: list[int] = []
    for _ in range(min(count, len(success))):
        gains, reached = variance.gains(weights) * success, ends.sum(axis=1)
        gains[reached < reached.max()] = gains[picks] = -1
        picks.append(best := int(gains.argmax()))
        variance.take(best)
        ends = ends[:, ~ends[best]]
    return picks


def _ends(x: np.ndarray, tried: np.ndarray | None = None) -> np.ndarray:
    """(n, ends): who has a number's least or greatest value, or a category, beyond those `tried`."""
    tried = x[:0] if tried is None else tried
    least, greatest = x.min(axis=0), x.max(axis=0)
    return np.column_stack(
        [
            (x == least)[:, least < tried.min(axis=0, initial=np.inf)],
            (x == greatest)[:, greatest > tried.max(axis=0, initial=-np.inf)],
        ]
    )


def _chance_of_result(
    encoding: Encoding, tried: pd.DataFrame, failed: np.ndarray, asked: pd.DataFrame
) -> np.ndarray:
    """It takes a few failures together to condemn a region, since a map is to have no needless holes."""
    features = Features.of(encoding, tried)
    forest = RandomForestRegressor(30, min_samples_leaf=2, max_features=0.7, random_state=0)
    return np.asarray(forest.fit(features.transform(tried), ~failed).predict(features.transform(asked)))


def _interval_widths(model: MapModel | None, configurations: pd.DataFrame) -> np.ndarray:
    """On a log scale."""
    if model is None:
        return np.ones(len(configurations))
    return np.asarray(np.mean(list(model.model.forecast(configurations).spreads.values()), axis=0))
