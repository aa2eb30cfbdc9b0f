import ddsq
from ddsq.campaign.sampling import expand
from ddsq.queue.ledger.descriptions import QueuedTest
from ddsq.search import planning
from tests.support.cluster import campaign_of

SPACE = {"datalen_bytes": {"min": 100, "max": 60000}, "reliability": [0, 1]}


def adaptive(name="c", **sampling):
    return campaign_of([], name, space=SPACE, duration_sec=10, sampling={"method": "adaptive", **sampling})


def run_with_planner(players):
    while True:
        players.store_all()
        if players.pi.due() or players.ledger.progress.snapshot("c").tuning:
            players.cpu.due()
            players.store_all()
        if players.measure() == "nothing to do":
            return


def test_an_adaptive_campaign_never_waits_for_its_planner_and_keeps_to_its_budget(cluster, players):
    campaign = adaptive(count=20, batch=4)
    cluster.submit(campaign)
    for _ in range(12):  # three batches, with no CPU worker
        assert players.measure().endswith("done")
    players.cpu.due()
    players.store_all()
    players.cpu.due()
    players.store_all()
    planned = cluster.ledger.plans.pending("c").queued
    cluster.submit(campaign)
    assert planned and cluster.ledger.plans.pending("c").queued[0].test.id == planned[0].test.id
    assert cluster.status().total == 20
    run_with_planner(players)
    measured = set(ddsq.load("c")["result_id"])
    assert len(measured) == 20
    assert measured - {test.id for test in expand(campaign)}


def test_a_planned_run_that_outlasts_a_wipe_counts_towards_the_budget(cluster, players):
    campaign = adaptive(count=2)
    cluster.submit(campaign)
    cluster.ledger.plans.add_urgent("c", [QueuedTest(campaign.test_of({"datalen_bytes": 777}))], ())
    players.measure(deliver=False)
    cluster.ledger.redis.flushall()
    cluster.submit(campaign)
    players.run_out()
    assert len(players.bench.orders) == cluster.status().done == 2


def test_an_adaptive_campaign_stops_at_its_goal(cluster, players):
    campaign = adaptive(count=40, batch=4, goal=0.5)
    cluster.submit(campaign)
    run_with_planner(players)
    status = cluster.status()
    assert status.done < 40 and status.error <= 0.5
    assert status.notes[0] == "ended early: it has reached its goal"
    cluster.submit(campaign)
    assert cluster.status().remaining == 0


def test_an_adaptive_campaign_stops_when_its_hours_are_up(cluster, players):
    cluster.submit(adaptive(hours="25s"))
    cluster.ledger.redis.hset("ddsq:2:campaign:c", "busy_sec", 16)
    players.run_out()
    assert (cluster.status().done, cluster.status().notes) == (1, ["ended early: its hours are used up"])


def tuning(monkeypatch, plan_next):
    monkeypatch.setattr(planning, "plan_next", plan_next)
    return campaign_of([100], require=["p99<=1ms"], sampling={"method": "tune"})


def test_a_tuning_campaign_is_planned_after_every_run_and_resumes(cluster, players, monkeypatch):
    pending_seen = []

    def plan_next(store, campaign, pending, count):
        pending_seen.append([test.id[-2:] for test in pending])
        again = planning.PlannedTest(campaign.test_of({"datalen_bytes": 100}, 10), ("latency_us_99<=1ms",))
        finished = len(players.bench.orders) == 3
        return planning.Plan([again] * (2 - len(pending)), finished, None, "screening")

    campaign = tuning(monkeypatch, plan_next)
    cluster.submit(campaign)
    assert not cluster.status().is_over
    players.cpu.due()
    players.store_all()
    assert cluster.status().notes == ["screening"]
    cluster.submit(campaign)
    assert cluster.status().remaining == 2
    run_with_planner(players)
    assert pending_seen == [[], [".1", ".2"], [".2"], [".3"], [".4"]]
    assert [order.give_up_on[0].threshold for order in players.bench.orders] == [1000] * 3
    players.cpu.due()
    players.store_all()
    assert (cluster.status().state, cluster.status().done, cluster.status().remaining) == ("finished", 3, 0)


def test_a_tuning_campaign_whose_planner_fails_ends_with_the_reason(cluster, players, monkeypatch):
    cluster.submit(tuning(monkeypatch, lambda *_: 1 / 0))
    run_with_planner(players)
    status = ddsq.wait("c")
    assert status.state == "failed" and "planning failed: ZeroDivisionError" in status.troubles[0]
