"""An order of a space's configurations in which every prefix covers the space evenly, each axis on its scale."""

import bisect
import itertools
import math
from collections.abc import Callable, Iterator, Sequence

from ddsq.campaign.sequence import coordinates
from ddsq.spec.declarations import Configuration
from ddsq.spec.parameters import Parameter
from ddsq.spec.space import Axis, Space

_DRAWS = 3  # points tried before settling for the neighbour of a taken one
#: The least share of the points that 0, or the vendor's default, gets on a log scale.
_SHARE_OFF_SCALE = 0.15


def spread(space: Space, seed: int) -> Iterator[Configuration]:
    """Each configuration of `space` once. The order does not depend on how many are taken.

    Eight corners of the numeric axes come within the first 16, so that later predictions interpolate.
    After that one in four is a corner, until each has come with four mixes of the on-or-off parameters.
    """
    sizes = [len(axis) for axis in space.axes.values()]
    strides = {name: math.prod(sizes[:position]) for position, name in enumerate(space.axes)}
    inner = _inner_points(space, strides, seed)
    free = _FreeIndexes(space.size)
    for _, corner in zip(range(space.size), _schedule(space, strides), strict=False):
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


def _schedule(space: Space, strides: dict[str, int]) -> Iterator[tuple[int, ...]]:
    """For each turn, the index of a corner or nothing."""
    numeric, switches, others = [], [], []
    for parameter in space.varying:
        far_end = (len(space.axes[parameter.name]) - 1) * strides[parameter.name]
        if parameter.type != "category":
            numeric.append(far_end)
        elif len(parameter.choices) == 2:
            switches.append(far_end)
        else:
            others.append(far_end)
    ascending = _corners(numeric, 3)
    opposites = itertools.chain.from_iterable(zip(ascending, reversed(ascending), strict=True))
    corners, mixes, kinds = list(dict.fromkeys(opposites)), _corners(switches, 2), _corners(others, 1)
    for lap in range(len(mixes)):
        for turn, corner in enumerate(corners):
            # The offsets keep a choice from always falling on the same end of a number.
            mix = mixes[(lap + turn + turn // 4) % len(mixes)]
            yield (corner + mix + kinds[(lap + turn // 2) % len(kinds)],)
            yield from itertools.repeat((), 3 if lap else 1)
    yield from itertools.repeat(())


def _corners(far_ends: Sequence[int], bits: int) -> list[int]:
    """The indexes of all corners of up to `bits` axes; of more axes, those of a fractional factorial design."""
    bits = min(bits, len(far_ends))
    generators = sorted(range(1, 2**bits), key=lambda mask: (mask.bit_count(), -mask))
    return [
        sum(end for end, mask in zip(far_ends, itertools.cycle(generators)) if (row & mask).bit_count() % 2)
        for row in range(2**bits)
    ]


def _inner_points(space: Space, strides: dict[str, int], seed: int) -> Iterator[int]:
    """Grid indexes along a low-discrepancy sequence. They may repeat."""
    scales = [(_scale(each, space.axes[each.name]), strides[each.name]) for each in space.varying]
    dimensions = list(zip(scales, coordinates(len(scales), seed), strict=True))
    while True:
        index = 0
        for (position, stride), fractions in dimensions:
            index += position(next(fractions)) * stride
        yield index


def _scale(parameter: Parameter, axis: Axis) -> Callable[[float], int]:
    """From a fraction of the way along the axis to the position of the nearest value."""
    off_scale = 0
    if parameter.scale == "log" and parameter.type != "category":
        off_scale = sum(value is None or value <= 0 for value in axis[:2])
    if parameter.scale != "log" or len(axis) - off_scale < 2 or axis[off_scale] <= 0:
        return lambda fraction: int(fraction * len(axis))
    on_log_scale = _log_scale(axis[off_scale:])
    if not off_scale:
        return on_log_scale
    share = max(_SHARE_OFF_SCALE, 1 / len(axis))

    def position(fraction: float) -> int:
        if fraction < share * off_scale:
            return int(fraction / share)
        return off_scale + on_log_scale((fraction - share * off_scale) / (1 - share * off_scale))

    return position


def _log_scale(axis: Axis) -> Callable[[float], int]:
    # Each end reaches half a step outwards, to weigh as much as its neighbour.
    low = axis[0] * math.sqrt(axis[0] / axis[1])
    ratio = axis[-1] * math.sqrt(axis[-1] / axis[-2]) / low
    if isinstance(axis, range):
        start, step, last = axis.start, axis.step, len(axis) - 1
        return lambda fraction: max(0, min(last, round((low * ratio**fraction - start) / step)))
    borders = [math.sqrt(left * right) for left, right in itertools.pairwise(axis)]
    return lambda fraction: bisect.bisect(borders, low * ratio**fraction)
