"""Each fault strikes real processes. Afterwards every test has one result, and no two runs have overlapped."""

import shutil
import time
from pathlib import Path

import pytest

from ddsq.queue.ledger.connection import PREFIX
from ddsq.store.records import load_failures
from ddsq.store.store import FolderStore
from tests.support.cluster import campaign_of
from tests.support.inbox import open_inbox
from tests.support.lab import shell
from tests.support.waiting import until

PHASES = ("rebooting", "starting", "measuring")
BACK_WITHIN_SEC = 30


@pytest.fixture
def running(lab, cluster):
    """Starts a campaign in which no test may be retried, so that a fault which used up an attempt shows."""

    def start(tests, duration_sec=3, cpu=True, **testbed):
        cluster.lengths = list(range(100, 100 + tests))
        cluster.campaign = campaign_of(cluster.lengths, duration_sec=duration_sec, retries=0)
        cluster.start_testbed(lab.testbed_file(**testbed))
        if cpu:
            cluster.start_cpu()
        cluster.submit(cluster.campaign)
        return cluster

    yield start
    status = cluster.await_stored()
    assert (status.done, status.failed) == (len(cluster.lengths), 0)
    assert cluster.lengths_stored() == cluster.lengths
    assert not load_failures(cluster.store, "c")
    assert not lab.standin.events("overlap")


def assert_work_resumes(lab):
    before = len(lab.standin.lengths_started())
    until(lambda: len(lab.standin.lengths_started()) > before, BACK_WITHIN_SEC)


def test_the_testbed_worker_is_killed_in_each_phase(running, lab):
    cluster = running(4, duration_sec=5)
    for phase in PHASES:
        cluster.await_phase(phase)
        cluster.kill("pi")
        cluster.start("pi")
        until(lambda: not cluster.status().current)
        assert_work_resumes(lab)


def test_redis_is_killed_in_each_phase(running, lab):
    cluster = running(5)
    for phase in PHASES:
        cluster.await_phase(phase)
        cluster.kill("redis")
        cluster.start("redis")
    assert_work_resumes(lab)
    cluster.await_stored()
    assert sorted(lab.standin.lengths_started()) == cluster.lengths


def test_the_cpu_worker_is_killed_in_the_middle_of_a_job(running):
    cluster = running(3)

    def frozen_in_a_job():
        cluster.thaw("cpu")
        until(lambda: cluster.ledger.redis.hlen(f"{PREFIX}jobs:claims"), poll=0.002)
        cluster.freeze("cpu")
        return cluster.ledger.redis.hlen(f"{PREFIX}jobs:claims")

    until(frozen_in_a_job)
    cluster.kill("cpu", whole_family=True)
    cluster.start("cpu")


def test_a_test_that_ends_while_redis_is_away_is_kept(running, lab):
    cluster = running(2, duration_sec=8)
    cluster.await_phase("measuring")
    cluster.start_testbed(lab.folder / "lab.toml", "second")
    cluster.kill("redis")
    until(lambda: list((cluster.folder / "pi/spool/lab").glob("*@*.zip")))
    time.sleep(cluster.lease_sec)
    cluster.start("redis")
    assert_work_resumes(lab)
    cluster.await_stored()
    assert sorted(lab.standin.lengths_started()) == cluster.lengths


def test_submitting_again_rebuilds_a_wiped_redis_from_the_store(running, lab):
    cluster = running(6)
    until(lambda: cluster.status().done >= 2 and not cluster.status().unstored)
    cluster.kill("cpu")  # so that one run exists only on the testbed worker's disk
    until(lambda: cluster.status().unstored)
    cluster.kill("redis")
    shutil.rmtree(cluster.folder / "redis/appendonlydir")
    cluster.start("redis")
    cluster.start("cpu")
    cluster.await_redis()
    assert not cluster.ledger.campaigns.names()
    cluster.submit(cluster.campaign)
    cluster.await_stored()
    assert sorted(lab.standin.lengths_started()) == cluster.lengths


def test_a_second_worker_takes_over_from_a_frozen_one_which_wakes_late(running, lab):
    cluster = running(7, duration_sec=5)
    cluster.await_phase("measuring")
    cluster.start_testbed(lab.folder / "lab.toml", "second")
    until(lambda: "serving" in cluster.log("second"))
    for phase in PHASES:
        cluster.await_phase(phase)
        holder = cluster.lease_holder(["pi", "second"])
        cluster.freeze(holder)
        token = cluster.ledger.redis.hget(f"{PREFIX}testbed:lab", "token")
        until(lambda: cluster.ledger.redis.hget(f"{PREFIX}testbed:lab", "token") != token)  # noqa: B023
        cluster.await_phase("measuring")
        cluster.thaw(holder)
    until(lambda: "stopped: another" in cluster.log("pi") + cluster.log("second"))


def test_an_endpoint_goes_silent_then_stays_away_and_the_campaign_waits_for_it(running, lab):
    with open_inbox() as (url, titles):
        cluster = running(2, duration_sec=8, notify=[url], ssh_timeout_sec=3, boot_timeout_sec=2)
        cluster.await_phase("measuring")
        lab.machines[1].fall_silent()
        until(lambda: cluster.status().state == "waiting")
        boots = lab.machines[0].boots
        until(lambda: "ddsq: testbed lab is in trouble" in titles)
        assert "pi2 does not answer" in cluster.status().endpoints["pi2"]
        assert lab.machines[0].boots == boots
        lab.machines[1].reconnect()
        assert_work_resumes(lab)
        until(lambda: "ddsq: c has finished measuring" in titles)
    assert "ddsq: testbed lab is back" in titles
    assert "hook-secret" not in cluster.log("pi")


def test_the_disks_of_the_store_and_of_the_testbed_worker_fill_up(lab, cluster, running):
    def small_disk(name, folder):
        until(lambda: "serving" in cluster.log(name))
        return Path(f"/proc/{cluster.processes[name].pid}/root{folder}")

    script = 'mkdir -p "$DDSQ_DATA"; mount -t tmpfs -o size=2m small "$DDSQ_DATA"; exec "$@"'
    cluster.prefix = ["unshare", "--mount", "sh", "-ec", script, "sh"]
    running(3)
    cluster.ledger.campaigns.set_state("c", "paused")
    disks = [small_disk("pi", cluster.folder / "pi"), small_disk("cpu", cluster.store.root)]
    cluster.store = FolderStore(disks[1])
    for disk in disks:
        shell(f"head -c 3m /dev/zero >{disk}/filler || true")
    cluster.ledger.campaigns.set_state("c", "running")
    until(lambda: "No space left" in " ".join(cluster.status().troubles))
    until(lambda: "holding a run in memory" in cluster.status().activity)
    (disks[1] / "filler").unlink()  # the testbed worker's disk stays full
    assert_work_resumes(lab)
    cluster.await_stored()
    assert sorted(lab.standin.lengths_started()) == cluster.lengths


def test_the_testbed_carries_on_without_cpu_workers(running):
    cluster = running(3, cpu=False)
    status = until(lambda: not cluster.status().remaining and cluster.status())
    assert status.unstored == 3
    assert "no CPU worker" in status.troubles[0]
    cluster.start_cpu()
    cluster.await_stored()
    until(lambda: not list((cluster.folder / "pi/spool/lab").iterdir()))
    assert not cluster.ledger.redis.keys(f"{PREFIX}run:*")
