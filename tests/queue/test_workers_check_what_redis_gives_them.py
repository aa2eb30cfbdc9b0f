import json

import pytest

import ddsq
from ddsq.campaign.file import parse_campaign
from ddsq.errors import QueueError
from ddsq.queue import deployment
from ddsq.queue.ledger.connection import PREFIX
from tests.queue.playing import Players
from tests.support.cluster import campaign_of

SECRET_COMMAND = "my-node --only-in-the-testbed-file"
OWN = [
    {
        "name": "node",
        "publisher": SECRET_COMMAND,
        "parameters": [{"name": "threads", "type": "integer", "default": 1, "min": 1, "max": 8}],
        "metrics": [{"name": "frames"}],
    }
]


def test_the_producer_learns_a_workload_from_its_worker_and_no_shell_text_crosses_redis(
    cluster, tmp_path, monkeypatch
):
    file = tmp_path / "c.toml"
    file.write_text('name = "c"\ntestbed = "lab"\nworkload = "node"\n[space]\nthreads = [2, 4]\n')
    monkeypatch.setattr(deployment, "DECLARATION_WAIT_SEC", 0)
    with pytest.raises(QueueError, match="no worker of testbed lab"):
        ddsq.submit(file)
    players = Players(cluster, workloads=OWN)
    players.pi.join()
    assert ddsq.submit(file, name="other").remaining == 2
    players.measure()
    assert players.bench.orders[0].test.configuration["threads"] in (2, 4)
    logged = b"".join(path.read_bytes() for path in (cluster.folder / "redis/appendonlydir").iterdir())
    assert b"threads" in logged and SECRET_COMMAND.encode() not in logged


@pytest.mark.parametrize(
    "values",
    [
        {"datalen_bytes": "100; echo"},
        {"datalen_bytes": 100.5},
        {"datalen_bytes": [100]},
        {"pub_count": 10**9},
        {"transport": "pigeon"},
        {"threads": 2},
        {"lidar.rate_hz": 10},
        {"workload": "node"},
    ],
)
def test_a_value_that_the_workload_does_not_declare_is_refused(cluster, players, values):
    cluster.submit(campaign_of([100]))
    [test] = cluster.ledger.redis.zrange(f"{PREFIX}campaign:c:todo", 0, -1)
    description = json.dumps([1, 100, {"workload": "perftest", **values}, []])
    cluster.ledger.redis.hset(f"{PREFIX}campaign:c:tests", test, description)
    assert "cannot run" in players.measure()
    assert not players.bench.orders


def test_topics_and_the_base_profile_reach_the_worker(cluster, players, tmp_path):
    profile = (
        "<CycloneDDS><Domain><General><MaxMessageSize>1400B</MaxMessageSize></General></Domain></CycloneDDS>"
    )
    (tmp_path / "mine.xml").write_text(profile)
    topics = {"lidar": {"datalen_bytes": "300KB", "rate_hz": 10}, "imu": {"rate_hz": 400}}
    table = {"name": "c", "testbed": "lab", "base_profile": "mine.xml", "topics": topics}
    cluster.submit(parse_campaign(table, path=tmp_path / "c.toml"))
    players.measure()
    [order] = players.bench.orders
    assert order.base_profile == profile
    assert (order.test.configuration["lidar.datalen_bytes"], order.test.configuration["imu.rate_hz"]) == (
        300_000,
        400,
    )
