"""How far measurements fall from predictions, learnt from configurations that were held out."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

TAIL_SHARE = 0.05  # of measurements, beyond each end of an interval
LEVELS = np.array([0.001, 0.01, 0.025, *np.linspace(0.05, 0.95, 19), 0.975, 0.99, 0.999])
LOW, MIDDLE, HIGH = (int(np.abs(LEVELS - level).argmin()) for level in (TAIL_SHARE, 0.5, 1 - TAIL_SHARE))
#: Laplace quantiles, -1 and 1 at the interval's ends: the tails that too few results cannot show.
TAILS = np.sign(LEVELS - 0.5) * -np.log10(2 * np.minimum(LEVELS, 1 - LEVELS))
ZERO_SHARE = 0.3
#: In log units, how far off a statistic may be if every result behind it rests on too few samples.
THIN_DOUBT = 1.0
ROUNDING = 1e-5  # relative; a constant comes back no closer than this


def log_floor(y: np.ndarray) -> np.ndarray:
    """For each column, what to add before taking logs so that zeros stay near the small values."""
    ordered, counts = np.sort(np.where(y > 0, y, np.inf), axis=0), (y > 0).sum(axis=0)
    small = ordered[(0.05 * np.maximum(counts - 1, 0)).round().astype(int), np.arange(y.shape[1])]
    return np.where(counts > 0, small / 10, 1e-9)


class Reach(NamedTuple):
    """How far a 90% interval goes below and above each prediction, in log units."""

    down: np.ndarray
    up: np.ndarray


@dataclass(frozen=True)
class Calibration:
    """Quantiles of ln(measured + cushion) - ln(predicted + cushion), in units of the predictor's spread.

    The cushion is `floor` plus a `share` of the prediction, which lets an interval reach down to zero.
    A statistic that was never measured as zero has next to no cushion.
    """

    floor: np.ndarray  #: (statistics,)
    share: np.ndarray  #: (statistics,)
    quantiles: np.ndarray  #: (LEVELS, statistics), ascending, with 0 in the middle
    thin: np.ndarray  #: (statistics,): the share of the results that rest on too few samples
    #: (statistics,): the most that a reach can be inside the range, however few the results.
    widest: np.ndarray
    variation: float  #: from 0 to 1: a metric that hardly varied is not expected to leap outside the range

    @classmethod
    def learn(
        cls, measured: np.ndarray, held_out: np.ndarray, spread: np.ndarray, thin: np.ndarray
    ) -> "Calibration":
        """`measured` is NaN where there is no value, but every column has one."""
        has_zeros = (measured == 0).any(axis=0)
        floor, share = log_floor(measured) * np.where(has_zeros, 1, ROUNDING), ZERO_SHARE * has_zeros
        cushion = floor + share * held_out
        misses, logs = np.log((measured + cushion) / (held_out + cushion)), np.log(measured + cushion)
        errors, span = misses / spread, np.nanmax(logs, axis=0) - np.nanmin(logs, axis=0)
        widest = np.maximum(1.5 * np.nanmax(np.abs(misses), axis=0), span / 2)
        side = np.sign(TAILS)[:, None]
        size = np.maximum(side * np.nanquantile(errors, LEVELS, axis=0, method="weibull"), 0)
        unseen = np.minimum(LEVELS, 1 - LEVELS)[:, None] * (np.isfinite(errors).sum(axis=0) + 1) < 1
        usual = np.nanquantile(np.abs(errors), 0.9, axis=0)
        size = np.maximum(size, np.abs(TAILS)[:, None] * (unseen * usual + ROUNDING**2))
        variation = np.nanstd(np.log(measured[:, 0] + log_floor(measured)[0]))
        return cls(floor, share, side * size, thin, widest, float(np.clip(2 * variation, 0.05, 1)))

    def reach(self, column: int, spread: np.ndarray, drift: Reach) -> Reach:
        """`drift` is what leaving the training range adds."""
        doubt, sides = float(THIN_DOUBT * self.thin[column]) ** 2, []
        for quantile, widening in zip(self.quantiles[[LOW, HIGH], column].tolist(), drift, strict=True):
            inside = np.minimum(abs(quantile) * spread, float(self.widest[column]))
            sides.append(np.sqrt(inside**2 + (self.variation * widening) ** 2 + (doubt + 1e-30)))
        return Reach(*sides)

    def interval(self, column: int, value: np.ndarray, reach: Reach) -> tuple[np.ndarray, np.ndarray]:
        size = value + self._cushion(column, value)
        low = value * (1 - ROUNDING) + size * np.expm1(-reach.down)
        return low, value * (1 + ROUNDING) + size * np.expm1(np.minimum(reach.up, 50))

    def chance_below(self, column: int, threshold: np.ndarray, value: np.ndarray, reach: Reach) -> np.ndarray:
        cushion, quantiles = self._cushion(column, value), self.quantiles[:, column]
        error = np.log((threshold + cushion) / (value + cushion)) + ROUNDING
        scale = np.where(error < 0, -quantiles[LOW] / reach.down, quantiles[HIGH] / reach.up)
        return np.interp(error * scale, quantiles, LEVELS)

    def _cushion(self, column: int, value: np.ndarray) -> np.ndarray:
        return self.floor[column] + self.share[column] * value
