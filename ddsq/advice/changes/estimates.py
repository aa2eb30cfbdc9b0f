"""The typical change of some configurations, with its interval. Changes are differences, of logs or of values."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtr, stdtrit

#: Each end of an interval is wrong this often, so the interval covers 90%.
TAIL = 0.05
#: With this many configurations, how they differ among themselves shows the noise.
ENOUGH_CONFIGURATIONS = 5


class Estimate(NamedTuple):
    """The ends are infinite where the noise is not known."""

    change: float
    low: float
    high: float


class Paired(NamedTuple):
    """A value for each configuration that has results on both sides."""

    changes: np.ndarray
    squares: np.ndarray  #: the sum of its runs' squared distances from the mean of their side
    old_runs: np.ndarray
    new_runs: np.ndarray

    def of(self, chosen: np.ndarray) -> "Paired":
        return Paired(*(values[chosen] for values in self))

    @property
    def freedom(self) -> np.ndarray:
        """The degrees of freedom behind `squares`."""
        return self.old_runs + self.new_runs - 2


def estimate(paired: Paired) -> Estimate:
    """Of many configurations the median, since single runs have heavy tails; of a few, the mean."""
    changes = paired.changes
    if len(changes) >= ENOUGH_CONFIGURATIONS:
        return Estimate(float(np.median(changes)), *_median_interval(changes))
    mean, freedom = float(changes.mean()), int(paired.freedom.sum())
    if freedom < 2:
        return Estimate(mean, -np.inf, np.inf)
    variance = paired.squares.sum() / freedom * (1 / paired.old_runs + 1 / paired.new_runs).sum()
    reach = float(stdtrit(freedom, 1 - TAIL) * np.sqrt(variance) / len(changes))
    return Estimate(mean, mean - reach, mean + reach)


def _median_interval(changes: np.ndarray) -> tuple[float, float]:
    """From order statistics, which assumes nothing of the noise."""
    ordered, count = np.sort(changes), len(changes)
    outside = int((bdtr(np.arange(count), count, 0.5) <= TAIL).sum()) - 1
    return float(ordered[outside]), float(ordered[count - 1 - outside])


def robust_spread(changes: np.ndarray) -> float:
    """A standard deviation that a few wild values do not move."""
    return float(1.48 * np.median(np.abs(changes - np.median(changes))))


def moved_alone(paired: Paired, false_alarms: float) -> np.ndarray:
    """The configurations whose own repeats show a rise, at this rate of false alarms over all of them.

    None is taken to be quieter than the average, since a few runs can agree by luck.
    """
    tested = paired.freedom >= 2
    if not tested.any():
        return tested
    freedom = np.maximum(paired.freedom, 1)
    variance = np.maximum(paired.squares / freedom, paired.squares[tested].sum() / freedom[tested].sum())
    error = np.sqrt(variance * (1 / paired.old_runs + 1 / paired.new_runs))
    return tested & (paired.changes > stdtrit(freedom, 1 - false_alarms / tested.sum()) * error)
