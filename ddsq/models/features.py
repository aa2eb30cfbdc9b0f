"""The inputs of trees and Gaussian processes: the encoded parameters, and what follows from the load.

Message sizes and counts that differ by a few percent share a cell. That pools near-repeats, and a search
over a million configurations touches far fewer cells.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ddsq.models.encoding import Encoding, Flag, is_constant, numbers
from ddsq.models.load import DATAGRAM_BYTES, LOAD_PARAMETERS, SIZES, Load, has_load, load_column
from ddsq.spec.declarations import in_topic, topics_of
from ddsq.spec.frames import completed

CELLS_PER_DOUBLING = 8
#: Puts the edge of a cell at the datagram limit, and a count of 1 in the middle of its cell.
_ORIGINS = (np.log2(DATAGRAM_BYTES) * CELLS_PER_DOUBLING % 1, 0.5, 0.5)


@dataclass(frozen=True)
class Features:
    encoding: Encoding
    topics: list[str]  #: those whose load is declared
    derived: np.ndarray  #: which columns of `_derived` are used: those that vary, and say something new
    least: np.ndarray  #: of each of them in training
    span: np.ndarray

    @classmethod
    def of(cls, encoding: Encoding, frame: pd.DataFrame) -> "Features":
        topics = [topic for topic in topics_of(frame.columns) or [""] if has_load(frame, topic)]
        cells = _middles(encoding, frame, topics)
        known, derived = list(encoding.transform(cells).T), _derived(cells, topics)
        used = []
        for index, column in enumerate(derived.T):
            if np.ptp(column) > 1e-9 and not any(_are_alike(column, other) for other in known):
                used.append(index)
                known.append(column)
        derived = derived[:, used]
        return cls(encoding, topics, np.array(used, np.intp), derived.min(axis=0), np.ptp(derived, axis=0))

    @property
    def parameters(self) -> list[str]:
        """The parameter behind each column; for a derived one, a name of its own."""
        return [*self.encoding.parameters, *(f"derived {index}" for index in self.derived)]

    @property
    def load_parameters(self) -> set[str]:
        """Those that derived columns and the trend may follow from."""
        return {
            name
            for topic in self.topics
            for each in LOAD_PARAMETERS
            for name in (each.name, in_topic(topic, each.name))
        }

    def without(self, idle: Collection[str]) -> "Features":
        columns = [column for column in self.encoding.columns if column.name not in idle]
        return replace(self, encoding=replace(self.encoding, columns=columns))

    def cells(self, frame: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
        """The middle of each cell that occurs, and which of them each row is in."""
        declarations = self.encoding.declarations
        used = {*self.encoding.parameters, *self.load_parameters}
        names = [name for name in declarations.names if name in used]
        if not set(names) <= set(frame.columns):
            frame = completed(declarations, frame)
        middles = _middles(self.encoding, frame[names], self.topics)
        differing = [name for name, column in middles.items() if not is_constant(column)]
        if not differing:
            return middles[:1], np.zeros(len(frame), np.intp)
        cell, distinct = pd.factorize(pd.util.hash_pandas_object(middles[differing], index=False).to_numpy())
        example = np.empty(len(distinct), np.intp)
        example[cell] = np.arange(len(cell))
        return middles.iloc[example], cell

    def transform(self, cells: pd.DataFrame) -> np.ndarray:
        """(cells, columns), each from about 0 to 1 in training."""
        derived = (_derived(cells, self.topics)[:, self.derived] - self.least) / self.span
        return np.hstack([self.encoding.transform(cells), derived])


def _middles(encoding: Encoding, frame: pd.DataFrame, topics: list[str]) -> pd.DataFrame:
    moved, exact = {}, {column.name for column in encoding.columns if isinstance(column, Flag)}
    for topic in topics:
        for parameter, origin in zip(SIZES, _ORIGINS, strict=True):
            name = in_topic(topic, parameter.name)
            if name in frame and name not in exact and pd.api.types.is_numeric_dtype(frame[name]):
                given, values = numbers(frame[name]), load_column(frame, topic, parameter)
                steps = np.ceil(np.log2(values) * CELLS_PER_DOUBLING - origin - 1e-9)
                middle = np.exp2((steps + origin - 0.5) / CELLS_PER_DOUBLING)
                moved[name] = np.where(given >= 1, middle, given)
    return frame.assign(**moved)


def _derived(frame: pd.DataFrame, topics: list[str]) -> np.ndarray:
    columns, utilisation = [], np.zeros(len(frame))
    for topic in topics:
        load = Load.of(frame, topic)
        burst = load.length * load.publishers * load.copies
        utilisation += load.utilisation
        columns += [
            load.length > DATAGRAM_BYTES,
            np.log(load.copies),
            np.log(load.publishers * load.subscribers),
            np.log(burst),
            np.log1p(burst * load.rate_hz / 1e5),
            np.log1p(100 * load.packets_lost),
        ]
    return np.column_stack([*columns, np.log1p(10 * utilisation)])


def _are_alike(column: np.ndarray, other: np.ndarray) -> bool:
    return bool(np.ptp(other) > 0 and abs(np.corrcoef(column, other)[0, 1]) > 0.9999)
