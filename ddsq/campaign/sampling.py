"""Expands a campaign into its tests. A larger `count` or more `repeats` only adds to them."""

import math
import random
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice, product

from ddsq.campaign.campaign import Campaign
from ddsq.campaign.file import MAX_TESTS
from ddsq.campaign.listed import listed_tests
from ddsq.campaign.spread import spread
from ddsq.spec.declarations import Configuration
from ddsq.spec.space import Space
from ddsq.spec.tests import Test


def expand(campaign: Campaign, imported: Iterable[Test] = ()) -> list[Test]:
    """In the order of measuring: shuffled by the seed, so that drift does not line up with a parameter.

    An adaptive campaign gets its whole budget in `spread` order, which its planner replaces as it learns.
    A tuning one has no tests until its planner gives some. A random one counts the `imported` tests that
    lie in its space among its draws.
    """
    sampling = campaign.sampling
    if sampling.method == "tune":
        return []
    if sampling.method == "list":
        listed = listed_tests(campaign)
        times = Counter(test.name for test in listed)  # a test that is listed twice is measured twice
        tests = [
            each for test in _distinct(listed) for each in repeated(test, times[test.name] * campaign.repeats)
        ]
    else:
        drawn = []
        if sampling.method == "random":
            drawn = [test._replace(repeat=1) for test in imported if _could_be_drawn(campaign, test)]
        fresh = map(campaign.test_of, configurations(campaign))
        tests = list(islice(_distinct(chain(drawn, fresh)), budget(campaign)))
        if campaign.repeats > 1:
            tests = [each for test in tests for each in repeated(test, campaign.repeats)]
    if sampling.method != "adaptive":
        random.Random(sampling.seed).shuffle(tests)
    return tests


def _could_be_drawn(campaign: Campaign, test: Test) -> bool:
    return campaign.space.holds(test.configuration) and campaign.test_of(test.configuration).name == test.name


def _distinct(tests: Iterable[Test]) -> Iterator[Test]:
    """Configurations that differ only in what their workload lacks are one test."""
    seen = set()
    for test in tests:
        if test.name not in seen:
            seen.add(test.name)
            yield test


def repeated(test: Test, times: int) -> list[Test]:
    return [test._replace(repeat=repeat) for repeat in range(1, times + 1)]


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
    """All of its space that can be measured, each once, in the order of the sampling method."""
    space, sampling = campaign.space, campaign.sampling
    drawn: Iterable[Configuration]
    if sampling.method == "grid":
        drawn = (dict(zip(space.axes, values, strict=True)) for values in product(*space.axes.values()))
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
