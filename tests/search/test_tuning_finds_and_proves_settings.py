"""The planner's logic, against a made-up link."""

import numpy as np
import pytest

from ddsq.campaign.file import parse_campaign
from ddsq.cli.tuning_output import print_tuning
from ddsq.errors import InputError
from ddsq.search import surrogate
from ddsq.search.tuning.problem import TuningProblem
from ddsq.search.tuning.record import load_tuning, save_tuning
from ddsq.spec.declarations import Declarations
from ddsq.spec.standard import DELIVERED_PERCENTAGE, LATENCY_US, RATE_HZ
from tests.search.simulation import SimulatedTune, campaign_of, changes_of, lossy_link

NEEDED = {"max_datagram_bytes": 1472, "nack_delay_ms": 1}


@pytest.fixture(autouse=True)
def short_chains(monkeypatch):
    monkeypatch.setattr(surrogate, "STEPS_FOR_EACH_HYPERPARAMETER", 4)


def steady(milliseconds, count, rng):
    return milliseconds * rng.lognormal(0, 0.03, count)


def test_only_the_changes_that_matter_are_kept_and_each_says_what_it_buys(store, capsys):
    tune, campaign = SimulatedTune(), campaign_of()
    record = tune.run(campaign)
    assert record.confirmed
    assert changes_of(record).keys() == NEEDED.keys()
    assert record.best.keys() == set(campaign.declarations.names)
    assert record.tests == len(tune.ran) <= 10
    assert tune.waits <= 3  # at the start, and before confirming
    first, *_, last = record.history
    assert (first.changes, first.outcome, tune.ran[0].give_up_on) == ({}, "missed", ())
    assert tune.ran[1].give_up_on == ("latency_us_95<=100ms",)
    assert (last.confirming, last.results["latency_samples"], tune.ran[-1].give_up_on) == (
        True,
        300,
        ("latency_us_99<=100ms",),
    )
    for change, factor in zip(record.changes, (12, 5), strict=True):
        gain = change.without_it.results["latency_us_99"] / change.with_it.results["latency_us_99"]
        assert gain == pytest.approx(factor, rel=0.15)
    print_tuning(campaign, record)
    said = capsys.readouterr().out
    assert "cyclone with 2 changes meets latency_us_99<=100ms" in said
    assert "cyclone defaults" in said


def test_defaults_that_hold_are_the_answer_however_much_better_other_settings_are():
    record = SimulatedTune().run(campaign_of(require="p99<=2.5s"))
    assert (record.confirmed, record.changes, record.tests) == (True, [], 3)


@pytest.mark.parametrize("seed", range(3))
def test_it_wins_where_the_rules_of_thumb_make_things_worse(seed):
    def link(load, count, rng):
        harm = 3 if load["heartbeat_ms"] else 1
        needed = (1 if load["asynchronous"] else 4) * (1 if load["max_datagram_bytes"] else 5)
        return steady(50 * harm * needed, count, rng)

    record = SimulatedTune(link).run(campaign_of(workload="fastdds", sampling={"seed": seed}))
    assert record.confirmed
    assert changes_of(record) == {"asynchronous": 1, "max_datagram_bytes": 1472}


def test_a_pick_whose_rare_stalls_show_only_in_a_long_run_is_dropped():
    def link(load, count, rng):
        latencies = lossy_link(load, count, rng)
        if not load["heartbeat_ms"]:
            latencies[40::40] = 400
        return latencies

    record = SimulatedTune(link).run(campaign_of())
    assert record.confirmed
    assert changes_of(record).keys() >= {*NEEDED, "heartbeat_ms"}
    assert next(test.outcome for test in record.history if test.confirming) == "missed"
    assert record.tuned[0].results["latency_us_99"] < 40_000


def test_one_answer_holds_in_every_case_even_where_the_hardest_was_guessed_wrongly():
    def link(load, count, rng):
        overflows = load["link_rate_mbps"] == 100 and not load["receive_buffer_bytes"]
        return lossy_link(load, count, rng) * (6 if overflows else 1)

    space = {"link_rate_mbps": [60, 100], "link_loss_percent": {"min": 0, "max": 5}}
    record = SimulatedTune(link).run(campaign_of(space))
    assert record.confirmed
    assert changes_of(record).keys() == {*NEEDED, "receive_buffer_bytes"}
    assert (record.best["link_rate_mbps"], record.best["link_loss_percent"]) == (60, 5)
    confirmed = [record.cases[test.case] for test in record.tuned if test.confirming]
    assert {(case["link_rate_mbps"], case["link_loss_percent"]) for case in confirmed} == {
        (60, 0), (60, 5), (100, 0), (100, 5),
    }  # fmt: skip


def test_the_vendor_that_can_is_chosen_after_both_baselines():
    def link(load, count, rng):
        return lossy_link(load, count, rng) * (10 if load["workload"] == "cyclone" else 1)

    record = SimulatedTune(link).run(campaign_of(workload=["cyclone", "fastdds"]))
    assert [(test.workload, test.changes) for test in record.history[:2]] == [
        ("cyclone", {}),
        ("fastdds", {}),
    ]
    assert (record.confirmed, record.best["workload"], record.baseline.workload) == (
        True,
        "fastdds",
        "fastdds",
    )


def test_each_topic_meets_its_own_requirement_on_enough_samples():
    def link(load, count, rng):
        if load["rate_hz"] == 400:
            return steady(2 if load["receive_buffer_bytes"] else 20, count, rng)
        return lossy_link(load, count, rng)

    topics = {"lidar": {}, "imu": {"datalen_bytes": 200, "rate_hz": 400, "require": "p99<=5ms"}}
    record = SimulatedTune(link).run(campaign_of(topics=topics))
    assert record.confirmed
    assert changes_of(record).keys() == {*NEEDED, "receive_buffer_bytes"}
    assert record.tuned[0].results["lidar.latency_samples"] == 300


@pytest.mark.parametrize("offered", [False, True])
def test_reliability_changes_only_if_the_file_offers_it(offered):
    def link(load, count, rng):
        return steady(300 if load["reliability"] else 30, count, rng)

    space = {"link_loss_percent": 0} | ({"reliability": ["reliable", "best_effort"]} if offered else {})
    tune = SimulatedTune(link)
    record = tune.run(campaign_of(space, sampling={"count": 14}))
    assert record.confirmed == offered
    assert {row["reliability"] for row in tune.rows} == ({0, 1} if offered else {1})


def test_what_the_file_fixes_or_lists_narrows_the_search():
    tune = SimulatedTune()
    record = tune.run(campaign_of({"heartbeat_ms": 50, "nack_delay_ms": [2, 20]}))
    assert {row["heartbeat_ms"] for row in tune.rows} == {50}
    assert [row["nack_delay_ms"] for row in tune.rows][:2] == [None, 2]
    assert record.confirmed
    assert record.best["nack_delay_ms"] in (2, 20)


def test_with_no_answer_it_gives_the_nearest_miss_and_what_blocks_it(capsys):
    campaign = campaign_of(require=["p99<=26ms", "delivered>=99"])
    record = SimulatedTune().run(campaign)
    assert (record.finished, record.confirmed, record.blocking) == (True, False, ["latency_us_99<=26ms"])
    assert record.tests <= 25
    assert NEEDED.keys() <= changes_of(record).keys()
    print_tuning(campaign, record)
    assert "Blocked by latency_us_99<=26ms" in capsys.readouterr().out


def test_little_is_spent_on_what_arithmetic_rules_out():
    record = SimulatedTune().run(campaign_of(require="p99<=5ms"))
    assert (record.confirmed, record.tests) == (False, 4)
    assert "24 ms" in record.warnings[0]


@pytest.mark.parametrize("latencies", [None, np.inf])
def test_failures_and_silence_are_never_success(store, latencies):
    def link(load, count, rng):
        return latencies and np.full(count, latencies)

    record = SimulatedTune(link).run(campaign_of(require=[], minimise="mean", sampling={"count": 12}))
    assert (record.finished, record.confirmed) == (True, False)
    assert ("sub_0 crashed" in record.note) == (latencies is None)
    save_tuning(store, "lidar", record)
    assert load_tuning(store, "lidar") == record


def test_a_mean_that_flatters_lost_messages_is_not_accepted():
    def link(load, count, rng):
        latencies = lossy_link(load, count, rng)
        if not load["max_datagram_bytes"]:
            latencies[:], latencies[0] = np.inf, 20
        return latencies

    record = SimulatedTune(link).run(campaign_of(require="mean<=100ms"))
    assert (record.confirmed, changes_of(record).keys()) == (True, NEEDED.keys())


def test_settings_with_no_margin_take_two_runs():
    record = SimulatedTune().run(campaign_of(require="p99<=35ms"))
    assert record.confirmed
    assert [test.outcome for test in record.history if test.confirming] == ["narrow", "narrow"]


def test_a_pick_that_barely_holds_gives_way_to_one_with_room_to_spare():
    def link(load, count, rng):
        latencies = lossy_link(load, count, rng)
        if not load["heartbeat_ms"]:
            latencies *= 1.45
            latencies[40::40] = 97
        return latencies

    record = SimulatedTune(link).run(campaign_of())
    assert [test.outcome for test in record.history if test.confirming] == ["narrow", "met"]
    assert changes_of(record).keys() == {*NEEDED, "heartbeat_ms"}


def test_an_objective_is_pursued_beyond_the_first_settings_that_hold():
    def link(load, count, rng):
        return lossy_link(load, count, rng) / (2 if load["history_depth"] else 1)

    record = SimulatedTune(link).run(campaign_of(minimise="p99"))
    assert record.confirmed
    assert changes_of(record).keys() == {*NEEDED, "history_depth"}


def test_a_load_can_be_the_objective():
    def link(load, count, rng):
        return lossy_link(load, count, rng) * (load["rate_hz"] / 10) ** 1.2

    record = SimulatedTune(link).run(campaign_of({"rate_hz": [10, 20, 40, 80]}, maximise="rate_hz"))
    assert (record.confirmed, record.best["rate_hz"]) == (True, 20)


def test_a_programs_own_settings_are_searched_over_what_they_allow():
    own = [{"name": "threads", "type": "integer", "min": 1, "max": 32, "scale": "log", "default": 1}]
    own += [{"name": "codec", "choices": ["raw", "lz4", "zstd"], "default": "raw"}]
    declared = {"app": Declarations(parameters=(RATE_HZ, *own), metrics=(LATENCY_US, DELIVERED_PERCENTAGE))}
    table = {"name": "app", "workload": "app", "require": "p99<=30ms", "space": {"rate_hz": 100}}

    def link(load, count, rng):
        return steady(
            (100 / load["threads"] + load["threads"]) * (1 if load["codec"] == "lz4" else 3), count, rng
        )

    record = SimulatedTune(link).run(parse_campaign(table, declared=lambda _: declared, tuning=True))
    assert (record.confirmed, record.best["codec"]) == (True, "lz4")


def test_it_carries_on_after_a_stop_and_confirms_afresh_for_another_requirement():
    tune = SimulatedTune()
    assert not tune.run(campaign_of(), most=4).finished
    record = tune.run(campaign_of())
    assert record.confirmed
    assert len({each.test.name for each in tune.ran}) == len(tune.ran)
    assert tune.run(campaign_of()) == record
    again = tune.run(campaign_of(require="p99<=80ms"))
    assert (again.confirmed, again.tests, again.history[-1].confirming) == (True, 1, True)


def test_a_budget_in_hours_keeps_time_to_confirm():
    tune = SimulatedTune()
    record = tune.run(campaign_of(sampling={"hours": "50s"}))
    assert record.confirmed
    assert sum(row["run_sec"] for row in tune.rows) <= 50


@pytest.mark.parametrize(
    ("keys", "why"),
    [
        ({"space": {"sub_count": list(range(1, 34)), "pub_count": [1, 2]}}, "66 loads and conditions"),
        ({"sampling": {"count": 1}}, "2 tests at least"),
        ({"maximise": "rate_hz"}, "a list or a range"),
    ],
)
def test_what_cannot_be_tuned_is_refused_before_measuring(keys, why):
    with pytest.raises(InputError, match=why):
        TuningProblem(campaign_of(**keys))
