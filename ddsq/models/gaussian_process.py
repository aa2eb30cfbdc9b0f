"""A Gaussian process: smooth where trees are stepped, and it carries a slope past the last measurement."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ddsq.models.kernel import Kernel, Ramps, similarities, unwarped, warped

MOST_POINTS = 600
MOST_POINTS_FOR_SETTINGS = 200
MOST_POINTS_FOR_VARIANCE = 120
OUTLIER_DEVIATIONS = 2.5
OVERSHOOT = 1.5  # in standard deviations: how far a prediction may lie beyond all the results


@dataclass(frozen=True)
class GaussianProcess:
    """The same kernel serves every output. It is chosen to suit the first."""

    kernel: Kernel
    mean: np.ndarray  #: (outputs,): with `deviation`, it standardises the outputs
    deviation: np.ndarray
    ends: np.ndarray  #: (2, outputs): the least and the greatest of them, standardised
    heights: np.ndarray  #: of the training points on the kernel's ramps
    weights: np.ndarray  #: (points, outputs)
    whitening: np.ndarray  #: the inverse of the Cholesky factor of the first points' covariance

    @classmethod
    def fit(
        cls,
        inputs: np.ndarray,
        parameters: Sequence[str],
        y: np.ndarray,
        counts: np.ndarray,
        kernel: Kernel | bool,
    ) -> "GaussianProcess":
        """`counts` are the results behind each row. `kernel` is one to use, or whether to choose a smooth one."""
        from scipy.linalg import cho_solve, solve_triangular

        from ddsq.models.likelihood import (  # with SciPy, which predicting lacks
            factored,
            inverse_diagonal,
            likeliest_kernel,
        )

        chosen = np.random.default_rng(0).permutation(len(y))[:MOST_POINTS]
        mean, deviation = y.mean(axis=0), y.std(axis=0) + 1e-12
        standard = (y[chosen] - mean) / deviation
        # Repeats share part of their error, so it falls more slowly than their count rises.
        shares = np.maximum(counts[chosen] ** -0.5, 1 / counts[chosen])
        if isinstance(kernel, bool):
            few = slice(MOST_POINTS_FOR_SETTINGS)
            kernel = likeliest_kernel(
                Ramps.of(inputs), parameters, kernel, inputs[chosen[few]], standard[few, 0], shares[few]
            )
        ends = np.clip([standard.min(axis=0), standard.max(axis=0)], *np.array([-12, 12]) / abs(kernel.power))
        heights = kernel.ramps.heights(inputs[chosen])
        outputs = warped(np.clip(standard, *ends), kernel.power)
        covariance, noise = kernel.covariance(heights, heights), kernel.noise * shares
        # A result that the others cannot explain is taken to be noisier, much as a Student-t likelihood would.
        factor = factored(covariance + np.diag(noise))
        variance = 1 / inverse_diagonal(factor)
        left_out = cho_solve((factor, True), outputs[:, 0]) * variance
        factor = factored(
            covariance + np.diag(noise + np.maximum((left_out / OUTLIER_DEVIATIONS) ** 2 - variance, 0))
        )
        first = factor[:MOST_POINTS_FOR_VARIANCE, :MOST_POINTS_FOR_VARIANCE]
        whitening = solve_triangular(first, np.eye(len(first)), lower=True)
        return cls(kernel, mean, deviation, ends, heights, cho_solve((factor, True), outputs), whitening)

    def predict(self, inputs: np.ndarray) -> np.ndarray:
        """(n, outputs)."""
        kernel, heights = self.kernel, self.kernel.ramps.heights(inputs)
        places, points = kernel.places(heights), kernel.places(self.heights)
        outputs = (heights * kernel.additive) @ (self.heights.T @ self.weights) + self.weights.sum(axis=0)
        weights = np.ascontiguousarray(kernel.signal * self.weights)
        for rows, similarity in similarities(kernel.is_smooth, places, points):
            outputs[rows] += similarity @ weights
        standard = unwarped(outputs, kernel.power, *self.ends)
        return self.mean + self.deviation * np.clip(
            standard, self.ends[0] - OVERSHOOT, self.ends[1] + OVERSHOOT
        )

    def variance(self, inputs: np.ndarray) -> np.ndarray:
        """Of a new result, roughly, as a share of the variance of all the results. (n,)."""
        kernel, heights = self.kernel, self.kernel.ramps.heights(inputs)
        variance = kernel.signal + heights**2 @ kernel.additive + 1
        first, whitening = self.heights[: len(self.whitening)], self.whitening.T
        local, own, shared = (
            kernel.signal * whitening,
            (first * kernel.additive).T @ whitening,
            whitening.sum(axis=0),
        )
        for rows, similarity in similarities(kernel.is_smooth, kernel.places(heights), kernel.places(first)):
            known = similarity @ local
            known += heights[rows] @ own
            known += shared
            variance[rows] -= np.einsum("ij,ij->i", known, known)
        return np.maximum(variance, 0) + kernel.noise
