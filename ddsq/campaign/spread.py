"""An order of a space's configurations in which every prefix covers the space evenly on a log scale."""

import bisect
import functools
import itertools
import math
import random
from collections.abc import Callable, Iterator, Sequence

from ddsq.spec.configuration import Configuration
from ddsq.spec.space import Space

_BITS = 40
_SIZES = 3  # length, publishers and subscribers come first; the other axes are choices, with no scale
_DRAWS = 3  # points tried before settling for the neighbour of a taken one
# The primitive polynomial and first direction numbers of Sobol' dimensions 2 to 6 (Joe and Kuo, 2008).
_SOBOL = ((0b11, (1,)), (0b111, (1, 3)), (0b1011, (1, 3, 1)), (0b1101, (1, 1, 1)), (0b10011, (1, 1, 3, 3)))


def spread(space: Space, seed: int) -> Iterator[Configuration]:
    """Each configuration of `space` once. The order does not depend on how many are taken.

    Every corner of the three sizes comes within the first 16, so that later predictions interpolate.
    After that one in four is a corner, until each has come with every reliability and multicast.
    """
    axes = space.axes
    strides = [math.prod(map(len, axes[:position])) for position in range(len(axes))]
    inner = _inner_points(axes, strides, seed)
    free = _FreeIndexes(space.size)
    for corner in itertools.islice(_schedule(axes, strides), space.size):
        tries = itertools.chain(corner, itertools.islice(inner, _DRAWS))
        yield space.at(free.take(tries))


class _FreeIndexes:
    """The untaken indexes of a grid too large to list. Taking one costs the same however few are left."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._after: dict[int, int] = {}  # from a taken index to a later one, with none free between

    def take(self, wishes: Iterator[int]) -> int:
        """The first free one of `wishes`, or else the next free one after the last of them."""
        after = self._after
        for index in wishes:
            if index not in after:
                break
        passed = []
        while index in after:
            passed.append(index)
            index = after[index]
        for taken in (*passed, index):
            after[taken] = (index + 1) % self._size
        return index


def _schedule(axes: Sequence[Sequence[int]], strides: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """For each turn, the index of a corner or nothing."""
    ends = [sorted({0, (len(axis) - 1) * stride}) for axis, stride in zip(axes, strides, strict=True)]
    ascending = [sum(corner) for corner in itertools.product(*ends[:_SIZES])]
    opposites = itertools.chain.from_iterable(zip(ascending, reversed(ascending), strict=True))
    sizes = list(dict.fromkeys(opposites))
    choices = [sum(choice) for choice in itertools.product(*ends[_SIZES:-1])]
    for lap in range(len(choices)):
        for turn, size in enumerate(sizes):
            # The offsets keep a choice from always falling on the same end of a size.
            choice = choices[(lap + turn + turn // 4) % len(choices)]
            yield (size + choice + ends[-1][(lap + turn // 2) % len(ends[-1])],)
            yield from [()] * (3 if lap else 1)
    yield from itertools.repeat(())


def _inner_points(axes: Sequence[Sequence[int]], strides: Sequence[int], seed: int) -> Iterator[int]:
    """Grid indexes along a Sobol' sequence, shifted by the seed. They may repeat."""
    rng = random.Random(seed)
    varying = [number for number, axis in enumerate(axes) if len(axis) > 1]
    scales = [(_scale(axes[number], number < _SIZES), strides[number]) for number in varying]
    directions = [_directions(dimension) for dimension in range(len(varying))]
    point = [rng.getrandbits(_BITS) for _ in varying]
    for count in itertools.count(1):
        index, bit = 0, (count & -count).bit_length() - 1
        for dimension, (position, stride) in enumerate(scales):
            index += position(point[dimension] / 2**_BITS) * stride
            point[dimension] ^= directions[dimension][bit]
        yield index


@functools.cache
def _directions(dimension: int) -> list[int]:
    numbers = [1] * _BITS
    if dimension:
        polynomial, first = _SOBOL[dimension - 1]
        degree = len(first)
        numbers[:degree] = first
        for k in range(degree, _BITS):
            numbers[k] = numbers[k - degree]
            for back in range(1, degree + 1):
                if polynomial >> (degree - back) & 1:
                    numbers[k] ^= numbers[k - back] << back
    return [number << (_BITS - 1 - k) for k, number in enumerate(numbers)]


def _scale(axis: Sequence[int], logarithmic: bool) -> Callable[[float], int]:
    """From a fraction of the way along the axis to the position of the nearest value."""
    if not logarithmic:
        return lambda fraction: int(fraction * len(axis))
    # Each end reaches half a step outwards, to weigh as much as its neighbour.
    low = axis[0] * math.sqrt(axis[0] / axis[1])
    ratio = axis[-1] * math.sqrt(axis[-1] / axis[-2]) / low
    if isinstance(axis, range):
        start, step, last = axis.start, axis.step, len(axis) - 1
        return lambda fraction: max(0, min(last, round((low * ratio**fraction - start) / step)))
    borders = [math.sqrt(left * right) for left, right in itertools.pairwise(axis)]
    return lambda fraction: bisect.bisect(borders, low * ratio**fraction)
