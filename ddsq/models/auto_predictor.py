"""What the `auto` model learns, and how it predicts.

A statistic is the trend times a ratio. Four members predict the ratio: trees that follow the trend, the same
trees ignoring it, a smooth Gaussian process and a rough one. Each goes wrong in different places.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ddsq.models.beyond import Continuation
from ddsq.models.distribution import Wanted
from ddsq.models.features import Features
from ddsq.models.gaussian_process import GaussianProcess
from ddsq.models.load import Load
from ddsq.models.regression import chunks
from ddsq.models.trees import Trees
from ddsq.models.trend import Trend
from ddsq.spec.declarations import in_topic
from ddsq.spec.standard import DATALEN_BYTES

MEMBERS = ("trees", "trees ignoring the trend", "smooth process", "rough process")
LARGEST_LOG = 60
LEAST_SPREAD = 1e-5
#: Queues keep growing where trees level off, so beyond the range a latency leans this far to the continuation.
LATENCY_LEAN = 0.2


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
    continuation: Continuation | None
    weights: np.ndarray  #: (MEMBERS, statistics)

    def batches(self, frame: pd.DataFrame, wanted: Wanted) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        cells, cell = self.features.cells(frame)
        inputs = nearest = self.features.transform(cells)
        if self.continuation:
            # A longer message is more like the longest one measured than like an equal load from a crowd.
            name, longest = in_topic(self.topic, DATALEN_BYTES.name), self.continuation.ends[1, 0]
            if (cells[name] > longest).any():
                nearest = self.features.transform(cells.assign(**{name: cells[name].clip(upper=longest)}))
        load, cell_load = Load.of(frame, self.topic), Load.of(cells, self.topic)
        ratios = np.empty((len(cells), len(self.knee[wanted.columns])))
        spreads = np.empty(ratios.shape, np.float32)
        for rows in chunks(len(cells)):
            opinions = self.opinions(inputs[rows], nearest[rows], cell_load.take(rows))
            logs, spread = self.combined(opinions)
            if self.continuation:
                self._carry_on(self.continuation, inputs[rows], cell_load.take(rows), opinions, logs)
            ratios[rows], spreads[rows] = wanted.taken(self.ratios(logs)), spread[:, wanted.columns]
        for rows in chunks(len(frame)):
            sizes = np.exp(trend_at(self.trend, load.take(rows)))[:, None]
            yield np.multiply(ratios.take(cell[rows], 0), sizes, order="F"), spreads.take(cell[rows], 0)

    def opinions(self, inputs: np.ndarray, nearest: np.ndarray, load: Load) -> Opinions:
        """The trees are asked about `nearest`. A process with no weight is not asked."""
        leaves = self.trees.leaves(nearest)
        mean, squares, their_trend = np.hsplit(self.trees.mean(leaves), [len(self.knee), -1])
        # Half-way to the median: a few collapsed neighbours are a warning, but not the likely result.
        leads = np.sort(self.trees.values[:, 0].take(leaves.T))
        middle = leads[:, (len(leaves) - 1) // 2 : len(leaves) // 2 + 1].mean(axis=1, dtype=float)
        following = np.maximum(mean + (middle - mean[:, 0])[:, None] / 2 * (self.least == 0) * (mean > 0), 0)
        shift = np.exp(their_trend - trend_at(self.trend, load)[:, None])
        members = [following, np.log1p(np.expm1(following) * shift)]
        for process, weight in zip(self.processes, self.weights[2:], strict=True):
            members.append(process.predict(inputs) if weight.any() else following)
        rough = self.processes[-1]
        unexplained = rough.variance(inputs)[:, None] * rough.deviation**2
        return Opinions(np.array(members), np.abs(squares - mean**2), unexplained)

    def combined(self, opinions: Opinions) -> tuple[np.ndarray, np.ndarray]:
        """The members' weighted mean, and its spread in log units."""
        logs = np.einsum("ms,mcs->cs", self.weights, opinions.members)
        disagreement = np.einsum("ms,mcs->cs", self.weights, (opinions.members - logs) ** 2)
        of_trees = self.weights[:2].sum(axis=0)
        variance = (
            of_trees * opinions.among_trees + (1.1 - of_trees) ** 2 * opinions.unexplained + disagreement
        )
        return logs, np.sqrt(variance + LEAST_SPREAD**2)

    def ratios(self, logs: np.ndarray) -> np.ndarray:
        return np.maximum(np.expm1(np.minimum(logs, LARGEST_LOG)), self.least) * self.knee

    def _carry_on(
        self, continuation: Continuation, inputs: np.ndarray, load: Load, opinions: Opinions, logs: np.ndarray
    ) -> None:
        """Beyond the measured load no weight can be trusted, so `logs` become a median of opinions."""
        share = continuation.share(load)
        rows = np.flatnonzero(share)
        following, ignoring, smooth = opinions.members[:3, rows]
        if not self.weights[2].any():  # then it has not been asked yet
            smooth = self.processes[0].predict(inputs[rows])
        carried = continuation.predict(load.take(rows))
        vote = np.clip(carried, np.minimum(following, ignoring), np.maximum(following, ignoring))
        four = np.array([following, ignoring, carried, smooth])
        median = (four.sum(axis=0) - four.min(axis=0) - four.max(axis=0)) / 2
        # The first statistic sets the level of all. The smooth process is not trusted with a latency's shape.
        level, is_latency = median[:, :1], self.trend is not None and self.trend.kind == "latency"
        if is_latency:
            level = level + LATENCY_LEAN * (carried[:, :1] - level)
        vote += (level - vote[:, :1]) * (self.least == 0)
        if not is_latency:
            vote = (vote + median) / 2
        logs[rows] += share[rows, None] * (vote - logs[rows])


def trend_at(trend: Trend | None, load: Load) -> np.ndarray:
    """As a log; 0 where there is no trend."""
    return trend.predict(load) if trend else np.zeros(len(load.length))
