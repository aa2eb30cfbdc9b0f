"""What one run is to start on each endpoint, and for how long. It touches no machine."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ddsq.campaign.declaring import for_tests
from ddsq.spec.declarations import topics_of
from ddsq.spec.link import Shaping
from ddsq.testbed.endpoint import Endpoint
from ddsq.testbed.file import Testbed
from ddsq.testbed.links import Link
from ddsq.testbed.placement import place
from ddsq.testbed.watch import Watch
from ddsq.workloads.base import ImpossibleTestError, Network, Order, Site, Workload

LONGEST_USUAL_DISCOVERY_SEC = 120
#: Beyond the last moment at which a worker would have ended the run.
SPARE_LIFETIME_SEC = 30
#: For each endpoint, texts by name.
Texts = dict[str, dict[str, str]]


def completed(order: Order, workload: Workload) -> Order:
    """With a value for every parameter. Raises ImpossibleTestError for one that the workload does not take."""
    given = order.test.configuration
    declarations = for_tests(workload.name, workload.declarations, topics_of(given))
    configuration = declarations.complete({name: value for name, value in given.items() if value is not None})
    for name, value in configuration.items():
        if name not in declarations.names:
            raise ImpossibleTestError(f"on this testbed, {workload.name} has no parameter {name}")
        if refusal := declarations.parameter(name).refusal(value):
            raise ImpossibleTestError(f"on this testbed, {workload.name} cannot run the test: {refusal}")
    return replace(order, test=order.test._replace(configuration=configuration))


class Launch:
    def __init__(self, testbed: Testbed, order: Order, workload: Workload, link: Link, tag: str) -> None:
        self.testbed, self.order, self.workload, self.link, self.tag = testbed, order, workload, link, tag
        has_link = Shaping.of(order.test.configuration) != Shaping()
        self.placed = place(workload.participants(order), testbed.endpoints, apart=has_link)
        self.timing = workload.timing(order)
        duration = order.test.duration_sec
        usual = max(min(LONGEST_USUAL_DISCOVERY_SEC, duration + 20), self.timing.start_sec)
        self.discovery_timeout_sec = testbed.discovery_timeout_sec or usual
        ending_sec = self.timing.end_sec + self.timing.straggler_sec
        self.lifetime_sec = self.discovery_timeout_sec + duration + ending_sec + SPARE_LIFETIME_SEC

    def watch(self) -> Watch:
        return Watch(
            list(self.placed),
            self.order.test.duration_sec,
            self.timing,
            self.discovery_timeout_sec,
            may_end_early=bool(self.order.give_up_on),
            started_at=None if self.workload.started_pattern else 0,
        )

    def scripts(
        self, endpoints: Sequence[Endpoint], found: Mapping[str, dict[str, str]]
    ) -> tuple[Texts, Texts]:
        """The participants' commands, and the files that they need. `found` has the workload's inspections."""
        by_name = {endpoint.name: endpoint for endpoint in endpoints}
        sites = {}
        for participant, name in self.placed.items():
            endpoint, side = by_name[name], participant.side
            address, interface = self.link.address(endpoint, side), self.link.interface(endpoint, side)
            sites[participant] = Site(endpoint.settings, address, found[name], interface)
        address_of = {participant: site.address for participant, site in sites.items()}
        network = Network(
            domain=self.testbed.domain,
            addresses=sorted(set(address_of.values())),
            unicast_discovery=self.testbed.unicast_discovery,
            tag=self.tag,
            address_of=address_of,
        )
        commands: Texts = {name: {} for name in by_name}
        files: Texts = {name: {} for name in by_name}
        for participant, name in self.placed.items():
            arguments = self.order, participant, sites[participant], network
            command = f"run=$PWD cache=${{PWD%/*}}/cache\n{self.workload.command(*arguments)}"
            commands[name][participant.name] = self.link.wrap(participant.side, command)
            files[name].update(self.workload.files(*arguments))
        return commands, files
