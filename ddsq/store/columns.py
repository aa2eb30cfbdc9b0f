"""The names of a dataset's columns. Importing this needs no pandas."""

from ddsq.spec.configuration import PARAMETERS

PER_SUBSCRIBER = (
    "throughput_mbps",
    "samples_per_sec",
    "lost_samples",
    "lost_samples_percentage",
    "received_samples",
    "received_samples_percentage",
)
METRICS = ("latency_us", *(f"{kind}_{series}" for series in PER_SUBSCRIBER for kind in ("avg", "total")))
PERCENTILES = (1, 2, 5, 10, 20, 25, 30, 40, 50, 60, 70, 75, 80, 90, 95, 99)
STATISTICS = ("mean", "std", "min", "max", *map(str, PERCENTILES))
RESULT_COLUMNS = tuple(f"{metric}_{statistic}" for metric in METRICS for statistic in STATISTICS)
SETTINGS = (*PARAMETERS, "duration_sec", "latency_count")

#: Results that differ in one of these are never pooled into one model unasked.
CONDITIONS = ("testbed", "workload", "shaping")
