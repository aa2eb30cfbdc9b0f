"""Checks of a participant's numbers against each other, and against its own summary."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ddsq.spec import standard
from ddsq.workloads.perftest.output import ParticipantOutput
from ddsq.workloads.perftest.statistics import LOST, MBPS, RATE, RECEIVED, SECOND, without_warm_up

#: No publisher sends this many between two reports. More is a difference that wrapped around below zero.
MOST_LOST_AT_ONCE = 2e9
LATENCY_TOLERANCE = 0.05
#: Rows are a second apart only roughly.
RATE_TOLERANCE = 0.25
FEWEST_SECONDS = 10


def _metrics(*series: str) -> tuple[str, ...]:
    return tuple(f"{kind}_{name}" for name in series for kind in ("avg", "total"))


LATENCY = (standard.LATENCY_US.name,)
LOSS = (
    *_metrics("lost_samples", "lost_samples_percentage", "received_samples_percentage"),
    standard.DELIVERED_PERCENTAGE.name,
)
THROUGHPUT = (*_metrics("throughput_mbps", "samples_per_sec", "received_samples"), *LOSS)


class Finding(NamedTuple):
    text: str
    untrusted: Sequence[str] = ()  #: metrics


def check_publisher(name: str, output: ParticipantOutput) -> Iterator[Finding]:
    """Before Perftest 4.2, the summary counts a first ping that has no row."""
    if not output.rows or not output.summary:
        return
    latency, summary = output.values[0], output.summary
    total, low, high = latency.sum(), summary["min"], summary["max"]
    first_ping = (len(latency) + 1) * summary["mean"] - total
    slack = LATENCY_TOLERANCE * total + len(latency)
    if not low - slack <= first_ping <= high + slack or latency.max() > high * (1 + LATENCY_TOLERANCE) + 1:
        yield Finding(
            f"latency not trusted: the rows of {name} have a mean of {latency.mean():,.0f} us and a maximum "
            f"of {latency.max():,.0f}, but its summary says {summary['mean']:,.0f} and {high:,.0f}",
            LATENCY,
        )


def check_ending(name: str, output: ParticipantOutput, duration_sec: int) -> Iterator[Finding]:
    """Whether a subscriber's rows reach the end of its test."""
    counted = float(output.values[RECEIVED, -1])
    total = output.summary.get("received", counted)
    said = "the rows of {} count {:,.0f} messages, and its summary {:,.0f}"
    if total < counted:
        yield Finding(f"throughput not trusted: {said.format(name, counted, total)}", THROUGHPUT)
    elif duration_sec and output.rows < (1 - RATE_TOLERANCE) * duration_sec - 3:
        yield Finding(
            f"counts not trusted: {name} covers only {output.rows:,} of {duration_sec:,} seconds",
            _metrics("lost_samples", "received_samples"),
        )
    elif (beyond := total - (1 + RATE_TOLERANCE) * counted) > 0 and beyond > 5 * output.values[RATE].max():
        yield Finding(f"rows are missing: {said.format(name, counted, total)}")


def check_series(names: Sequence[str], series: np.ndarray, length: int) -> Iterator[Finding]:
    """`series` are `statistics.stacked`. Each kind of fault is told of the first subscriber that has it."""
    lost, received, rate, mbps = (series[:, position] for position in (LOST, RECEIVED, RATE, MBPS))
    seconds = series.shape[2]
    for name, absent in zip(names, np.isnan(series[:, :, 0]).tolist(), strict=True):
        lacking = [each for each, flag in zip(SECOND, absent, strict=True) if flag and "percent" not in each]
        if lacking:
            yield Finding(f"{name} has no column for {', '.join(lacking)}")
    steps, losses = np.diff(received), np.diff(lost, prepend=0)
    counted, rates = received[:, -1] - received[:, 0], rate[:, 1:].sum(axis=1)
    bits = rate.sum(axis=1) * length * 8e-6
    faults = {
        ("throughput", "the running total in {} goes backwards"): (steps < 0).any(axis=1),
        ("throughput", "the rates in {} do not add up to its running total"): (seconds >= FEWEST_SECONDS)
        & (np.abs(rates - counted) > RATE_TOLERANCE * np.maximum(rates, counted) + seconds),
        ("throughput", "the Mbit/s in {} do not fit its message rate"): np.abs(mbps.sum(axis=1) - bits)
        > RATE_TOLERANCE * bits + seconds * (0.05 + length * 8e-6),
        ("loss", "{} counts more lost messages than can have been sent"): losses.max(axis=1)
        > MOST_LOST_AT_ONCE,
        ("loss", "the count of lost messages in {} goes backwards"): losses.min(axis=1) < 0,
        ("loss", "{} received nothing for the rest of the test, and so could count no loss"): _fell_silent(
            received, steps
        ),
    }
    told = set()
    for (what, text), failing in faults.items():
        if what not in told and failing.any():
            told.add(what)
            untrusted = LOSS if what == "loss" else THROUGHPUT
            yield Finding(f"{what} not trusted: {text.format(names[failing.argmax()])}", untrusted)


def _fell_silent(received: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """A loss shows only when a later message comes. Slow tests of large messages have shorter silences."""
    silent = received[:, -1] == 0
    if not steps.shape[1]:
        return silent
    for subscriber in np.flatnonzero(steps[:, -1] == 0):
        arrivals = np.flatnonzero(np.append(True, steps[subscriber] > 0))
        tail = steps.shape[1] - arrivals[-1]
        throughout = tail >= max(2, without_warm_up(steps).shape[1])
        longest_pause = np.diff(arrivals, prepend=0).max()
        silent[subscriber] |= throughout or tail > max(3, 0.1 * steps.shape[1], 3 * longest_pause)
    return silent
