"""Choosing a kernel's settings: the likeliest, given the results and a broad prior.

scikit-learn's Gaussian process builds an (n, n) slope for each setting, and has neither the warps nor the
prior. `python -m benchmarks.sweeps` compares the two.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotri, dtrtri
from scipy.optimize import minimize

from ddsq.models.kernel import Kernel, Ramps, distances, matern, warped

EVALUATIONS = 40
LEAST_NOISE = 1e-6
#: The prior's standard deviations, in log units but for the last: each parameter's gain, each ramp's
#: departure from it, each parameter's own effect, the signal, the noise, all own effects, and the power.
PRIOR_WIDTHS = (1.3, 0.8, 1.0, 1.0, 1.5, 1.5, 0.5)
PRIOR_MIDDLES = (0, -2.5, -1, 0)  # of the last four, for outputs with a standard deviation of 1


def factored(covariance: np.ndarray) -> np.ndarray:
    """The lower Cholesky factor."""
    factor, failed = dpotrf(covariance.T, lower=True)
    if failed:  # rounding; a little more noise mends it
        return factored(covariance + 1e-8 * np.trace(covariance) * np.eye(len(covariance)))
    return np.asarray(factor)


def inverse_diagonal(factor: np.ndarray) -> np.ndarray:
    """Of the covariance. It is one over the variance of each result when the others are known."""
    whitening = dtrtri(factor, lower=True)[0]
    return np.einsum("ij,ij->j", whitening, whitening)


def likeliest_kernel(
    ramps: Ramps,
    parameters: Sequence[str],
    is_smooth: bool,
    inputs: np.ndarray,
    y: np.ndarray,
    shares: np.ndarray,
) -> Kernel:
    """`parameters` name the inputs. `y` is standardised, and `shares` scale each row's noise."""
    posterior = _Posterior(ramps, parameters, is_smooth, ramps.heights(inputs), y, shares)
    reach = posterior.widths / posterior.steps
    start = np.zeros(len(reach))
    start[-3] = 1  # a noisy start is a gentle one
    found = minimize(
        posterior.loss_and_slope,
        start,
        jac=True,
        method="L-BFGS-B",
        bounds=np.column_stack([-4 * reach, 3 * reach]),
        options={"maxfun": EVALUATIONS, "ftol": 1e-4},
    )
    return posterior.kernel(found.x)


class _Posterior:
    """Settings are counted in `steps` from the prior's middle, in the order of PRIOR_WIDTHS."""

    def __init__(
        self,
        ramps: Ramps,
        parameters: Sequence[str],
        is_smooth: bool,
        heights: np.ndarray,
        y: np.ndarray,
        shares: np.ndarray,
    ) -> None:
        self.ramps, self.is_smooth, self.heights, self.y, self.shares = ramps, is_smooth, heights, y, shares
        self.owner = np.unique(np.array(parameters), return_inverse=True)[1][ramps.column]
        self.count = int(self.owner.max()) + 1
        self.is_one_of_several = np.bincount(self.owner)[self.owner] > 1
        self.siblings = np.bincount(ramps.column)[ramps.column]
        self.sizes = (self.count, len(self.owner), self.count, 1, 1, 1, 1)
        self.widths = np.repeat(PRIOR_WIDTHS, self.sizes)
        self.steps = np.minimum(self.widths, 1) * np.repeat([1, 1, 1, 1, 1, 1, 0.5], self.sizes)
        self.middles = np.repeat([0, 0, 0, *PRIOR_MIDDLES], self.sizes)

    def kernel(self, settings: np.ndarray) -> Kernel:
        values = self.middles + settings * self.steps
        gain, departure, own, rest = np.split(values, np.cumsum(self.sizes[:3]))
        signal, noise, additive, power = rest.tolist()
        relevance = np.exp(gain[self.owner] + departure * self.is_one_of_several) / np.sqrt(self.count)
        return Kernel(
            self.ramps,
            self.is_smooth,
            gains=relevance * (3 if self.is_smooth else 0.75),
            additive=(relevance * np.exp(additive + own[self.owner])) ** 2 * self.siblings,
            signal=float(np.exp(2 * signal)),
            noise=float(np.exp(2 * noise)) + LEAST_NOISE,
            power=self._bounded(power),
        )

    def _bounded(self, power: float) -> float:
        """Not 0, and not so strong that one far output takes all the range."""
        most = 8 / max(float(np.abs(self.y).max()), 1)
        return float(np.clip(power or 1e-6, -most, most))

    def loss_and_slope(self, settings: np.ndarray) -> tuple[float, np.ndarray]:
        kernel, heights = self.kernel(settings), self.heights
        places = kernel.places(heights)
        distance = distances(places, places)
        local = kernel.signal * matern(self.is_smooth, distance)
        covariance = local + (heights * kernel.additive) @ heights.T + 1
        covariance.flat[:: len(heights) + 1] += kernel.noise * self.shares
        factor = factored(covariance)
        lower = dpotri(factor, lower=True)[0]
        inverse, log_determinant = lower + lower.T, 2 * np.log(np.diag(factor)).sum()
        inverse.flat[:: len(heights) + 1] /= 2
        y = warped(self.y, kernel.power)
        weights = inverse @ y
        misfit = inverse - np.outer(weights, weights)
        by_signal = misfit * local
        if self.is_smooth:
            pull = by_signal * (1 + distance) / (3 + distance * (3 + distance))
        else:
            pull = by_signal / np.maximum(distance, 1e-4)
        by_place = pull @ places - pull.sum(axis=1)[:, None] * places
        by_own = ((misfit @ heights) * heights).sum(axis=0) * kernel.additive
        by_ramp = (heights * by_place[:, self.ramps.column]).sum(axis=0) * kernel.gains + by_own
        slope = np.concatenate(
            [
                np.bincount(self.owner, by_ramp),
                by_ramp * self.is_one_of_several,
                np.bincount(self.owner, by_own),
                [by_signal.sum(), (kernel.noise - LEAST_NOISE) * np.diag(misfit) @ self.shares, by_own.sum()],
                [weights @ (self.y * (1 + kernel.power * y) - y) / kernel.power - self.y.sum()],
            ]
        )
        away = settings * self.steps / self.widths
        loss = (y @ weights + log_determinant + away @ away) / 2 - kernel.power * self.y.sum()
        # Per row, or the optimiser's first step leaps to the bounds.
        return loss / len(y), (slope + away / self.widths) * self.steps / len(y)
