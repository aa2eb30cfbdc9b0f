"""What an estimator learnt. Predicting with it needs numpy and pandas, but not scikit-learn."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from ddsq.models.distribution import AS_THEY_ARE, Wanted
from ddsq.spec.declarations import Declarations
from ddsq.spec.metrics import Metric

CHUNK_ROWS = 4096  # keeps the working arrays in the processor's cache


class Predictor(Protocol):
    """A dataclass of arrays, which `archive` can write."""

    def batches(self, frame: pd.DataFrame, wanted: Wanted) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each of `chunks`: the amounts, and the spread of each in log units. Both (n, wanted)."""


class Examples(NamedTuple):
    """What an estimator learns from."""

    declarations: Declarations
    metric: Metric
    frame: pd.DataFrame  #: a column for each parameter
    amounts: np.ndarray  #: (n, statistics), with no gap and nothing negative
    weights: np.ndarray  #: (n,): 1 for an ordinary result


@dataclass(frozen=True)
class Constant:
    """The predictor of a metric that never varied."""

    amounts: np.ndarray  #: (statistics,)
    spread: float

    def batches(self, frame: pd.DataFrame, wanted: Wanted) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows in chunks(len(frame)):
            amounts = np.tile(wanted.taken(self.amounts[None]), (len(frame.index[rows]), 1))
            yield amounts, np.full(amounts.shape, self.spread, np.float32)


@dataclass(frozen=True)
class Learnt:
    predictor: Predictor
    held_out: np.ndarray  #: for each example, the amounts predicted without its configuration
    spread: np.ndarray  #: of those
    settings: dict  #: what was chosen, as plain JSON


def chunks(count: int, size: int = CHUNK_ROWS) -> list[slice]:
    return [slice(start, start + size) for start in range(0, max(count, 1), size)]


def predicted(predictor: Predictor, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """All the batches together."""
    amounts, spreads = zip(*predictor.batches(frame, AS_THEY_ARE), strict=True)
    return np.vstack(amounts), np.vstack(spreads)
