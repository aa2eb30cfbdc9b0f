"""Configurations as numbers. Every `x` in this package is an (n, 6) array in the order of PARAMETERS."""

from typing import Any

import numpy as np

from ddsq.errors import InputError
from ddsq.spec.configuration import PARAMETERS

#: The most that one UDP datagram carries over IPv4. A longer message is split by the middleware.
DATAGRAM_BYTES = 65_507
LOAD_FEATURES = (
    "log_datalen",
    "log_pubs",
    "log_subs",
    "reliability",
    "multicast",
    "durability",
    "fragmented",
    "log_copies",
    "log_pairs",
    "log_load",
)


def as_matrix(configurations: Any) -> np.ndarray:
    """`x` from a frame with the columns PARAMETERS, or from rows of six numbers in that order."""
    if hasattr(configurations, "columns"):
        if missing := [name for name in PARAMETERS if name not in configurations.columns]:
            raise InputError(f"the configurations lack the column {', '.join(missing)}")
        configurations = configurations[list(PARAMETERS)]
    x = np.asarray(configurations, dtype=float)
    if x.size == 0:
        return x.reshape(0, len(PARAMETERS))
    if x.ndim != 2 or x.shape[1] != len(PARAMETERS):
        raise InputError(f"each configuration needs six numbers: {', '.join(PARAMETERS)}")
    if not (np.isfinite(x).all() and (x[:, :3] >= 1).all()):
        raise InputError("a configuration has a missing value, or a length or count below 1")
    return x


def load_features(x: np.ndarray) -> np.ndarray:
    """The LOAD_FEATURES, (n, 10). Under unicast a message goes on the wire once for each subscriber."""
    length, pubs, subs = np.log(x[:, :3]).T
    copies = subs * (1 - x[:, 4])
    fragmented = x[:, 0] > DATAGRAM_BYTES
    return np.column_stack(
        [length, pubs, subs, x[:, 3:], fragmented, copies, pubs + subs, length + pubs + copies]
    )


def paper_features(x: np.ndarray) -> np.ndarray:
    """The parameters as they are, with durability one-hot, (n, 9)."""
    return np.column_stack([x[:, :5], x[:, 5:] == np.arange(4)])


def configuration_groups(x: np.ndarray) -> np.ndarray:
    """For each row, a number from 0 that only the repeats of its configuration share."""
    return np.unique(x, axis=0, return_inverse=True)[1].ravel()


def grouped_folds(x: np.ndarray, count: int = 5) -> list[np.ndarray]:
    """Masks of held-out rows. Repeats stay together, and the order of the rows does not matter."""
    groups = configuration_groups(x)
    fold = np.random.default_rng(0).permutation(groups.max() + 1)[groups] % count
    return [fold == number for number in np.unique(fold)]


def representatives(y: np.ndarray) -> np.ndarray:
    """Four of the statistics, from first to last. Choosing by these is nearly as good as by all, and quicker."""
    return y[:, np.unique(np.linspace(0, y.shape[1] - 1, 4).round().astype(int))]
