"""A made-up testbed whose true latency is known, for judging advice."""

import numpy as np
import pandas as pd

from ddsq.campaign.file import Campaign
from ddsq.search.planning import shortlist
from ddsq.spec.configuration import PARAMETERS
from ddsq.spec.space import Space
from ddsq.store.datasets import add_results, count_results

SPACE = Space(
    datalen_bytes={"min": 100, "max": 32_000},
    pub_count={"min": 1, "max": 6},
    sub_count={"min": 1, "max": 12},
    reliability=[0, 1],
    multicast=[0, 1],
)
CAMPAIGN = Campaign(
    name="lab", workload="perftest", space=SPACE, sampling={"method": "adaptive", "count": 500}
)
POOL = shortlist(SPACE, seed=5, used=0)


def frame_of(configurations):
    return pd.DataFrame(configurations, columns=PARAMETERS)


def set_of(frame):
    return set(frame[list(PARAMETERS)].itertuples(index=False, name=None))


def copies(frame):
    return frame["sub_count"] ** (1 - frame["multicast"])


def true_p99(frame):
    return 500 + frame["datalen_bytes"] * frame["pub_count"] * copies(frame)


def measure(store, frame, **columns):
    """Add a run of each configuration to the dataset `lab`; `columns` override what it gives."""
    done = count_results(store, "lab")
    noise = np.random.default_rng(done).lognormal(0, 0.03, len(frame))
    results = {
        "result_id": [str(done + number) for number in range(len(frame))],
        "testbed": "local",
        "workload": "perftest",
        "shaping": "none",
        "latency_us_99": true_p99(frame) * noise,
        "latency_us_mean": true_p99(frame) * noise / 2,
        "avg_throughput_mbps_mean": np.minimum(frame["datalen_bytes"] / 30, 95 / copies(frame)) * noise,
        "avg_lost_samples_percentage_max": (1 - frame["reliability"]) * noise,
    }
    add_results(store, "lab", frame[list(PARAMETERS)].assign(**results | columns))
