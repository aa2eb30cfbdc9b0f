"""What arithmetic alone rules out: a load that exceeds its link, or a deadline that one message cannot meet."""

import math
from collections.abc import Iterator

from ddsq.campaign.campaign import LOCAL, Campaign
from ddsq.campaign.listed import listed_tests
from ddsq.spec.declarations import Configuration, by_topic, in_topic
from ddsq.spec.link import LINK_PARAMETERS, Shaping
from ddsq.spec.parameters import Value
from ddsq.spec.requirements import Requirement
from ddsq.spec.standard import (
    DATALEN_BYTES,
    DELIVERED_PERCENTAGE,
    LATENCY_US,
    MULTICAST,
    PUB_COUNT,
    RATE_HZ,
    RELIABILITY,
    SUB_COUNT,
)
from ddsq.spec.units import counted, format_quantity

MOST_WARNINGS = 5
PACKET_BYTES = 1500


def warnings(campaign: Campaign) -> list[str]:
    """About the campaign's hardest load and link, each with its arithmetic. Headers and repairs come on top."""
    if campaign.sampling.method == "list":
        configurations = [test.configuration for test in listed_tests(campaign)]
    else:
        configurations = [_hardest(campaign)]
    shaped = (each for each in configurations if Shaping.of(each) != Shaping())
    found = dict.fromkeys(text for each in shaped for text in impossibilities(campaign, each))
    return list(found)[:MOST_WARNINGS]


def impossibilities(campaign: Campaign, configuration: Configuration) -> Iterator[str]:
    """Why no setting can carry this load over this link, or meet the campaign's requirements there."""
    link = Shaping.of(configuration)
    topics = by_topic(campaign.declarations.complete(configuration))
    paced = {
        topic: load
        for topic, load in topics.items()
        if load.get(RATE_HZ.name) and load.get(DATALEN_BYTES.name)
    }
    yield from _overload(paced, link, shares_link=campaign.testbed == LOCAL)
    for topic, load in paced.items():
        for requirement in campaign.requirements:
            metric = requirement.statistic.metric.name
            if metric == in_topic(topic, LATENCY_US.name) and requirement.is_ceiling:
                yield from _too_slow(load, link, requirement)
                if requirement.statistic.name.isdigit():
                    yield from _too_lossy(load, link, requirement, int(requirement.statistic.name))
            if metric == in_topic(topic, DELIVERED_PERCENTAGE.name) and not requirement.is_ceiling:
                yield from _too_lossy(load, link, requirement, requirement.threshold)


def _hardest(campaign: Campaign) -> dict[str, Value]:
    """The greatest load on the worst link, with whatever helps among the choices on offer."""
    hardest = {name: axis[-1] for name, axis in campaign.space.axes.items()}
    rate = LINK_PARAMETERS["rate"].name
    hardest[rate] = min(filter(None, campaign.space.axis(rate)), default=0)
    if campaign.sampling.method == "tune" and MULTICAST.name in campaign.declarations.names:
        hardest.setdefault(MULTICAST.name, 1)
    return hardest


def _number(load: Configuration, name: str) -> float:
    return float(load.get(name) or 1)


def _overload(topics: dict[str, dict[str, Value]], link: Shaping, shares_link: bool) -> Iterator[str]:
    """Over SSH each endpoint has a link of its own, so only one publisher of each topic is sure to share one."""
    terms, total_mbps = [], 0.0
    for topic, load in topics.items():
        size, rate = _number(load, DATALEN_BYTES.name), _number(load, RATE_HZ.name)
        publishers = int(_number(load, PUB_COUNT.name)) if shares_link else 1
        copies = 1 if load.get(MULTICAST.name) else int(_number(load, SUB_COUNT.name))
        factors = [f"{topic} {DATALEN_BYTES.format(size)}".strip(), RATE_HZ.format(rate)]
        if publishers > 1:
            factors.append(counted(publishers, "publisher"))
        if copies > 1:
            factors.append(f"{copies} unicast subscribers")
        terms.append(" × ".join(factors))
        total_mbps += size * 8e-6 * rate * publishers * copies
    if link.rate and total_mbps > link.rate:
        yield (
            f"the load exceeds the link: {' + '.join(terms)} = {format_quantity(total_mbps, 'Mbit/s')}, "
            f"and the link carries {format_quantity(link.rate, 'Mbit/s')}"
        )


def _too_slow(load: Configuration, link: Shaping, requirement: Requirement) -> Iterator[str]:
    if requirement.statistic.name == "std":
        return
    size = _number(load, DATALEN_BYTES.name)
    terms, total_ms = [], max(0, link.delay - link.jitter)
    if total_ms:
        terms.append(f"{format_quantity(total_ms, 'ms')} of delay")
    if link.rate:
        terms.insert(0, f"{DATALEN_BYTES.format(size)} ÷ {format_quantity(link.rate, 'Mbit/s')}")
        total_ms += size * 8e-3 / link.rate
    if not requirement.met_by(total_ms * 1000):
        yield (
            f"{requirement.text} is impossible: one message takes {' + '.join(terms)} = "
            f"{format_quantity(total_ms, 'ms')}"
        )


def _too_lossy(load: Configuration, link: Shaping, requirement: Requirement, needed: float) -> Iterator[str]:
    """A best-effort message is lost with any one of its packets."""
    packets = math.ceil(_number(load, DATALEN_BYTES.name) / PACKET_BYTES)
    arriving = 100 * (1 - link.loss / 100) ** packets
    if load.get(RELIABILITY.name) == 0 and arriving < needed:
        yield (
            f"{requirement.text} is impossible with best effort: a message of {counted(packets, 'packet')} at "
            f"{format_quantity(link.loss, '%')} loss arrives {format_quantity(arriving, '%')} of the time"
        )
