"""The parameters and metrics that several workloads share. A workload narrows one with `but`."""

from ddsq.spec.metrics import Metric
from ddsq.spec.parameters import YES_NO, Parameter, Role

DATALEN_BYTES = Parameter(
    name="datalen_bytes",
    label="message size",
    type="integer",
    role=Role.LOAD,
    unit="B",
    scale="log",
    default=100,
    min=1,
    max=2**31 - 1,
    aliases=("datalen", "data_length", "data_length_bytes", "datalen_byte"),
    per_topic=True,
)
PUB_COUNT = Parameter(
    name="pub_count",
    label="publishers",
    type="integer",
    role=Role.LOAD,
    scale="log",
    default=1,
    min=1,
    max=10_000,
    aliases=("publishers", "pubs"),
    per_topic=True,
)
SUB_COUNT = PUB_COUNT.but(name="sub_count", label="subscribers", aliases=("subscribers", "subs"))
RELIABILITY = Parameter(
    name="reliability",
    type="category",
    role=Role.LOAD,
    default=1,
    choices={"best_effort": 0, "reliable": 1},
    spellings={"rel": 1, "besteffort": 0, "be": 0, **YES_NO},
    aliases=("use_reliable", "reliable"),
    per_topic=True,
)
MULTICAST = Parameter(
    name="multicast",
    type="category",
    default=0,
    choices={"unicast": 0, "multicast": 1},
    spellings={"mc": 1, "uc": 0, **YES_NO},
    aliases=("use_multicast",),
    search=(1,),
)
DURABILITY = Parameter(
    name="durability",
    type="category",
    role=Role.LOAD,
    default=0,
    choices={"volatile": 0, "transient_local": 1, "transient": 2, "persistent": 3},
    aliases=("durability_level",),
    per_topic=True,
)
#: What the paper and AutoPerf vary, in their order. A test's name spells these out.
PAPER_PARAMETERS = (DATALEN_BYTES, PUB_COUNT, SUB_COUNT, RELIABILITY, MULTICAST, DURABILITY)

RATE_HZ = Parameter(
    name="rate_hz",
    label="rate",
    description="Messages a second from each publisher. 0 sends as fast as it can.",
    role=Role.LOAD,
    unit="Hz",
    scale="log",
    default=0,
    min=0.01,
    max=10_000_000,
    zero_means="saturating",
    per_topic=True,
)
#: Campaigns, datasets and models add this one themselves, with the workloads that they have as its choices.
WORKLOAD = Parameter(name="workload", type="category")
#: Names the user's own XML that settings were laid over, by its file name and a digest of its text.
BASE_PROFILE = Parameter(name="base_profile", label="base profile", type="category")

#: How long a test runs, and one in how many messages a saturating test times. No model takes them as inputs.
DURATION_SEC = Parameter(
    name="duration_sec",
    type="integer",
    unit="s",
    default=600,
    min=1,
    max=7 * 86400,
    aliases=("duration_secs", "durations_secs", "duration_s", "duration"),
)
LATENCY_COUNT = Parameter(name="latency_count", type="integer", default=100, min=1, max=100_000_000)

LATENCY_SAMPLES = Metric(
    name="latency_samples", label="latency samples", worse="lower", modelled=False, per_topic=True
)
DELIVERED_PERCENTAGE = Metric(
    name="delivered_percentage",
    label="delivered",
    description="Of the messages that were due, the share that the worst subscriber got.",
    unit="%",
    worse="lower",
    max=100,
    kind="delivery",
    aliases=("delivered",),
    per_topic=True,
)
LATENCY_US = Metric(
    name="latency_us",
    label="latency",
    unit="us",
    worse="higher",
    distribution=True,
    kind="latency",
    samples=LATENCY_SAMPLES.name,
    delivery=DELIVERED_PERCENTAGE.name,
    aliases=("latency",),
    per_topic=True,
)

#: What a subscriber reports each second. A dataset holds their average and their total over the subscribers.
SUBSCRIBER_SERIES = (
    Metric(name="throughput_mbps", label="throughput", unit="Mbit/s", worse="lower", kind="bit_rate"),
    Metric(name="samples_per_sec", label="message rate", unit="Hz", worse="lower", kind="message_rate"),
    Metric(name="lost_samples", label="lost messages", worse="higher", cumulative=True),
    Metric(
        name="lost_samples_percentage",
        label="loss",
        unit="%",
        worse="higher",
        max=100,
        kind="loss",
        cumulative=True,
    ),
    Metric(
        name="received_samples",
        label="received messages",
        worse="lower",
        kind="message_count",
        cumulative=True,
    ),
    Metric(
        name="received_samples_percentage",
        label="received share",
        unit="%",
        worse="lower",
        max=100,
        kind="delivery",
        cumulative=True,
    ),
)


def _over_subscribers(series: Metric) -> tuple[Metric, Metric]:
    series = series.but(distribution=True, per_topic=True)
    average = series.but(name=f"avg_{series.name}", label=f"{series.label} per subscriber")
    return average, series.but(name=f"total_{series.name}", label=f"total {series.label}", summed=True)


#: The paper's 13 metrics, in its order.
PAPER_METRICS = (
    LATENCY_US,
    *(metric for series in SUBSCRIBER_SERIES for metric in _over_subscribers(series)),
)

PUB_CPU_PERCENT = Metric(name="pub_cpu_percent", label="publisher CPU", unit="%", worse="higher")
SUB_CPU_PERCENT = Metric(name="sub_cpu_percent", label="subscriber CPU", unit="%", worse="higher")
MEMORY_MB = Metric(name="memory_mb", label="memory", unit="MB", worse="higher")
DISCOVERY_MS = Metric(name="discovery_ms", label="discovery time", unit="ms", worse="higher")
