import math
from collections import Counter
from itertools import islice, product

from hypothesis import given
from hypothesis import strategies as st

from ddsq.campaign.spread import spread
from ddsq.spec.space import Space

WIDE = Space(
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
    space = Space(
        datalen_bytes=length, pub_count=pubs, sub_count=subs, reliability=reliability, multicast=multicast
    )
    assert sorted(spread(space, seed)) == sorted(product(*space.axes))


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
    decades = Counter(
        int(math.log10(each.datalen_bytes - 0.5 * (each.datalen_bytes > 100))) for each in taken
    )
    assert sorted(decades) == [2, 3, 4, 5]
    assert all(85 <= count <= 115 for count in decades.values())
    assert all(90 <= count <= 110 for count in Counter(each[3:5] for each in taken).values())


def test_the_seed_alone_decides_the_order():
    def first(seed, count):
        return list(islice(spread(WIDE, seed), count))

    assert first(1, 60)[:30] == first(1, 30) != first(2, 30)
