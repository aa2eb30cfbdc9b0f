"""A made-up testbed whose true latency is known, for judging advice."""

from itertools import islice

import numpy as np
import pandas as pd

from ddsq.campaign.file import parse_campaign
from ddsq.campaign.spread import spread
from ddsq.spec.standard import PAPER_PARAMETERS
from ddsq.store.datasets import add_results, count_results

PARAMETERS = [parameter.name for parameter in PAPER_PARAMETERS]


def campaign_of(**space):
    sampling = {"method": "adaptive", "count": 20}
    return parse_campaign({"name": "lab", "workload": "perftest", "space": space, "sampling": sampling})


CAMPAIGN = campaign_of(
    datalen_bytes={"min": 100, "max": 32_000},
    pub_count={"min": 1, "max": 6},
    sub_count={"min": 1, "max": 12},
    reliability=[0, 1],
    multicast=[0, 1],
    durability=0,
)
SPACE = CAMPAIGN.space
POOL = pd.DataFrame(islice(spread(SPACE, 5), 2000))[PARAMETERS]


def frame_of(configurations):
    return pd.DataFrame(configurations, columns=PARAMETERS)


def set_of(frame):
    return set(frame[PARAMETERS].itertuples(index=False, name=None))


def copies(frame):
    return frame["sub_count"] ** (1 - frame["multicast"])


def true_p99(frame):
    return 500 + frame["datalen_bytes"] * frame["pub_count"] * copies(frame)


def measure(store, frame, name="lab", works=True, **columns):
    """Add a run of each configuration to a dataset; `columns` override what it gives."""
    done = count_results(store, name)
    noise = np.random.default_rng([done, *name.encode()]).lognormal(0, 0.03, len(frame))
    if not works:
        noise = np.nan
    results = {
        "result_id": [str(done + number) for number in range(len(frame))],
        "testbed": "local",
        "workload": "perftest",
        "shaping": "none",
        "duration_sec": 600,
        "latency_count": 100,
        "latency_us_99": true_p99(frame) * noise,
        "latency_us_mean": true_p99(frame) * noise / 2,
        "avg_throughput_mbps_mean": np.minimum(frame["datalen_bytes"] / 30, 95 / copies(frame)) * noise,
        "avg_lost_samples_percentage_max": (1 - frame["reliability"]) * noise,
        "avg_lost_samples_percentage_mean": (1 - frame["reliability"]) * noise / 2,
    }
    add_results(store, name, frame.assign(**results | columns), CAMPAIGN.declarations_by_workload)
