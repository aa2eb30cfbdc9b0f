import numpy as np
import pandas as pd
import pytest

import ddsq
from ddsq.campaign.file import parse_campaign, read_campaign
from ddsq.campaign.sampling import expand
from ddsq.errors import InputError
from ddsq.models.encoding import Encoding
from ddsq.search import mapping, planning
from ddsq.search.planning import plan_next
from ddsq.search.uncertainty import MapKernel, PosteriorVariance
from ddsq.store.records import save_campaign
from tests.support.advice import CAMPAIGN, PARAMETERS, POOL, frame_of, measure, set_of


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(planning, "SHORTLIST", 400)
    monkeypatch.setattr(mapping, "SHORTLIST", 400)
    monkeypatch.setattr(mapping, "LANDMARKS", 200)


def queued(frame, campaign=CAMPAIGN):
    return [campaign.test_of(each) for each in frame.to_dict("records")]


def planned(plan):
    return pd.DataFrame([each.test.configuration for each in plan.tests])


def adaptive(workload, **space):
    sampling = {"method": "adaptive", "count": 5}
    return parse_campaign({"name": "lab", "workload": workload, "space": space, "sampling": sampling})


def test_the_first_batch_reaches_both_ends_of_every_parameter(store):
    plan = plan_next(store, CAMPAIGN, [], 8)
    assert plan.error is None
    assert len(set_of(planned(plan))) == 8
    ends = planned(plan)[PARAMETERS].agg(["min", "max"]).T.to_numpy().tolist()
    assert ends == [[CAMPAIGN.space.axis(name)[0], CAMPAIGN.space.axis(name)[-1]] for name in PARAMETERS]


def test_any_declared_parameter_is_planned_without_rounding(store):
    campaign = adaptive(
        ["cyclone", "fastdds"],
        link_loss_percent=[0, 0.1, 5],
        heartbeat_ms=["default", 0.5, 100],
        heartbeat_response_ms=[1, 70],
    )
    tests = [each.test for each in plan_next(store, campaign, [], 100).tests]
    assert len({test.name for test in tests}) == len(tests) == 9 + 18  # Cyclone has no heartbeat response
    first = [test.configuration for test in tests[:8]]
    assert {each["link_loss_percent"] for each in first} == {0, 0.1, 5}
    assert {each.get("heartbeat_ms") for each in first} == {None, 0.5, 100}
    assert plan_next(store, campaign, tests, 5).tests == []


@pytest.mark.parametrize("measured", [True, False])
def test_tests_go_elsewhere_than_a_covered_region_even_before_its_results_arrive(store, measured):
    covered = POOL[POOL["multicast"] == 1][:80]
    if measured:
        measure(store, covered)
    plan = plan_next(store, CAMPAIGN, [] if measured else queued(covered), 12)
    assert planned(plan)["multicast"].sum() <= 1 < len(plan.tests)
    assert 0 < plan.error < 0.3 if measured else plan.error is None


def test_results_of_another_testbed_do_not_count(store):
    alone = plan_next(store, CAMPAIGN, [], 5)
    measure(store, POOL[:20], testbed="elsewhere")
    assert plan_next(store, CAMPAIGN, [], 5) == alone


def test_a_region_that_keeps_failing_is_dropped_but_stray_failures_condemn_nothing(store):
    def doomed(frame):
        return (frame["datalen_bytes"] > 4000) & (frame["reliability"] == 0)

    tried = POOL[:80]
    failing = doomed(tried) | (tried.index % 20 == 9)
    measure(store, tried[~failing])
    measure(store, tried[failing], works=False)
    chosen = planned(plan_next(store, CAMPAIGN, [], 40))
    assert len(chosen) == 40
    assert doomed(chosen).sum() <= 2 < doomed(POOL).mean() * 40 / 2
    assert not set_of(chosen) & set_of(tried)


def test_a_small_space_is_used_up_without_repeats_or_reserved_lengths(store):
    campaign = adaptive("perftest", datalen_bytes={"min": 1255, "max": 1270})
    first = [each.test for each in plan_next(store, campaign, [], 3).tests]
    rest = [each.test for each in plan_next(store, campaign, first, 50).tests]
    assert sorted(each.configuration["datalen_bytes"] for each in first + rest) == [
        1255,
        1256,
        1257,
        1269,
        1270,
    ]
    assert plan_next(store, campaign, first + rest, 5).tests == []


def test_taking_tests_one_by_one_equals_knowing_them_from_the_start():
    kernel, rows = MapKernel(Encoding.of(CAMPAIGN.declarations, POOL[:60]), POOL[:60]), np.arange(60)
    stepwise, at_once = (PosteriorVariance(kernel, rows, rows[:known], rows[20:]) for known in (5, 9))
    for candidate in range(5, 9):
        stepwise.take(candidate)
    np.testing.assert_allclose(stepwise.gains(np.ones(40)), at_once.gains(np.ones(40)), rtol=1e-6)


def test_suggestions_come_from_the_campaign_the_flags_or_the_measured_range(store):
    with pytest.raises(InputError, match="--candidates"):
        ddsq.suggest("lab", 5)
    flagged = ddsq.suggest("lab", 9, limits=["sub_count=2..4", "datalen_bytes=1KB"])
    assert flagged.sort_values("sub_count", ignore_index=True).equals(
        frame_of([(1000, 1, subs, 1, 0, 0) for subs in (2, 3, 4)])
    )
    assert "only 3 of 9" in flagged.attrs["notes"][0]
    measure(store, flagged[flagged["sub_count"] != 3])
    assert set_of(ddsq.suggest("lab", 9)) == {(1000, 1, 3, 1, 0, 0)}
    save_campaign(store, CAMPAIGN, 0)
    assert ddsq.suggest("lab", 9)["datalen_bytes"].max() == 32_000


def test_the_command_picks_unmeasured_candidates_and_ignores_results_in_their_file(store, cli, tmp_path):
    measure(store, POOL[:20])
    pd.concat([POOL[:150]] * 2).assign(latency_us_mean=1).to_csv(tmp_path / "in.csv", index=False)
    cli("suggest", "lab", "--count", 15, "--candidates", "in.csv", "-o", "out.csv", cwd=tmp_path)
    chosen = pd.read_csv(tmp_path / "out.csv")
    assert chosen.equals(ddsq.suggest("lab", 15, POOL[:150]))
    assert len(set_of(chosen) & set_of(POOL[20:150])) == 15


def test_suggestions_make_a_campaign_file_that_keeps_the_space(store, cli, tmp_path):
    measure(store, POOL[:30])
    save_campaign(store, CAMPAIGN, 0)
    goal = ["--maximise", "sub_count", "--require", "p99<=5ms", "--multicast", "0"]
    cli("suggest", "lab", "--count", 4, *goal, "-o", tmp_path / "next.toml")
    campaign = read_campaign(tmp_path / "next.toml")
    assert (campaign.name, campaign.workloads, campaign.space) == ("lab", ("perftest",), CAMPAIGN.space)
    chosen = pd.DataFrame([test.configuration for test in expand(campaign)])
    assert (len(chosen), set(chosen["multicast"])) == (4, {0})
    assert (chosen["sub_count"] >= 10).all()
    assert (chosen["datalen_bytes"] * chosen["pub_count"] * chosen["sub_count"]).min() <= 4500
