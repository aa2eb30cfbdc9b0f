"""Measures a `cyclone` campaign to judge models on, and writes its table for `benchmarks.accuracy`.

Run `python -m benchmarks.measuring OUT.csv SEED [RATE]`. With a rate such as 40mbit, the traffic
crosses a shaped link between two namespaces; without, it stays on loopback. Keep the machine otherwise idle.
"""

import sys
import tempfile
from pathlib import Path

from ddsq.store.datasets import load_dataset
from ddsq.tables.files import write_table
from tests.support.cluster import Cluster, campaign_of

TESTS = 80
SPACE = {
    "datalen_bytes": {"min": 100, "max": 128_000},
    "pub_count": {"min": 1, "max": 4},
    "sub_count": {"min": 1, "max": 6},
    "reliability": [True, False],
    "multicast": [True, False],
}


def main(output, seed, rate=None):
    where = {"shaping": {"rate": rate}} if rate else {}
    sampling = {"method": "spread", "count": TESTS, "seed": int(seed)}
    campaign = campaign_of(
        [], testbed="local", workload="cyclone", space=SPACE, sampling=sampling, duration_sec=5, **where
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        Cluster(Path(folder), lease_sec=15) as cluster,
    ):
        cluster.start_testbed("local")
        cluster.start_cpu()
        cluster.submit(campaign)
        cluster.await_stored(timeout=TESTS * 60)
        write_table(load_dataset(cluster.store, campaign.name), output)


if __name__ == "__main__":
    main(*sys.argv[1:])
