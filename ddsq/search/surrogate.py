"""A Gaussian process for a handful of results.

So few cannot settle which parameters matter, and a process with the one likeliest setting of its kernel is far
too sure. This one averages over kernels that are drawn from their posterior. Each adds up an effect of every
parameter and an effect of them all together, and most give nearly all the weight to a few parameters.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from ddsq.search.points import Points

KERNELS = 16
STEPS_FOR_EACH_HYPERPARAMETER = 12
#: Priors, as the spread of a logarithm or of log odds: each parameter's weight; the share of the joint effect;
#: how fast that effect fades with distance; and the noise, as a share of the variance.
WEIGHT_SPREAD, JOINT_SPREAD, FADING_SPREAD, NOISE_SPREAD = 2.5, 1.5, 0.7, 2
USUAL_FADING, USUAL_NOISE, LEAST_NOISE = 3, 0.0005, 1e-6
#: Real results have steps and cliffs that no kernel expects, so deviations are taken to be this much wider.
WIDENING = 1.3


class Kernels(NamedTuple):
    """Several at once. All but `weights`, (kernels, dimensions), have the shape (kernels, 1, 1)."""

    weights: np.ndarray
    joint: np.ndarray
    fading: np.ndarray
    noise: np.ndarray

    @classmethod
    def at(cls, draws: np.ndarray) -> "Kernels":
        """`draws`, (kernels, dimensions + 3), are standard normal under the prior."""
        joint, fading, noise = draws.T[-3:, :, np.newaxis, np.newaxis]
        return cls(
            softmax(WEIGHT_SPREAD * draws[:, :-3], axis=1),
            expit(JOINT_SPREAD * joint),
            USUAL_FADING * np.exp(FADING_SPREAD * fading),
            USUAL_NOISE * np.exp(NOISE_SPREAD * noise) + LEAST_NOISE,
        )

    def variogram(self, distances: np.ndarray) -> np.ndarray:
        """Half the variance of the difference between two results, (kernels, rows, other rows)."""
        distance = np.tensordot(self.weights, distances, 1)
        return np.asarray(2 * (1 - self.joint) * distance - self.joint * np.expm1(-self.fading * distance))

    def covariance(self, variogram: np.ndarray) -> np.ndarray:
        """Of the results' differences from the first of them, which need no mean to be estimated."""
        noise = self.noise * (1 + np.eye(variogram.shape[1] - 1))
        return np.asarray(variogram[:, 1:, :1] + variogram[:, :1, 1:] - variogram[:, 1:, 1:] + noise)


class Surrogate:
    """Learns `values`, whose spread is about 1, at `rows` of `points`."""

    def __init__(
        self, points: Points, rows: np.ndarray, values: np.ndarray, rng: np.random.Generator
    ) -> None:
        self._points, self._rows, self._values = points, rows, values
        distances = points.distances(rows, rows)
        draws = rng.normal(size=(KERNELS, len(distances) + 3))
        likelihood, misfit = self._fit(draws, distances)
        for _ in range(STEPS_FOR_EACH_HYPERPARAMETER * draws.shape[1]):
            # A Crank-Nicolson step in a few hyperparameters keeps the prior, so only the likelihood decides.
            moved = 0.7 * draws + np.sqrt(1 - 0.7**2) * rng.normal(size=draws.shape)
            proposed = np.where(rng.random(draws.shape) < 2.5 / draws.shape[1], moved, draws)
            new_likelihood, new_misfit = self._fit(proposed, distances)
            taken = np.log(rng.random(KERNELS)) < new_likelihood - likelihood
            draws[taken], likelihood[taken], misfit[taken] = (
                proposed[taken],
                new_likelihood[taken],
                new_misfit[taken],
            )
        self._kernels = Kernels.at(draws)
        self._variance = WIDENING**2 * (misfit + 1) / rng.chisquare(len(rows), KERNELS)

    def _fit(self, draws: np.ndarray, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The log likelihood of each kernel, with its variance integrated out, and its squared misfit."""
        kernels, count = Kernels.at(draws), len(self._rows)
        # With the values as a last row, one factorisation also whitens them.
        bordered = np.zeros((KERNELS, count, count))
        bordered[:, :-1, :-1] = kernels.covariance(kernels.variogram(distances))
        bordered[:, -1] = np.append(self._values[1:] - self._values[0], 1e12)
        root = np.linalg.cholesky(bordered)
        misfit = np.square(root[:, -1, :-1]).sum(axis=1)
        log_determinant = np.log(np.diagonal(root, axis1=1, axis2=2)[:, :-1]).sum(axis=1)
        return -log_determinant - count / 2 * np.log(misfit + 1), misfit

    def assume(self, row: int, value: float) -> None:
        """Take this to be a result, with the kernels as they are."""
        self._rows, self._values = np.append(self._rows, row), np.append(self._values, value)

    def predict(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation under each kernel, (kernels, rows)."""
        kernels = self._kernels
        among = kernels.variogram(self._points.distances(self._rows, self._rows))
        towards = kernels.variogram(self._points.distances(self._rows, rows))
        whitening = np.linalg.inv(np.linalg.cholesky(kernels.covariance(among)))
        explained = whitening @ (towards[:, :1] - towards[:, 1:] + among[:, 1:, :1] + kernels.noise)
        whitened = whitening @ (self._values[1:] - self._values[0])
        mean = self._values[0] + np.einsum("kn,knr->kr", whitened, explained)
        left = 2 * towards[:, 0] + kernels.noise[:, 0] - np.einsum("knr,knr->kr", explained, explained)
        return mean, np.sqrt(np.maximum(left, LEAST_NOISE) * self._variance[:, np.newaxis])
