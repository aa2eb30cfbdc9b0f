"""Nothing waits for ever in silence, and no good run is lost to an error."""

import json
import zipfile

import pytest

import ddsq
from ddsq.errors import QueueError
from ddsq.queue import followups
from ddsq.queue.cpu_worker import MOST_CLAIMS
from ddsq.queue.ledger.connection import PREFIX, RedisAwayError
from ddsq.queue.testbed_worker import MOST_INTERRUPTIONS
from ddsq.store.records import load_failures
from ddsq.testbed.errors import DisturbedError
from ddsq.workloads.base import ImpossibleTestError
from tests.support.cluster import campaign_of


def raising(error, lengths=None):
    def during(order, folder):
        if lengths is None or order.test.configuration["datalen_bytes"] in lengths:
            raise error

    return during


def test_the_output_of_a_retried_attempt_is_kept_and_a_pass_clears_the_failure(cluster, players, cli):
    def crash(order, folder):
        (folder / "pub_0.log").write_text("out of file descriptors\n")
        return "pub_0 exited with status 1"

    cluster.submit(campaign_of([100], duration_sec=10))
    players.bench.during = crash
    players.measure()
    assert [each.given_up for each in cluster.status().recent_failures] == [False]
    players.bench.during = lambda *_: None
    players.run_out()
    assert (cluster.status().done, cluster.status().recent_failures) == (1, [])
    said = cli("logs", "c").stdout
    assert "attempt 1" in said and "(tried again)" in said and "out of file descriptors" in said
    assert [each.retried for each in ddsq.logs("c", "10s_100B_1P_1S_rel_uc_0dur_100lc")] == [True, False]


def test_status_says_how_many_failures_it_leaves_out(cluster, players):
    cluster.submit(campaign_of(range(100, 113), retries=0))
    players.bench.during = lambda *_: "no data flowed"
    for _ in range(13):
        players.measure(deliver=False)
    assert (len(cluster.status().recent_failures), cluster.status().more_failures) == (10, 3)


@pytest.mark.parametrize("error", [DisturbedError("pi lost its link"), KeyError("pi lost its link")])
def test_a_test_under_which_the_testbed_keeps_breaking_down_is_given_up(cluster, players, error):
    cluster.submit(campaign_of([100, 200], duration_sec=10, retries=0))
    players.bench.during = raising(error, [100])
    players.run_out()
    assert len(players.bench.orders) == MOST_INTERRUPTIONS + 1
    assert (cluster.status().done, cluster.status().failed) == (1, 1)
    assert "lost its link" in load_failures(cluster.store, "c")[0].failure


def test_a_test_that_can_never_run_fails_at_once_and_teaches_no_model(cluster, players, cli):
    campaign = campaign_of([100, 200], duration_sec=10)
    cluster.submit(campaign)
    players.bench.during = raising(ImpossibleTestError("pi is this machine"), [100])
    players.run_out()
    assert len(players.bench.orders) == 2
    assert cluster.status().troubles[0] == "some tests cannot run: pi is this machine"
    assert not load_failures(cluster.store, "c")
    assert len(ddsq.retry("c")) == cluster.status().remaining == 1


def test_a_campaign_of_which_nothing_can_run_stops(cluster, players):
    cluster.submit(campaign_of(range(100, 1000)))
    players.bench.during = raising(ImpossibleTestError("pi is this machine"))
    players.run_out()
    status = ddsq.wait("c")
    assert (status.state, status.failed, status.troubles[0]) == ("failed", 20, "pi is this machine")
    cluster.submit(campaign_of(range(100, 1000)))
    assert (cluster.status().failed, cluster.status().remaining) == (0, 900)


def test_an_error_in_summarising_is_told_and_tried_again(cluster, players, monkeypatch):
    cluster.submit(campaign_of([100], duration_sec=10, retries=0))
    players.measure()
    with monkeypatch.context() as patch:
        patch.setattr(followups, "add_run", lambda *_: 1 / 0)
        for _ in range(MOST_CLAIMS + 2):
            assert "put off" in players.compute()
    assert "ZeroDivisionError" in cluster.status().troubles[-1]
    players.compute()
    assert (cluster.status().done, cluster.status().unstored, len(ddsq.load("c"))) == (1, 0, 1)
    assert "ZeroDivisionError" not in str(cluster.status().troubles)


def test_output_with_no_result_uses_up_an_attempt(cluster, players):
    cluster.submit(campaign_of([100], retries=1))
    players.bench.during = lambda order, folder: (folder / "sub_0.csv").write_text("nonsense\n") and None
    players.run_out()
    assert [(each.run.attempt, each.retried) for each in ddsq.logs("c")] == [(1, True), (2, False)]
    assert "cannot be summarised" in load_failures(cluster.store, "c")[0].failure
    assert (cluster.status().failed, cluster.status().unstored) == (1, 0)


def test_a_run_that_kills_every_worker_is_given_up_with_its_output(cluster, players):
    cluster.submit(campaign_of([100], duration_sec=10, retries=0))
    players.measure()
    for _ in range(MOST_CLAIMS):
        claimed = cluster.ledger.jobs.claim()
        cluster.ledger.redis.zadd(f"{PREFIX}jobs:due", {claimed.id: 0})  # its lease has run out
    players.compute()
    [kept] = ddsq.logs("c")
    assert f"{MOST_CLAIMS} workers died" in kept.run.failure and "pub_0.csv" in kept.files


def test_a_run_of_a_later_format_waits_for_a_worker_that_knows_it(cluster, players, tmp_path):
    cluster.submit(campaign_of([100], duration_sec=10))
    players.measure()
    [key], redis = cluster.ledger.redis.keys(f"{PREFIX}run:*"), cluster.ledger.redis
    known = redis.lindex(key, 0)
    with zipfile.ZipFile(tmp_path / "later.zip", "w") as later:
        later.writestr("run.json", json.dumps({"format": 3}))
    redis.lset(key, 0, (tmp_path / "later.zip").read_bytes())
    players.compute()
    assert "later ddsq; upgrade" in cluster.status().troubles[-1]
    redis.lset(key, 0, known)
    players.compute()
    assert len(ddsq.load("c")) == 1


def test_a_store_that_has_vanished_takes_no_result(cluster, players, tmp_path):
    cluster.submit(campaign_of([100]))
    players.measure()
    cluster.store.root.rename(tmp_path / "unmounted")
    assert "put off" in players.compute()
    assert cluster.status().unstored == 1
    assert not cluster.store.root.exists()


def test_a_damaged_run_is_measured_again_and_the_spool_removes_only_its_own_files(cluster, players):
    cluster.submit(campaign_of([100], duration_sec=10, retries=0))
    players.measure(deliver=False)
    [path] = players.spool.folder.iterdir()
    content = bytearray(path.read_bytes())
    content[content.index(b"sub_0.csv") + 40] ^= 1
    path.write_bytes(content)
    path.with_name(path.name.replace(".zip", "x.zip").replace("100B", "200B")).write_bytes(b"not a zip")
    (players.spool.folder / "holiday.zip").write_bytes(b"the user's own")
    players.spool.deliver_all()
    players.store_all()
    players.run_out()
    players.spool.deliver_all()
    assert (len(players.bench.orders), cluster.lengths_stored()) == (2, [100])
    assert sorted(path.suffix for path in players.spool.folder.iterdir()) == [".damaged", ".zip"]


def test_an_error_in_a_script_is_not_taken_for_redis_being_away(cluster, cli):
    cluster.submit(campaign_of([100]))
    cluster.ledger.redis.set(f"{PREFIX}campaign:c:failed", "of the wrong type")
    with pytest.raises(QueueError, match="refused an operation") as caught:
        ddsq.wait("c")
    assert not isinstance(caught.value, RedisAwayError)


def test_a_worker_leaves_a_ledger_of_a_later_format_alone(cluster, players):
    cluster.submit(campaign_of([100]))
    cluster.ledger.redis.set("ddsq:format", 3)
    with pytest.raises(QueueError, match="upgrade ddsq on this machine"):
        players.measure()
