"""Which endpoint runs which participant."""

from collections.abc import Mapping, Sequence

from ddsq.spec.endpoint import EndpointSettings
from ddsq.workloads.base import Participant


def place(
    participants: Sequence[Participant], endpoints: Sequence[EndpointSettings], apart: bool = False
) -> dict[Participant, str]:
    """The name of each participant's endpoint.

    Publishers are dealt from the first endpoint on and subscribers from the last one back, as by AutoPerf.
    With `apart`, no endpoint gets both, so that every message crosses the network.
    """
    roles = _one_side_each(endpoints) if apart else {endpoint.name: endpoint.role for endpoint in endpoints}
    eligible = {
        side: [endpoint.name for endpoint in candidates if roles[endpoint.name] in (side, "all")]
        for side, candidates in (("pub", endpoints), ("sub", endpoints[::-1]))
    }
    return {each: eligible[each.side][each.number % len(eligible[each.side])] for each in participants}


def _one_side_each(endpoints: Sequence[EndpointSettings]) -> Mapping[str, str]:
    """The first of those that may do both publish, until half of all do. A lone endpoint does both."""
    roles = {endpoint.name: endpoint.role for endpoint in endpoints}
    if len(endpoints) > 1:
        for name in [name for name, role in roles.items() if role == "all"]:
            publishing = list(roles.values()).count("pub")
            roles[name] = "pub" if publishing < len(endpoints) // 2 else "sub"
    return roles
