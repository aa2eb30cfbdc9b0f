from hypothesis import given
from hypothesis import strategies as st

from ddsq.spec.configuration import Configuration, parse_test
from ddsq.spec.link import Shaping
from ddsq.testbed.file import EndpointSettings
from ddsq.testbed.placement import place
from ddsq.testbed.shaping import mismatch, queue_words
from ddsq.testbed.watch import Watch
from ddsq.workloads.perftest.wholeness import shortfall, without_idle_tail
from ddsq.workloads.registry import WORKLOADS

TEST = parse_test("600s_100B_1P_2S_BE_UC_0DUR_100LC")


def output(rates):
    totals = [sum(rates[: n + 1]) for n in range(len(rates))]
    return b"Length (Bytes), ...\n" + b"".join(
        b"100, %d, %d, 0, 0.0, 0.0, 0, 0.00\n" % row for row in zip(totals, rates, strict=True)
    )


@given(st.integers(1, 30), st.integers(1, 30), st.lists(st.sampled_from(["pub", "sub", "all"]), max_size=5))
def test_each_participant_is_placed_once_evenly_and_by_role(pubs, subs, roles):
    endpoints = [
        EndpointSettings(name=f"e{n}", host="h", role=role) for n, role in enumerate(["pub", *roles, "sub"])
    ]
    placed = place(Configuration(100, pubs, subs, 1, 0, 0), endpoints)
    for side, count in (("pub", pubs), ("sub", subs)):
        shares = [
            [p.number for p in placed[e.name] if p.side == side] for e in endpoints if e.role in (side, "all")
        ]
        assert sorted(number for share in shares for number in share) == list(range(count))
        assert max(map(len, shares)) - min(map(len, shares)) <= 1


def test_a_hung_test_is_over_within_half_a_minute_of_its_duration():
    watch, now = Watch(TEST, discovery_timeout_sec=120), 0
    while not watch.is_over(now, {}, {"sub_0": max(0, int(now) - 8)}):
        now += watch.next_look_sec(now)
    assert "hung" in watch.failure
    assert 608 < now < 630


def test_subscribers_that_miss_the_end_marker_are_stopped_without_blame():
    watch = Watch(TEST, discovery_timeout_sec=120)
    assert not watch.is_over(600, {"pub_0": 0, "sub_0": 0}, {"sub_0": 598, "sub_1": 599})
    assert watch.is_over(601, {"pub_0": 0, "sub_0": 0}, {"sub_0": 598, "sub_1": 600})
    assert watch.failure is None


def test_a_run_is_whole_only_if_every_subscriber_covered_it():
    def verdict(second):
        return shortfall(TEST, WORKLOADS["perftest"], {"sub_0.csv": output([5] * 600), "sub_1.csv": second})

    assert verdict(output([5] * 597)) is None
    assert verdict(output([5] * 597)[:-3]) == "sub_1 covered 596 of 600 seconds"
    assert verdict(output([0] * 600)) == "sub_1 received nothing"


@given(st.lists(st.integers(0, 3), min_size=4, max_size=20), st.integers(0, 9))
def test_only_idle_seconds_after_the_test_are_dropped(rates, idle):
    assert without_idle_tail(output([*rates, 1, *[0] * idle]) + b"100, 4", 4) == output([*rates, 1])
    assert without_idle_tail(output(rates + [0] * idle), len(rates)) == output(rates)


def test_netem_gets_every_setting_and_what_it_reports_is_checked():
    shaping = Shaping(
        rate="1mbit", delay="10ms", jitter="1ms", distribution="normal", loss="5%", corruption="1%"
    )
    assert queue_words(shaping) == (
        "netem limit 1014 delay 10.000000ms 1.000000ms 0.000000% distribution normal loss 5.000000% "
        "corrupt 1.000000% rate 1000000bit"
    )
    options = {
        "delay": {"delay": 0.01, "jitter": 0.001},
        "corrupt": {"corrupt": 0.01},
        "rate": {"rate": 125000},
    }
    assert mismatch(shaping, [{"parent": "dd5:2", "options": options}]) == "loss is 0, not 5"
    assert (
        mismatch(shaping, [{"parent": "dd5:2", "options": {**options, "loss-random": {"loss": 0.05}}}])
        is None
    )
    assert mismatch(shaping, []) == "the queue is missing"
