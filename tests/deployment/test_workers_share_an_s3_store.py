import json
import multiprocessing
import signal
import subprocess
import urllib.request
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import pytest
from pyarrow import fs

import ddsq
from ddsq.errors import StoreError
from ddsq.queue.ledger.connection import PREFIX
from ddsq.queue.producer import enqueue
from ddsq.queue.relay import RelayedStore
from ddsq.store.store import FolderStore, store_at
from tests.store.samples import keep_house
from tests.support.cluster import campaign_of
from tests.support.compose import tool
from tests.support.output import simulated_table
from tests.support.waiting import signal_family, until

KEY, SECRET = "ddsq-test", "made-for-this-test"
URL = "s3://results/ddsq?scheme=http&endpoint_override=127.0.0.1:8333&region=us-east-1"


@pytest.fixture
def s3(lab, tmp_path, monkeypatch):
    """SeaweedFS, inside the lab's network."""
    identity = {
        "name": "ddsq",
        "credentials": [{"accessKey": KEY, "secretKey": SECRET}],
        "actions": ["Admin"],
    }
    (tmp_path / "s3").mkdir()
    (tmp_path / "s3/keys.json").write_text(json.dumps({"identities": [identity]}))
    flags = ["-dir=.", "-ip=127.0.0.1", "-s3", "-s3.config=keys.json", "-master.volumeSizeLimitMB=64"]
    flags += [
        "-master.raftHashicorp",
        "-master.electionTimeout=1s",
        "-volume.minFreeSpace=0",
        "-volume.max=30",
    ]
    with (tmp_path / "s3.log").open("w") as log:
        server = subprocess.Popen(
            [tool("weed"), "server", *flags], cwd=tmp_path / "s3", stdout=log, stderr=log
        )
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", KEY)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", SECRET)
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("DDSQ_DATA", URL)

    try:
        # pyarrow's threads stay in the network that they were started in, so the client is a fresh process.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as client:
            until(lambda: client.submit(make_bucket).result(), poll=0.2)
            yield client
    finally:
        signal_family(server.pid, signal.SIGKILL)
        server.wait()


def make_bucket():
    with suppress(OSError, StoreError):
        urllib.request.urlopen("http://127.0.0.1:8333/status")
        fs.FileSystem.from_uri(f"{URL}&allow_bucket_creation=true")[0].create_dir("results")
        store_at(URL).write("ready", b"")
        return True


def keeps_the_contract(store):
    assert store.names("a") == []
    with pytest.raises(FileNotFoundError):
        store.read("a/one.gz")
    store.write("a/one.gz", b"old")
    store.write("a/one.gz", b"new")
    store.write("a/b/two", b"")
    assert (store.read("a/one.gz"), store.read("a/b/two"), store.names("a")) == (b"new", b"", ["b", "one.gz"])
    for _ in range(2):
        store.delete("a/one.gz")
    assert store.names("a") == ["b"]
    with pytest.raises(StoreError, match="outside the store"):
        store.write("a/../../up", b"")
    store.write("later.json", b'{"format": 99}')
    with pytest.raises(StoreError, match="later ddsq"):
        store.read_json("later.json")


def test_a_folder_and_a_store_relayed_by_workers_keep_the_contract(cluster, tmp_path):
    keeps_the_contract(FolderStore(tmp_path / "folder"))
    cluster.start_cpu()
    until(lambda: "serving" in cluster.log("cpu"))
    keeps_the_contract(RelayedStore(cluster.ledger))
    with pytest.raises(StoreError, match="private to the server"):
        RelayedStore(cluster.ledger).read("testbeds/pis.toml")


def test_workers_join_and_leave_in_the_middle_of_training_on_s3(s3, lab, cluster, tmp_path):
    cluster.start_cpu("first", DDSQ_DATA=URL)
    cluster.start_testbed(lab.testbed_file())
    s3.submit(keeps_the_contract, store_at(URL)).result()
    campaign = campaign_of([100, 200])
    enqueue(cluster.ledger, None, campaign)
    until(lambda: cluster.status().is_over)
    assert sorted(s3.submit(ddsq.load, "c").result()["datalen_bytes"]) == [100, 200]

    table = simulated_table(30)
    s3.submit(import_table, table).result()
    cluster.start_ddsq("train", "train", "simulated", "--json", DDSQ_DATA=URL)
    until(lambda: cluster.log("first").count("train simulated") >= 2, poll=0.005)
    until(lambda: cluster.ledger.redis.hlen(f"{PREFIX}jobs:claims"), poll=0.002)
    cluster.kill("first", whole_family=True)
    cluster.start_cpu("second", DDSQ_DATA=URL)
    assert cluster.processes["train"].wait(120) == 0
    assert cluster.log("train").count('"metric"') == 13
    assert (cluster.log("first") + cluster.log("second")).count("train simulated") <= 14
    assert "train simulated" in cluster.log("second")
    assert s3.submit(ddsq.predict, "simulated", table.head(1)).result()["latency_us_mean"].iloc[0] > 0
    s3.submit(keep_house, tmp_path).result()
    assert not (tmp_path / "store").exists()
    assert SECRET not in cluster.log("first")


def import_table(table):
    ddsq.import_results(table, "simulated")
