"""The chance that a test works at all, and of any other yes or no about a test."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ddsq.models.encoding import Encoding
from ddsq.models.features import Features
from ddsq.models.trees import Trees, extra_trees
from ddsq.spec.declarations import Declarations
from ddsq.spec.frames import completed

TREES = 30


@dataclass(frozen=True)
class Classifier:
    """The share of similar tests with each outcome. One that no test had has no chance."""

    features: Features | None  #: None, as are the trees, if no outcome depends on the configuration
    overall: np.ndarray  #: (outcomes,): the share of all tests
    trees: Trees | None
    outputs: list[int]  #: for each outcome, the trees' output; those that always went together share one

    def chances(self, frame: pd.DataFrame) -> list[np.ndarray]:
        """For each outcome, (configurations,)."""
        if self.features is None or self.trees is None:
            return [np.broadcast_to(share, len(frame)) for share in self.overall]
        cells, cell = self.features.cells(frame)
        shares = [each[cell] for each in self.trees.predict(self.features.transform(cells)).clip(0, 1).T]
        return [shares[output] for output in self.outputs]

    def chance(self, frame: pd.DataFrame) -> np.ndarray:
        """Of the first outcome."""
        return np.array(self.chances(frame)[0])


def fit_classifier(declarations: Declarations, frame: pd.DataFrame, outcomes: np.ndarray) -> Classifier:
    """`outcomes` are true or false: one for each row of `frame`, which has at least one, or several."""
    outcomes = np.asarray(outcomes, float).reshape(len(frame), -1)
    constant = Classifier(None, outcomes.mean(axis=0), None, [])
    if not np.ptp(outcomes, axis=0).any():
        return constant
    frame = completed(declarations, frame)
    features = Features.of(Encoding.of(declarations, frame), frame)
    if not features.parameters:
        return constant
    distinct, outputs = np.unique(outcomes, axis=1, return_inverse=True)
    cells, cell = features.cells(frame)
    shares = pd.DataFrame(distinct).groupby(cell).mean().to_numpy()
    trees = Trees.of(extra_trees(TREES, features.transform(cells), shares))
    return Classifier(features, constant.overall, trees, outputs.ravel().tolist())


def has_failed(rows: pd.DataFrame) -> np.ndarray:
    return rows["failed"].to_numpy(bool) if "failed" in rows else np.zeros(len(rows), bool)
