"""Which tests would teach a model most: those that most reduce its doubt about all the candidates.

Doubt is the variance of a Gaussian process, which depends on where tests lie and not on their results.
So a test that is still queued counts at once, and the tests of one batch keep apart from each other.
"""

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.blas import dger
from scipy.spatial.distance import cdist

from ddsq.models.features import DATAGRAM_BYTES

LANDMARKS = 1000  #: the doubt is summed over this many configurations, so cost is linear in all else
REACH = 0.25  #: a result informs about this share of each size's range, on a log scale
#: How alike two results are that differ only in reliability, in multicast, or in durability.
KINSHIP = {3: 0.3, 4: 0.3, 5: 0.97}
NOISE = 0.02  #: the variance between repeats, as a share of that across the space


def similarity(a: np.ndarray, b: np.ndarray, span: np.ndarray) -> np.ndarray:
    """A Matérn kernel, from 0 to 1. `span` is the log range of the three sizes."""

    def placed(x: np.ndarray) -> np.ndarray:
        return np.column_stack([np.log(x[:, :3]) / span, (x[:, 0] > DATAGRAM_BYTES) / 2]) / REACH

    distance = np.sqrt(3) * cdist(placed(a), placed(b))
    alike = (1 + distance) * np.exp(-distance)
    for column, kinship in KINSHIP.items():
        alike[a[:, [column]] != b[:, column]] *= kinship
    return np.asarray(alike)


def log_span(x: np.ndarray) -> np.ndarray:
    return np.maximum(np.ptp(np.log(x[:, :3]), axis=0), 1)


class Doubt:
    """What is left to learn about `landmarks` once `known` are measured, and what a candidate adds."""

    def __init__(self, candidates: np.ndarray, known: np.ndarray, landmarks: np.ndarray, span: np.ndarray):
        prior = similarity(landmarks, landmarks, span) + 1e-6 * np.eye(len(landmarks))
        root = cholesky(prior, lower=True)

        def coordinates(x: np.ndarray) -> np.ndarray:
            return solve_triangular(root, similarity(landmarks, x, span), lower=True)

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
