"""The kernel of a Gaussian process, and the warps of its inputs and outputs.

Each input is cut into a few ramps, and each ramp has its own gain. So a parameter can matter in one part of
its range and be idle in the rest, and each value of a category can be more or less like the others.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ddsq.models.regression import chunks

RAMPS_PER_INPUT = 6
PAIRS_AT_ONCE = 40_000  # their distances fit the processor's cache


@dataclass(frozen=True)
class Ramps:
    """Each rises over one stretch of one input. The first and last of an input carry on beyond its range."""

    column: np.ndarray
    start: np.ndarray
    floor: np.ndarray
    ceiling: np.ndarray
    slope: np.ndarray
    centre: np.ndarray

    @classmethod
    def of(cls, inputs: np.ndarray) -> "Ramps":
        """The ramps of an input rise by 1 in all: half by its own scale, and half by the rank of its values."""
        ramps = []
        for column, values in enumerate(inputs.T):
            knots = np.unique(values.round(9))
            if len(knots) > RAMPS_PER_INPUT + 1:
                knots = np.quantile(knots, np.linspace(0, 1, RAMPS_PER_INPUT + 1), method="nearest")
            widths = np.diff(knots) if len(knots) > 1 else np.ones(1)
            for index, width in enumerate(widths):
                floor, ceiling = 0 if index else -np.inf, width if index < len(widths) - 1 else np.inf
                rise = (width / widths.sum() + 1 / len(widths)) / 2
                centre = np.clip(values - knots[index], floor, ceiling).mean()
                ramps.append((column, knots[index], floor, ceiling, rise / width, centre))
        return cls(*map(np.array, zip(*ramps, strict=True)))

    def heights(self, inputs: np.ndarray) -> np.ndarray:
        """(n, ramps)."""
        return (
            np.clip(inputs[:, self.column] - self.start, self.floor, self.ceiling) - self.centre
        ) * self.slope

    @property
    def by_column(self) -> np.ndarray:
        """(ramps, inputs): the matrix that adds up each input's ramps."""
        return np.eye(self.column[-1] + 1)[self.column]


@dataclass(frozen=True)
class Kernel:
    """A Matérn kernel on the warped inputs, plus one that lets each ramp add its own effect, plus a constant."""

    ramps: Ramps
    is_smooth: bool  #: Matérn 5/2, or else 1/2
    gains: np.ndarray  #: of each ramp
    additive: np.ndarray  #: the variance of each ramp's own effect
    signal: float
    noise: float
    power: float  #: of the outputs' warp; see `warped`

    def places(self, heights: np.ndarray) -> np.ndarray:
        return (heights * self.gains) @ self.ramps.by_column

    def covariance(self, heights: np.ndarray, others: np.ndarray) -> np.ndarray:
        local = matern(self.is_smooth, distances(self.places(heights), self.places(others)))
        return self.signal * local + (heights * self.additive) @ others.T + 1


def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Between each row of `a` and each row of `b`."""
    return _roots(np.matmul(*_factors_of_squares(a, b)))


def similarities(is_smooth: bool, a: np.ndarray, b: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """`matern` of `distances`, for a few rows of `a` at a time."""
    left, right = _factors_of_squares(a, b)
    for rows in chunks(len(a), PAIRS_AT_ONCE // max(len(b), 1)):
        yield rows, matern(is_smooth, _roots(left[rows] @ right))


def _factors_of_squares(a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two matrices whose product is the squared distances."""
    left = np.column_stack([-2 * a, (a * a).sum(axis=1), np.ones(len(a))])
    return left, np.vstack([b.T, np.ones(len(b)), (b * b).sum(axis=1)]).copy()


def _roots(squares: np.ndarray) -> np.ndarray:
    return np.sqrt(np.abs(squares, out=squares), out=squares)


def matern(is_smooth: bool, distance: np.ndarray) -> np.ndarray:
    similarity = np.negative(distance)
    np.exp(similarity, out=similarity)
    if is_smooth:
        factor = distance + 3
        factor *= distance
        factor += 3
        similarity *= factor
        similarity *= 1 / 3
    return similarity


def warped(logs: np.ndarray, power: float) -> np.ndarray:
    """Box and Cox's transform, of values that are given as logs. Effects may add on any scale of that family."""
    return np.expm1(power * logs) / power


def unwarped(values: np.ndarray, power: float, least: np.ndarray, greatest: np.ndarray) -> np.ndarray:
    """Beyond the logs that were measured it carries on in a straight line, so that it cannot blow up."""
    within = np.clip(values, warped(least, power), warped(greatest, power))
    return np.log1p(power * within) / power + (values - within) / np.maximum(1 + power * within, 1)
