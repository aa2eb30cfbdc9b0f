"""The paper's input scalers and target transforms."""

from collections.abc import Callable

import numpy as np

SCALERS = ("none", "zscore", "minmax", "robust")
#: Each with its inverse.
TRANSFORMS: dict[str, tuple[Callable, Callable]] = {
    "none": (np.positive, np.positive),
    "log": (np.log, np.exp),
    "log1p": (np.log1p, np.expm1),
    "sqrt": (np.sqrt, np.square),
}


def scaling(scaler: str, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """What to subtract from each column, and what to divide it by."""
    if scaler == "zscore":
        centre, width = features.mean(axis=0), features.std(axis=0)
    elif scaler == "minmax":
        centre, width = features.min(axis=0), np.ptp(features, axis=0)
    elif scaler == "robust":
        low, centre, high = np.percentile(features, [25, 50, 75], axis=0)
        width = high - low
    else:
        centre, width = np.zeros(features.shape[1]), np.ones(features.shape[1])
    return centre, np.where(width > 0, width, 1)
