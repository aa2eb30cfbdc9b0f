"""Configurations that differ by a few percent share a cell.

What the trend leaves is learnt and predicted for each cell. That pools near-repeats, and a search over a
million configurations touches far fewer cells.
"""

import numpy as np

from ddsq.models.features import DATAGRAM_BYTES

CELLS_PER_DOUBLING = 8
#: Puts an edge at the datagram limit, and a count of 1 in the middle of its cell.
_ORIGIN = np.array([np.log2(DATAGRAM_BYTES) * CELLS_PER_DOUBLING % 1, 0.5, 0.5])
_SHAPE = (512, 512, 512, 2, 2, 4)


def cells_of(x: np.ndarray, by_durability: bool) -> tuple[np.ndarray, np.ndarray]:
    """The middle of each cell that occurs, as an `x`, and which of them each row is in."""
    steps = np.ceil(np.log2(x[:, :3]) * CELLS_PER_DOUBLING - _ORIGIN - 1e-9)
    places = (*steps.T, x[:, 3], x[:, 4], x[:, 5] * by_durability)
    keys = np.ravel_multi_index([place.astype(np.intp) for place in places], _SHAPE, mode="clip")
    distinct, cell = np.unique(keys, return_inverse=True)
    middles = np.column_stack(np.unravel_index(distinct, _SHAPE)).astype(float)
    middles[:, :3] = np.exp2((middles[:, :3] + _ORIGIN - 0.5) / CELLS_PER_DOUBLING)
    return middles, cell
