"""How long a tune's tests run, and how a short one is judged."""

import math
from collections.abc import Mapping
from dataclasses import replace

from ddsq.campaign.tuning import Tuning
from ddsq.spec.declarations import Configuration, by_topic
from ddsq.spec.metrics import FEWEST_SAMPLES, PERCENTILES, Statistic
from ddsq.spec.requirements import Requirement
from ddsq.spec.standard import RATE_HZ

PACED_SCREEN_SEC, UNPACED_SCREEN_SEC, LONGEST_SCREEN_SEC = 3, 5, 60
SHORTEST_CONFIRM_SEC, LONGEST_CONFIRM_SEC = 10, 3600
#: With this many times the samples that a percentile needs, it is steady enough to be judged alone.
PLENTY_OF_SAMPLES = 10
#: A confirming run takes that many, if it can in this time.
USUAL_CONFIRM_SEC = 30


def rate_hz_of(requirement: Requirement, configuration: Configuration) -> float:
    """Of the requirement's topic; 0 if it is not paced. More publishers and subscribers share the same stalls."""
    load = by_topic(configuration).get(requirement.column.rpartition(".")[0], {})
    rate = load.get(RATE_HZ.name)
    return rate if isinstance(rate, int | float) else 0


def screen_sec(tuning: Tuning, configuration: Configuration) -> int:
    if tuning.screen_sec:
        return tuning.screen_sec
    rates = [load.get(RATE_HZ.name) for load in by_topic(configuration).values()]
    paced = [rate for rate in rates if isinstance(rate, int | float) and rate]
    if not paced:
        return UNPACED_SCREEN_SEC
    return min(LONGEST_SCREEN_SEC, max(PACED_SCREEN_SEC, math.ceil(FEWEST_SAMPLES / min(paced))))


def confirm_sec(
    tuning: Tuning,
    configuration: Configuration,
    requirements: list[Requirement],
    samples_per_sec: Mapping[str, float],
) -> int:
    """Always longer than a screening test. `samples_per_sec` is what tests have shown, by the metric that counts."""
    screening = screen_sec(tuning, configuration)
    wanted: list[float] = [tuning.confirm_sec or max(SHORTEST_CONFIRM_SEC, 2 * screening), screening + 1]
    for requirement in requirements:
        counter = requirement.statistic.metric.samples
        rates = [rate_hz_of(requirement, configuration), samples_per_sec.get(counter or "", 0)]
        if (fewest := _fewest_samples(requirement)) and any(rates):
            least_sec = fewest / min(filter(None, rates))
            wanted.append(min(1.2 * least_sec, LONGEST_CONFIRM_SEC))
            if not tuning.confirm_sec:
                wanted.append(min(PLENTY_OF_SAMPLES * least_sec, USUAL_CONFIRM_SEC))
    return math.ceil(round(max(wanted), 6))


def _fewest_samples(requirement: Requirement) -> float:
    """With fewer messages it proves nothing. 0 if it does not rest on a count of them."""
    metric = requirement.statistic.metric
    if metric.kind == "delivery":
        return 100 / (100 - requirement.threshold) if requirement.threshold < 100 else 100
    return requirement.statistic.fewest_samples if metric.samples else 0


def lenient(requirement: Requirement, configuration: Configuration, duration_sec: int) -> Requirement:
    """The same bound on a lower percentile, so that one stall in a short test does not rule settings out."""
    statistic = requirement.statistic
    if not statistic.name.isdigit() or not requirement.is_ceiling:
        return requirement
    due = rate_hz_of(requirement, configuration) * duration_sec
    may_be_late = max(2 * (100 - int(statistic.name)), 100 / due if due else 0)
    lower = [percentile for percentile in PERCENTILES if 50 <= percentile <= 100 - may_be_late]
    if not lower:
        return requirement
    relaxed = Statistic(statistic.metric, str(max(lower)))
    return replace(
        requirement, statistic=relaxed, text=requirement.text.replace(statistic.column, relaxed.column, 1)
    )
