"""Corners of the measured range that hold no test, and are too large for that to be chance.

Measure many publishers only with few subscribers, and the reverse: many of both is such a corner. A random
sample has small empty corners too, which must not count, so each is judged by Fisher's exact test.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

#: The share of a random sample's further draws that may land in a corner found by chance.
FALSE_ALARMS = 0.02
CUTS_FOR_PAIRS = 24
CUTS_FOR_TRIPLES = 5
MOST_SIDES_FOR_TRIPLES = 250
MOST_CORNERS = 150


@dataclass(frozen=True)
class Corner:
    """Where each of some encoded columns, times its sign, is above its cut."""

    columns: list[int]
    signs: list[int]
    cuts: list[float]

    def holds(self, encoded: np.ndarray) -> np.ndarray:
        within = np.full(len(encoded), True)
        for column, sign, cut in zip(self.columns, self.signs, self.cuts, strict=True):
            within &= encoded[:, column] > cut if sign > 0 else encoded[:, column] < -cut
        return within

    def contains(self, other: "Corner") -> bool:
        theirs = dict(zip(zip(other.columns, other.signs, strict=True), other.cuts, strict=True))
        own = zip(self.columns, self.signs, self.cuts, strict=True)
        return all(theirs.get((column, sign), -np.inf) >= cut for column, sign, cut in own)


def empty_corners(encoded: np.ndarray, parameters: Sequence[str]) -> list[Corner]:
    """Of two or three parameters, the surest first. `encoded` holds distinct configurations."""
    owners = np.unique(np.array(parameters, str), return_inverse=True)[1]
    if len(set(parameters)) < 2:
        return []
    corners: list[Corner] = []
    for corner in (*_pairs(encoded, owners), *_triples(encoded, owners)):
        if len(corners) < MOST_CORNERS and not any(each.contains(corner) for each in corners):
            corners.append(corner)
    return corners


class _Sides:
    """Each is all that lies to one side of a cut in one column."""

    def __init__(self, encoded: np.ndarray, owners: np.ndarray, most_cuts: int) -> None:
        sides = []
        for column, values in enumerate(encoded.T):
            levels = np.unique(values)
            gaps = np.arange(len(levels) - 1)
            if len(gaps) > most_cuts:
                quantiles = np.quantile(values, np.linspace(0, 1, most_cuts + 2)[1:-1])
                gaps = np.unique(np.searchsorted(levels, quantiles, "right").clip(1, len(gaps)) - 1)
            cuts = (levels[gaps] + levels[gaps + 1]) / 2
            sides += [(column, sign, sign * cut) for sign in (1, -1) for cut in cuts]
        self.columns, self.signs, self.cuts = map(np.array, zip(*sides, strict=True))
        self.holds = (encoded[:, self.columns] * self.signs > self.cuts).astype(np.float32)
        self.owners = owners[self.columns]
        self.shared = self.holds.T @ self.holds

    def corner(self, *sides: int) -> Corner:
        return Corner(*(each[list(sides)].tolist() for each in (self.columns, self.signs, self.cuts)))

    def doubts(self, shared: np.ndarray, count: int, allowed: np.ndarray) -> Iterator[tuple[float, int, int]]:
        """The pairs of sides that share none of `count` rows: the chance of that, times the pair's size."""
        first, second = np.nonzero(np.triu(allowed & (shared == 0)))
        a, b = shared[first, first].astype(int), shared[second, second].astype(int)
        factorials = np.cumsum(np.log(np.maximum(np.arange(count + 1), 1)))
        log_chance = (
            factorials[count - a] + factorials[count - b] - factorials[count - a - b] - factorials[count]
        )
        doubt = np.exp(log_chance) * a * b / count**2
        for index in np.flatnonzero((a * b > 0) & (log_chance < np.log(0.05))):
            yield doubt[index], first[index], second[index]


def _pairs(encoded: np.ndarray, owners: np.ndarray) -> list[Corner]:
    sides, width = _Sides(encoded, owners, CUTS_FOR_PAIRS), encoded.shape[1]
    limit = FALSE_ALARMS / (width * (width - 1))
    doubts = sides.doubts(sides.shared, len(encoded), sides.owners[:, None] != sides.owners)
    return _largest(sides, sorted(each for each in doubts if each[0] < limit))


def _triples(encoded: np.ndarray, owners: np.ndarray) -> list[Corner]:
    """Those that are empty although each pair in them was measured."""
    sides, width = _Sides(encoded, owners, CUTS_FOR_TRIPLES), encoded.shape[1]
    if len(sides.cuts) > MOST_SIDES_FOR_TRIPLES:
        sides = _Sides(encoded, owners, 1)
    limit = FALSE_ALARMS / (8 * width**3)
    measured = (sides.shared > 0) & (sides.owners[:, None] != sides.owners)
    found = []
    for third in range(min(len(sides.cuts), MOST_SIDES_FOR_TRIPLES)):
        rows = sides.holds[sides.holds[:, third] > 0]
        doubts = sides.doubts(rows.T @ rows, len(rows), measured & measured[third] & measured[:, [third]])
        found += [(*each, third) for each in doubts if each[0] < limit]
    return _largest(sides, sorted(found))


def _largest(sides: _Sides, found: list[tuple]) -> list[Corner]:
    return [sides.corner(*each[1:]) for each in found[: 20 * MOST_CORNERS]]
