import os
from pathlib import Path

import pytest

import ddsq
from ddsq.queue.ledger import Ledger, connection
from ddsq.queue.relay import RelayedStore, relaying
from ddsq.queue.shared_store import register_store
from tests.support.cluster import campaign_of
from tests.support.output import simulated_table
from tests.support.slow_link import SlowLink
from tests.support.waiting import family, until


def noisy_testbed(lab, size, source):
    commands = {"publisher": f"head -c {size} {source} >&2", "subscriber": """echo '{"frames": 1}'"""}
    workloads = [{"name": "noisy", **commands, "metrics": [{"name": "frames"}]}]
    return lab.testbed_file(endpoint={"reboot": False}, workloads=workloads)


def peak_mb(pid):
    """Of the worker and its pool process together."""
    lines = [
        line for each in family(pid)[:2] for line in Path(f"/proc/{each.pid}/status").read_text().splitlines()
    ]
    return sum(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1000


def submit_noisy(cluster, repeats):
    declared = until(lambda: cluster.ledger.workers.declared("lab"))
    cluster.submit(campaign_of([], space={}, workload="noisy", declared=declared, repeats=repeats))


def test_the_testbed_carries_on_while_its_runs_crawl_to_redis(lab, cluster):
    with SlowLink(cluster.port, mbps=2) as link:
        url = cluster.url.replace(f":{cluster.port}/", f":{link.port}/")
        cluster.start_testbed(noisy_testbed(lab, 10_000_000, "/dev/urandom"), DDSQ_REDIS_URL=url)
        submit_noisy(cluster, repeats=3)
        until(lambda: cluster.status().done == 3)
        assert not cluster.ledger.redis.hlen(f"{connection.PREFIX}backlog")  # the first needs 40 s
        link.mbps = None
        until(lambda: cluster.ledger.redis.hlen(f"{connection.PREFIX}backlog") == 3)


def test_the_testbed_worker_stays_small_whatever_a_test_prints(lab, cluster):
    cluster.start_testbed(noisy_testbed(lab, 150_000_000, "/dev/zero"))
    submit_noisy(cluster, repeats=1)
    until(lambda: cluster.ledger.redis.hlen(f"{connection.PREFIX}backlog"))
    assert cluster.status().done == 1
    assert peak_mb(cluster.processes["pi"].pid) < 200


def test_a_laptop_sends_and_fetches_files_that_outlast_a_timeout_and_none_stays_in_redis(
    cluster, monkeypatch
):
    content = os.urandom(3_000_000)
    monkeypatch.setattr(connection, "SOCKET_TIMEOUT_SEC", 1)
    with SlowLink(cluster.port, mbps=16) as link, relaying(cluster.ledger, cluster.store):
        laptop = RelayedStore(Ledger(cluster.url.replace(f":{cluster.port}/", f":{link.port}/")))
        until(lambda: cluster.ledger.redis.pubsub_channels())
        laptop.write("datasets/a/large", content)
        assert cluster.store.read("datasets/a/large") == laptop.read("datasets/a/large") == content
        with pytest.raises(FileNotFoundError):
            laptop.read("datasets/a/missing")
    assert sum(path.stat().st_size for path in (cluster.folder / "redis/appendonlydir").iterdir()) < 10_000


def test_listing_datasets_fetches_none_of_their_rows(cluster, monkeypatch):
    ddsq.import_results(simulated_table(100), "sweep")
    register_store(cluster.ledger, cluster.store)
    monkeypatch.delenv("DDSQ_DATA")
    monkeypatch.chdir(cluster.folder)
    with relaying(cluster.ledger, cluster.store):
        until(lambda: cluster.ledger.redis.pubsub_channels())
        before = cluster.ledger.redis.info("stats")["total_net_output_bytes"]
        assert "sweep" in str(ddsq.datasets())
        sent = cluster.ledger.redis.info("stats")["total_net_output_bytes"] - before
    assert sent < sum(path.stat().st_size for path in cluster.store.root.rglob("*.parquet")) / 4
