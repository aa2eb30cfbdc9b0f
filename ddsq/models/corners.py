"""Corners of the measured range that hold no test, and are too large for that to be chance.

Measure many publishers only with few subscribers, and the reverse: many of both is such a corner. A random
sample has small empty corners too, which must not count, so each is judged by Fisher's exact test.
A Sobol sample has large ones, where it lies like a chessboard in a few of its many parameters. Those come
several at a time, and with no gap in any parameter's values, which is how they are told apart.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

#: The share of a random sample's further draws that may land in a corner found by chance.
FALSE_ALARMS = 0.02
CUTS_FOR_PAIRS = 24
CUTS_FOR_TRIPLES = 5
OVERLAP = 4  # about this many pairs of nearby cuts find the same corner
MOST_COLUMNS_FOR_TRIPLES = 16
#: In up to this many parameters, a Sobol sample covers every pair well.
FEW_PARAMETERS = 8
WIDE_GAP = 0.15  # as a share of the range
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
        """`other` has the same columns."""
        return self.signs == other.signs and all(a <= b for a, b in zip(self.cuts, other.cuts, strict=True))


def empty_corners(encoded: np.ndarray, parameters: Sequence[str]) -> list[Corner]:
    """Of two or three parameters. `encoded` holds distinct configurations."""
    owners = np.unique(np.array(parameters, str), return_inverse=True)[1]
    if len(set(parameters)) < 2:
        return []
    corners, paired = [], []
    for columns, found in _by_columns(_pairs(encoded, owners)).items():
        paired.append(set(columns))
        is_gapped = any(_has_wide_gap(encoded[:, column]) for column in columns)
        if len(set(parameters)) <= FEW_PARAMETERS or is_gapped or _stands_alone(found, encoded):
            corners += found
    if len(parameters) <= MOST_COLUMNS_FOR_TRIPLES:
        for columns, found in _by_columns(_triples(encoded, owners)).items():
            if _face_one_way(found) and not any(pair < set(columns) for pair in paired):
                corners += found
    return corners[:MOST_CORNERS]


def _by_columns(corners: Iterator[Corner]) -> dict[tuple[int, ...], list[Corner]]:
    """Leaving out each that lies within another."""
    grouped: dict[tuple[int, ...], list[Corner]] = defaultdict(list)
    for corner in corners:
        others = grouped[tuple(corner.columns)]
        if not any(each.contains(corner) for each in others):
            others[:] = [*(each for each in others if not corner.contains(each)), corner]
    return grouped


def _face_one_way(corners: list[Corner]) -> bool:
    return all(each.signs == corners[0].signs for each in corners)


def _stands_alone(corners: list[Corner], encoded: np.ndarray) -> bool:
    """Whether they face one way, and each other corner of the same two columns holds tests right out to its end."""
    first, second = encoded[:, corners[0].columns].T * np.array(corners[0].signs)[:, None]
    low = [side <= np.quantile(side, 0.25) for side in (first, second)]
    high = [side >= np.quantile(side, 0.75) for side in (first, second)]
    others = (low[0] & low[1], low[0] & high[1], high[0] & low[1])
    return _face_one_way(corners) and all(each.any() for each in others)


def _has_wide_gap(values: np.ndarray) -> bool:
    gaps = np.diff(np.unique(values))
    return bool(gaps.max() > max(WIDE_GAP, 3 * np.median(gaps)))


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
        self.differ = owners[self.columns][:, None] != owners[self.columns]
        self.shared = self.holds.T @ self.holds

    def corner(self, *sides: int) -> Corner:
        return Corner(*(each[sorted(sides)].tolist() for each in (self.columns, self.signs, self.cuts)))


def _unlikely_empty(shared: np.ndarray, count: int, allowed: np.ndarray, tests: float) -> np.ndarray:
    """The pairs of sides that share none of `count` rows, where chance would seldom leave so much empty."""
    first, second = np.nonzero(np.triu(allowed & (shared == 0)))
    a, b = shared[first, first].astype(int), shared[second, second].astype(int)
    factorials = np.cumsum(np.log(np.maximum(np.arange(count + 1), 1)))
    chance = np.exp(
        factorials[count - a] + factorials[count - b] - factorials[count - a - b] - factorials[count]
    )
    unlikely = (chance < 0.05) & (chance * a * b / count**2 < FALSE_ALARMS / tests)
    return np.column_stack([first, second])[unlikely]


def _pairs(encoded: np.ndarray, owners: np.ndarray) -> Iterator[Corner]:
    sides = _Sides(encoded, owners, CUTS_FOR_PAIRS)
    for pair in _unlikely_empty(sides.shared, len(encoded), sides.differ, sides.differ.sum() / 2 / OVERLAP):
        yield sides.corner(*pair)


def _triples(encoded: np.ndarray, owners: np.ndarray) -> Iterator[Corner]:
    """Those that are empty although each pair in them was measured."""
    sides = _Sides(encoded, owners, CUTS_FOR_TRIPLES)
    measured = (sides.shared > 0) & sides.differ
    for third, within in enumerate(sides.holds.T):
        rows, allowed = sides.holds[within > 0], measured & measured[third] & measured[:, [third]]
        for pair in _unlikely_empty(
            rows.T @ rows, len(rows), allowed, len(sides.cuts) ** 3 / 6 * within.mean()
        ):
            yield sides.corner(*pair, third)
