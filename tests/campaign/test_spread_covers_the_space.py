import math
import operator
from collections import Counter
from itertools import islice, product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ddsq.campaign import spread as spreading
from ddsq.spec.declarations import Declarations
from ddsq.spec.parameters import Parameter
from ddsq.spec.space import Space, parse_axis
from ddsq.spec.standard import PAPER_PARAMETERS


def space_of(parameters=PAPER_PARAMETERS, **typed):
    declarations = Declarations(parameters=parameters)
    return Space.of(
        declarations, {name: parse_axis(declarations.parameter(name), typed[name]) for name in typed}
    )


def spread(space, seed):
    return (tuple(configuration.values()) for configuration in spreading.spread(space, seed))


WIDE = space_of(
    datalen_bytes={"min": 100, "max": 1_000_000},
    pub_count={"min": 1, "max": 25},
    sub_count={"min": 1, "max": 25},
    reliability=[0, 1],
    multicast=[0, 1],
    durability=[0, 1, 2, 3],
)
sizes = st.lists(st.integers(1, 500), min_size=1, max_size=4) | st.builds(
    lambda low, count, step: {"min": low, "max": low + count * step, "step": step},
    st.integers(1, 50),
    st.integers(0, 4),
    st.integers(1, 90),
)
flags = st.lists(st.integers(0, 1), min_size=1, max_size=2)


@given(sizes, sizes, sizes, flags, flags, st.integers(0, 99))
def test_every_configuration_comes_exactly_once(length, pubs, subs, reliability, multicast, seed):
    space = space_of(
        datalen_bytes=length, pub_count=pubs, sub_count=subs, reliability=reliability, multicast=multicast
    )
    assert sorted(spread(space, seed)) == sorted(product(*space.axes.values()))


def test_corners_come_early_without_crowding_out_the_middle():
    first = list(islice(spread(WIDE, 1), 112))
    corners = set(product((100, 1_000_000), (1, 25), (1, 25)))
    assert corners <= {each[:3] for each in first[:16]}
    assert sum(each[:3] in corners for each in first[:16]) == 8
    assert {(*corner, *flags) for corner in corners for flags in product((0, 1), (0, 1))} <= {
        each[:5] for each in first
    }


def test_each_decade_and_each_choice_gets_an_even_share():
    taken = list(islice(spread(WIDE, 7), 400))
    decades = Counter(int(math.log10(each[0] - 0.5 * (each[0] > 100))) for each in taken)
    assert sorted(decades) == [2, 3, 4, 5]
    assert all(85 <= count <= 115 for count in decades.values())
    assert all(90 <= count <= 110 for count in Counter(each[3:5] for each in taken).values())


def test_the_seed_alone_decides_the_order():
    def first(seed, count):
        return list(islice(spread(WIDE, seed), count))

    assert first(1, 60)[:30] == first(1, 30) != first(2, 30)


def test_twenty_parameters_are_each_spread_and_do_not_move_together():
    kinds = [
        ({"scale": "log"}, {"min": 0, "max": 5}),
        ({"type": "integer"}, {"min": -50, "max": 50}),
        ({"type": "boolean"}, [0, 1]),
        ({"choices": ["a", "b", "c"]}, ["a", "b", "c"]),
        ({"type": "integer", "scale": "log"}, ["default", 1, 10, 100]),
    ] * 4
    parameters = [Parameter(name=f"p{number}", **fields) for number, (fields, _) in enumerate(kinds)]
    space = space_of(parameters, **{f"p{number}": typed for number, (_, typed) in enumerate(kinds)})
    taken = list(islice(spread(space, 3), 300))
    axes = list(space.axes.values())
    positions = np.array([list(map(operator.indexOf, axes, each)) for each in taken])
    assert (positions.min(axis=0) == 0).all()
    assert list(positions.max(axis=0)) == [len(axis) - 1 for axis in space.axes.values()]
    assert 0.1 < (positions[:, 0] == 0).mean() < 0.3
    assert np.abs(np.corrcoef(positions.T) - np.eye(20)).max() < 0.35
