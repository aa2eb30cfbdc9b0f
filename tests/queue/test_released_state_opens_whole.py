"""What ddsq 0.1 left in a store, a ledger and a spool, made by that version itself."""

import shutil
import tarfile

import pytest

import ddsq
from ddsq.campaign.file import read_campaign
from ddsq.errors import QueueError
from ddsq.queue.deployment import Deployment
from ddsq.queue.producer import enqueue
from tests.support.released import released_command
from tests.support.waiting import until

CAMPAIGN = """name = "{name}"
testbed = "lab"
workload = "perftest"
duration_sec = 4
[space]
datalen_bytes = {lengths}
{more}
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return released_command(tmp_path_factory.mktemp("released"))


def test_a_released_store_shows_its_campaigns_and_queues_only_the_missing_tests(reference, store, tmp_path):
    with tarfile.open(reference / "stores/v1.tar.xz") as archive:
        archive.extractall(tmp_path)
    shutil.move(tmp_path / "v1/store", store.root)
    statuses = {each.name: (each.state, each.done, each.failed, each.remaining) for each in ddsq.status()}
    assert statuses["half"] == ("finished", 6, 0, 0)
    assert statuses["crash"] == ("finished", 1, 1, 0)
    with Deployment() as deployment:
        enqueue(deployment.ledger, store, read_campaign(tmp_path / "v1/inputs/half.toml"), attended=True)
        queued = {each.test.id for each in deployment.ledger.plans.pending("half").queued}
    assert len(queued) == 2 and not queued & set(ddsq.load("half")["result_id"])


def test_a_released_deployment_killed_mid_run_carries_on_with_nothing_lost(released, lab, cluster, tmp_path):
    def old(name, *arguments, **env):
        cluster.start(name, [*released, *map(str, arguments)], **env)
        return cluster.processes[name]

    def ended():
        return cluster.ledger.redis.hlen("ddsq:1:campaign:c:ended")

    files = {name: tmp_path / f"{name}.toml" for name in ("c", "held")}
    lengths = [100, 200, 300, 400]
    files["c"].write_text(CAMPAIGN.format(name="c", lengths=lengths, more='[shaping]\nrate = "100mbit"'))
    files["held"].write_text(CAMPAIGN.format(name="held", lengths=[500], more=""))
    for arguments in (("submit", files["c"]), ("submit", files["held"]), ("pause", "held")):
        assert old("command", *arguments).wait() == 0
    testbed, home = lab.testbed_file(endpoint={"reboot": False}), cluster.folder / "pi"
    old("old pi", "worker", "testbed", testbed, DDSQ_DATA=home, XDG_CACHE_HOME=home)
    until(lambda: cluster.ledger.redis.keys("ddsq:1:run:*"))

    with pytest.raises(QueueError, match="runs an older version of ddsq"):
        ddsq.status()
    # One run is in Redis. Another is only in the spool, since Redis is away when it ends.
    until(lambda: len(lab.standin.lengths_started()) > ended(), poll=0.005)
    cluster.kill("redis")
    until(lambda: len(list(home.glob("spool/lab/*.zip"))) == len(lab.standin.lengths_started()))
    cluster.kill("old pi", whole_family=True)
    min(home.glob("spool/lab/*.zip"), key=lambda path: path.name.split("@")[2]).unlink()
    cluster.start("redis")

    cluster.start_testbed(testbed)
    cluster.start_cpu()
    assert cluster.await_stored().done == 4
    assert sorted(lab.standin.lengths_started()) == cluster.lengths_stored() == lengths
    assert set(ddsq.load("c")["link_rate_mbps"]) == {100}
    assert (cluster.status("held").state, cluster.status("held").remaining) == ("paused", 1)
    cluster.submit(read_campaign(files["c"]))
    assert (cluster.status().done, cluster.status().remaining) == (4, 0)


def test_a_released_worker_is_told_that_it_is_too_old_and_touches_nothing(released, cluster, tmp_path):
    cluster.start("old", [*released, "worker", "testbed", "local"])
    until(lambda: "serving" in cluster.log("old"))
    (tmp_path / "c.toml").write_text('name = "c"\n[space]\npub_count = 1\n')
    until(lambda: "older version of ddsq; upgrade" in ddsq.submit(tmp_path / "c.toml").troubles[0])
    until(lambda: "ddsq is too old" in cluster.log("old"))
    assert (cluster.status().remaining, cluster.status().current) == (1, None)
