"""Simulated results with known causes, and their declarations."""

import numpy as np
import pandas as pd

from ddsq.spec.declarations import Declarations, across_workloads
from ddsq.spec.frames import to_frame
from ddsq.spec.link import LINK_PARAMETERS
from ddsq.spec.metrics import Metric
from ddsq.spec.parameters import Parameter
from ddsq.spec.standard import (
    DATALEN_BYTES,
    DELIVERED_PERCENTAGE,
    LATENCY_SAMPLES,
    LATENCY_US,
    PAPER_METRICS,
    PAPER_PARAMETERS,
    RATE_HZ,
)
from ddsq.spec.statistics import describe_latencies

PAPER = Declarations(parameters=PAPER_PARAMETERS, metrics=PAPER_METRICS)
_SHARED = (DATALEN_BYTES, RATE_HZ, LINK_PARAMETERS["rate"], LINK_PARAMETERS["loss"])
_METRICS = (LATENCY_US, DELIVERED_PERCENTAGE, LATENCY_SAMPLES)
HEARTBEAT = Parameter(name="heartbeat_ms", unit="ms", scale="log", min=1, max=3000)
#: Two workloads, of which one has a setting whose default is the vendor's.
PACED = across_workloads(
    {
        "plain": Declarations(parameters=_SHARED, metrics=_METRICS),
        "tunable": Declarations(parameters=(*_SHARED, HEARTBEAT), metrics=_METRICS),
    }
)


def papers(*configurations):
    return pd.DataFrame(configurations, columns=PAPER.names)


def paced_table(count, seed=1):
    """A lost packet waits for a heartbeat, and what the link cannot carry never comes."""
    draw, configurations, results = np.random.default_rng(seed), [], []
    for _ in range(count):
        workload = str(draw.choice(["plain", "tunable"]))
        heartbeat = draw.choice([None, 5.0, 20.0]) if workload == "tunable" else None
        length, rate = int(10 ** draw.uniform(3, 5.5)), float(draw.choice([10, 30, 100]))
        link, loss = float(draw.choice([0, 20, 100])), float(draw.choice([0, 0, 2]))
        wire = 8 * length / (link or 2000)
        latencies = (100 + wire) * draw.lognormal(0, 0.05) * draw.lognormal(0, 0.1, 500)
        latencies += (
            (draw.random(500) > (1 - loss / 100) ** np.ceil(length / 1500)) * 1000 * (heartbeat or 100)
        )
        arrived = latencies[: int(500 * min(1, 1e6 / wire / rate))]
        configurations.append(
            dict(zip(PACED.names, (length, rate, link, loss, heartbeat, workload), strict=True))
        )
        results.append([*describe_latencies(arrived, 500), len(arrived) / 5, len(arrived)])
    return pd.concat(
        [to_frame(PACED, configurations), pd.DataFrame(results, columns=list(PACED.statistics))], axis=1
    )


def numbers_table(count, width, seed=1):
    """Parameters p0, p1 and so on, drawn evenly from 0 to 1; and declarations with one metric, `y`."""
    names = [f"p{index}" for index in range(width)]
    declarations = Declarations(
        parameters=tuple(Parameter(name=name) for name in names), metrics=(Metric(name="y"),)
    )
    return pd.DataFrame(np.random.default_rng(seed).random((count, width)), columns=names), declarations
