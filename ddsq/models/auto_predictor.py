"""What the `auto` model learns, and how it predicts.

A statistic is the trend times a ratio. Three members vote on the ratio, and the median wins: trees that
follow the trend, the same trees ignoring it, and a Gaussian process. Each goes wrong in different places.
Far from any result no member deserves to win outright, so a latency leans towards their mean.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ddsq.models.cells import cells_of
from ddsq.models.features import load_features
from ddsq.models.model import chunks
from ddsq.models.process import Process
from ddsq.models.trees import Trees
from ddsq.models.trend import Trend, regimes

LEAST_SPREAD = 0.02
FAR_VARIANCE = 0.3  # where the process is this unsure, a latency lies half-way to the members' mean


@dataclass(frozen=True)
class Scale:
    """The size that a metric is expected to have, before the ratio."""

    powers: np.ndarray  #: (3,): of length, publishers and subscribers, known from the metric's definition
    trend: Trend | None

    def known(self, x: np.ndarray) -> np.ndarray:
        used = self.powers != 0
        return np.prod(x[:, :3][:, used] ** self.powers[used], axis=1)

    def learnt(self, x: np.ndarray) -> np.ndarray:
        """As a log."""
        return self.trend.predict(x) if self.trend else np.zeros(len(x))


@dataclass(frozen=True)
class AutoPredictor:
    """Ratios are held as log1p(ratio / knee), which is a log for all but the smallest, and keeps zero."""

    scale: Scale
    knee: np.ndarray  #: (statistics,)
    least: np.ndarray  #: (statistics,): the smallest ratio predicted, over the knee
    by_durability: bool
    longest: float  #: the greatest data length of a training cell
    trees: Trees  #: gives the ratios, their squares plus noise, and the trend
    typical: np.ndarray  #: (statistics,): the ratios that the processes start from
    processes: list[Process]  #: by regime

    def batches(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        cells, cell = cells_of(x, self.by_durability)
        ratios, spreads = np.empty((2, len(cells), len(self.knee)), np.float32)
        for rows in chunks(len(cells)):
            ratios[rows], spreads[rows] = self._vote(cells[rows])
        for rows in chunks(len(x)):
            size = self.scale.known(x[rows]) * np.exp(self.scale.learnt(x[rows]))
            yield ratios.take(cell[rows], 0) * size[:, None], spreads.take(cell[rows], 0)

    def _vote(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        following, among_trees, their_trend = self._ask_trees(cells)
        shift = np.exp(their_trend - self.scale.learnt(cells)[:, None])
        ignoring = np.log1p(np.expm1(following) * shift)
        smooth, variance = np.empty_like(following), np.empty(len(cells))
        for regime, process in enumerate(self.processes):
            rows = regimes(cells) == regime
            smooth[rows], variance[rows] = process.predict(cells[rows])
        smooth += self.typical
        low, high = np.minimum(following, ignoring), np.maximum(following, ignoring)
        vote = np.clip(smooth, low, high)
        if self.scale.trend and not self.scale.trend.is_rate:
            vote += ((low + high + smooth) / 3 - vote) * (variance / (variance + FAR_VARIANCE))[:, None]
        ratios = np.maximum(np.expm1(vote), self.least) * self.knee
        disagreement = np.maximum(high, smooth) - np.minimum(low, smooth)
        return ratios, np.sqrt(
            among_trees + 0.4 * variance[:, None] + 0.1 * disagreement**2 + LEAST_SPREAD**2
        )

    def _ask_trees(self, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Their ratios, the variance of those, and the trend at the cells that they answered from."""
        # A longer message is more like the longest one measured than like an equal load from a crowd.
        nearest = np.column_stack([np.minimum(cells[:, 0], self.longest), cells[:, 1:]])
        leaves = self.trees.leaves(load_features(nearest))
        mean, squares, trend = np.hsplit(self.trees.mean(leaves), [len(self.knee), -1])
        # Half-way to the median: a few collapsed neighbours are a warning, but not the likely result.
        leads = np.sort(self.trees.values[:, 0].take(leaves.T))
        middle = leads[:, (len(leaves) - 1) // 2 : len(leaves) // 2 + 1].mean(axis=1, dtype=float)
        lean = (middle - mean[:, 0])[:, None] / 2 * (self.least == 0) * (mean > 0)
        return np.maximum(mean + lean, 0), np.abs(squares - mean**2), trend
