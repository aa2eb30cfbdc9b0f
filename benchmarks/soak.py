"""300 short tests on rebooting SSH endpoints under seeded random faults, with the default lease.

Run as root: `python -m benchmarks.soak [SEED]`. The workload is the Perftest stand-in.
"""

import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from ddsq.cli.output import print_table
from ddsq.store.records import load_failures
from tests.support.cluster import Cluster, campaign_of
from tests.support.lab import open_lab, shell
from tests.support.slow_link import SlowLink
from tests.support.waiting import until, working_in

TESTS, FAULTS, LEASE_SEC = 300, 52, 15
WORKERS = ("pi", "second")


class Faults:
    """Each method strikes, and returns when the fault is over."""

    def __init__(self, lab, cluster, link, campaign, draw):
        self._lab, self._cluster, self._link = lab, cluster, link
        self._campaign, self._draw = campaign, draw

    def _restart(self, name, after_sec=0.0):
        self._cluster.kill(name)
        time.sleep(after_sec)
        self._cluster.start(name)

    def kill_testbed_worker(self):
        self._restart(self._cluster.lease_holder(WORKERS))

    def kill_cpu_worker(self):
        self._restart("cpu", self._draw.uniform(0, 3))

    def kill_redis(self):
        self._restart("redis")

    def redis_away(self):
        self._restart("redis", LEASE_SEC + 3)

    def wipe_redis(self):
        self._cluster.kill("redis")
        shutil.rmtree(self._cluster.folder / "redis/appendonlydir")
        self._cluster.start("redis")
        self._cluster.await_redis()
        self._cluster.submit(self._campaign)

    def freeze_testbed_worker(self):
        name = self._cluster.lease_holder(WORKERS)
        self._cluster.freeze(name)
        time.sleep(self._draw.uniform(0.5, 1.7) * LEASE_SEC)
        self._cluster.thaw(name)

    def crash_endpoint(self):
        self._draw.choice(self._lab.machines).crash()

    def silence_endpoint(self):
        machine = self._draw.choice(self._lab.machines)
        machine.fall_silent()
        time.sleep(self._draw.uniform(2, 12))
        machine.reconnect()

    def endpoint_stays_off(self):
        """Until ddsq cycles its power."""
        machine = self._draw.choice(self._lab.machines)
        machine.switch_off()
        until(lambda: not (machine.folder / "off").exists())

    def slow_link_to_redis(self):
        self._link.mbps = 0.2
        time.sleep(self._draw.uniform(5, 12))
        self._link.mbps = None

    def login_banner(self):
        """With no line end, from the endpoint's ~/.bashrc, which must exist, for two tests."""
        machine = self._draw.choice(self._lab.machines)
        before = self._cluster.status().done
        (machine.folder / "banner").write_text("printf 'Authorised use only'\n")
        (machine.folder / "on_boot").write_text('mount --bind "$FOLDER/banner" ~/.bashrc\n')
        until(lambda: self._cluster.status().done >= before + 2 or not self._cluster.status().remaining, 120)
        (machine.folder / "on_boot").write_text("")

    def repeated_link_flaps(self):
        machine = self._draw.choice(self._lab.machines)
        for _ in range(5):
            shell(f"ip link set {machine.port} down; sleep 0.1; ip link set {machine.port} up")
            time.sleep(self._draw.uniform(0.3, 1.5))

    def second_submit_ends(self):
        """Two commands share a local stack, beside the deployment. The one that started it ends first."""
        folder = Path(tempfile.mkdtemp(dir=self._cluster.folder))
        env = {**os.environ, "DDSQ_DATA": str(folder), "XDG_CACHE_HOME": str(folder)}
        commands = []
        for name, seconds in (("first", 1), ("second", 10)):
            file = folder / f"{name}.toml"
            file.write_text(f'name = "{name}"\nduration_sec = {seconds}\n[space]\nrate_hz = 100\n')
            command = [sys.executable, "-m", "ddsq", "submit", file]
            commands.append(subprocess.Popen(command, env=env, stdout=subprocess.PIPE))
            commands[-1].stdout.readline()
        for each in commands:
            assert b"finished: 1 done" in each.communicate()[0]
        assert "stopped" not in (folder / "stack/testbed.local.log").read_text()
        assert not working_in(folder)


def soak(lab, cluster, link, draw):
    lengths = list(range(100, 100 + TESTS))
    campaign = campaign_of(lengths, retries=0)  # so a fault that used up an attempt shows as a failed test
    file = lab.testbed_file(
        endpoint=lambda each: {"power_cycle": f"rm -f {each.folder}/off"}, boot_timeout_sec=8
    )
    for name in WORKERS:
        cluster.start_testbed(
            file, name, DDSQ_REDIS_URL=cluster.url.replace(f":{cluster.port}/", f":{link.port}/")
        )
    cluster.start_cpu()
    cluster.submit(campaign)
    faults = Faults(lab, cluster, link, campaign, draw)
    kinds = [name for name in vars(Faults) if not name.startswith("_")]
    plan = draw.sample(kinds * (FAULTS // len(kinds) + 1), FAULTS)
    recoveries, struck, memory = {}, Counter(), []

    def started():
        return len(lab.standin.lengths_started())

    for number, kind in enumerate(plan, 1):
        until(lambda: cluster.status().done >= number * (TESTS - 10) // FAULTS - 2, 300)  # noqa: B023
        if not cluster.status().remaining:
            break
        memory.append(max(cluster.resident_mb(name) for name in WORKERS))
        time.sleep(draw.uniform(0, 1.5))
        getattr(faults, kind)()
        struck[kind] += 1
        ended, before = time.monotonic(), started()
        until(lambda: started() > before or not cluster.status().remaining, 120)  # noqa: B023
        recoveries[kind] = max(recoveries.get(kind, 0), time.monotonic() - ended)
    cluster.await_stored(timeout=300)

    stored = Counter(cluster.lengths_stored())
    rows = [
        (kind.replace("_", " "), struck[kind], f"{recoveries[kind]:.1f}") for kind in kinds if struck[kind]
    ]
    print_table(("Fault", "Times", "Longest wait for the next run, s"), rows)
    problems = {
        "lost": len(set(lengths) - stored.keys()),
        "doubled": sum(count - 1 for count in stored.values()),
        "overlapping": len(lab.standin.events("overlap")),
    }
    print(f"{TESTS} tests, {struck.total()} faults, {started()} runs started:", problems)
    print(
        f"Largest testbed worker, both processes' resident memory: {min(memory):.0f} to {max(memory):.0f} MB"
    )
    for run in load_failures(cluster.store, "c"):
        print(run.test, run.failure)
    assert not any(problems.values())


def main():
    draw = random.Random(int(sys.argv[1]) if sys.argv[1:] else 1)
    with (
        tempfile.TemporaryDirectory() as folder,
        open_lab(Path(folder, "lab")) as lab,
        Cluster(Path(folder), LEASE_SEC) as cluster,
        SlowLink(cluster.port) as link,
    ):
        soak(lab, cluster, link, draw)


if __name__ == "__main__":
    main()
