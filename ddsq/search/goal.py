"""The tests most likely to get nearer a goal: the least cost among those that meet some bounds."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr
from scipy.stats import norm
from threadpoolctl import threadpool_limits

from ddsq.search.points import Points
from ddsq.search.surrogate import Surrogate

FIRST_TESTS = 3  #: these lie far apart, since a model has nothing to go on
MOST_RESULTS = 80  #: of more, the surrogate learns from the best half and a sample of the rest
MOST_COMPARED = 4000  #: of more candidates, half are those nearest the best result, and half a sample
MOST_KEPT_APART = (
    12  #: picks that the later ones of a batch allow for; the rest are in plain order of promise
)


class Outcomes(NamedTuple):
    """Of the first points, which are those that were tested. A value that is not finite is the worst of all."""

    shortfalls: np.ndarray  #: (bounds, tested): 0 or less where a bound is met
    costs: np.ndarray | None = None  #: (tested,). With no cost at all, the goal is the widest margin.
    known_costs: np.ndarray | None = None  #: (points,), where the cost needs no test


def choose(
    points: Points, outcomes: Outcomes, running: int, count: int, rng: np.random.Generator
) -> list[int]:
    """Rows of `points`, the most promising first. These hold the tested, `running` more, and then the candidates."""
    tested = outcomes.shortfalls.shape[1]
    taken, offered = np.arange(tested + running), np.arange(tested + running, len(points.coordinates))
    count = min(count, len(offered))
    if not count or not len(points.is_category):
        return list(offered[:count].tolist())
    is_met = (outcomes.shortfalls <= 0).all(axis=0)
    costs = outcomes.costs if outcomes.known_costs is None else outcomes.known_costs[:tested]
    bounds = list(outcomes.shortfalls)
    if costs is None or not (is_met & np.isfinite(costs)).any():
        if bounds:  # first find something that meets them
            costs = outcomes.shortfalls.max(axis=0)
            outcomes, bounds = outcomes._replace(known_costs=None), []
        is_met = np.ones(tested, bool)
    offered = rng.permutation(offered)
    if tested < FIRST_TESTS or costs is None or not np.isfinite(costs).any():
        return _far_apart(points, taken, offered[: max(MOST_COMPARED, count)], count)

    is_met &= np.isfinite(costs)
    ranked = np.lexsort((np.where(np.isfinite(costs), costs, np.inf), ~is_met))
    learnt = np.append(ranked[: MOST_RESULTS // 2], rng.permutation(ranked[MOST_RESULTS // 2 :]))[
        :MOST_RESULTS
    ]
    offered = _shortlist(points, ranked[0], offered)
    with threadpool_limits(1):
        chances = [_Chance(points, learnt, each[learnt], rng) for each in bounds]
        if outcomes.known_costs is None:
            gain: _Improvement | _KnownGain = _Improvement(points, learnt, costs[learnt], rng)
        else:
            gain = _KnownGain(outcomes.known_costs, ranked[0])
        return _batch([gain, *chances], taken[tested:], offered, count)


def _batch(factors: list, running: np.ndarray, offered: np.ndarray, count: int) -> list[int]:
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

    def __init__(self, points: Points, rows: np.ndarray, costs: np.ndarray, rng: np.random.Generator) -> None:
        # Differences among the good results count for more than those among the bad.
        above_least = _filled(costs) - _filled(costs).min()
        warped = np.log(above_least + 2 * (np.median(above_least) or above_least.max() or 1))
        values = warped / (warped.std() or 1)
        self._best, self._surrogate = values[0], Surrogate(points, rows, values, rng)

    def at(self, rows: np.ndarray) -> np.ndarray:
        mean, deviation = self._surrogate.predict(rows)
        room = (self._best - mean) / deviation
        return np.asarray((deviation * (room * ndtr(room) + norm.pdf(room))).mean(axis=0))

    def disappoint(self, row: int) -> None:
        self._surrogate.assume(row, max(self._best, self._surrogate.predict(np.array([row]))[0].mean()))


class _KnownGain:
    """The improvement in a cost that is known beforehand. Where there is none, the least loss comes first."""

    def __init__(self, costs: np.ndarray, best: int) -> None:
        gains = costs[best] - _filled(costs)
        self._gains = np.where(gains > 0, gains, 1e-12 / (1 + np.abs(gains)))

    def at(self, rows: np.ndarray) -> np.ndarray:
        return self._gains[rows]

    def disappoint(self, row: int) -> None:
        """No test changes it."""


class _Chance:
    """That a bound is met."""

    def __init__(
        self, points: Points, rows: np.ndarray, shortfalls: np.ndarray, rng: np.random.Generator
    ) -> None:
        # What lies near the bound counts for more than what lies far from it.
        filled = _filled(shortfalls, at_least=0)
        warped = np.arcsinh(filled / (np.median(np.abs(filled)) or 1))
        self._surrogate = Surrogate(points, rows, warped / (warped.std() or 1), rng)

    def at(self, rows: np.ndarray) -> np.ndarray:
        mean, deviation = self._surrogate.predict(rows)
        return np.asarray(ndtr(-mean / deviation).mean(axis=0))

    def disappoint(self, row: int) -> None:
        mean, deviation = self._surrogate.predict(np.array([row]))
        self._surrogate.assume(row, mean.mean() + deviation.mean())


def _filled(values: np.ndarray, at_least: float = -np.inf) -> np.ndarray:
    """A test with no result is worse than any with one, and so counts against its neighbours."""
    finite = values[np.isfinite(values)]
    worst = max(finite.max(), at_least) + (np.ptp(finite) / 4 or 1)
    return np.where(np.isfinite(values), values, worst)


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
