"""300 short tests on rebooting SSH endpoints under seeded random faults, with the default lease.

Run as root: `python -m benchmarks.soak [SEED]`. The workload is the Perftest stand-in.
"""

import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from ddsq.cli.output import print_table
from ddsq.store.campaigns import load_failures
from tests.support.cluster import Cluster, campaign_of
from tests.support.lab import open_lab
from tests.support.waiting import until

TESTS, FAULTS, LEASE_SEC = 300, 55, 15
WORKERS = ("pi", "second")


class Faults:
    """Each method strikes, and returns when the fault is over."""

    def __init__(self, lab, cluster, campaign, draw):
        self._lab, self._cluster, self._campaign, self._draw = lab, cluster, campaign, draw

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


def soak(lab, cluster, draw):
    lengths = list(range(100, 100 + TESTS))
    campaign = campaign_of(lengths, retries=0)  # so a fault that used up an attempt shows as a failed test
    file = lab.testbed_file(
        endpoint=lambda each: {"power_cycle": f"rm -f {each.folder}/off"}, boot_timeout_sec=8
    )
    for name in WORKERS:
        cluster.start_testbed(file, name)
    cluster.start_cpu()
    cluster.submit(campaign)
    faults = Faults(lab, cluster, campaign, draw)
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
    ):
        soak(lab, cluster, draw)


if __name__ == "__main__":
    main()
