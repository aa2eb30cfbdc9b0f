"""Finds a region of the space that rose by itself, such as multicast with many subscribers.

A region is one or two conditions on parameters. The one that stands out most from the rest counts only if
shuffling the changes among the configurations hardly ever makes any region stand out as much.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ddsq.advice.changes.estimates import robust_spread
from ddsq.spec.frames import same, values_of
from ddsq.spec.parameters import Parameter
from ddsq.spec.space import in_order

SHUFFLES = 1000
SMALLEST_REGION = 4
#: A region's first condition cuts a number at this many places at most, and its second at this many.
FINE_CUTS, COARSE_CUTS = 30, 4
#: A rise counts for no more than this many times the limit, or the noise, so that one wild run makes no region.
CLIP = 5
#: How seldom chance may make a region stand out as much: if most of it rose by twice the limit, and otherwise.
RARE, VERY_RARE = 0.015, 0.002
#: The same, once other evidence has shown that some configurations rose, and only their place is in doubt.
UNCOMMON = 0.1


class Region(NamedTuple):
    text: str
    members: np.ndarray  #: a mask over the configurations


def risen_region(
    parameters: Sequence[Parameter],
    configurations: pd.DataFrame,
    changes: np.ndarray,
    limit: float,
    some_rose: bool,
) -> Region | None:
    """The region whose median change exceeds `limit` and stands out beyond chance, if there is one."""
    first = list(_conditions(parameters, configurations, FINE_CUTS))
    if not first or len(changes) < 2 * SMALLEST_REGION or (changes > limit).sum() < SMALLEST_REGION / 2:
        return None
    second = [Region("", np.full(len(changes), True)), *_conditions(parameters, configurations, COARSE_CUTS)]
    rises = np.clip(changes - np.median(changes), 0, CLIP * max(limit, robust_spread(changes)) or np.inf)
    scores, search = (rises - rises.mean()).astype(np.float32), _Search(first, second)
    height, region = search.highest(scores)
    if not region or np.median(changes[region.members]) <= limit:
        return None
    is_clear = np.quantile(changes[region.members], 0.25) > 2 * limit
    share = VERY_RARE
    if is_clear:
        share = UNCOMMON if some_rose else RARE
    return region if search.is_rare(scores, height, share) else None


def _conditions(parameters: Sequence[Parameter], configurations: pd.DataFrame, cuts: int) -> Iterator[Region]:
    for parameter in parameters:
        name, column = parameter.name, configurations[parameter.name]
        values = in_order(values_of(parameter, column.drop_duplicates()))
        if len(values) < 2:
            continue
        apart = [
            value
            for value in values
            if parameter.type == "category" or value is None or (value == 0 and parameter.zero_means)
        ]
        numbers = [value for value in values if value not in apart]
        if len(numbers) <= 2:
            apart, numbers = list(values), []
        commonest = sorted(apart, key=lambda value: -same(column, value).sum())[:FINE_CUTS]
        for value in commonest:
            yield Region(f"{name}={parameter.format(value)}", same(column, value).to_numpy())
        on_scale = column.isin(numbers)
        places = list(range(1, len(numbers)))
        if len(places) > cuts:
            quantiles = column[on_scale].quantile(np.linspace(0, 1, cuts + 2)[1:-1])
            places = sorted(set(np.searchsorted(numbers, quantiles).clip(min=1).tolist()))
        for place in places:
            below, above = numbers[place - 1], numbers[place]
            yield Region(f"{name}>={parameter.format(above)}", (on_scale & (column >= above)).to_numpy())
            yield Region(f"{name}<={parameter.format(below)}", (on_scale & (column <= below)).to_numpy())


class _Search:
    """Over the regions that are one of the `first` conditions with one of the `second`."""

    def __init__(self, first: Sequence[Region], second: Sequence[Region]) -> None:
        self._first, self._second = first, second
        self._rows, self._columns = (
            np.array([each.members for each in some], np.float32) for some in (first, second)
        )
        count = self._rows.shape[1]
        sizes = self._rows @ self._columns.T
        fits = (sizes >= SMALLEST_REGION) & (sizes <= count - SMALLEST_REGION)
        self._weights = fits / np.sqrt(np.maximum(sizes * (count - sizes) / count, 1e-9))

    def _heights(self, scores: np.ndarray) -> np.ndarray:
        return np.asarray((self._rows * scores) @ self._columns.T * self._weights)

    def highest(self, scores: np.ndarray) -> tuple[float, Region | None]:
        heights = self._heights(scores)
        row, column = divmod(int(heights.argmax()), heights.shape[1])
        if heights[row, column] <= 0:
            return 0, None
        parts = self._first[row], self._second[column]
        members = parts[0].members & parts[1].members
        alone = [part.text for part in parts if (part.members == members).all()]
        text = alone[0] if alone else " and ".join(part.text for part in parts)
        return float(heights[row, column]), Region(text, members)

    def is_rare(self, scores: np.ndarray, height: float, share: float) -> bool:
        rng, allowed = np.random.default_rng(0), share * SHUFFLES
        for _ in range(SHUFFLES):
            if self._heights(rng.permutation(scores)).max() >= height * (1 - 1e-6):
                allowed -= 1
                if allowed < 0:
                    return False
        return True
