"""A Gaussian process: smooth where trees are stepped, and it carries a slope past the last measurement."""

from dataclasses import dataclass

import numpy as np

from ddsq.models.features import DATAGRAM_BYTES, load_features

MOST_POINTS = 200
#: The prior's middle: the inverse length scale of each of `_inputs`, the signal and the noise.
START = np.log([1 / 3, 0.6, 0.6, 0.1, 1, 0.4, 0.2, 0.3, 0.4, 0.12])
START_WIDTH = 0.7
SLOPE_PRIOR = np.array([0.03, 0.06, 0.06, 0, 0.1, 0.04, 0.02, 0])
LEVEL_PRIOR = 0.5


def _inputs(x: np.ndarray) -> np.ndarray:
    return np.column_stack([load_features(x)[:, [0, 1, 2, 5, 6, 8, 9]], x[:, 0] / DATAGRAM_BYTES])


@dataclass(frozen=True)
class Process:
    """A Matern 3/2 kernel plus a linear one, with the same settings for every output."""

    settings: np.ndarray  #: as START
    centre: np.ndarray
    points: np.ndarray  #: the training inputs, less `centre`
    weights: np.ndarray  #: (points, outputs)
    whitening: np.ndarray  #: the inverse of the covariance's Cholesky factor

    @classmethod
    def fit(cls, x: np.ndarray, y: np.ndarray, counts: np.ndarray, settings: np.ndarray | None) -> "Process":
        """`counts` are the results behind each row. Settings, unless given, suit the first output."""
        chosen = np.random.default_rng(0).permutation(len(x))[:MOST_POINTS]
        inputs, y, counts = _inputs(x[chosen]), y[chosen], counts[chosen]
        centre = inputs.sum(axis=0) / max(len(inputs), 1)
        points = inputs - centre
        if settings is None:
            settings = _likeliest(points, y[:, 0], counts) if len(x) else START
        covariance = _kernel(settings, points, points) + np.diag(_noise(settings, counts))
        whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        return cls(settings, centre, points, whitening.T @ (whitening @ y), whitening)

    def predict(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The means (n, outputs) and the variance (n,) of the first."""
        inputs = _inputs(x) - self.centre
        covariance = _kernel(self.settings, inputs, self.points)
        prior = np.exp(2 * self.settings[-2]) + inputs**2 @ SLOPE_PRIOR**2 + LEVEL_PRIOR**2
        known = covariance @ self.whitening.T
        return covariance @ self.weights, np.maximum(prior - np.einsum("ij,ij->i", known, known), 0)


def _distance(settings: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    a, b = a * np.exp(settings[:-2]), b * np.exp(settings[:-2])
    return np.sqrt(np.abs((a**2).sum(axis=1)[:, None] + (b**2).sum(axis=1) - 2 * a @ b.T))


def _kernel(settings: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    distance = _distance(settings, a, b)
    return (1 + distance) * np.exp(2 * settings[-2] - distance) + (a * SLOPE_PRIOR**2) @ b.T + LEVEL_PRIOR**2


def _noise(settings: np.ndarray, counts: np.ndarray) -> np.ndarray:
    return (np.exp(2 * settings[-1]) + 1e-4) / np.sqrt(counts)  # repeats share part of their error


def _likeliest(points: np.ndarray, y: np.ndarray, counts: np.ndarray) -> np.ndarray:
    from scipy.optimize import minimize

    gaps = ((points[:, None] - points) ** 2).reshape(-1, points.shape[1])

    def loss_and_slope(settings: np.ndarray) -> tuple[float, np.ndarray]:
        covariance = _kernel(settings, points, points) + np.diag(_noise(settings, counts))
        inverse = np.linalg.inv(covariance)
        weights, distance = inverse @ y, _distance(settings, points, points)
        misfit = inverse - np.outer(weights, weights)
        decay = misfit * np.exp(2 * settings[-2] - distance)
        slope = [
            *(-0.5 * (decay.ravel() @ gaps) * np.exp(2 * settings[:-2])),
            (decay * (1 + distance)).sum(),
            np.diag(misfit) @ (np.exp(2 * settings[-1]) / np.sqrt(counts)),
        ]
        away = (settings - START) / START_WIDTH
        loss = y @ weights + np.linalg.slogdet(covariance)[1] + away @ away
        return loss / 2, slope + away / START_WIDTH

    bounds = np.column_stack([START - 4, START + 4])
    return minimize(loss_and_slope, START, jac=True, bounds=bounds, options={"maxiter": 12}).x
