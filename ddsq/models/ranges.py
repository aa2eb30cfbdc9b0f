"""The configurations that a model has seen, and the doubt that comes with leaving them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ddsq.models.features import DATAGRAM_BYTES, as_matrix
from ddsq.models.intervals import Reach
from ddsq.spec.configuration import PARAMETERS

# No held-out row can show what happens outside the range, so these are priors, in log units.
DRIFT = 0.7  # either way, for each unit of distance
WANDER = 0.3  # either way, growing as a random walk does: even a short step outside costs something
CONTENTION = 2.0  # for the worse, since more participants than ever measured can bring a collapse
FRAGMENTATION = 3.5  # for the worse, on the first message that needs more than one datagram
TAIL = 1.2  # for the worse, on the worst percentiles, where trouble shows first


@dataclass(frozen=True)
class TrainingRange:
    least: np.ndarray  #: (6,), by PARAMETERS
    greatest: np.ndarray
    durabilities: np.ndarray  #: those seen: they are kinds, so one between two others is still new

    @classmethod
    def of(cls, configurations: Any) -> "TrainingRange":
        x = as_matrix(configurations)
        return cls(x.min(axis=0), x.max(axis=0), np.unique(x[:, 5]))

    def outside(self, configurations: Any) -> np.ndarray:
        """(n, 6): which parameters of each configuration lie outside."""
        x = as_matrix(configurations)
        out = (x < self.least) | (x > self.greatest)
        out[:, 5] = ~np.isin(x[:, 5], self.durabilities)
        return out

    def distance(self, x: np.ndarray) -> np.ndarray:
        """(n,): how far outside, as the log of the factor on lengths and counts, plus 1 for each new kind."""
        beyond = np.log(x[:, :3] / np.clip(x[:, :3], self.least[:3], self.greatest[:3]))
        return np.abs(beyond).sum(axis=1) + self.outside(x)[:, 3:].sum(axis=1)

    def drift(self, x: np.ndarray, metric: str, statistics: Sequence[str]) -> list[Reach]:
        """What to widen the intervals of each statistic by; nothing inside the range."""
        better, worse = np.zeros((2, len(x)))
        rows = np.flatnonzero(self.outside(x).any(axis=1))
        x = x[rows]
        crowding = np.log(np.maximum(x[:, 1:3] / self.greatest[1:3], 1)).sum(axis=1)
        crosses = self.greatest[0] <= DATAGRAM_BYTES and x[:, 0] > DATAGRAM_BYTES
        distance = self.distance(x)
        steady = DRIFT * distance + WANDER * np.sqrt(distance)
        sudden = CONTENTION * np.sqrt(crowding) + FRAGMENTATION * crosses
        better[rows], worse[rows] = steady + sudden / 10, steady + sudden
        if metric.endswith("received_samples_percentage"):  # it moves only by what is lost
            better, worse = better / 10, worse / 10
        tail = 1.3 * worse + TAIL * (worse > 0)
        if metric == "latency_us" or "lost" in metric:
            usual, special = Reach(better, worse), dict.fromkeys(("95", "99", "max"), Reach(better, tail))
        else:
            usual, special = Reach(worse, better), dict.fromkeys(("min", "1", "2"), Reach(tail, better))
        special["std"] = Reach(worse, worse)  # trouble can widen a distribution or narrow it
        return [special.get(name, usual) for name in statistics]

    def describe(self, parameter: str) -> str:
        """Such as "1 to 10"."""
        if parameter == "durability":
            return ", ".join(f"{level:.0f}" for level in self.durabilities)
        low, high = (ends[PARAMETERS.index(parameter)] for ends in (self.least, self.greatest))
        return f"{low:,.0f}" if low == high else f"{low:,.0f} to {high:,.0f}"
