"""Finds out beforehand whether this machine can run a campaign on a local testbed."""

from ddsq.campaign.campaign import Campaign
from ddsq.campaign.listed import listed_tests
from ddsq.errors import TestbedError
from ddsq.spec.declarations import Configuration
from ddsq.spec.link import LINK_PARAMETERS, Shaping


def check_this_machine(campaign: Campaign, testbed_file: str) -> None:
    """Raises TestbedError for a missing workload or a link that cannot be made: nobody is about to mend it."""
    from ddsq.testbed import links
    from ddsq.testbed.bench import Bench
    from ddsq.testbed.file import read_testbed

    testbed = read_testbed(testbed_file)
    if not testbed.is_local:
        return
    for shaping in dict.fromkeys(map(Shaping.of, _hardest_links(campaign))):
        if refusal := links.refusal(shaping):
            raise TestbedError(refusal)
    bench = Bench(testbed)
    try:
        for name, workload in testbed.workloads().items():
            if name in campaign.workloads:
                bench.inspect(workload)
    finally:
        bench.close()


def _hardest_links(campaign: Campaign) -> list[Configuration]:
    """Between them they need all that any of its links does."""
    if campaign.sampling.method == "list":
        return [test.configuration for test in listed_tests(campaign)]
    return [{each.name: campaign.space.axis(each.name)[-1] for each in LINK_PARAMETERS.values()}]
