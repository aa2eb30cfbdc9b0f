"""Finds configurations that rose together although no region holds them.

The evidence is a likelihood ratio: some of the changes are noise plus one common rise, against all being noise.
Noise is as likely to fall as to rise, so the evidence counts only if turning changes round at random hardly
ever gives as much. That holds however heavy the noise's tails are.
"""

import numpy as np

from ddsq.advice.changes.estimates import robust_spread

SIGN_FLIPS = 2000
#: How seldom chance may give as much evidence. Five that rose, with none that fell, are just enough.
FALSE_ALARMS = 0.035
#: The share of configurations that the test is most sensitive to. It decides the power, not the false alarms.
RISEN_SHARE = 0.2
#: At most this many common rises are tried, and this many changes stand for the noise.
RISES_TRIED, NOISE_POINTS = 30, 100


def scattered_rise(changes: np.ndarray, limit: float) -> np.ndarray:
    """A mask of those that rose by over twice `limit`, if that is beyond chance; else of none."""
    residuals, none = changes - np.median(changes), np.full(len(changes), False)
    least = 2 * limit + max(0.0, -float(np.median(changes)))
    is_far = np.abs(residuals) > least
    bandwidth = max(limit, robust_spread(changes)) / 2 or float(np.abs(residuals).mean())
    if not (residuals > least).any():
        return none
    sizes, rose = np.abs(residuals[is_far]), residuals[is_far] > 0
    noise, rises = _thinned(np.abs(residuals), NOISE_POINTS), _thinned(sizes, RISES_TRIED)

    def evidence(values: np.ndarray) -> np.ndarray:
        """The log likelihood ratio: a row for each common rise, and a column for each value."""
        shifted = np.array([_density(values - rise, noise, bandwidth) for rise in rises])
        return np.log1p(RISEN_SHARE * (shifted / _density(values, noise, bandwidth) - 1))

    if_fell = evidence(-sizes)
    gains, floor = evidence(sizes) - if_fell, if_fell.sum(axis=1)
    observed = (floor + gains @ rose).max()
    rng, as_strong = np.random.default_rng(0), 0
    for _ in range(SIGN_FLIPS):
        as_strong += (floor + gains @ (rng.random(len(sizes)) < 0.5)).max() >= observed - 1e-9
        if as_strong > FALSE_ALARMS * SIGN_FLIPS:
            return none
    return np.asarray(residuals > max(least, rises[(floor + gains @ rose).argmax()] / 2))


def _thinned(values: np.ndarray, count: int) -> np.ndarray:
    return values if len(values) <= count else np.quantile(values, np.linspace(0, 1, count))


def _density(values: np.ndarray, sizes: np.ndarray, bandwidth: float) -> np.ndarray:
    """Up to a factor, of noise that takes these `sizes` in both directions. The kernel is Cauchy's."""
    distances = (values[:, np.newaxis] - np.concatenate([sizes, -sizes])) / bandwidth
    return np.asarray((1 / (1 + distances**2)).sum(axis=1))
