"""Runs one test on a testbed, with no queue."""

import tempfile
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

from ddsq.spec.tests import Test
from ddsq.testbed.bench import Bench
from ddsq.testbed.file import read_testbed
from ddsq.testbed.launch import completed
from ddsq.testbed.supervisor import Supervisor
from ddsq.workloads.base import Order
from ddsq.workloads.registry import reader


class When(Supervisor):
    """Acts once, as the run enters a phase."""

    def __init__(self, phase, act):
        self.acts = {phase: act}

    def phase(self, name):
        self.acts.pop(name, lambda: None)()


def measure(
    file, workload="perftest", seconds=1, latency_count=100, supervisor=None, token="first", **values
):
    """The attempt, with its `files` and a function to `read` them."""
    testbed = read_testbed(file)
    chosen = testbed.workloads()[workload]
    order = Order(Test("test", values, seconds, latency_count))
    with closing(Bench(testbed)) as bench, tempfile.TemporaryDirectory() as folder:
        attempt = bench.measure(order, chosen, token, supervisor or Supervisor(), Path(folder))
        files = {path.name: path.read_bytes() for path in Path(folder).iterdir()}

    def read():
        return reader(workload).read(completed(order, chosen).test, chosen.declarations, files)

    return SimpleNamespace(**vars(attempt), files=files, read=read)
