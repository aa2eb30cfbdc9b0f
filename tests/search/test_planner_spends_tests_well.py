import numpy as np
import pandas as pd
import pytest

import ddsq
from ddsq.errors import InputError
from ddsq.search import planning
from ddsq.search.planning import plan_batch
from ddsq.search.uncertainty import Doubt, log_span
from ddsq.spec.configuration import Configuration
from ddsq.spec.space import Space
from ddsq.store.campaigns import save_campaign
from tests.support.advice import CAMPAIGN, POOL, frame_of, measure, set_of


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(planning, "SHORTLIST", 400)
    monkeypatch.setattr(planning, "LANDMARKS", 200)


def queued(frame):
    return [CAMPAIGN.test_of(Configuration(*each)) for each in set_of(frame)]


def test_the_first_batch_reaches_both_ends_of_every_parameter(store):
    plan = plan_batch(store, CAMPAIGN, [], [], 8)
    assert plan.error is None
    assert len(set(plan.configurations)) == 8
    ends = frame_of(plan.configurations).agg(["min", "max"]).T.to_numpy().tolist()
    assert ends == [[axis[0], axis[-1]] for axis in CAMPAIGN.space.axes]


@pytest.mark.parametrize("measured", [True, False])
def test_tests_go_elsewhere_than_a_covered_region_even_before_its_results_arrive(store, measured):
    covered = POOL[POOL["multicast"] == 1][:80]
    if measured:
        measure(store, covered)
    plan = plan_batch(store, CAMPAIGN, queued(covered), [], 12)
    assert sum(each.multicast for each in plan.configurations) <= 1 < len(plan.configurations)
    assert 0 < plan.error < 0.3 if measured else plan.error is None


def test_results_of_another_testbed_do_not_count(store):
    alone = plan_batch(store, CAMPAIGN, [], [], 5)
    measure(store, POOL[:20], testbed="elsewhere")
    assert plan_batch(store, CAMPAIGN, [], [], 5) == alone


def test_a_region_that_keeps_failing_is_dropped_but_stray_failures_condemn_nothing(store):
    def doomed(frame):
        return (frame["datalen_bytes"] > 4000) & (frame["reliability"] == 0)

    tried = POOL[:80]
    failing = doomed(tried) | (tried.index % 20 == 9)
    measure(store, tried[~failing])
    planned = frame_of(plan_batch(store, CAMPAIGN, queued(tried), queued(tried[failing]), 40).configurations)
    assert len(planned) == 40
    assert doomed(planned).sum() <= 2 < doomed(POOL).mean() * 40 / 2
    assert not set_of(planned) & set_of(tried)


def test_a_small_space_is_used_up_without_repeats_or_reserved_lengths(store):
    campaign = CAMPAIGN.model_copy(update={"space": Space(datalen_bytes={"min": 1255, "max": 1270})})
    first = plan_batch(store, campaign, [], [], 3).configurations
    rest = plan_batch(store, campaign, queued(frame_of(first)), [], 50).configurations
    assert sorted(each.datalen_bytes for each in first + rest) == [1255, 1256, 1257, 1269, 1270]
    assert plan_batch(store, campaign, queued(frame_of(first + rest)), [], 5).configurations == []


def test_taking_tests_one_by_one_equals_knowing_them_from_the_start():
    x = POOL[:60].to_numpy(float)
    stepwise, at_once = (Doubt(x, x[:known], x[20:], log_span(x)) for known in (5, 9))
    for candidate in range(5, 9):
        stepwise.take(candidate)
    np.testing.assert_allclose(stepwise.gains(np.ones(40)), at_once.gains(np.ones(40)), rtol=1e-6)


def test_suggestions_come_from_the_campaign_the_flags_or_the_measured_range(store):
    with pytest.raises(InputError, match="--candidates"):
        ddsq.suggest("lab", 5)
    flagged = ddsq.suggest("lab", 9, limits=["sub_count=2..4", "datalen_bytes=1KB"])
    assert set_of(flagged) == {(1000, 1, subs, 1, 0, 0) for subs in (2, 3, 4)}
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
