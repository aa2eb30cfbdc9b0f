"""Which tests would teach a model most: those that most reduce its uncertainty about all the candidates.

That is the variance of a Gaussian process, which depends on where tests lie and not on their results.
So a test that is still queued counts at once, and the tests of one batch keep apart from each other.
"""

import numpy as np
import pandas as pd
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.blas import dger
from scipy.spatial.distance import cdist

from ddsq.models.encoding import Encoding, NumberLine, numbers
from ddsq.models.load import DATAGRAM_BYTES
from ddsq.spec.standard import DATALEN_BYTES, DURABILITY

LANDMARKS = 1000  #: the variance is summed over this many configurations, so cost is linear in all else
LENGTH_SCALE = 0.25  #: a result informs about this share of each number's range
#: The correlation of two results that differ only in one category.
CATEGORY_CORRELATION = 0.3
#: Durability decides what a late joiner gets, and a test has none.
DURABILITY_CORRELATION = 0.97
#: Of more numbers or categories than these, each is taken to matter less, or no two results would be alike.
NUMBERS_THAT_MATTER, CATEGORIES_THAT_MATTER = 3, 2
NOISE = 0.02  #: the variance between repeats, as a share of that across the space


class MapKernel:
    """A Matérn kernel, from 0 to 1, between the rows of one table of configurations."""

    def __init__(self, encoding: Encoding, table: pd.DataFrame) -> None:
        lines = [column for column in encoding.columns if isinstance(column, NumberLine)]
        positions = [line.encode(table[line.name]) * _weight(line) for line in lines]
        if any(line.name == DATALEN_BYTES.name for line in lines):
            positions.append((numbers(table[DATALEN_BYTES.name]) > DATAGRAM_BYTES) / 2)
        length_scale = LENGTH_SCALE * np.sqrt(max(1, len(lines) / NUMBERS_THAT_MATTER))
        self._positions = np.column_stack([np.zeros(len(table)), *positions]) / length_scale

        x, owners = encoding.transform(table), np.array(encoding.parameters)
        self._categories = {}
        for name in dict.fromkeys(owners[encoding.is_flag].tolist()):
            flags = x[:, encoding.is_flag & (owners == name)]
            self._categories[name] = flags @ np.arange(1, flags.shape[1] + 1)
        others = len(self._categories.keys() - {DURABILITY.name})
        self._correlation = CATEGORY_CORRELATION ** (1 / max(1, others / CATEGORIES_THAT_MATTER))

    def __call__(self, rows: np.ndarray, other_rows: np.ndarray) -> np.ndarray:
        distance = np.sqrt(3) * cdist(self._positions[rows], self._positions[other_rows])
        alike = (1 + distance) * np.exp(-distance)
        for name, levels in self._categories.items():
            correlation = DURABILITY_CORRELATION if name == DURABILITY.name else self._correlation
            alike[levels[rows, np.newaxis] != levels[other_rows]] *= correlation
        return np.asarray(alike)


def _weight(line: NumberLine) -> float:
    """A narrow range on a log scale changes little."""
    return min(1.0, float(np.log(line.greatest / line.least))) if line.is_log else 1.0


class PosteriorVariance:
    """What is left to learn about `landmarks` once `known` are measured, and what a candidate adds.

    All three are rows of the kernel's table.
    """

    def __init__(self, kernel: MapKernel, candidates: np.ndarray, known: np.ndarray, landmarks: np.ndarray):
        root = cholesky(kernel(landmarks, landmarks) + 1e-6 * np.eye(len(landmarks)), lower=True)

        def coordinates(rows: np.ndarray) -> np.ndarray:
            return solve_triangular(root, kernel(landmarks, rows), lower=True)

        def noise(placed: np.ndarray) -> np.ndarray:
            """What the landmarks do not explain of a test says nothing about them."""
            return NOISE + np.maximum(1 - (placed**2).sum(axis=0), 0)

        precision = np.eye(len(landmarks))
        for start in range(0, len(known), LANDMARKS):
            placed = coordinates(known[start : start + LANDMARKS])
            precision += (placed / noise(placed)) @ placed.T
        posterior, placed = cholesky(precision, lower=True), coordinates(candidates)
        self._noise = noise(placed)
        self._candidates = solve_triangular(posterior, placed, lower=True)
        at_landmarks = solve_triangular(posterior, root.T, lower=True)
        self._covariance = np.asfortranarray(at_landmarks.T @ self._candidates)
        self._landmark_variance = (at_landmarks**2).sum(axis=0)
        self._variance = (self._candidates**2).sum(axis=0)
        self._taken: list[np.ndarray] = []

    def gains(self, weights: np.ndarray) -> np.ndarray:
        """For each candidate, how far it would lower the weighted sum of the landmarks' deviations."""
        per_variance = weights / np.sqrt(self._landmark_variance + NOISE)
        explained = np.einsum("l,lc,lc->c", per_variance, self._covariance, self._covariance)
        return np.asarray(explained / (self._variance + self._noise))

    def take(self, candidate: int) -> None:
        """Count it as measured."""
        shared = self._candidates[:, candidate] @ self._candidates
        for earlier in self._taken:
            shared -= earlier[candidate] * earlier
        deviation = np.sqrt(self._variance[candidate] + self._noise[candidate])
        shared, with_landmarks = shared / deviation, self._covariance[:, candidate] / deviation
        self._covariance = dger(-1, with_landmarks, shared, a=self._covariance, overwrite_a=True)
        self._landmark_variance -= with_landmarks**2
        self._variance -= shared**2
        self._taken.append(shared)
