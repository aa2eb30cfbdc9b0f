"""Which endpoint runs which participant."""

from collections.abc import Sequence

from ddsq.spec.configuration import Configuration
from ddsq.testbed.file import EndpointSettings
from ddsq.workloads.base import Participant


def place(
    configuration: Configuration, endpoints: Sequence[EndpointSettings]
) -> dict[str, list[Participant]]:
    """Publishers are dealt from the first endpoint on and subscribers from the last one back, as by AutoPerf.

    Each list has its subscribers first. An endpoint that is not needed has an empty one.
    """
    placed: dict[str, list[Participant]] = {endpoint.name: [] for endpoint in endpoints}
    sides = ("sub", configuration.sub_count, endpoints[::-1]), ("pub", configuration.pub_count, endpoints)
    for side, count, candidates in sides:
        eligible = [endpoint.name for endpoint in candidates if endpoint.role in (side, "all")]
        for number in range(count):
            placed[eligible[number % len(eligible)]].append(Participant(side, number))
    return placed
