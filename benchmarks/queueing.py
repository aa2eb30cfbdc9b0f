"""Submitting against one Celery message for each test, and how jobs scale with CPU workers.

Run as `python -m benchmarks.queueing`. The scaling needs the reference data.
"""

import os
import tempfile
from pathlib import Path

import ddsq
from benchmarks.timing import command, timed
from ddsq.cli.output import print_table
from ddsq.queue.worker import celery_app
from tests.support.cluster import Cluster
from tests.support.needs import REFERENCE
from tests.support.waiting import until

CAMPAIGN = """name = "{name}"
testbed = "elsewhere"
[space]
datalen_bytes = {{ min = 100, max = 128000 }}
pub_count = {{ min = 1, max = 25 }}
sub_count = {{ min = 1, max = 25 }}
reliability = [true, false]
[sampling]
method = "{method}"
count = {count}
"""


def submitting(cluster):
    def plain_celery(count):
        app = celery_app(cluster.url)
        with app.producer_pool.acquire() as producer:
            for number in range(count):
                app.send_task("measure", (number,), queue="unserved", producer=producer)

    for method, count in (("random", 1500), ("random", 100_000), ("spread", 100_000), ("random", 1_000_000)):
        file = cluster.folder / "c.toml"
        file.write_text(CAMPAIGN.format(name=f"{method}{count}", method=method, count=count))
        ours = command(f"submit {file}")
        plain = f"{timed(plain_celery, count):.2f}" if method == "random" and count <= 100_000 else ""
        cluster.ledger.redis.flushall()
        yield f"{count:,} tests, {method}", f"{ours:.2f}", plain


def scaling(cluster):
    ddsq.import_results(REFERENCE / "paper/dataset.csv", "paper")
    times = []
    for workers in (1, 2):
        cluster.start_cpu(f"cpu{workers}")
        until(lambda: "serving" in cluster.log(f"cpu{workers}"))  # noqa: B023
        ddsq.train("paper")  # so that each worker has loaded its libraries, as one that runs for weeks has
        times.append([timed(ddsq.train, "paper", tries=2), timed(ddsq.reproduce, "paper")])
    for what, one, two in zip(("train", "reproduce"), *times, strict=True):
        yield what, f"{one:.1f}", f"{two:.1f}", f"{one / two:.2f}"


def main():
    with tempfile.TemporaryDirectory() as folder, Cluster(Path(folder), lease_sec=15) as cluster:
        os.environ.update(DDSQ_REDIS_URL=cluster.url, DDSQ_DATA=cluster.store.location)
        print_table(
            ("ddsq submit", "Whole command, s", "A Celery message each, s"), list(submitting(cluster))
        )
        if REFERENCE.is_dir():
            print_table(
                ("On the paper's data", "One worker, s", "Two, s", "Times faster"), list(scaling(cluster))
            )


if __name__ == "__main__":
    main()
