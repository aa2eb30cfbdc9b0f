"""Which numbers of an imported table contradict the rest of it."""

import itertools

import numpy as np
import pandas as pd

from ddsq.spec.metrics import STATISTICS, Metric
from ddsq.spec.standard import LATENCY_US, PAPER_METRICS, SUBSCRIBER_SERIES

METRICS = [metric.name for metric in PAPER_METRICS]
PER_SUBSCRIBER = [series.name for series in SUBSCRIBER_SERIES]
TOLERANCE = 0.02
#: What saving with two decimals may cost an average.
ROUNDING = 0.005
#: A fault in this share of rows, and in a few at least, lies with the program that made the table. The rows
#: that pass are then no fair sample, so none is trusted.
SYSTEMATIC_SHARE, SYSTEMATIC_ROWS = 0.1, 5
_MEAN, _STD, _MAX = (STATISTICS.index(statistic) for statistic in ("mean", "std", "max"))


def check_table(
    results: np.ndarray, settings: pd.DataFrame, whole: bool, may_be_late: bool
) -> tuple[list[list[str]], list[str]]:
    """The untrusted metrics of each row, and a sentence for each such metric.

    `results` holds the paper's columns. With `whole`, the rows come from one program and may fail together.
    With `may_be_late`, an infinite percentile of latency stands for messages that never came.
    """
    values = dict(zip(METRICS, results.reshape(len(results), len(METRICS), -1).swapaxes(0, 1), strict=True))
    subscribers = settings["sub_count"].to_numpy(float)[:, np.newaxis]
    confirmed = _confirmed_averages(values, settings["datalen_bytes"].to_numpy(float))
    faults = {
        metric.name: {"impossible values": _impossible(metric, values[metric.name], may_be_late)}
        for metric in PAPER_METRICS
    }
    for series in PER_SUBSCRIBER:
        expected, total = values[f"avg_{series}"] * subscribers, values[f"total_{series}"]
        with np.errstate(invalid="ignore"):
            excess = total - expected
            differs = np.abs(excess) > TOLERANCE * np.abs(expected) + 2 * ROUNDING * subscribers
        differs[:, _STD] = False
        # Padding with zeros only lowers a total. One that is too high points at the average.
        too_high = (differs & (excess > 0))[:, [_MEAN, _MAX]].any(axis=1)
        faults[f"total_{series}"]["not average x subscribers"] = differs.any(axis=1)
        faults[f"avg_{series}"]["below total / subscribers"] = too_high & ~confirmed.get(series, np.False_)
    untrusted, findings = np.zeros((len(results), len(METRICS)), bool), []
    for position, metric in enumerate(METRICS):
        failing = np.logical_or.reduce(list(faults[metric].values()))
        if not failing.any():
            continue
        telling = (np.nan_to_num(values[metric]) != 0).any(axis=1).sum()
        systematic = whole and failing.sum() >= max(SYSTEMATIC_ROWS, SYSTEMATIC_SHARE * telling)
        systematic &= not faults[metric]["impossible values"][failing].all()
        untrusted[:, position] = failing | systematic
        found = ", ".join(
            f"{fault} in {rows.sum():,}" for fault, rows in faults[metric].items() if rows.any()
        )
        scope = "the whole metric is" if systematic else "those values are"
        findings.append(f"{metric}: {found} of {len(results):,} rows; {scope} kept but left out of training")
    return [list(itertools.compress(METRICS, flags)) for flags in untrusted.tolist()], findings


def _impossible(metric: Metric, values: np.ndarray, may_be_late: bool) -> np.ndarray:
    wrong = np.isinf(values) | (values < -ROUNDING)
    if metric.max is not None and not metric.summed:
        wrong |= values > metric.max + ROUNDING
    if metric == LATENCY_US:
        if may_be_late:
            wrong[:, _MAX:] = values[:, _MAX:] < -ROUNDING
        wrong[:, _MEAN] |= values[:, _MEAN] == 0
    return wrong.any(axis=1)


def _confirmed_averages(values: dict[str, np.ndarray], lengths: np.ndarray) -> dict[str, np.ndarray]:
    """The rows in which an average agrees with another that was measured apart from it."""
    mean = {series: values[f"avg_{series}"][:, _MEAN] for series in PER_SUBSCRIBER}
    rates = np.isclose(mean["throughput_mbps"], mean["samples_per_sec"] * lengths * 8e-6, rtol=0.2, atol=0.05)
    shares = np.isclose(mean["lost_samples_percentage"], 100 - mean["received_samples_percentage"], atol=0.1)
    return {
        **dict.fromkeys(("throughput_mbps", "samples_per_sec"), rates),
        **dict.fromkeys(("lost_samples_percentage", "received_samples_percentage"), shares),
    }
