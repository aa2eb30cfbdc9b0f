"""What a test costs beyond its reboot and its workload, and the worker's memory over many tests.

Run as root: `python -m benchmarks.testbed`. The workload is the Perftest stand-in, on two SSH endpoints, and
for the local testbed a program that only sleeps.
"""

import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path

import tomlkit

from ddsq.cli.output import print_table
from ddsq.store.records import load_failures
from tests.support import bench
from tests.support.cluster import Cluster, campaign_of
from tests.support.lab import open_lab
from tests.support.waiting import until

AUTOPERF_FIXED_WAITS_SEC = 23


def own_time(lab, cluster, name, first, count, tests=12):
    """Seconds from the last participant's end to the first one's start in the next test."""
    lengths = range(first, first + tests)
    space = {"datalen_bytes": list(lengths), "pub_count": count, "sub_count": count}
    cluster.submit(campaign_of([], name, space=space, duration_sec=2))
    assert cluster.await_stored(name, 300).done == tests

    def times(event, length):
        return [entry["at"] for entry in lab.standin.events(event) if entry["length"] == length]

    runs = sorted((min(times("start", length)), max(times("end", length))) for length in lengths)
    gaps = [start - end for (_, end), (start, _) in pairwise(runs)]
    return f"{statistics.median(gaps):.2f}", f"{max(gaps):.2f}"


def measure(lab, cluster):
    cluster.start_testbed(lab.testbed_file(endpoint={"reboot": False}))
    cluster.start_cpu()
    yield "1 + 1 participants", *own_time(lab, cluster, "small", 100, 1)
    yield "25 + 25 participants", *own_time(lab, cluster, "large", 200, 25)
    cluster.kill("pi")
    cluster.start_testbed(lab.testbed_file())
    yield "25 + 25, with the lab's reboot included", *own_time(lab, cluster, "rebooted", 300, 25)

    for fault, length in (("hang", 400), ("no_discovery", 500)):
        lab.standin.go_wrong({length: fault})
        cluster.submit(campaign_of([length], fault, duration_sec=5, retries=0))
        cluster.await_stored(fault)
        [run] = load_failures(cluster.store, fault)
        yield f"a test that hangs ({fault}), beyond its duration", f"{run.seconds - 5:.1f}", ""


def memory(lab, cluster):
    cluster.kill("pi")
    lab.standin.env["STANDIN_SECOND"] = "0.01"
    cluster.start_testbed(lab.testbed_file())
    cluster.submit(campaign_of(range(2000, 2150), "many"))
    for done in (10, 75, 150):
        until(lambda: cluster.status("many").done >= done, 300)  # noqa: B023
        print(f"Worker's resident memory after {done} tests: {cluster.resident_mb('pi'):.1f} MB")


def local_own_time(folder, tests=9):
    """Seconds that a run takes beyond those of its programs, which here only sleep."""
    file = Path(folder, "laptop.toml")
    program = """sleep 1; echo '{"memory_mb": 1}'"""
    sleeper = {"name": "sleeper", "publisher": program, "subscriber": program, "metrics": ["memory_mb"]}
    file.write_text(tomlkit.dumps({"name": "laptop", "workloads": [sleeper]}))
    for title, link in (("no link", {}), ("a rate and loss", {"link_rate_mbps": 20, "link_loss_percent": 1})):
        spent = []
        for _ in range(tests):
            started = time.monotonic()
            assert bench.measure(file, "sleeper", **link).failure is None
            spent.append(time.monotonic() - started - 1)
        yield f"a local test with {title}", f"{statistics.median(spent):.2f}", f"{max(spent):.2f}"


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        open_lab(Path(folder, "lab"), second=1) as lab,
        Cluster(Path(folder), lease_sec=15) as cluster,
    ):
        print_table(
            ("ddsq's own time for each test", "Median, s", "Most, s"),
            [*local_own_time(folder), *measure(lab, cluster)],
        )
        print(f"AutoPerf's fixed waits alone come to {AUTOPERF_FIXED_WAITS_SEC} s; it was not run here.")
        memory(lab, cluster)


if __name__ == "__main__":
    main()
