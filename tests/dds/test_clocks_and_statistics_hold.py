import json
import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ddsq.errors import InputError
from ddsq.spec.tests import Test as Configured
from ddsq.testbed.launch import completed
from ddsq.workloads.base import Ending, Order
from ddsq.workloads.dds import reading
from ddsq.workloads.dds.participant.clock import ClockOffset, Exchange
from ddsq.workloads.dds.participant.plan import Schedule
from ddsq.workloads.dds.participant.recording import Latencies
from ddsq.workloads.registry import built_in_workloads

SECOND = 10**9


@pytest.mark.parametrize("drift", [-150e-6, 0, 40e-6, 150e-6])
@pytest.mark.parametrize("queues", [(0, 0), (100e6, 0), (0, 100e6)])
def test_a_drifting_clock_is_followed_across_a_lossy_loaded_link(drift, queues):
    """Simulated: 200 µs each way, jitter, 20% loss, and from the start a queue of up to 100 ms in one direction."""
    chance, clock, errors = random.Random(1), ClockOffset(), []

    def offset(now):
        return 5000 * SECOND + drift * now

    before = [step * 2_000_000 for step in range(8)]
    for burst in [*before, *range(SECOND // 5, 120 * SECOND, SECOND // 5)]:
        for now in range(burst, burst + 2_000_000, 500_000):
            there, back = (
                200_000
                + chance.expovariate(1 / 30_000)
                + (queue * chance.uniform(0.5, 1) if burst > before[-1] else 0)
                for queue in queues
            )
            if chance.random() > 0.2:
                clock.add(Exchange(now, round(offset(now) - back), round(offset(now) + there)))
        if clock.settled:
            errors.append(abs(clock.at(now) - offset(now)))
            assert errors[-1] <= clock.error_ns
    assert max(errors[100:]) < 50_000


@pytest.mark.parametrize("seed", range(10))
def test_endpoints_that_are_busy_at_first_delay_the_start_and_do_not_pass_for_drift(seed):
    """Simulated: 500 µs each way, and for most of the first second each datagram also waits for the processor."""
    chance, clock, now, errors = random.Random(seed), ClockOffset(), 0, []
    while now < 20 * SECOND:
        for _ in range(4):
            waits = (30e6, 5e6) if now < 0.9 * SECOND else (1e5, 1e5)
            there, back = (500_000 + chance.expovariate(1 / wait) for wait in waits)
            now += round(there + back)
            clock.add(Exchange(now, round(1e-4 * now - back), round(1e-4 * now + there)))
        if clock.settled or errors:
            now += SECOND // 5
            errors.append(abs(clock.at(now) - 1e-4 * now))
            assert errors[-1] <= clock.error_ns
    assert max(errors) < 500_000 and np.median(errors) < 50_000


def test_two_clocks_are_one_only_if_the_exchange_agrees():
    clock = ClockOffset()
    clock.add(Exchange(0, 9000, 11_000), same_identity=True)
    assert (clock.shared, clock.at(0), clock.error_ns) == (False, 10_000, 1000)


@given(st.integers(1, 100_000), st.integers(1, 604_800), st.floats(0, 0.99))
def test_rate_times_duration_messages_are_due(rate_hz, duration_sec, phase):
    period = SECOND / rate_hz
    due = Schedule(period, phase * period).due_before(duration_sec * SECOND)
    assert due == rate_hz * duration_sec or (
        rate_hz * duration_sec > 10**9 and due == rate_hz * duration_sec + 1
    )


def read(latencies_ns, due, rows="", clock_error_ns=0):
    histogram = Latencies()
    for latency in latencies_ns:
        histogram.add(latency)
    common = {"ignored": [], "unmatched": 0, "opened_ns": 1, "matched_ns": 2, "buffers": {}}
    common["clock_error_ns"] = clock_error_ns
    received = {"received": len(latencies_ns), "latencies": histogram.pairs(), "timed_out": False}
    files = {
        "pub_0.out": json.dumps({**common, "topics": {"": {"sent": due, "due": due}}}).encode(),
        "sub_0.out": (rows + json.dumps({**common, "topics": {"": received}})).encode(),
    }
    workload = built_in_workloads()["cyclone"]
    return workload.read(Configured("test", {"rate_hz": 10}, 2, 100), workload.declarations, files)


@given(st.lists(st.integers(1, 10**11), min_size=1, max_size=300), st.integers(0, 30))
def test_percentiles_are_within_a_thousandth_and_never_too_low(latencies, never):
    values = read(latencies, len(latencies) + never).values
    ordered = [*sorted(latencies), *[math.inf] * never]
    for percentile in (1, 50, 90, 99):
        exact = ordered[-(-percentile * len(ordered) // 100) - 1] / 1000
        assert exact <= values[f"latency_us_{percentile}"] <= exact * 1.001
    assert values["delivered_percentage"] == 100 * len(latencies) / len(ordered)


def test_a_long_test_needs_little_memory_and_still_misses_no_lost_message(monkeypatch):
    monkeypatch.setattr(reading, "MOST_LATENCIES", 1000)
    latencies = np.random.default_rng(1).lognormal(12, 1, 50_000).astype(int).tolist()
    values = read(latencies, 50_001).values
    assert values["latency_us_50"] == pytest.approx(np.median(latencies) / 1000, rel=0.01)
    assert (values["latency_us_max"], values["latency_samples"]) == (math.inf, 50_000)


def test_a_result_says_so_if_the_clocks_may_have_shifted_it_much():
    assert not read([100_000], 1, clock_error_ns=100_000).notes  # as on any wired network
    assert not read([50_000_000], 1, clock_error_ns=2_000_000).notes
    assert "may be off by up to 4 ms" in read([5_000_000], 1, clock_error_ns=2_000_000).notes[0]


def test_each_second_has_its_latency_and_throughput():
    series = {
        each.label: list(each.values) for each in read([1000], 1, '["",1,4,0,7,9]\n["",2,10,0]\n').series
    }
    assert (series["mean latency"], series["worst latency"]) == ([7], [9])
    assert series["throughput per subscriber"] == pytest.approx([4 * 8e-4, 6 * 8e-4])


def test_a_subscriber_that_had_to_be_stopped_fails_the_attempt_and_none_is_stopped_too_soon(tmp_path):
    workload = built_in_workloads()["cyclone"]
    order = completed(Order(Configured("test", {"rate_hz": 0.1}, 60, 100)), workload)
    assert workload.judge(order, Ending(tmp_path, {"pub_0": 0, "sub_0": 0}, 60)) is None
    assert "sub_0 hung" in workload.judge(order, Ending(tmp_path, {"pub_0": 0}, 60))
    assert workload.timing(order).straggler_sec > 10 + 2.5 + 1  # one period, the repairs, and a second


@pytest.mark.parametrize("printed", [b"", b'"started"\n["",1,4]\n', b'"started"\n{"topics": {'])
def test_output_that_is_cut_short_is_no_result(printed):
    workload = built_in_workloads()["cyclone"]
    with pytest.raises(InputError, match="the output of pub_0"):
        workload.read(Configured("test", {}, 1, 100), workload.declarations, {"pub_0.out": printed})
