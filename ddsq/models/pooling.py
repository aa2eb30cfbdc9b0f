"""The examples of one fit as plain arrays, pooled into cells. They are worked out once for all its folds."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ddsq.models.features import Features
from ddsq.models.load import Load
from ddsq.models.regression import Examples
from ddsq.models.scale import topic_of


class Pooled(NamedTuple):
    """n results, in c cells."""

    amounts: np.ndarray  #: (n, statistics)
    weights: np.ndarray
    load: Load
    cell: np.ndarray  #: (n,): the cell of each
    inputs: np.ndarray  #: (c, features)
    cell_load: Load

    @classmethod
    def of(cls, examples: Examples, features: Features) -> "Pooled":
        topic, (cells, cell) = topic_of(examples.metric), features.cells(examples.frame)
        load, cell_load = Load.of(examples.frame, topic), Load.of(cells, topic)
        return cls(examples.amounts, examples.weights, load, cell, features.transform(cells), cell_load)

    def take(self, rows: np.ndarray) -> "Pooled":
        kept, cell = np.unique(self.cell[rows], return_inverse=True)
        load, cell_load = self.load.take(rows), self.cell_load.take(kept)
        return Pooled(self.amounts[rows], self.weights[rows], load, cell, self.inputs[kept], cell_load)

    def medians(self, values: np.ndarray) -> np.ndarray:
        """From (n, columns) to (c, columns)."""
        if len(self.cell) == len(self.inputs):
            return values[np.argsort(self.cell)]
        return pd.DataFrame(values).groupby(self.cell).median().to_numpy()
