"""Short tests on SSH endpoints under seeded random faults: a grid, an adaptive campaign and a tune, on one testbed.

Run as root: `python -m benchmarks.soak`; see `--help`. The workload is the Perftest stand-in.
"""

import argparse
import random
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.soak_faults import WORKERS, Faults
from ddsq.cli.output import print_table
from ddsq.store.datasets import load_dataset
from ddsq.store.records import load_failures
from tests.support.cluster import Cluster, campaign_of
from tests.support.lab import open_lab
from tests.support.slow_link import SlowLink
from tests.support.waiting import until

RESTARTS = ("kill_testbed_worker", "kill_cpu_worker")
#: The share by which a process may grow and still count as flat.
MOST_GROWTH = 0.1


def campaigns_of(tests):
    """No test may be retried, so a fault that used up an attempt shows as a failed test."""
    planned = max(6, min(200, tests // 10))
    adaptive = {"method": "adaptive", "count": planned, "batch": 4}
    tuning = {
        "sampling": {"method": "tune", "count": max(12, tests // 50)},
        "tuning": {"screen_sec": 1, "confirm_sec": 2},
        "minimise": "p50",
    }
    return [
        campaign_of([70], "tune", retries=0, priority=2, require=["p50<=1s"], **tuning),
        campaign_of(
            [],
            "adaptive",
            retries=0,
            priority=1,
            space={"datalen_bytes": {"min": 20_000, "max": 60_000}},
            sampling=adaptive,
        ),
        # Above the lengths that Perftest reserves, which a campaign leaves out.
        campaign_of(range(2000, 2000 + max(1, tests - planned)), "grid", retries=0),
    ]


def plan_of(count, draw):
    """A restart would hide a leak, so workers are killed only in the first half."""
    kinds = [name for name in vars(Faults) if not name.startswith("_")]
    drawn = draw.sample(kinds * -(-count // len(kinds)), count)
    drawn.sort(key=lambda kind: kind not in RESTARTS)
    first, second = drawn[: count // 2], drawn[count // 2 :]
    draw.shuffle(first)
    return first + second


def memory_of(cluster):
    workers = {f"Testbed worker '{name}'": cluster.resident_mb(name) for name in WORKERS}
    return workers | {"CPU worker": cluster.resident_mb("cpu"), "Redis": cluster.resident_mb("redis")}


def growth_of(memory):
    """Prints each process's median memory in each fifth of the soak's second half.

    Returns the largest share gained after the first fifth, in which a restarted worker is still warming up.
    """
    late = memory[len(memory) // 2 :]
    fifths = [late[len(late) * part // 5 : len(late) * (part + 1) // 5] for part in range(5)]
    medians = {
        name: [statistics.median(each[name] for each in fifth) for fifth in fifths] for name in late[0]
    }
    rows = [
        (name, *(f"{value:.0f}" for value in values), f"{max(each[name] for each in memory):.0f}")
        for name, values in medians.items()
    ]
    print_table(("Resident MB", "50-60%", "60-70%", "70-80%", "80-90%", "90-100%", "Most"), rows)
    return max(values[-1] / values[1] - 1 for values in medians.values())


def strike(faults, plan, lab, cluster, tests, draw):
    """Spread the faults over the tests. Returns the longest wait for the next run after each kind, and memory."""
    waits, memory = {}, []

    def statuses():
        return [cluster.status(name) for name in ("tune", "adaptive", "grid")]

    def is_over():
        return not any(status.remaining for status in statuses())

    def started():
        return len(lab.standin.lengths_started())

    for number, kind in enumerate(plan):
        due = number * 0.95 * tests / len(plan)
        until(lambda: sum(status.done for status in statuses()) >= due or is_over(), 300, 0.1)  # noqa: B023
        cluster.await_redis()
        if is_over():
            break
        memory.append(memory_of(cluster))
        time.sleep(draw.uniform(0, 0.1 * cluster.lease_sec))
        getattr(faults, kind)()
        ended, before = time.monotonic(), started()
        until(lambda: started() > before or is_over(), 120, 0.1)  # noqa: B023
        waits.setdefault(kind, []).append(time.monotonic() - ended)
        if number % 25 == 24:
            print(f"{number + 1} faults, {started()} runs started", flush=True)
    return waits, memory


def problems_of(campaigns, lab, cluster):
    _, adaptive, grid = campaigns
    stored = {each.name: load_dataset(cluster.store, each.name) for each in campaigns}
    lengths = Counter(length for name in ("adaptive", "grid") for length in stored[name]["datalen_bytes"])
    tests = Counter(name for each in (adaptive, grid) for name in stored[each.name]["test"])
    failures = [run for each in campaigns for run in load_failures(cluster.store, each.name)]
    for run in failures:
        print(run.campaign, run.test, run.failure)
    beyond_budget = len(stored["adaptive"]) - adaptive.sampling.count
    return {
        "lost": len(set(grid.space.axis("datalen_bytes")) - lengths.keys()) + max(0, -beyond_budget),
        "failed": len(failures),
        "doubled": sum(count - 1 for count in tests.values())
        + int(stored["tune"]["result_id"].duplicated().sum()),
        "beyond the budget": max(0, beyond_budget),
        "overlapping": len(lab.standin.events("overlap")),
    }


def soak(lab, cluster, link, options):
    draw, campaigns = random.Random(options.seed), campaigns_of(options.tests)

    def endpoint(machine):
        return {"power_cycle": f"rm -f {machine.folder}/off", **({} if options.reboot else {"reboot": False})}

    file = lab.testbed_file(endpoint=endpoint, boot_timeout_sec=8)
    for name in WORKERS:
        cluster.start_testbed(
            file, name, DDSQ_REDIS_URL=cluster.url.replace(f":{cluster.port}/", f":{link.port}/")
        )
    cluster.start_cpu()
    for campaign in campaigns:
        cluster.submit(campaign)
    plan = plan_of(options.faults, draw)
    waits, memory = strike(
        Faults(lab, cluster, link, campaigns, draw), plan, lab, cluster, options.tests, draw
    )
    for campaign in campaigns:
        until(lambda: cluster.status(campaign.name).is_over, 600, 0.2)  # noqa: B023
        assert cluster.status(campaign.name).state == "finished", cluster.status(campaign.name).troubles

    rows = [(kind.replace("_", " "), len(waits[kind]), f"{max(waits[kind]):.1f}") for kind in sorted(waits)]
    print_table(("Fault", "Times", "Longest wait for the next run, s"), rows)
    problems, done = (
        problems_of(campaigns, lab, cluster),
        {each.name: cluster.status(each.name).done for each in campaigns},
    )
    struck, started = sum(map(len, waits.values())), len(lab.standin.lengths_started())
    print(f"Tests {done}, {struck} faults, {started} runs started:", problems)
    growth = growth_of(memory)
    assert not any(problems.values())
    assert growth < MOST_GROWTH, f"a process grew by {growth:.0%}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=300)
    parser.add_argument("--faults", type=int, default=52)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--lease", type=float, default=15, help="in seconds; the faults last in proportion")
    parser.add_argument("--no-reboot", dest="reboot", action="store_false", help="before each test")
    options = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        open_lab(Path(folder, "lab")) as lab,
        Cluster(Path(folder), options.lease) as cluster,
        SlowLink(cluster.port) as link,
    ):
        soak(lab, cluster, link, options)


if __name__ == "__main__":
    main()
