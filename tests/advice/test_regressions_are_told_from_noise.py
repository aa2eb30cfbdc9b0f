import json
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import ddsq
from benchmarks import comparing
from ddsq.cli.main import app
from ddsq.errors import InputError
from ddsq.store.records import save_campaign
from tests.support.advice import CAMPAIGN, POOL, measure, set_of, true_p99

TESTS, GATE = POOL[40:70], "p99>+10%"


def again(store, factor, tests=TESTS, **columns):
    noise = np.random.default_rng(1).lognormal(0, 0.03, len(tests))
    measure(store, tests, "new", latency_us_99=true_p99(tests) * noise * factor, **columns)


def command(*arguments):
    return CliRunner().invoke(app, ["compare", "old", "new", *map(str, arguments)], catch_exceptions=False)


@pytest.mark.parametrize(("factor", "code"), [(1, 0), (1.05, 0), (0.5, 0), (1.25, 3)])
def test_only_a_rise_beyond_the_limit_fails(store, tmp_path, factor, code):
    measure(store, TESTS, "old")
    again(store, factor)
    done = command("--fail-if", GATE, "--junit", tmp_path / "out.xml", "--json")
    [gate] = json.loads(done.stdout)["gates"]
    assert done.exit_code == code
    assert gate["low"] - 1 < 100 * (factor - 1) < gate["high"] + 1
    assert len(ElementTree.parse(tmp_path / "out.xml").findall(".//failure")) == bool(code)


def test_a_region_that_doubled_is_named_beside_what_differs(store):
    def environment(kernel):
        return [json.dumps({"pi1": {"kernel": kernel, "boot_id": f"{kernel}{n}"}}) for n in range(len(TESTS))]

    crowded = (TESTS["multicast"] == 1) & (TESTS["sub_count"] >= 4)
    measure(store, TESTS, "old", workload_version="4.1", environment=environment("6.1"))
    again(store, 1 + crowded, workload_version="4.2", environment=environment("6.6"))
    found = ddsq.compare("old", "new", GATE)
    overall, region = found.gates
    assert (overall.finding, region.finding) == ("pass", "regression")
    assert "multicast=multicast" in region.region and "sub_count>=" in region.region
    assert len(region.members) == crowded.sum()
    assert found.environment == [("workload_version", "4.1", "4.2"), ("pi1 kernel", "6.1", "6.6")]
    assert region.region in command("--fail-if", GATE).stdout


@pytest.mark.parametrize("trouble", [{"works": False}, {"latency_us_99": np.nan}, {"latency_us_99": np.inf}])
def test_a_test_that_worked_and_now_fails_is_a_regression(store, trouble):
    measure(store, TESTS, "old")
    again(store, 1, TESTS[1:])
    measure(store, TESTS[:1], "new", **trouble)
    done = command("--fail-if", GATE)
    assert done.exit_code == 3
    assert "Worked before, and now fails" in done.stdout


@pytest.mark.parametrize(
    ("tests", "factor", "columns", "cause"),
    [
        (POOL[100:130], 1, {}, "too little overlap"),
        (TESTS[:2], 1, {}, "too few tests"),
        (TESTS, np.tile([0.3, 3], 15), {}, "too much noise"),
        (TESTS, 1, {"latency_samples": 4}, "on enough samples"),
    ],
)
def test_what_cannot_be_told_is_not_a_pass(store, tests, factor, columns, cause):
    measure(store, TESTS, "old")
    again(store, factor, tests, **columns)
    done = command("--fail-if", GATE)
    assert done.exit_code == 1
    assert cause in done.stdout


def test_a_scattered_fifth_that_doubled_is_caught_despite_a_wild_fall(store):
    factor = np.ones(len(TESTS))
    factor[::5], factor[[1, 2]] = 2, 0.1
    measure(store, TESTS, "old")
    again(store, factor)
    found = ddsq.compare("old", "new", GATE)
    assert found.finding == "regression"
    named = found.configurations.take(found.gates[1].members)
    assert set_of(named) == set_of(TESTS[::5])


def test_what_moved_most_is_named_in_a_pass_too(store):
    measure(store, TESTS, "old")
    again(store, [3] + [1] * 29)
    done = command("--fail-if", GATE, "--json")
    first = json.loads(done.stdout)["movers"][0]
    assert done.exit_code == 0
    assert first["old"] == pytest.approx(true_p99(TESTS).iloc[0], rel=0.1)
    assert first["new"] == pytest.approx(3 * first["old"], rel=0.15)
    assert first["configuration"] in command().stdout


@pytest.mark.parametrize(
    ("failing", "times", "finding"), [(1, 1, "pass"), (1, 3, "regression"), (30, 1, "regression")]
)
def test_repeats_that_now_fail_are_not_hidden_by_those_that_work(store, failing, times, finding):
    for name in ("old", "old", "new", "new"):
        measure(store, TESTS, name)
    for _ in range(times):
        measure(store, TESTS[:failing], "new", works=False)
    assert ddsq.compare("old", "new", GATE).finding == finding


def test_a_result_that_vanished_is_noticed_with_no_gate(store):
    measure(store, TESTS, "old")
    again(store, [np.nan] + [1] * 29)
    assert len(ddsq.compare("old", "new").broken) == 1


def test_a_campaign_that_was_cut_short_is_not_a_pass(store):
    measure(store, TESTS, "old")
    again(store, 1, TESTS[:20])
    sampling = CAMPAIGN.sampling.model_copy(update={"method": "spread"})
    save_campaign(store, CAMPAIGN.model_copy(update={"name": "new", "sampling": sampling}), 30)
    assert "only 20 of its 30 tests" in ddsq.compare("old", "new", GATE).summary


@pytest.mark.parametrize(("factor", "finding"), [(1, "pass"), (1.3, "regression")])
def test_one_configuration_is_judged_by_its_repeats(store, factor, finding):
    repeats = TESTS.iloc[[0] * 4].reset_index(drop=True)
    measure(store, repeats, "old")
    again(store, factor, repeats)
    assert ddsq.compare("old", "new", GATE).finding == finding


def test_a_gate_may_be_a_fall_or_an_amount(store):
    measure(store, TESTS, "old", avg_throughput_mbps_mean=50, avg_lost_samples_percentage_mean=0)
    again(store, 1, avg_throughput_mbps_mean=40, avg_lost_samples_percentage_mean=2)
    rate, loss = "avg_throughput_mbps_mean", "avg_lost_samples_percentage_mean"
    gates = [f"{rate}<-15%", f"{rate}<-25%", f"{rate}<-5Mbps", f"{rate}>+1%", f"{loss}>+1pt", f"{loss}>+50%"]
    findings = [change.finding for change in ddsq.compare("old", "new", gates).gates]
    assert findings == ["regression", "pass", "regression", "pass", "regression", "regression"]
    with pytest.raises(InputError, match="must give a change"):
        ddsq.compare("old", "new", "p99>20ms")


def test_a_negative_result_changes_by_a_share_of_its_own_size():
    table = pd.DataFrame({"gain": range(10), "skew": np.linspace(-13, -4, 10)})
    for name, factor in (("old", 1), ("new", 1.2)):
        ddsq.import_results(
            table.assign(skew=table["skew"] * factor), name, parameters=["gain"], metrics=["skew"]
        )
    [gate] = ddsq.compare("old", "new", "skew<-10%").gates
    assert gate.finding == "regression"
    assert list(gate.change) == pytest.approx([-np.log(1.2)] * 3, abs=0.001)


def test_the_papers_repeats_seldom_alarm_and_a_rise_is_caught(reference):
    found = comparing.shares(*comparing.twice_measured(), draws=20)
    assert found["alarm"] + found["unsure"] <= 0.05
    assert found["scattered"] >= 0.6
    assert min(found["rise"], found["region"], found["plain"]) >= 0.9
