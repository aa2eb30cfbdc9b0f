"""Values that a regression cannot learn as they are: missing, infinite, or resting on too few samples."""

import numpy as np
import pandas as pd

from ddsq.models.intervals import log_floor
from ddsq.models.targets import FEWEST_CONFIGURATIONS
from ddsq.models.working import has_failed
from ddsq.spec.metrics import FEWEST_SAMPLES, Metric, Statistic
from ddsq.spec.verdicts import has_too_few_samples, measured

#: A metric that fewer of the tests lack was lost by accident, and not for their configurations.
STRAY_SHARE = 0.005


def thin_values(metric: Metric, statistics: list[str], rows: pd.DataFrame) -> np.ndarray:
    """(rows, statistics): which rest on too few samples."""
    return np.column_stack([has_too_few_samples(Statistic(metric, name), rows) for name in statistics])


def sample_weights(metric: Metric, rows: pd.DataFrame) -> np.ndarray:
    """1, but less for a result of a handful of samples."""
    samples = np.nan_to_num(measured(rows, metric.samples or ""), nan=FEWEST_SAMPLES)
    return np.clip(samples, 1, FEWEST_SAMPLES) / FEWEST_SAMPLES


def without_thin(y: np.ndarray, thin: np.ndarray) -> np.ndarray:
    """Thin values become gaps, wherever their row and their statistic have enough others to fill them from."""
    sound = np.isfinite(y) & ~thin
    thin = thin & (sound.sum(axis=0) >= FEWEST_CONFIGURATIONS)
    thin[:, 0] = False  # the first statistic leads, and the row's weight says how sure it is
    return np.where(thin & np.isfinite(y) & (np.isfinite(y) & ~thin).any(axis=1)[:, None], np.nan, y)


def filled(y: np.ndarray) -> np.ndarray:
    """A gap is taken from the statistic in its row that it follows most closely in other rows.

    An infinite value becomes at least the row's greatest. Every row must have a finite value.
    """
    known = np.where(np.isfinite(y), y, np.nan)
    shift = -min(float(np.nanmin(known)), 0)
    floor, greatest = log_floor(known + shift), np.nanmax(known, axis=1)
    logs, whole = np.log(known + shift + floor), known.copy()
    for column in np.flatnonzero(np.isnan(known).any(axis=0)):
        ratios = pd.DataFrame(logs[:, [column]] - logs)
        closest = np.argsort(ratios.std().to_numpy())
        guesses = pd.DataFrame((logs + ratios.median().to_numpy())[:, closest]).bfill(axis=1)[0]
        guess = np.maximum(np.exp(guesses.to_numpy()) - floor[column], 0) - shift
        guess = np.where(np.isnan(guess) | ((y[:, column] == np.inf) & (guess < greatest)), greatest, guess)
        whole[:, column] = np.where(
            np.isnan(known[:, column]), np.minimum(guess, np.nanmax(known)), known[:, column]
        )
    return whole


def absences(metric: Metric, statistics: list[str], rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Which rows can tell, as a mask; and for those, whether the metric is missing and each statistic infinite.

    If nothing was delivered, every statistic is infinite. A value that is hidden as untrusted, or that
    belongs to a test of another duration, tells nothing.
    """
    values = np.column_stack([measured(rows, column) for column in metric.columns])
    blank = np.isnan(values).all(axis=1)
    nothing_came = blank & (measured(rows, metric.delivery or "") == 0)
    infinite = values[:, [metric.statistics.index(name) for name in statistics]] == np.inf
    hidden = np.full(len(rows), metric.cumulative)
    if "untrusted" in rows:
        naming = [each for each in rows["untrusted"].dropna().unique() if metric.name in each.split()]
        hidden |= rows["untrusted"].isin(naming).to_numpy()
    missing = blank & ~nothing_came & ~hidden & ~has_failed(rows)
    if missing.mean() < STRAY_SHARE:
        hidden |= missing
    telling = ~has_failed(rows) & (nothing_came | ~(blank & hidden))
    return telling, np.column_stack([blank & ~nothing_came, infinite | nothing_came[:, None]])[telling]
