"""How far measurements fall from predictions, learnt from configurations that were held out."""

from dataclasses import dataclass

import numpy as np

COVERAGE = 0.9
LEVELS = np.array([0.001, 0.01, 0.025, *np.linspace(0.05, 0.95, 19), 0.975, 0.99, 0.999])
LOW, MIDDLE, HIGH = (int(np.abs(LEVELS - level).argmin()) for level in (0.05, 0.5, 0.95))


def log_floor(y: np.ndarray) -> np.ndarray:
    """For each column, what to add before taking logs so that zeros stay near the small values."""
    positive = [column[column > 0] for column in y.T]
    return np.array([np.quantile(column, 0.05) / 10 if len(column) else 1e-9 for column in positive])


@dataclass(frozen=True)
class Calibration:
    """Quantiles of ln(measured + floor) - ln(predicted + floor), in units of the predictor's spread."""

    floor: np.ndarray  #: (statistics,)
    quantiles: np.ndarray  #: (LEVELS, statistics), ascending, with 0 in the middle

    @classmethod
    def learn(cls, measured: np.ndarray, held_out: np.ndarray, spread: np.ndarray) -> "Calibration":
        floor = log_floor(measured)
        errors = np.log((measured + floor) / (held_out + floor)) / spread
        quantiles = np.nanquantile(errors, LEVELS, axis=0)
        quantiles[:MIDDLE] = np.minimum(quantiles[:MIDDLE], 0)
        quantiles[MIDDLE:] = np.maximum(quantiles[MIDDLE:], 0)
        return cls(floor, quantiles)

    def bound(self, column: int, level: int, value: np.ndarray, spread: np.ndarray) -> np.ndarray:
        """The quantile LEVELS[level] of what a measurement would give."""
        growth = np.expm1(np.minimum(self.quantiles[level, column] * spread, 50))
        return value + (value + self.floor[column]) * growth

    def chance_below(
        self, column: int, threshold: float, value: np.ndarray, spread: np.ndarray
    ) -> np.ndarray:
        floor = self.floor[column]
        error = np.log((threshold + floor) / (value + floor)) / spread
        return np.interp(error, self.quantiles[:, column], LEVELS)
