"""Which parameters make no difference to a metric."""

from dataclasses import replace

import numpy as np
from scipy.linalg import cho_solve

from ddsq.models.distribution import representatives
from ddsq.models.features import Features
from ddsq.models.gaussian_process import GaussianProcess
from ddsq.models.kernel import Kernel, warped
from ddsq.models.likelihood import factored, inverse_diagonal
from ddsq.models.pooling import Pooled
from ddsq.models.residuals import Residuals

#: An idle parameter can go without raising any statistic's leave-one-out error by more than this share.
TOLERANCE = 0.02
OVERFIT = 3  # over the number of rows: the further share that a kernel gains from any parameter by chance
#: A value that fewer tests had cannot be shown to be idle.
FEWEST_TESTS = 5
MOST_POINTS = 300


def idle_parameters(features: Features, pooled: Pooled, residuals: Residuals) -> list[str]:
    """Those that a Gaussian process predicts as well without. The load that a trend follows is never idle."""
    names, inputs = np.array(features.parameters), pooled.inputs
    chosen = np.random.default_rng(0).permutation(len(inputs))[:MOST_POINTS]
    inputs, y = inputs[chosen], representatives(residuals.logs)[chosen]
    rare = names[(inputs != np.median(inputs, axis=0)).sum(axis=0) < FEWEST_TESTS]
    suspects = sorted(set(features.encoding.parameters) - set(rare) - features.load_parameters)
    if not suspects:
        return []
    process = GaussianProcess.fit(inputs, names.tolist(), y, residuals.counts[chosen], False)
    kernel, owners = process.kernel, names[process.kernel.ramps.column]
    heights = kernel.ramps.heights(inputs)
    outputs = warped(np.clip((y - process.mean) / process.deviation, *process.ends), kernel.power)
    allowed = _errors(kernel, heights, outputs) * (1 + TOLERANCE + OVERFIT / len(y))
    idle: list[str] = []
    for name in sorted(suspects, key=lambda name: kernel.gains[owners == name].sum()):
        kept = ~np.isin(owners, [*idle, name])
        reduced = replace(kernel, gains=kernel.gains * kept, additive=kernel.additive * kept)
        if kept.any() and (_errors(reduced, heights, outputs) <= allowed).all():
            idle.append(name)
    return sorted(idle)


def _errors(kernel: Kernel, heights: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    factor = factored(kernel.covariance(heights, heights) + kernel.noise * np.eye(len(heights)))
    return np.abs(cho_solve((factor, True), outputs) / inverse_diagonal(factor)[:, None]).mean(axis=0)
