"""Configurations as numbers, for whatever a dataset declares."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ddsq.spec.declarations import Declarations
from ddsq.spec.frames import completed, values_of
from ddsq.spec.parameters import Parameter, Value

#: On a log scale, 0 lies this factor below the least other value; or above the greatest, as "unlimited".
ZERO_FACTOR = 3


def numbers(column: pd.Series) -> np.ndarray:
    return column.to_numpy(float, na_value=np.nan)


def equals(column: pd.Series, value: Value) -> np.ndarray:
    """As a boolean array. None finds the nulls."""
    return (column.isna() if value is None else column == value).to_numpy(bool, na_value=False)


def is_constant(column: pd.Series) -> bool:
    """On a long column, far quicker than counting its values."""
    if column.empty:
        return True
    first = column.iloc[0]
    return bool(equals(column, None if pd.isna(first) else first).all())


@dataclass(frozen=True)
class Flag:
    """1 where a parameter has one value: a category, the vendor's default, or a 0 that means "unlimited"."""

    name: str
    value: Value

    def encode(self, column: pd.Series) -> np.ndarray:
        return equals(column, self.value)


@dataclass(frozen=True)
class NumberLine:
    """Places a number on its parameter's scale, where `least` is 0 and `greatest` is 1."""

    name: str
    least: float
    greatest: float
    is_log: bool
    zero: float  #: the number that stands in for 0
    unset: float  #: and for the vendor's default

    @classmethod
    def of(cls, parameter: Parameter, values: np.ndarray) -> "NumberLine":
        """`values` are distinct and ascend."""
        is_log = parameter.scale == "log" and values[0] >= 0
        others, zero = values[values != 0], 0.0
        if len(others) and parameter.zero_means:
            zero = others[-1] * ZERO_FACTOR if is_log else others[-1] + abs(others[-1]) / 2
        elif len(others) and is_log:
            zero = others[0] / ZERO_FACTOR
        placed = np.sort(np.where(values == 0, zero, values))
        least, middle, greatest = placed[[0, len(placed) // 2, -1]].tolist()
        return cls(parameter.name, least, greatest, bool(is_log), float(zero), middle)

    def encode(self, column: pd.Series) -> np.ndarray:
        return self.place(numbers(column))

    def place(self, values: np.ndarray) -> np.ndarray:
        values = np.where(np.isnan(values), self.unset, values)
        if self.is_log:
            values = np.where(values <= 0, self.zero, values)
            return np.log(values / self.least) / np.log(self.greatest / self.least)
        return (np.where(values == 0, self.zero, values) - self.least) / (self.greatest - self.least)


@dataclass(frozen=True)
class Encoding:
    """A column for each number that varies, and flags for the rest. A constant parameter has no column."""

    declarations: Declarations
    columns: list[Flag | NumberLine]

    @classmethod
    def of(cls, declarations: Declarations, frame: pd.DataFrame) -> "Encoding":
        """Every column runs from 0 to 1 over the configurations in `frame`."""
        frame = completed(declarations, frame)
        return cls(
            declarations,
            [column for each in declarations.parameters for column in _columns(each, frame[each.name])],
        )

    @property
    def parameters(self) -> list[str]:
        """The parameter behind each column."""
        return [column.name for column in self.columns]

    @property
    def is_flag(self) -> np.ndarray:
        return np.array([isinstance(column, Flag) for column in self.columns], bool)

    def transform(self, frame: pd.DataFrame) -> np.ndarray:
        """(configurations, columns). Parameters that `frame` lacks have their defaults."""
        if not set(self.parameters) <= set(frame.columns):
            frame = completed(self.declarations, frame)
        encoded = np.empty((len(frame), len(self.columns)), order="F")
        for index, column in enumerate(self.columns):
            encoded[:, index] = column.encode(frame[column.name])
        return encoded

    def untransformed(self, frame: pd.DataFrame) -> np.ndarray:
        """Like `transform`, but numbers stay as they are: the inputs of the paper's models."""
        plain = self.transform(frame)
        for index, column in enumerate(self.columns):
            if isinstance(column, NumberLine):
                plain[:, index] = np.nan_to_num(numbers(frame[column.name]), nan=column.unset)
        return plain


def _columns(parameter: Parameter, column: pd.Series) -> list[Flag | NumberLine]:
    if len(distinct := column.unique()) < 2:
        return []
    seen = values_of(parameter, pd.Series(distinct))
    given: list = sorted(value for value in seen if value is not None)
    unset: list[Value] = [None] if None in seen else []
    if parameter.type == "category" or len(given) == 1:
        levels = [*unset, *given]
        return [Flag(parameter.name, level) for level in (levels if len(levels) > 2 else levels[1:])]
    unlimited: list[Value] = [0] if parameter.zero_means and 0 in given and len(given) > 2 else []
    line = NumberLine.of(parameter, np.array(given, float))
    return [line, *(Flag(parameter.name, value) for value in (*unset, *unlimited))]


def configuration_groups(configurations: pd.DataFrame) -> np.ndarray:
    """For each row, a number from 0 that only its repeats share. The order of the rows does not matter."""
    groups = np.zeros(len(configurations), np.intp)
    for _, column in configurations.items():
        if len(column.unique()) > 1:
            codes, levels = pd.factorize(column, sort=True, use_na_sentinel=False)
            groups = np.unique(groups * len(levels) + codes, return_inverse=True)[1]
    return groups


def grouped_folds(groups: np.ndarray, count: int = 5) -> list[np.ndarray]:
    """Masks of held-out rows. The rows of a group stay together."""
    distinct, groups = np.unique(groups, return_inverse=True)
    fold = np.random.default_rng(0).permutation(len(distinct))[groups] % count
    return [fold == number for number in np.unique(fold)]
