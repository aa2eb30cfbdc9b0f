"""The tests most likely to get nearer a goal: the least cost among those that meet some bounds."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr
from scipy.stats import norm
from threadpoolctl import threadpool_limits

from ddsq.search.points import Points
from ddsq.search.surrogate import Surrogate

FIRST_TESTS = 3  #: these lie far apart, since a model has nothing to go on
LEAST_GAIN = 0.03  #: a gain below this share of the results' spread is not worth a test
#: After so many tests with no gain, every other pick takes the model to be this many times less sure.
STALLED_TESTS, BOLDNESS = 4, 2
MOST_RESULTS = 80  #: of more, the surrogate learns from the best half and a sample of the rest
MOST_COMPARED = 4000  #: of more candidates, half are those nearest the best result, and half a sample
MOST_KEPT_APART = (
    12  #: picks that the later ones of a batch allow for; the rest are in plain order of promise
)


class Outcomes(NamedTuple):
    """Of the first points, which are those that were tested, in their order.

    A value that is not finite is a test that failed."""

    shortfalls: np.ndarray  #: (bounds, tested): 0 or less where a bound is met
    costs: np.ndarray | None = None  #: (tested,). With no cost at all, the goal is the widest margin.
    known_costs: np.ndarray | None = None  #: (points,), where the cost needs no test


def choose(
    points: Points,
    outcomes: Outcomes,
    running: int,
    count: int,
    rng: np.random.Generator,
    weights: np.ndarray | None = None,
) -> list[int]:
    """Rows of `points`, the most promising first. These hold the tested, `running` more, and then the candidates.

    `weights` say how welcome each point would be, results apart.
    """
    tested = outcomes.shortfalls.shape[1]
    taken, offered = np.arange(tested + running), np.arange(tested + running, len(points.coordinates))
    count = min(count, len(offered))
    if not count or not len(points.is_category):
        return list(offered[:count].tolist())
    costs = outcomes.costs if outcomes.known_costs is None else outcomes.known_costs[:tested]
    bounds, known_costs = list(outcomes.shortfalls), outcomes.known_costs
    is_met = (outcomes.shortfalls <= 0).all(axis=0)
    if bounds and (costs is None or not (is_met & np.isfinite(costs)).any()):  # first meet them
        costs, bounds, known_costs = outcomes.shortfalls.max(axis=0), [], None
        is_met = np.ones(tested, bool)
    offered = rng.permutation(offered)
    worked: Any = np.zeros(tested, bool) if costs is None else np.isfinite([costs, *bounds]).all(axis=0)
    if costs is None or len(taken) < FIRST_TESTS or tested < 2 or not worked.any():
        return _far_apart(points, taken, offered[: max(MOST_COMPARED, count)], count)

    ranked = np.lexsort((costs, ~is_met, ~worked))
    half = MOST_RESULTS // 2
    learnt = np.append(ranked[:half], rng.permutation(ranked[half:])[:half])
    results = learnt[worked[learnt]]
    with threadpool_limits(1):
        factors: list[_Factor] = [_Chance(points, results, each[results], rng) for each in bounds]
        if known_costs is None:
            stalled = tested - 1 - ranked[0]
            boldness = BOLDNESS if stalled >= STALLED_TESTS and stalled % 2 == 0 else 1
            factors.append(_Improvement(points, results, costs[results], boldness, rng))
        else:
            gains = np.nan_to_num(known_costs[ranked[0]] - known_costs, nan=-np.inf)
            factors.append(_Known(np.where(gains > 0, gains, 1e-12 / (1 + np.abs(gains)))))
        if len(results) < len(
            learnt
        ):  # apart from the results, since the best often lie just short of where tests fail
            factors.append(_Chance(points, learnt, np.where(worked[learnt], -1.0, 1.0), rng))
        if weights is not None:
            factors.append(_Known(weights))
        return _batch(factors, taken[tested:], _shortlist(points, ranked[0], offered), count)


def _batch(factors: "list[_Factor]", running: np.ndarray, offered: np.ndarray, count: int) -> list[int]:
    """Each pick is taken to disappoint, so that the next goes elsewhere."""
    for row in running.tolist():
        for factor in factors:
            factor.disappoint(row)
    picks: list[int] = []
    while True:
        promise = np.prod([factor.at(offered) for factor in factors], axis=0)
        offered = offered[np.argsort(-promise, kind="stable")]
        if len(picks) + 1 >= min(count, MOST_KEPT_APART):
            return [*picks, *offered[: count - len(picks)].tolist()]
        picks.append(int(offered[0]))
        offered = offered[1 : max(MOST_COMPARED // 4, count)]
        for factor in factors:
            factor.disappoint(picks[-1])


class _Improvement:
    """The expected improvement on the first of `rows`, which is the best."""

    def __init__(
        self, points: Points, rows: np.ndarray, costs: np.ndarray, boldness: float, rng: np.random.Generator
    ) -> None:
        self._boldness = boldness
        values = costs / (costs.std() or 1)
        self._best, self._surrogate = values[0], Surrogate(points, rows, values, rng)

    def at(self, rows: np.ndarray) -> np.ndarray:
        mean, deviation = self._surrogate.predict(rows)
        deviation *= self._boldness
        room = (self._best - LEAST_GAIN - mean) / deviation
        return np.asarray((deviation * (room * ndtr(room) + norm.pdf(room))).mean(axis=0))

    def disappoint(self, row: int) -> None:
        self._surrogate.assume(row, max(self._best, self._surrogate.predict(np.array([row]))[0].mean()))


class _Known(NamedTuple):
    """A factor that no test changes."""

    values: np.ndarray

    def at(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray(self.values[rows])

    def disappoint(self, row: int) -> None:
        pass


class _Chance:
    """That a bound is met."""

    def __init__(
        self, points: Points, rows: np.ndarray, shortfalls: np.ndarray, rng: np.random.Generator
    ) -> None:
        # What lies near the bound counts for more than what lies far from it.
        warped = np.arcsinh(shortfalls / (np.median(np.abs(shortfalls)) or 1))
        self._surrogate = Surrogate(points, rows, warped / (warped.std() or 1), rng)

    def at(self, rows: np.ndarray) -> np.ndarray:
        mean, deviation = self._surrogate.predict(rows)
        return np.asarray(ndtr(-mean / deviation).mean(axis=0))

    def disappoint(self, row: int) -> None:
        mean, deviation = self._surrogate.predict(np.array([row]))
        self._surrogate.assume(row, mean.mean() + deviation.mean())


_Factor = _Improvement | _Known | _Chance


def _shortlist(points: Points, best: int, offered: np.ndarray) -> np.ndarray:
    if len(offered) <= MOST_COMPARED:
        return offered
    nearest = np.argsort(points.distances(np.array([best]), offered).sum(axis=(0, 1)), kind="stable")
    return offered[np.union1d(nearest[: MOST_COMPARED // 2], np.arange(MOST_COMPARED // 2))]


def _far_apart(points: Points, taken: np.ndarray, offered: np.ndarray, count: int) -> list[int]:
    """Each as far as can be from those before it."""
    gaps, picks = np.full(len(offered), np.inf), list[int]()
    for row in taken[-MOST_COMPARED // 4 :]:
        gaps = np.minimum(gaps, points.distances(np.array([row]), offered).sum(axis=(0, 1)))
    for _ in range(count):
        furthest = int(gaps.argmax())
        picks.append(int(offered[furthest]))
        gaps = np.minimum(gaps, points.distances(offered[[furthest]], offered).sum(axis=(0, 1)))
        gaps[furthest] = -1
    return picks
