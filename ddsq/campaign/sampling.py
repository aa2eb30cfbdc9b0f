"""Expands a campaign into its tests. A larger `count` or more `repeats` only adds to them."""

import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, product, starmap

from ddsq.campaign.file import MAX_TESTS, Campaign
from ddsq.campaign.spread import spread
from ddsq.spec.configuration import Configuration, Test
from ddsq.spec.space import Space


def expand(campaign: Campaign, imported: Iterable[Test] = ()) -> list[Test]:
    """In the order of measuring: shuffled by the seed, so that drift does not line up with a parameter.

    An adaptive campaign gets its whole budget in `spread` order, which its planner replaces as it learns.
    A random one counts the `imported` tests that lie in its space among its draws.
    """
    sampling = campaign.sampling
    if sampling.method == "list":
        times = Counter(campaign.listed_tests())  # a test that is listed twice is measured twice
        tests = [each for test, n in times.items() for each in repeated(test, n * campaign.repeats)]
    else:
        drawn = dict.fromkeys(
            test.configuration
            for test in (imported if sampling.method == "random" else ())
            if test == campaign.test_of(test.configuration) and campaign.space.holds(test.configuration)
        )
        fresh = (each for each in configurations(campaign) if each not in drawn)
        chosen = islice(chain(drawn, fresh), budget(campaign))
        tests = [each for c in chosen for each in repeated(campaign.test_of(c), campaign.repeats)]
    if sampling.method != "adaptive":
        random.Random(sampling.seed).shuffle(tests)
    return tests


def repeated(test: Test, times: int) -> list[Test]:
    return [Test(*test[:3], repeat) for repeat in range(1, times + 1)]


def budget(campaign: Campaign) -> int:
    """The most configurations that the campaign can come to."""
    sampling = campaign.sampling
    most = [campaign.space.size, MAX_TESTS // campaign.repeats, sampling.count or MAX_TESTS]
    if sampling.hours:
        most.append(math.ceil(sampling.hours * 3600 / campaign.duration_sec / campaign.repeats))
    return min(most)


def batch_size(campaign: Campaign) -> int:
    """How many configurations an adaptive campaign plans at a time."""
    return campaign.sampling.batch or max(4, min(25, budget(campaign) // 10))


def configurations(campaign: Campaign) -> Iterator[Configuration]:
    """All that the workload can measure, each once, in the order of the sampling method."""
    space, sampling = campaign.space, campaign.sampling
    drawn: Iterable[Configuration]
    if sampling.method == "grid":
        drawn = starmap(Configuration, product(*space.axes))
    elif sampling.method == "random":
        drawn = _random(space, sampling.seed)
    else:
        drawn = spread(space, sampling.seed)
    return filter(campaign.measurable, drawn)


def _random(space: Space, seed: int) -> Iterator[Configuration]:
    """A Fisher-Yates shuffle that remembers only the places it has touched."""
    rng, size = random.Random(seed), space.size
    moved: dict[int, int] = {}
    for position in range(size):
        pick = rng.randrange(position, size)
        yield space.at(moved.get(pick, pick))
        moved[pick] = moved.pop(position, position)
