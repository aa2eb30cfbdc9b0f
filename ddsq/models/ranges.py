"""The configurations that a model has seen, and the doubt that comes with leaving them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ddsq.models.corners import Corner, empty_corners
from ddsq.models.encoding import Encoding, equals, is_constant, numbers
from ddsq.models.intervals import Reach
from ddsq.models.load import DATAGRAM_BYTES
from ddsq.spec.declarations import Declarations
from ddsq.spec.frames import completed, values_of
from ddsq.spec.metrics import Metric
from ddsq.spec.parameters import Parameter, Value
from ddsq.spec.standard import DATALEN_BYTES, PUB_COUNT, SUB_COUNT

#: A sample's ends fall short of those of the space that it was drawn from. A margin beyond them keeps the
#: share of further draws that count as outside to about this.
FALSE_ALARMS = 0.02
WIDEST_MARGIN = 0.15  # as a share of the range

# No held-out row can show what happens outside the range, so these are priors, in log units.
DRIFT = 0.7  # either way, for each unit of distance
WANDER = 0.3  # either way, growing as a random walk does: even a short step outside costs something
CONTENTION = 2.0  # for the worse, since more participants than ever measured can bring a collapse
FRAGMENTATION = 3.5  # for the worse, on the first message that needs more than one datagram
TAIL = 1.2  # for the worse, on the worst percentiles, where trouble shows first
CORNER_DISTANCE = 0.5


@dataclass(frozen=True)
class Span:
    """The values of one parameter that were measured."""

    name: str
    listed: list[Value]  #: a category's values; or a number's default and its "unlimited", if measured
    ends: list[float]  #: the least and the greatest of the other numbers, if there are any
    limits: list[float]  #: the same with the margin
    is_log: bool

    @classmethod
    def of(cls, parameter: Parameter, column: pd.Series, depth: int) -> "Span":
        """The margin at each end is as wide as the `depth` gaps next to it, or as so many average ones."""
        seen = values_of(parameter, pd.Series(column.unique()))
        if parameter.type == "category":
            return cls(parameter.name, sorted(seen, key=str), [], [], False)
        listed: list[Value] = [
            value for value in seen if value is None or (value == 0 and parameter.zero_means)
        ]
        values = np.sort(numbers(column))
        values = values[~np.isnan(values) & ((values != 0) | (0 not in listed))]
        if not len(values):
            return cls(parameter.name, listed, [], [], False)
        is_log = bool(parameter.scale == "log" and values[0] > 0)
        placed, depth = np.log(values) if is_log else values, min(depth, len(values) - 1)
        local = np.abs(placed[[0, -1]] - placed[[depth, -1 - depth]])
        margins = np.clip(local, np.ptp(placed) * depth / len(values), WIDEST_MARGIN * np.ptp(placed))
        ends, outwards = values[[0, -1]], margins * [-1, 1]
        limits = ends * np.exp(outwards) if is_log else ends + outwards
        return cls(parameter.name, listed, ends.tolist(), limits.tolist(), is_log)

    def distance(self, parameter: Parameter, column: pd.Series) -> np.ndarray:
        """0 inside. Beyond the limits, the log of the factor or the share of the range; 1 for a new kind."""
        distance = np.ones(len(column), np.float32)
        if self.limits:
            values, (least, greatest) = numbers(column), self.limits
            nearest = np.clip(values, least, greatest)
            with np.errstate(divide="ignore", invalid="ignore"):
                beyond = np.log(values / nearest) if self.is_log else (values - nearest) / (greatest - least)
            distance = np.where(values == nearest, 0, np.where(np.isfinite(beyond), np.abs(beyond), 1))
            if parameter.zero_means:
                distance[values == 0] = 1
        for value in self.listed:
            distance[equals(column, value)] = 0
        return distance


@dataclass(frozen=True)
class TrainingRange:
    encoding: Encoding
    spans: dict[str, Span]
    corners: list[Corner]  #: combinations that were not measured, though each value in them was

    @classmethod
    def of(cls, declarations: Declarations, frame: pd.DataFrame) -> "TrainingRange":
        """`frame` has at least one row."""
        distinct = completed(declarations, frame).drop_duplicates()
        drawn = [name for name in distinct if distinct[name].nunique() > max(10, len(distinct) / 10)]
        depth = math.ceil(math.log2(max(1, 2 * len(drawn) / len(distinct) / FALSE_ALARMS)))
        spans = {
            each.name: Span.of(each, distinct[each.name], depth if each.name in drawn else 0)
            for each in declarations.parameters
        }
        encoding = Encoding.of(declarations, distinct)
        return cls(encoding, spans, empty_corners(encoding.transform(distinct), encoding.parameters))

    def distances(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        """How far outside each configuration lies, for each parameter in which any does."""
        distances = self.beyond_spans(frame)
        for names, within in self.in_corners(frame).items():
            for name in names:
                distances[name] = np.maximum(distances.get(name, 0), within * CORNER_DISTANCE / len(names))
        return distances

    def distance(self, frame: pd.DataFrame) -> np.ndarray:
        """The sum of `distances`, (n,)."""
        return sum(self.distances(frame).values(), np.zeros(len(frame)))

    def beyond_spans(self, frame: pd.DataFrame) -> dict[str, np.ndarray]:
        """Like `distances`, but of one parameter at a time."""
        declarations = self.encoding.declarations
        frame, distances = completed(declarations, frame), {}
        for name, span in self.spans.items():
            parameter, column = declarations.parameter(name), frame[name]
            distinct = column.iloc[:1] if is_constant(column) else pd.Series(column.unique())
            if span.distance(parameter, distinct).any():  # far quicker than every row
                distances[name] = span.distance(parameter, column)
        return distances

    def in_corners(self, frame: pd.DataFrame) -> dict[tuple[str, ...], np.ndarray]:
        """The configurations that lie in an unmeasured corner, by the parameters that make it."""
        found: dict[tuple[str, ...], np.ndarray] = {}
        encoded = self.encoding.transform(frame) if self.corners else np.empty(0)
        for corner in self.corners:
            if (within := corner.holds(encoded)).any():
                names = tuple(self.encoding.parameters[column] for column in sorted(corner.columns))
                found[names] = found.get(names, False) | within
        return found

    def outside(self, frame: pd.DataFrame) -> pd.DataFrame:
        """For each parameter: whether it lies outside its range, or helps to make an unmeasured corner."""
        distances, inside = self.distances(frame), np.zeros(len(frame))
        return pd.DataFrame({name: distances.get(name, inside) > 0 for name in self.spans}, index=frame.index)

    def describe(self, name: str) -> str:
        """Such as "1 to 10"."""
        span, show = self.spans[name], self.encoding.declarations.parameter(name).format
        between = " to ".join(map(show, dict.fromkeys(span.ends)))
        return ", ".join(filter(None, [between, *map(show, span.listed)]))

    def drift(
        self, frame: pd.DataFrame, distances: dict[str, np.ndarray], metric: Metric, statistics: Sequence[str]
    ) -> list[Reach]:
        """What to widen the intervals of each statistic by; nothing inside the range."""
        distance, crowding, crosses = np.zeros((3, len(frame)), np.float32)
        for name, beyond in distances.items():
            distance += beyond
            plain_name, ends = name.rpartition(".")[2], self.spans[name].ends
            if ends and plain_name in (PUB_COUNT.name, SUB_COUNT.name):
                crowding += beyond * (numbers(frame[name]) > ends[1])
            if ends and plain_name == DATALEN_BYTES.name and ends[1] <= DATAGRAM_BYTES:
                crosses[numbers(frame[name]) > DATAGRAM_BYTES] = 1
        steady = DRIFT * distance + WANDER * np.sqrt(distance)
        sudden = CONTENTION * np.sqrt(crowding) + FRAGMENTATION * crosses
        better, worse = steady + sudden / 10, steady + sudden
        tail = 1.3 * worse + TAIL * (worse > 0)
        either = Reach(worse, worse)  # trouble can widen a distribution or narrow it
        if metric.worse == "higher":
            usual, special = Reach(better, worse), dict.fromkeys(("95", "99", "max"), Reach(better, tail))
        elif metric.worse == "lower":
            usual, special = Reach(worse, better), dict.fromkeys(("min", "1", "2"), Reach(tail, better))
        else:
            usual, special = either, {}
        return [either if name == "std" else special.get(name, usual) for name in statistics]
