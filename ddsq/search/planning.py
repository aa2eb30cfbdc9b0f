"""Choosing the tests that are most worth the testbed's time."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits

from ddsq.campaign.file import Campaign
from ddsq.campaign.spread import spread
from ddsq.errors import ModelError
from ddsq.models.features import as_matrix, load_features
from ddsq.models.fitting import fit_model
from ddsq.models.model import Model
from ddsq.search.uncertainty import LANDMARKS, Doubt, log_span
from ddsq.spec.configuration import PARAMETERS, Configuration, Test
from ddsq.spec.space import Space
from ddsq.store.columns import CONDITIONS
from ddsq.store.datasets import has_dataset
from ddsq.store.selection import trusted_rows
from ddsq.store.store import Store

MOST_AT_ONCE = 1000
SHORTLIST = 2000  #: how many candidates are compared; a batch is chosen from a sample of any more
HOPELESS = 0.3  #: below this chance of ending with a result, a test is not proposed
STATISTICS = ("mean", "50", "99")


class Plan(NamedTuple):
    configurations: list[Configuration]  #: most useful first; fewer than asked if no more are worth a run
    error: float | None  #: the cross-validated log error of mean latency so far


def plan_batch(
    store: Store, campaign: Campaign, taken: Sequence[Test], failed: Sequence[Test], count: int
) -> Plan:
    """The next tests of an adaptive campaign. `taken` is every test queued so far, measured or not."""
    rows = no_results()
    if has_dataset(store, campaign.name):
        rows = trusted_rows(store, campaign.name, pool=True)
        own = [campaign.testbed, campaign.workload, campaign.shaping.label]
        rows = rows[(rows[list(CONDITIONS)] == own).all(axis=1)]
    queued, given_up = ({test.configuration for test in tests} for tests in (taken, failed))
    seed = campaign.sampling.seed
    candidates = shortlist(campaign.space, seed, len(queued | given_up) + len(rows), campaign.measurable)
    return plan(candidates, rows, count, queued, given_up, seed)


def no_results() -> pd.DataFrame:
    return pd.DataFrame(columns=[*PARAMETERS, *CONDITIONS])


def shortlist(
    space: Space, seed: int, used: int, measurable: Callable[[Configuration], bool] | None = None
) -> pd.DataFrame:
    """Enough of `space`, spread evenly, to choose from when `used` configurations are ruled out."""
    chosen = islice(filter(measurable, spread(space, seed)), SHORTLIST + used)
    return pd.DataFrame(chosen, columns=PARAMETERS)


def plan(
    candidates: pd.DataFrame,
    rows: pd.DataFrame,
    count: int,
    queued: Collection[Configuration] = (),
    failed: Collection[Configuration] = (),
    seed: int = 1,
) -> Plan:
    """The `count` of `candidates` that best add to the results in `rows`, on one core.

    Nothing measured, queued or failed is proposed. The candidates also say what is to be predicted.
    """
    measured = _configurations(as_matrix(rows))
    lost = set(failed) - measured
    known, failures = (as_matrix(sorted(each)) for each in ((measured | set(queued)) - lost, lost))
    tried = np.concatenate([known, failures])
    model = None
    with suppress(ModelError):  # too few results yet
        model = fit_model(rows, "latency_us", statistics=STATISTICS) if len(rows) else None
    error = model.record["scores"].get("mean", {}).get("log_error") if model else None

    rng = np.random.default_rng(seed)
    everything = _distinct(rng.permutation(as_matrix(candidates)), besides=tried[:0])
    fresh = _distinct(everything, besides=tried)
    if not len(fresh):
        return Plan([], error)
    fresh = fresh[np.union1d(np.arange(min(len(fresh), SHORTLIST)), _ends(fresh).argmax(axis=0))]
    # Results inside the candidates' range stand for the part of it that is no longer on offer.
    inside = ((known >= everything.min(axis=0)) & (known <= everything.max(axis=0))).all(axis=1)
    landmarks = _distinct(np.concatenate([everything, known[inside]]), besides=tried[:0])
    landmarks = landmarks[rng.choice(len(landmarks), min(len(landmarks), LANDMARKS), replace=False)]

    with threadpool_limits(1):
        success = _success(as_matrix(sorted(measured)), failures)
        fresh = fresh[success(fresh) >= HOPELESS]
        if not len(fresh):
            return Plan([], error)
        doubt = Doubt(fresh, known, landmarks, log_span(np.concatenate([everything, tried])))
        weights = success(landmarks) * _difficulty(model, landmarks)
        picks = _picks(doubt, weights, success(fresh), _ends(fresh, tried), count)
    return Plan([Configuration(*row) for row in fresh[picks].astype(int).tolist()], error)


def _picks(doubt: Doubt, weights: np.ndarray, success: np.ndarray, ends: np.ndarray, count: int) -> list[int]:
    """One at a time, by expected gain. Ends that no test has reached go first."""
    picks: list[int] = []
    for _ in range(min(count, len(success))):
        gains, reached = doubt.gains(weights) * success, ends.sum(axis=1)
        gains[reached < reached.max()] = gains[picks] = -1
        picks.append(best := int(gains.argmax()))
        doubt.take(best)
        ends = ends[:, ~ends[best]]
    return picks


def _ends(x: np.ndarray, tried: np.ndarray | None = None) -> np.ndarray:
    """(n, ends): who has a parameter's least or greatest value, or a durability, beyond those `tried`.

    Once each is measured, no prediction for `x` is an extrapolation.
    """
    tried = x[:0] if tried is None else tried
    least, greatest = x.min(axis=0), x.max(axis=0)
    return np.column_stack(
        [
            (x == least)[:, least < tried.min(axis=0, initial=np.inf)],
            (x == greatest)[:, greatest > tried.max(axis=0, initial=-np.inf)],
            x[:, 5:] == np.setdiff1d(x[:, 5], tried[:, 5]),
        ]
    )


def _success(measured: np.ndarray, failed: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The chance that a test ends with a result. It takes a few failures together to condemn a region."""
    if not len(measured) or not len(failed):
        return lambda x: np.ones(len(x))
    forest = RandomForestRegressor(30, min_samples_leaf=2, max_features=0.7, random_state=0)
    forest.fit(load_features(np.concatenate([measured, failed])), [1] * len(measured) + [0] * len(failed))
    return lambda x: forest.predict(load_features(x))


def _difficulty(model: Model | None, x: np.ndarray) -> np.ndarray:
    """How wide the model's intervals are, on a log scale."""
    if model is None:
        return np.ones(len(x))
    return np.asarray(np.mean(list(model.forecast(x).spreads.values()), axis=0))


def _configurations(x: np.ndarray) -> set[Configuration]:
    return {Configuration(*row) for row in x.astype(int).tolist()}


def _distinct(x: np.ndarray, besides: np.ndarray) -> np.ndarray:
    """The first of each row of `x`, unless it is in `besides`."""
    repeated = pd.DataFrame(np.concatenate([besides, x])).duplicated().to_numpy()
    return x[~repeated[len(besides) :]]
