"""Configurations as points, with a distance between them along each parameter."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ddsq.models.encoding import Encoding
from ddsq.spec.declarations import Declarations

#: Along a number, this share of a distance is the square of the gap, which makes results smooth there.
SMOOTHNESS = 0.7


class Points(NamedTuple):
    #: (configurations, dimensions): a number's rank from 0 to 1, or a code for a category
    coordinates: np.ndarray
    is_category: np.ndarray  #: (dimensions,)

    @classmethod
    def of(cls, declarations: Declarations, frame: pd.DataFrame) -> "Points":
        """Numbers go by rank, since the values that someone lists are spaced as they expect them to matter."""
        numbers, flags = [], []
        for column in Encoding.of(declarations, frame).transform(frame).T:
            values, ranks = np.unique(column, return_inverse=True)
            if len(values) > 2:
                numbers.append(ranks / (len(values) - 1))
            else:
                flags.append(ranks > 0)
        categories = _categories(flags)
        coordinates = np.array([*numbers, *categories], float).reshape(-1, len(frame)).T
        return cls(coordinates, np.arange(coordinates.shape[1]) >= len(numbers))

    def distances(self, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
        """(dimensions, rows, other rows), each from 0 to 1."""
        found = np.empty((len(self.is_category), len(rows), len(other_rows)))
        for dimension, values in enumerate(self.coordinates.T):
            gaps = np.abs(values[rows, np.newaxis] - values[other_rows])
            if self.is_category[dimension]:
                found[dimension] = gaps > 0
            else:
                found[dimension] = gaps * (SMOOTHNESS * gaps + 1 - SMOOTHNESS)
        return found


def _categories(flags: list[np.ndarray]) -> list[np.ndarray]:
    """Flags of which no two are ever set together are one choice, as where a table has a column for each."""
    categories: list[np.ndarray] = []
    for flag in flags:
        for codes in reversed(categories):
            if not codes[flag].any():
                codes[flag] = codes.max() + 1
                break
        else:
            categories.append(flag.astype(int))
    return categories
