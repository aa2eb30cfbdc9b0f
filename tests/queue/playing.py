"""Real workers, driven one step at a time in the test's own process, on a bench that only writes files."""

import tomlkit

from ddsq.queue import cpu_worker, testbed_worker
from ddsq.queue.shared_store import register_store
from ddsq.queue.worker import TaskFailedError
from ddsq.testbed.bench import Attempt
from ddsq.testbed.file import read_testbed
from tests.support.output import publisher_csv, subscriber_csv


class ScriptedBench:
    def __init__(self):
        self.health, self.orders = {}, []
        self.during = lambda order, folder: None  # may raise, change the files, or return a failure

    def measure(self, order, workload, token, supervisor, folder):
        self.orders.append(order)
        length = order.test.configuration.get("datalen_bytes", 100)
        (folder / "pub_0.csv").write_text(
            publisher_csv([500 + length // 10 + step for step in range(200)], length)
        )
        (folder / "sub_0.csv").write_text(subscriber_csv(length=length))
        return Attempt({}, "4.3.0", self.during(order, folder))


class Players:
    def __init__(self, cluster, **testbed):
        self.cluster, self.ledger = cluster, cluster.ledger
        table = {"name": "lab", **testbed, "endpoints": [{"name": "pi", "host": "pi.invalid"}]}
        (cluster.folder / "lab.toml").write_text(tomlkit.dumps(table))
        settings = read_testbed(cluster.folder / "lab.toml")
        self.pi = testbed_worker.TestbedWorker(self.ledger, settings, cluster.folder / "pi")
        self.pi.bench = self.bench = ScriptedBench()
        self.spool = self.pi.spool
        self.cpu = cpu_worker.CpuWorker(self.ledger, cluster.store, 1)
        register_store(self.ledger, cluster.store)

    def measure(self, deliver=True):
        """One claim. The pause that follows a fault is skipped."""
        self.ledger.redis.hdel("ddsq:2:testbed:lab", "not_before")
        said = _outcome(self.pi)
        if deliver:
            self.spool.deliver_all()
        return said

    def compute(self):
        """One job, even if it was put off or its worker died."""
        for job_id, due in self.ledger.redis.zrange("ddsq:2:jobs:due", 0, -1, withscores=True):
            if due > 1e9:
                self.ledger.redis.zadd("ddsq:2:jobs:due", {job_id: 0})
        return _outcome(self.cpu)

    def store_all(self):
        """Every job that is queued, which leaves out planning and training."""
        while self.compute() != "nothing to do":
            pass

    def run_out(self):
        while self.measure() != "nothing to do":
            self.store_all()


def _outcome(worker):
    try:
        return worker.work(lambda text: None)
    except TaskFailedError as error:
        return str(error)
