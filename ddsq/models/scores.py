"""How close predictions are to measurements. No row is dropped for being hard."""

import numpy as np

PAPER_SCORES = ("r2", "rmse", "mse", "mae", "mape", "median_ae", "explained_variance")


def paper_scores(measured: np.ndarray, predicted: np.ndarray) -> dict[str, np.ndarray]:
    """The paper's seven scores for each column, as scikit-learn defines them."""
    error = measured - predicted
    mse, variance = (error**2).mean(axis=0), measured.var(axis=0)

    def explained(rest: np.ndarray) -> np.ndarray:
        return np.where(variance > 0, 1 - rest / np.where(variance > 0, variance, 1), rest == 0)

    return {
        "r2": explained(mse),
        "rmse": np.sqrt(mse),
        "mse": mse,
        "mae": np.abs(error).mean(axis=0),
        "mape": (np.abs(error) / np.maximum(np.abs(measured), np.finfo(float).eps)).mean(axis=0),
        "median_ae": np.median(np.abs(error), axis=0),
        "explained_variance": explained(error.var(axis=0)),
    }


def log_error(measured: np.ndarray, predicted: np.ndarray) -> float:
    """The mean of |ln(predicted / measured)| where `measured` is finite and above zero; NaN if it never is.

    A prediction of zero counts as a thousandth of the smallest such measurement, to keep the mean finite.
    """
    positive = (measured > 0) & np.isfinite(measured)
    if not positive.any():
        return np.nan
    measured, predicted = measured[positive], predicted[positive]
    return float(np.abs(np.log(np.where(predicted > 0, predicted, measured.min() / 1000) / measured)).mean())


def repeat_noise(groups: np.ndarray, measured: np.ndarray) -> float:
    """The log error of predicting each repeat from the others of its configuration; NaN with no repeats."""
    positive = (measured > 0) & np.isfinite(measured)
    groups, logs = groups[positive], np.log(measured[positive])
    others = np.bincount(groups)[groups] - 1
    if not others.any():
        return np.nan
    guess = (np.bincount(groups, logs)[groups] - logs)[others > 0] / others[others > 0]
    return float(np.abs(guess - logs[others > 0]).mean())
