"""A low-discrepancy sequence in any number of dimensions. SciPy's would triple the time that `submit` takes."""

import functools
import itertools
import math
import random
from collections.abc import Iterator

_BITS = 40
# The primitive polynomial and first direction numbers of Sobol' dimensions 2 to 6 (Joe and Kuo, 2008).
_SOBOL = ((0b11, (1,)), (0b111, (1, 3)), (0b1011, (1, 3, 1)), (0b1101, (1, 1, 1)), (0b10011, (1, 1, 3, 3)))


def coordinates(dimensions: int, seed: int) -> list[Iterator[float]]:
    """For each dimension, endless fractions from 0 to 1. Every prefix of the points is spread evenly.

    The first six dimensions are a shifted Sobol' sequence. Each further one is stratified in blocks, as in a
    Latin hypercube: at campaign sizes, higher Sobol' dimensions move in step with each other.
    """
    rng = random.Random(seed)
    starts = [rng.getrandbits(_BITS) for _ in range(dimensions)]
    return [
        _sobol(dimension, start) if dimension <= len(_SOBOL) else _stratified(random.Random(start))
        for dimension, start in enumerate(starts)
    ]


def _sobol(dimension: int, point: int) -> Iterator[float]:
    directions = _directions(dimension)
    for count in itertools.count(1):
        yield math.ldexp(point, -_BITS)
        point ^= directions[(count & -count).bit_length() - 1]


def _stratified(rng: random.Random, block: int = 16) -> Iterator[float]:
    while True:
        for stratum in rng.sample(range(block), block):
            yield (stratum + rng.random()) / block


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
