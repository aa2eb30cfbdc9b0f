import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddsq.advice.search_space import GRID_SIZE, grid, limited
from ddsq.errors import InputError
from ddsq.spec import requirements
from ddsq.spec.declarations import Declarations
from ddsq.spec.parameters import Parameter
from ddsq.spec.space import Space
from ddsq.spec.standard import PAPER_METRICS, PAPER_PARAMETERS

PAPER = Declarations(parameters=PAPER_PARAMETERS, metrics=PAPER_METRICS)


def parse_requirements(texts):
    return requirements.parse_requirements(texts, PAPER)


def space_of(**axes):
    return Space.of(PAPER, axes)


@pytest.mark.parametrize(
    ("text", "column", "sign", "threshold"),
    [
        ("latency_us_99<=50ms", "latency_us_99", "<=", 50_000),
        (" P99 ≤ 0.05 s ", "latency_us_99", "<=", 50_000),
        ("latency_p90<700", "latency_us_90", "<", 700),
        ("latency median <= 70µs", "latency_us_50", "<=", 70),
        ("avg_throughput_mbps_1>=1.5Gbit/s", "avg_throughput_mbps_1", ">=", 1500),
        ("avg_throughput_mbps_mean>20Mb/s", "avg_throughput_mbps_mean", ">", 20),
        ("avg_throughput_mbps_mean>20MB/s", "avg_throughput_mbps_mean", ">", 160),
        ("avg_throughput_mbps_mean>20MBps", "avg_throughput_mbps_mean", ">", 160),
        ("total_samples_per_sec_min>=2kHz", "total_samples_per_sec_min", ">=", 2000),
        ("avg_lost_samples_percentage_max<=0.1%", "avg_lost_samples_percentage_max", "<=", 0.1),
        ("total_lost_samples_max==0", "total_lost_samples_max", "<=", 0),
    ],
)
def test_units_and_spellings(text, column, sign, threshold):
    [requirement], _ = parse_requirements([text])
    assert (requirement.column, requirement.sign, requirement.threshold) == (column, sign, threshold)
    assert parse_requirements([requirement.text])[0] == [requirement]


def test_a_bare_number_is_echoed_with_its_unit():
    assert parse_requirements("p99<=20")[0][0].text == "latency_us_99<=20us"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("latency_us_99", "in quotes"),
        ("1<latency_us_99<5", "one at a time"),
        ("latency<=5ms", "name a statistic"),
        ("latency_us_98<=5ms", "name a statistic"),
        ("latncy_us_99<=5ms", "did you mean latency_us_99"),
        ("latency_us_99<=5Mbps", "not a number"),
        ("latency_us_99<=1,5ms", "not a number"),
        ("latency_us_99<=-1", "never negative"),
        ("latency_us_99=5ms", "use <= or >="),
        ("pub_count=2.5", "whole number"),
    ],
)
def test_mistakes_name_their_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_requirements([text])


@given(st.text("latency_us9pb=<>.,5mKB -", max_size=30))
def test_any_text_is_read_or_refused(text):
    try:
        bounds, limits = parse_requirements([text])
    except InputError as error:
        assert repr(text) in str(error) or repr(error.name) in str(error)
    else:
        assert len(bounds) + len(limits) == 1


@pytest.mark.parametrize(
    ("texts", "reach", "expected"),
    [
        (["subs<10"], False, [1, 5]),
        (["sub_count=3,7"], False, [3, 7]),
        (["sub_count=4..6"], False, [4, 5, 6]),
        (["sub_count>5", "sub_count<=8"], False, [6, 7, 8]),
        (["sub_count<=12"], False, [1, 5, 10]),
        (["sub_count<=12"], True, list(range(1, 13))),
        (["sub_count>=40"], False, [40]),
    ],
)
def test_limits_trim_or_replace_an_axis(texts, reach, expected):
    space = limited(space_of(sub_count=[1, 5, 10]), parse_requirements(texts)[1], reach)
    assert list(space.axes["sub_count"]) == expected


@pytest.mark.parametrize("texts", [["pubs=3", "pubs>4"], ["pubs=5..2"], ["pubs<1"], ["multicast>1"]])
def test_contradictory_limits_are_refused(texts):
    with pytest.raises(InputError, match="no value satisfies"):
        limited(space_of(), parse_requirements(texts)[1], reach=True)


def test_a_huge_space_is_thinned_but_keeps_its_ends():
    ends = {"datalen_bytes": 2_000_000_000, "pub_count": 500, "sub_count": 500}
    found = grid(
        space_of(**{name: range(1, end + 1) for name, end in ends.items()}, multicast=[0, 1]), "datalen_bytes"
    )
    assert GRID_SIZE / 2 < len(found) <= GRID_SIZE
    assert np.array_equal(found[list(ends)].agg(["min", "max"]), [[1, 1, 1], list(ends.values())])


def test_lengths_are_searched_byte_by_byte_only_when_they_are_the_objective():
    space = space_of(datalen_bytes=range(1000, 8001))
    assert len(grid(space, "datalen_bytes")) == 7001
    assert grid(space)["datalen_bytes"].pct_change().min() > 0.04


def test_twenty_switches_are_sampled_with_every_value_of_the_objective():
    switches = [Parameter(name=f"s{number}", type="boolean") for number in range(20)]
    axes = {"sub_count": range(1, 11), **{each.name: (0, 1) for each in switches}}
    found = grid(Space.of(Declarations(parameters=(*PAPER_PARAMETERS, *switches)), axes), "sub_count")
    assert len(found) == GRID_SIZE
    assert (found["sub_count"].value_counts() == GRID_SIZE // 10).all()
    assert found["s19"].mean() == pytest.approx(0.5, abs=0.02)
