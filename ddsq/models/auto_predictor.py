"""What the `auto` model learns, and how it predicts.

A statistic is the trend times a ratio. Four members predict the ratio: trees that follow the trend, the same
trees ignoring it, a smooth Gaussian process and a rough one. Each goes wrong in different places.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ddsq.models.features import Features
from ddsq.models.gaussian_process import GaussianProcess
from ddsq.models.load import Load
from ddsq.models.regression import chunks
from ddsq.models.trees import Trees
from ddsq.models.trend import Trend

MEMBERS = ("trees", "trees ignoring the trend", "smooth process", "rough process")
LARGEST_LOG = 60


class Opinions(NamedTuple):
    """What the members say of some cells, as log1p(ratio / knee)."""

    members: np.ndarray  #: (MEMBERS, cells, statistics)
    among_trees: np.ndarray  #: (cells, statistics): the variance of the results that the trees answered from
    unexplained: np.ndarray  #: (cells, statistics): the rough process's variance


@dataclass(frozen=True)
class AutoPredictor:
    """Ratios are held as log1p(ratio / knee), which is a log for all but the smallest, and keeps zero."""

    features: Features
    topic: str
    trend: Trend | None
    knee: np.ndarray  #: (statistics,)
    least: np.ndarray  #: (statistics,): the smallest ratio predicted, over the knee
    trees: Trees  #: gives the ratios, their squares plus noise, and the trend
    processes: list[GaussianProcess]
    weights: np.ndarray  #: of the MEMBERS

    def batches(self, frame: pd.DataFrame) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        cells, cell = self.features.cells(frame)
        inputs, trend = self.features.transform(cells), trend_at(self.trend, cells, self.topic)
        ratios, spreads = np.empty((2, len(cells), len(self.knee)))
        for rows in chunks(len(cells)):
            ratios[rows], spreads[rows] = self.combined(self.opinions(inputs[rows], trend[rows]))
        sizes = np.exp(trend_at(self.trend, frame, self.topic))[:, None]
        for rows in chunks(len(frame)):
            yield ratios.take(cell[rows], 0) * sizes[rows], spreads.take(cell[rows], 0)

    def opinions(self, inputs: np.ndarray, trend: np.ndarray) -> Opinions:
        leaves = self.trees.leaves(inputs)
        mean, squares, their_trend = np.hsplit(self.trees.mean(leaves), [len(self.knee), -1])
        # Half-way to the median: a few collapsed neighbours are a warning, but not the likely result.
        leads = np.sort(self.trees.values[:, 0].take(leaves.T))
        middle = leads[:, (len(leaves) - 1) // 2 : len(leaves) // 2 + 1].mean(axis=1, dtype=float)
        following = np.maximum(mean + (middle - mean[:, 0])[:, None] / 2 * (self.least == 0) * (mean > 0), 0)
        ignoring = np.log1p(np.expm1(following) * np.exp(their_trend - trend[:, None]))
        rough = self.processes[-1]
        return Opinions(
            np.array([following, ignoring, *(process.predict(inputs) for process in self.processes)]),
            np.abs(squares - mean**2),
            rough.variance(inputs)[:, None] * rough.deviation**2,
        )

    def combined(self, opinions: Opinions) -> tuple[np.ndarray, np.ndarray]:
        """The ratios, and their spreads in log units."""
        members = opinions.members
        vote = np.tensordot(self.weights, members, 1)
        disagreement = np.tensordot(self.weights, (members - vote) ** 2, 1)
        ratios = np.maximum(np.expm1(np.minimum(vote, LARGEST_LOG)), self.least) * self.knee
        variance = opinions.among_trees * self.weights[:2].sum() + 0.4 * opinions.unexplained + disagreement
        return ratios, np.sqrt(variance + 1e-10)


def trend_at(trend: Trend | None, frame: pd.DataFrame, topic: str) -> np.ndarray:
    """As a log; 0 where there is no trend."""
    if trend is None:
        return np.zeros(len(frame))
    load = Load.of(frame, topic)
    return np.concatenate([trend.predict(load.take(rows)) for rows in chunks(len(frame))])
