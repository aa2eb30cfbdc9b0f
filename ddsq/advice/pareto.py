"""The trade-off between two quantities."""

import numpy as np


def front(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The positions of the points that no other beats in both, where less is better; by ascending `first`.

    Of equal points the earliest is kept. A point with a value that is not finite is never on the front.
    """
    finite = np.flatnonzero(np.isfinite(first) & np.isfinite(second))
    order = finite[np.lexsort((second[finite], first[finite]))]
    best_before = np.minimum.accumulate(np.concatenate([[np.inf], second[order]]))[:-1]
    return order[second[order] < best_before]
