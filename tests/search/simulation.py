"""A made-up lossy link whose right settings are known, and a queue that runs a tune against it."""

import numpy as np
import pandas as pd

from ddsq.campaign.file import parse_campaign
from ddsq.search.planning import no_results
from ddsq.search.tuning.planner import plan_tune
from ddsq.search.tuning.problem import TuningProblem
from ddsq.spec.declarations import by_topic, in_topic
from ddsq.spec.standard import LATENCY_US
from ddsq.spec.statistics import describe_latencies

LIDAR = {"datalen_bytes": "300KB", "rate_hz": 10, "link_rate_mbps": 100, "link_loss_percent": 5}


def campaign_of(space=None, require="p99<=100ms", **keys):
    table = {"name": "lidar", "require": require, "space": {**LIDAR, **(space or {})}, **keys}
    return parse_campaign(table, tuning=True)


def lossy_link(load, count, rng):
    """Latencies in ms. It takes small datagrams and a short NACK delay, and no other setting matters."""
    typical = 30
    if load["link_loss_percent"]:
        typical *= (1 if load["max_datagram_bytes"] == 1472 else 12) * (1 if load["nack_delay_ms"] else 5)
    return typical * rng.lognormal(0, 0.04, count)


def measure(campaign, test, link, rng):
    """The row of one test. `link` gives None for a test that fails, and inf for a message that never comes."""
    configuration = campaign.declarations.complete(test.configuration)
    row = {**configuration, "result_id": test.id, "duration_sec": test.duration_sec}
    row |= {"run_sec": test.duration_sec + 1, "failed": False}
    for topic, load in by_topic(configuration).items():
        due = round(load["rate_hz"] * test.duration_sec)
        latencies = link(load, due, rng)
        if latencies is None:
            return row | {"failed": True, "notes": "sub_0 crashed"}
        arrived = latencies[np.isfinite(latencies)] * 1000
        results = dict(zip(LATENCY_US.columns, describe_latencies(arrived, due), strict=True))
        results |= {"delivered_percentage": 100 * len(arrived) / due, "latency_samples": due}
        row |= {in_topic(topic, column): value for column, value in results.items()}
    return row


class SimulatedTune:
    """Runs the planned tests in order, and plans again after each, as the queue does."""

    def __init__(self, link=lossy_link, seed=0):
        self.link, self.rng = link, np.random.default_rng(seed)
        self.rows, self.record, self.queue, self.ran, self.waits = [], None, [], [], 0

    def run(self, campaign, most=200):
        """The record after at most `most` more tests. What was still queued is lost, as in a crash."""
        problem, self.queue = TuningProblem(campaign), []
        for _ in range(most + 1):
            rows = pd.DataFrame(self.rows) if self.rows else no_results(campaign.declarations)
            self.waits += not self.queue
            plan, self.record = plan_tune(problem, rows, [each.test for each in self.queue], self.record)
            if plan.finished or len(self.ran) >= most:
                return self.record
            for planned in plan.tests:
                repeat = 1 + sum(each.test.name == planned.test.name for each in self.ran + self.queue)
                self.queue.append(planned._replace(test=planned.test._replace(repeat=repeat)))
            self.ran.append(self.queue.pop(0))
            self.rows.append(measure(campaign, self.ran[-1].test, self.link, self.rng))
        raise AssertionError("the tune does not end")


def changes_of(record):
    return {change.name: change.value for change in record.changes}
