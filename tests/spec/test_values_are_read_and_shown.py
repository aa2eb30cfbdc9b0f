import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddsq.errors import InputError
from ddsq.spec import standard
from ddsq.spec.declarations import Declarations, across_workloads
from ddsq.spec.frames import to_configurations, to_frame
from ddsq.spec.link import LINK_PARAMETERS, Shaping
from ddsq.spec.metrics import PERCENTILES, STATISTICS
from ddsq.spec.parameters import Parameter
from ddsq.spec.requirements import parse_requirements
from ddsq.spec.space import parse_axis
from ddsq.spec.standard import LATENCY_US
from ddsq.spec.statistics import describe_latencies
from ddsq.spec.tests import TestNamer, parse_autoperf_name
from ddsq.spec.units import format_quantity
from ddsq.spec.verdicts import Verdict, verdicts

PARAMETERS = (*standard.PAPER_PARAMETERS, standard.RATE_HZ, *LINK_PARAMETERS.values())
METRICS = (*standard.PAPER_METRICS, standard.LATENCY_SAMPLES)
DECLARED = Declarations(parameters=PARAMETERS, metrics=METRICS)


@given(st.sampled_from(PARAMETERS), st.one_of(st.text(), st.floats(), st.integers(0, 10**9), st.booleans()))
def test_any_value_is_refused_by_name_or_reads_back_as_it_is_shown(parameter, typed):
    try:
        value = parameter.parse(typed)
    except InputError as error:
        assert repr(typed) in str(error)
    else:
        assert parameter.parse(value) == value
        assert parameter.parse(parameter.format(value).replace(",", "")) == pytest.approx(value, rel=1e-9)


@given(st.integers(1, 2000), st.sampled_from([("KB", 1000), (" kib", 1024), ("MB", 10**6), ("B", 1)]))
def test_sizes_take_units(number, unit):
    assert standard.DATALEN_BYTES.parse(f"{number}{unit[0]}") == number * unit[1]


@pytest.mark.parametrize(("typed", "mbps"), [("10MBps", 80), ("10Mbps", 10), ("10 MB/s", 80), ("10mbit", 10)])
def test_a_rate_means_the_same_everywhere(typed, mbps):
    [requirement], _ = parse_requirements(f"avg_throughput_mbps_mean>={typed}", DECLARED)
    assert Shaping(rate=typed).rate == LINK_PARAMETERS["rate"].parse(typed) == requirement.threshold == mbps


@pytest.mark.parametrize(
    ("number", "unit", "text"),
    [
        (10_169_735, "us", "10.2 s"),
        (74_500, "us", "74.5 ms"),
        (math.inf, "us", "never"),
        (99.996, "%", "99.996%"),
    ],
)
def test_quantities_are_shown_in_a_unit_that_reads_well(number, unit, text):
    assert format_quantity(number, unit) == text


def test_a_range_of_fractions_keeps_its_zero_and_its_small_values():
    axis = parse_axis(LINK_PARAMETERS["loss"], {"min": 0, "max": 5}, coarse=True)
    assert axis == (0, 0.05, 0.1, 0.2, 0.5, 1, 2, 5)


@given(st.tuples(*[st.integers(1, 10**6)] * 3), st.integers(0, 1), st.integers(0, 1), st.integers(0, 3))
def test_a_test_has_autoperfs_name_until_another_parameter_leaves_its_default(
    numbers, reliable, multicast, durability
):
    configuration = dict(zip(DECLARED.names, (*numbers, reliable, multicast, durability), strict=False))
    namer = TestNamer(DECLARED)
    test = namer.test(configuration, 60, 100, 2)
    assert parse_autoperf_name(test.id) == parse_autoperf_name(test.id.lower()) == test
    names = [namer.name({**configuration, "rate_hz": rate}, 60, 100) for rate in (0, 10, 10.0, 20)]
    assert test.name == names[0] != names[1] == names[2] != names[3]


def test_a_parameter_that_a_workload_lacks_is_null_in_a_frame():
    depth = Parameter(name="depth", type="integer", default=3)
    both = across_workloads({"a": Declarations(parameters=(depth,)), "b": Declarations()})
    frame = to_frame(both, [{"workload": "a"}, {"workload": "b"}])
    assert to_configurations(both, frame) == [{"depth": 3, "workload": "a"}, {"depth": None, "workload": "b"}]


@given(
    st.lists(st.integers(1, 50), min_size=1, max_size=300), st.integers(0, 20), st.sampled_from(PERCENTILES)
)
def test_a_percentile_holds_only_if_that_share_of_those_due_came_in_time(arrived, lost, percentile):
    due = len(arrived) + lost
    value = describe_latencies(np.array(arrived, float), due)[STATISTICS.index(str(percentile))]
    for deadline in (1, 10, 25, 50):
        in_time = sum(latency <= deadline for latency in arrived)
        assert (value <= deadline) == (100 * in_time >= percentile * due)


def test_no_value_misses_and_a_handful_of_samples_proves_nothing():
    rows = pd.DataFrame(
        {"latency_us_99": [1, 1, 1, None, math.inf], "latency_samples": [500, None, 4, 0, 500]}
    )
    found = verdicts(parse_requirements("p99<=1ms", DECLARED)[0], rows)
    assert list(found) == [Verdict.MET, Verdict.MET, Verdict.UNPROVEN, Verdict.MISSED, Verdict.MISSED]


def test_an_interval_repeats_its_unit_only_where_it_differs():
    assert LATENCY_US.format_interval(39_700, 39_600, 39_800) == "39.7 ms (39.6 to 39.8)"
    assert LATENCY_US.format_interval(1200, 0, float("inf")) == "1.2 ms (0 µs to never)"
    assert LATENCY_US.format_interval(5, 5, 5) == "5 µs"
