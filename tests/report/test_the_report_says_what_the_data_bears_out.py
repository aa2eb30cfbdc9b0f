import re
import shlex

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ddsq
from ddsq.campaign.file import parse_campaign
from ddsq.errors import StoreError
from ddsq.report import analysis, labels
from ddsq.spec.metrics import Metric
from ddsq.store.datasets import add_results
from ddsq.store.records import save_campaign, save_failure
from tests.report.pages import MARKUP, report
from tests.store import samples
from tests.support.advice import POOL, measure
from tests.support.output import run_of, simulated_table


@pytest.fixture(autouse=True)
def no_validation(monkeypatch):
    """It takes most of a report's time, and no sentence rests on it."""
    monkeypatch.setattr(analysis, "MOST_VALIDATED", 0)


def paced(store, require, rows, **keys):
    table = {"name": "a", "require": require, "space": {"rate_hz": 10}, **keys}
    campaign = parse_campaign(table)
    save_campaign(store, campaign, 1)
    usual = {
        "workload": "cyclone",
        "testbed": "local",
        "shaping": "none",
        "duration_sec": 10,
        "latency_count": 100,
    }
    frame = pd.DataFrame(rows).assign(**usual)
    frame["result_id"] = [f"t{number}" for number in range(len(frame))]
    add_results(store, "a", frame, campaign.declarations_by_workload)


def result(depth, p99, samples=1000, delivered=100):
    return {
        "rate_hz": 10,
        "history_depth": depth,
        "latency_us_99": p99 * 1000,
        "latency_us_mean": 500,
        "latency_samples": samples,
        "delivered_percentage": delivered,
    }


def test_a_requirement_is_met_only_by_a_configuration_whose_every_test_met_it(store, tmp_path):
    rows = [
        result(1, 2),
        result(1, np.inf, delivered=90),
        result(5, 9),
        result(5, 8),
        result(9, 1, samples=20),
    ]
    paced(store, "p99<=10ms", [*rows, result(0, 50)])
    page = report(tmp_path)
    assert page.answer == (
        "1 of 4 measured configurations met p99 latency ≤ 10 ms in every test. "
        "The most room is left by history_depth=5, with p99 latency 9 ms and delivered 100%."
    )
    assert page.column("outcome") == ["met", "missed", "met", "met", "too few samples", "missed"]
    assert page.column("latency_us_99")[1] == "never"
    assert page.column("latency_samples")[4] == "20"
    assert "In 1 of 6 tests, p99 latency rests on fewer than 100 samples" in page.words()
    assert "saturation" not in page.words()
    assert "Measured p99 latency: never" in page.traces[0]["customdata"]


@pytest.mark.parametrize(
    ("require", "rows", "opening"),
    [
        (
            "p99<=1ms",
            [result(1, 7), result(2, 3)],
            "none met p99 latency ≤ 1 ms. The nearest is history_depth=2",
        ),
        ("p99<=9ms", [result(1, 7, samples=5), result(2, 30)], "Nothing is proven: 1 of 2"),
        ("mean<=1ms", [result(1, np.inf, delivered=40)], "none met mean latency ≤ 1 ms and delivered ≥ 99%"),
    ],
)
def test_a_requirement_that_nothing_meets_is_said_to_be_so(store, tmp_path, require, rows, opening):
    paced(store, require, rows)
    assert opening in report(tmp_path).answer


def test_saturating_results_say_so_and_show_their_loss(store, tmp_path):
    measure(store, POOL[:3].assign(reliability=0), "a", avg_lost_samples_percentage_mean=[61, 0, 3])
    page = report(tmp_path)
    assert "under saturation" in page.answer
    assert "Their mean loss per subscriber was 0% to 61%" in page.words()
    assert page.column("avg_lost_samples_percentage_mean") == ["61%", "0%", "3%"]
    assert "mean loss per subscriber: 61%" in page.traces[0]["hovertext"][0]


def test_progress_counts_only_the_tests_that_the_campaign_asks_for_now(store, tmp_path):
    samples.measure(store, results=2)
    assert "Of 3 planned tests, 2 done, 1 failed and 0 not run" in report(tmp_path).words("health")
    edited = samples.submit(store, space={"sub_count": [7, 8, 9]}, sampling={"method": "grid"})
    save_campaign(store, edited, 3)
    words = report(tmp_path).words()
    assert "Of 3 planned tests, 0 done, 0 failed and 3 not run" in words
    assert "also holds 3 tests that the campaign does not ask for now" in words
    assert re.search(r"Testbed time: \d+ s\.", words)
    assert "warm-up" not in words


def test_parameters_are_not_ranked_from_a_few_tests_or_from_noise(tmp_path):
    ddsq.import_results(simulated_table(5).filter(regex="^(?!avg|total)"), "a")
    few = report(tmp_path)
    assert "depends" not in few.answer
    assert "5 configurations are too few to tell the parameters apart" in few.words("influence")
    draw = np.random.default_rng(0)
    noise = pd.DataFrame({"x": range(30), "y": draw.permutation(30), "cost": draw.lognormal(size=30)})
    ddsq.import_results(noise, "b", parameters=["x", "y"], metrics=["cost"])
    assert "little better than a constant" in report(tmp_path, "b").words("influence")


def test_a_campaign_with_no_result_has_a_report_and_an_unknown_name_none(store, tmp_path):
    with pytest.raises(StoreError, match="no dataset named a"):
        report(tmp_path)
    samples.submit(store)
    assert "Of 1 planned test, 0 done, 0 failed and 1 not run" in report(tmp_path).words()
    save_failure(store, run_of(failure=MARKUP), b"")
    page = report(tmp_path)
    assert page.answer == "No test has a result: 1 failed."
    assert MARKUP in page.words("health")
    assert MARKUP not in page.source


def test_other_conditions_are_left_out_and_the_suggested_flags_show_them(tmp_path, cli):
    table = simulated_table(4).assign(
        testbed=["lab", "the attic", "lab", "lab"], latency_count=[100, 100, 100, 7]
    )
    ddsq.import_results(table, "a")
    page = report(tmp_path)
    assert page.answer.startswith("In 2 tests")
    suggested = re.findall(r"(--where [^.]*?) shows 1 test\.", page.words())
    assert len(suggested) == 2
    for flags in suggested:
        where = dict(each.split("=") for each in shlex.split(flags)[1::2])
        assert report(tmp_path, where=where).answer.startswith("In 1 test of 1 configuration,")
    assert "pooled here" in report(tmp_path, pool=True).words()
    cli("report", "a", *shlex.split(suggested[0]), "-o", tmp_path / "attic.html")
    assert "the attic" in (tmp_path / "attic.html").read_text()


def test_an_excluded_test_is_listed_but_in_no_answer(store, tmp_path):
    paced(store, [], [result(1, 2), result(2, 3), result(3, 900)])
    ddsq.exclude("a", "t2", "a cable was loose")
    page = report(tmp_path)
    assert page.answer == "In 2 tests of 2 configurations, p99 latency was 2 ms to 3 ms."
    assert (page.column("outcome")[2], page.column("notes")[2]) == ("excluded", "a cable was loose")
    ddsq.exclude("a", ["t0", "t1"], "so were the others")
    assert report(tmp_path).answer == "No test has a result."


def test_each_topic_is_shown(store, tmp_path):
    rows = [
        {
            "history_depth": 1,
            "lidar.rate_hz": 10,
            "imu.rate_hz": rate,
            "lidar.latency_us_99": 900,
            "imu.latency_us_99": rate,
        }
        for rate in (100, 400)
    ]
    paced(store, [], rows, topics={"lidar": {}, "imu": {"require": "p99<=200us"}})
    page = report(tmp_path)
    assert page.answer.startswith("1 of 2 measured configurations met p99 imu latency ≤ 200 µs")
    assert page.column("lidar.latency_us_99") == ["900 µs"] * 2


def test_twenty_parameters_and_metrics_of_no_unit_or_direction(tmp_path):
    draw = np.random.default_rng(0)
    table = pd.DataFrame(draw.integers(3, size=(70, 19)), columns=[f"p{number}x" for number in range(19)])
    table["codec"] = draw.choice(["raw", MARKUP], len(table))
    parameters = list(table)
    table["cost"] = 4.0 ** table["p7x"] * draw.lognormal(0, 0.05, len(table))
    table["drift"] = table["p2x"] - 1.5
    table.loc[0, ["cost", "drift"]] = np.nan
    ddsq.import_results(table, "a", parameters=parameters, metrics=["cost", "drift"])
    page = report(tmp_path)
    assert page.answer.endswith("1 other test gave no usable value. It depends most on p7x.")
    assert "it is not known which way cost or drift is better" in page.words("tradeoffs")
    assert "<a " not in "".join(page.data("texts"))
    explorer = page.data("predictions")
    offered = set(zip(*explorer["chosen"], strict=True))
    for position, parameter in enumerate(explorer["parameters"]):
        for code in range(len(parameter["texts"])):
            assert (*explorer["start"][:position], code, *explorer["start"][position + 1 :]) in offered
    assert sum(code > 0 for code in explorer["results"][0]["tests"]["codes"]) == len(table) - 1


@given(
    st.lists(st.floats(-1e9, 1e9) | st.sampled_from([np.nan, np.inf, 0, 99.9, 99.95])),
    st.sampled_from(["us", "%", ""]),
)
def test_a_column_reads_as_each_of_its_values_does(values, unit):
    metric, values = Metric(name="m", unit=unit), np.array(values) + 0.0
    assert list(labels.metric_labels(metric, values)) == [metric.format(value) for value in values]
