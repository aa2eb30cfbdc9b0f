"""Which endpoint runs which participant."""

from collections.abc import Sequence

from ddsq.spec.endpoint import EndpointSettings
from ddsq.workloads.base import Participant


def place(
    participants: Sequence[Participant], endpoints: Sequence[EndpointSettings]
) -> dict[Participant, str]:
    """The name of each participant's endpoint.

    Publishers are dealt from the first endpoint on and subscribers from the last one back, as by AutoPerf.
    """
    eligible = {
        side: [endpoint.name for endpoint in candidates if endpoint.role in (side, "all")]
        for side, candidates in (("pub", endpoints), ("sub", endpoints[::-1]))
    }
    return {each: eligible[each.side][each.number % len(eligible[each.side])] for each in participants}
