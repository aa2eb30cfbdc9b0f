"""All that a test of a workload has: the workload's own declarations, and those that every test shares."""

from collections.abc import Sequence

from ddsq.spec.declarations import Declarations
from ddsq.spec.link import LINK_PARAMETERS
from ddsq.spec.standard import BASE_PROFILE, WORKLOAD


def for_tests(workload: str, own: Declarations, topics: Sequence[str] = ()) -> Declarations:
    """`own` for each of `topics`, then the link's parameters, `base_profile` and `workload`."""
    own = own.with_topics(topics)
    shared = (*LINK_PARAMETERS.values(), BASE_PROFILE, WORKLOAD.but(choices=[workload], default=workload))
    added = [parameter for parameter in shared if parameter.name not in own.names]
    return Declarations(parameters=(*own.parameters, *added), metrics=own.metrics)
