"""The ledger on a real Redis: which runs count, and for what."""

import os
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

import ddsq
from ddsq.api.campaigns import forget_campaign, queue_missing, rename_campaign
from ddsq.errors import InputError, QueueError, StoreError
from ddsq.queue.ledger import Ledger, runs
from ddsq.queue.ledger.connection import PREFIX
from ddsq.queue.producer import enqueue
from ddsq.queue.shared_store import register_store
from ddsq.store.store import FolderStore
from tests.support.cluster import campaign_of


def import_rows(lengths, **columns):
    usual = {"pub_count": 1, "sub_count": 1, "reliability": 1, "multicast": 0, "durability": 0}
    timing = {"duration_sec": 10, "latency_count": 100, "latency_us_mean": 500.0}
    ddsq.import_results(pd.DataFrame({"datalen_bytes": lengths, **usual, **timing, **columns}), "c")


def test_of_many_claims_one_wins(cluster):
    cluster.submit(campaign_of([100]))
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(lambda token: cluster.ledger.leases.claim("lab", str(token)), range(32)))
    assert len(list(filter(None, claims))) == 1


def test_a_late_run_of_a_test_that_has_a_result_is_dropped(cluster, players):
    cluster.submit(campaign_of([100]))
    players.measure()
    [first] = players.spool.folder.iterdir()
    first.with_name(first.name.replace(".zip", "late.zip")).write_bytes(first.read_bytes())
    players.spool.deliver_all()
    assert (cluster.status().done, list(players.spool.folder.iterdir())) == (1, [first])


def test_without_cpu_workers_redis_holds_no_more_than_the_cap(cluster, players, monkeypatch):
    monkeypatch.setattr(runs, "BACKLOG_CAP_BYTES", 1_000_000)
    players.bench.during = lambda order, folder: (
        (folder / "sub_0.log").write_bytes(os.urandom(300_000)) and None
    )
    cluster.submit(campaign_of(range(100, 110)))
    for _ in range(10):
        players.measure()
    assert cluster.status().done == len(players.spool.keys()) == 10
    assert len(cluster.ledger.redis.keys(f"{PREFIX}run:*")) == 3


def test_submitting_again_requeues_a_run_that_was_lost_with_its_worker(cluster, players):
    cluster.submit(campaign_of([100]))
    players.measure()
    cluster.submit(campaign_of([100]))
    assert cluster.status().remaining == 0  # Redis has it
    cluster.ledger.redis.delete(*cluster.ledger.redis.keys(f"{PREFIX}run:*"))
    cluster.submit(campaign_of([100]))
    assert (cluster.status().remaining, cluster.status().unstored) == (1, 0)


@pytest.mark.parametrize(
    ("edit", "column", "wanted"),
    [
        ({"shaping": {"rate": "100mbit"}}, "link_rate_mbps", 100),
        ({"workload": "cyclone"}, "workload", "cyclone"),
    ],
)
def test_a_run_under_conditions_that_were_edited_away_does_not_count(cluster, players, edit, column, wanted):
    settings = {"duration_sec": 10, "shaping": {"rate": "1mbit"}}
    cluster.submit(campaign_of([100], **settings))
    players.bench.during = lambda *_: cluster.submit(campaign_of([100], **settings | edit))
    players.measure()
    players.store_all()
    assert (cluster.status().done, cluster.status().remaining) == (0, 1)
    players.bench.during = lambda *_: None
    players.measure()
    assert players.bench.orders[-1].test.configuration[column] == wanted


def test_the_running_test_stops_once_the_campaign_no_longer_has_it(cluster):
    cluster.submit(campaign_of([100]))
    claim = cluster.ledger.leases.claim("lab", "token")
    cluster.submit(campaign_of([100, 200]))
    assert cluster.ledger.leases.renew(claim, "measuring", {}) is None
    cluster.submit(campaign_of([200]))
    assert "no longer has" in cluster.ledger.leases.renew(claim, "measuring", {})


def test_the_link_may_change_but_another_testbed_needs_another_name(cluster, players):
    cluster.submit(campaign_of([100], duration_sec=10))
    players.run_out()
    cluster.submit(
        campaign_of([], space={"datalen_bytes": 100, "link_loss_percent": [0, 5]}, duration_sec=10)
    )
    assert (cluster.status().done, cluster.status().remaining) == (1, 1)
    players.run_out()
    assert sorted(ddsq.load("c")["link_loss_percent"]) == [0, 5]
    with pytest.raises(InputError, match="already has results with testbed lab"):
        cluster.submit(campaign_of([100], testbed="other"))


def test_imports_count_only_where_they_recorded_no_other_conditions(cluster):
    import_rows([100], shaping="loss=5%")
    import_rows([200])
    cluster.submit(campaign_of([100, 200], duration_sec=10))
    assert (cluster.status().done, cluster.status().remaining) == (1, 1)
    assert cluster.ledger.leases.claim("lab", "token").test.startswith("10SEC_100B")


def test_a_cpu_worker_strikes_off_results_that_the_producer_could_not_see(cluster, players):
    import_rows([100])
    enqueue(cluster.ledger, None, campaign_of([100, 200], duration_sec=10))
    ddsq.cancel("c")
    assert cluster.status().remaining == 2
    players.compute()
    assert (cluster.status().done, cluster.status().remaining, cluster.status().state) == (1, 1, "cancelled")


def test_imported_draws_count_towards_a_random_campaign(cluster):
    import_rows([100, 150, 900])
    space = {"datalen_bytes": {"min": 100, "max": 800}}
    cluster.submit(campaign_of([], space=space, duration_sec=10, sampling={"method": "random", "count": 8}))
    assert cluster.status().remaining == 6  # one of the three lies outside the space


def test_time_left_includes_the_campaigns_ahead(cluster):
    for name, priority in (("first", 0), ("second", 0), ("urgent", 5)):
        cluster.submit(campaign_of([100, 200], name, duration_sec=40, priority=priority))
    assert [cluster.status(name).seconds_left for name in ("urgent", "first", "second")] == [200, 400, 600]


def test_renaming_keeps_a_pause_and_the_queue_and_forgetting_leaves_nothing(cluster, players):
    cluster.submit(campaign_of([100, 200], duration_sec=10))
    players.measure()
    for refused in (lambda: forget_campaign("c"), lambda: rename_campaign("c", "d")):
        with pytest.raises(QueueError, match="ddsq cancel c"):
            refused()
    ddsq.pause("c")
    players.store_all()
    for _ in range(2):
        rename_campaign("c", "d")
    [status] = ddsq.status()
    assert (status.name, status.state, status.done, status.remaining) == ("d", "paused", 1, 1)

    ddsq.resume("d")
    players.measure()
    forget_campaign("d")
    players.spool.deliver_all()
    assert not players.spool.keys()
    assert not [
        key for kind in ("campaign", "run", "jobs") for key in cluster.ledger.redis.keys(f"{PREFIX}{kind}*")
    ]


def test_an_excluded_result_can_be_measured_again(cluster, players):
    cluster.submit(campaign_of([100], duration_sec=10))
    players.run_out()
    assert queue_missing("c").remaining == 0
    [first] = ddsq.load("c")["result_id"]
    ddsq.exclude("c", [first], reason="a backup was running", again=True)
    assert cluster.status().remaining == 1
    players.run_out()
    assert ddsq.logs("c", first.replace(".1", ".2"))


def test_a_cpu_worker_with_another_store_is_refused(cluster, tmp_path):
    register_store(cluster.ledger, cluster.store)
    with pytest.raises(StoreError, match="another store"):
        register_store(cluster.ledger, FolderStore(tmp_path / "elsewhere"))
    register_store(cluster.ledger, FolderStore(tmp_path / "elsewhere"), adopt=True)


@pytest.mark.parametrize(
    "url", ["redis://:hunter2@127.0.0.1:{}", "redis://:hunter2/x@127.0.0.1:{}", "hunter2"]
)
def test_no_error_repeats_the_password(cluster, url):
    with pytest.raises(QueueError) as caught:
        Ledger(url.format(cluster.port)).await_redis()
    assert "hunter2" not in str(caught.value)
