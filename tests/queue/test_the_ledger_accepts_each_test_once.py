"""The ledger's operations on a real Redis, with the test playing the workers."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

import ddsq
from ddsq.campaign.sampling import expand
from ddsq.errors import QueueError, StoreError
from ddsq.queue import spool as spools
from ddsq.queue.cpu_worker import CpuWorker
from ddsq.queue.ledger import PREFIX, Ledger
from ddsq.queue.producer import enqueue
from ddsq.queue.shared_store import register_store
from ddsq.queue.spool import Parcel, Spool
from ddsq.store.campaigns import load_failures
from ddsq.store.run import pack_run
from ddsq.store.store import FolderStore
from tests.support.cluster import campaign_of
from tests.support.output import run_of, simulated_table


def finish(cluster, spool, token, files):
    claim = cluster.ledger("claim_test", testbed="lab", token=token)
    parcel = Parcel("c", claim["test"], token)
    spool.save(parcel, pack_run(run_of(claim["test"], campaign="c"), files))
    spool.deliver(parcel)
    cluster.ledger("release_test", testbed="lab", **parcel._asdict(), health="{}", completed=True)
    return parcel


def test_of_many_claims_one_wins_and_a_late_result_is_dropped(cluster, tmp_path):
    cluster.submit(campaign_of([100]))
    with ThreadPoolExecutor(8) as pool:
        claims = list(
            pool.map(lambda n: cluster.ledger("claim_test", testbed="lab", token=str(n)), range(32))
        )
    [claim] = filter(None, claims)
    spool = Spool(tmp_path / "spool", cluster.ledger)
    parcels = [Parcel("c", claim["test"], token) for token in ("first", "late")]
    for parcel in parcels:
        spool.save(parcel, pack_run(run_of(claim["test"], campaign="c"), {}))
    assert [spool.deliver(parcel) for parcel in parcels] == ["wait", "drop"]
    assert (cluster.status().done, spool.parcels()) == (1, parcels[:1])


def test_without_cpu_workers_redis_holds_no_more_than_the_cap(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr(spools, "BACKLOG_CAP_BYTES", 1_000_000)
    cluster.submit(campaign_of(range(100, 140)))
    spool = Spool(tmp_path / "spool", cluster.ledger)
    for number in range(40):
        finish(cluster, spool, f"{number:02}", {"noise.log": os.urandom(300_000)})
    spool.deliver_all()
    assert cluster.status().done == len(spool.parcels()) == 40
    assert len(cluster.ledger.redis.keys(f"{PREFIX}run:*")) == 3
    assert cluster.ledger.redis.info("memory")["used_memory_dataset"] < 3_000_000


def test_output_that_cannot_be_read_ends_as_a_recorded_failure(cluster, tmp_path):
    register_store(cluster.ledger, cluster.store)
    cluster.submit(campaign_of([100]))
    finish(cluster, Spool(tmp_path / "spool", cluster.ledger), "token", {"sub_0.csv": b"nonsense\n"})
    CpuWorker(cluster.ledger, cluster.store, 1).work(print)
    [failure] = load_failures(cluster.store, "c")
    assert "cannot be summarised" in failure.failure
    assert (cluster.status().failed, cluster.status().unstored) == (1, 0)


def test_submitting_again_requeues_a_run_that_was_lost_with_its_worker(cluster, tmp_path):
    cluster.submit(campaign_of([100], duration_sec=10))
    finish(cluster, Spool(tmp_path / "spool", cluster.ledger), "token", {})
    cluster.submit(campaign_of([100], duration_sec=10))
    assert cluster.status().remaining == 0  # Redis has it
    cluster.ledger.redis.delete(f"{PREFIX}run:token")
    cluster.submit(campaign_of([100], duration_sec=10))
    assert (cluster.status().remaining, cluster.status().unstored) == (1, 0)


def test_a_cpu_worker_strikes_off_results_that_the_producer_could_not_see(cluster):
    campaign = campaign_of([100, 200], duration_sec=30)
    done = next(test for test in expand(campaign) if test.configuration.datalen_bytes == 100)
    ddsq.import_results(simulated_table(1).assign(**done.configuration._asdict()), "c")
    enqueue(cluster.ledger, None, campaign, expand(campaign))
    ddsq.cancel("c")
    assert cluster.status().remaining == 2
    register_store(cluster.ledger, cluster.store)
    CpuWorker(cluster.ledger, cluster.store, 1).work(print)
    assert (cluster.status().done, cluster.status().remaining, cluster.status().state) == (1, 1, "cancelled")


def test_imported_draws_count_towards_a_random_campaign(cluster):
    ddsq.import_results(simulated_table(6).assign(sub_count=[1, 1, 1, 2, 2, 30]), "c")
    counts = {"min": 1, "max": 12}
    space = {"datalen_bytes": {"min": 28, "max": 64000}, "pub_count": counts, "sub_count": counts}
    space |= dict.fromkeys(("reliability", "multicast", "durability"), (0, 1))
    cluster.submit(campaign_of([], space=space, duration_sec=30, sampling={"method": "random", "count": 8}))
    assert cluster.status().remaining == 3  # one of the six lies outside the space


def test_a_store_that_has_vanished_takes_no_result(cluster, tmp_path):
    register_store(cluster.ledger, cluster.store)
    cluster.submit(campaign_of([100]))
    finish(cluster, Spool(tmp_path / "spool", cluster.ledger), "token", {})
    cluster.store.root.rename(tmp_path / "unmounted")
    assert "put off" in CpuWorker(cluster.ledger, cluster.store, 1).work(print)
    assert cluster.status().unstored == 1
    assert not cluster.store.root.exists()


def test_a_damaged_file_in_the_spool_is_set_aside(cluster, tmp_path):
    cluster.submit(campaign_of([100]))
    spool = Spool(tmp_path / "spool", cluster.ledger)
    spool.save(Parcel("c", expand(campaign_of([100]))[0].id, "token"), b"not a zip")
    spool.deliver_all()
    assert [path.suffix for path in spool.folder.iterdir()] == [".damaged"]
    assert cluster.status().remaining == 1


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
        Ledger(url.format(cluster.port))("names")
    assert "hunter2" not in str(caught.value)
