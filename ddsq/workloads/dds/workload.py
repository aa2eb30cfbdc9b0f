"""What the `cyclone` and `fastdds` workloads share."""

import json
import shlex
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

from ddsq.errors import InputError
from ddsq.spec.declarations import Configuration, Declarations, topics_of
from ddsq.spec.endpoint import EndpointSettings
from ddsq.spec.parameters import Value
from ddsq.spec.tests import Test
from ddsq.workloads.base import (
    Ending,
    ImpossibleTestError,
    Network,
    Order,
    Participant,
    Reading,
    Site,
    Timing,
    Workload,
)
from ddsq.workloads.dds import installing, snippets
from ddsq.workloads.dds.addresses import Addresses
from ddsq.workloads.dds.output import log_lines, parse_output
from ddsq.workloads.dds.participant.plan import TopicPlan
from ddsq.workloads.dds.planning import plan_of, topic_plans
from ddsq.workloads.excerpts import both_ends

#: In a configuration that is exported, it names the version that was measured.
VERSION = "workload_version"


class DdsWorkload(Workload):
    """One participant on either vendor. A process is the n-th publisher, or subscriber, of all topics."""

    has_topics = True
    started_pattern = '^"started"$'

    @abstractmethod
    def xml(
        self, values: Mapping[str, Any], topics: Sequence[TopicPlan], base: str, addresses: Addresses | None
    ) -> str:
        """The text of `profile_file`. Raises InputError for a base profile that cannot be used."""

    def code(self, topics: Sequence[TopicPlan]) -> dict[str, str]:
        """Snippets for what the XML cannot set, by file name."""
        return {"ros2_qos.py": snippets.ros2(topics, self.name, self.profile_file)}

    def inspection(self, settings: EndpointSettings) -> str:
        return installing.inspection_shell(settings, self.name)

    def installation(self, settings: EndpointSettings) -> str:
        return installing.installation_shell(settings, self.name)

    def remedy(self, settings: EndpointSettings) -> str:
        return (
            f"ddsq looked with {settings.python}, the endpoint's `python`, which must be version 3.9 or later"
        )

    def participants(self, order: Order) -> list[Participant]:
        topics = topic_plans(self.name, order.test.configuration)
        counts = {"sub": max(topic.subs for topic in topics), "pub": max(topic.pubs for topic in topics)}
        return [Participant(side, number) for side, count in counts.items() for number in range(count)]

    def files(self, order: Order, participant: Participant, site: Site, network: Network) -> dict[str, str]:
        plan = plan_of(self.name, order, network)
        values = {**order.test.configuration, VERSION: site.found.get("version")}
        xml = self._xml_at(values, plan.topics, order.base_profile, Addresses.of(site, network))
        return {"plan.json": json.dumps(plan), self.profile_name_at(site): xml}

    def command(self, order: Order, participant: Participant, site: Site, network: Network) -> str:
        place = [site.address, self.profile_name_at(site), site.found["library"]]
        arguments = shlex.join(["plan.json", participant.side, str(participant.number), *place])
        return installing.python_shell(site.settings, f"-S -m participant {arguments}")

    def timing(self, order: Order) -> Timing:
        plan = plan_of(self.name, order)
        # A subscriber that misses the news of the end waits out its own time.
        last_sec = max(plan.discovery_sec, plan.repair_sec) + 5
        return Timing(2 * plan.discovery_sec + 10, end_sec=plan.repair_sec + 15, straggler_sec=last_sec)

    def judge(self, order: Order, ending: Ending) -> str | None:
        """Where the vendor rejects a profile, its first complaint says what is wrong."""
        if ending.crash:
            lines = log_lines(both_ends(ending.folder / f"{ending.crash.split()[0]}.log"))
            if len(lines) > 1 and " DDS rejected " in lines[-1]:
                complaint = next((line for line in lines if "deprecated" not in line), "")
                return f"{lines[-1]}: {complaint[:300]}"
        if failure := super().judge(order, ending):
            return failure
        stopped = [each.name for each in self.participants(order) if each.name not in ending.exits]
        return f"{stopped[0]} hung, and printed no result" if stopped else None

    def trial_failure(self, order: Order, ending: Ending) -> str | None:
        for participant in self.participants(order):
            output = parse_output(participant.name, (ending.folder / f"{participant.name}.out").read_bytes())
            if any(topic.get("received") == 0 for topic in output.result["topics"].values()):
                return f"{participant.name} received nothing"
        return None

    def read(self, test: Test, declarations: Declarations, files: Mapping[str, bytes]) -> Reading:
        from ddsq.workloads.dds.reading import read_run

        return read_run(self.name, test._replace(configuration=self._complete(test.configuration)), files)

    def profile(self, configuration: Configuration, base_profile: str = "") -> dict[str, str]:
        values = self._complete(configuration)
        topics = topic_plans(self.name, values)
        return {self.profile_file: self.xml(values, topics, base_profile, None), **self.code(topics)}

    def settings_profile(self, configuration: Configuration, base_profile: str = "") -> dict[str, str]:
        values = self._complete(self._settings_in(configuration, configuration.get(VERSION)))
        return {self.profile_file: self.xml(values, (), base_profile, None)}

    def profile_at(self, order: Order, site: Site, network: Network) -> str:
        values = self._settings_in(order.test.configuration, site.found.get("vendor_version"))
        return self._xml_at(values, (), order.base_profile, Addresses.of(site, network))

    def _settings_in(self, configuration: Configuration, version: Value) -> Configuration:
        return {name: configuration.get(name) for name in self.profile_settings} | {VERSION: version}

    def _xml_at(
        self, configuration: Configuration, topics: Sequence[TopicPlan], base: str, addresses: Addresses
    ) -> str:
        try:
            return self.xml(self._complete(configuration), topics, base, addresses)
        except InputError as error:
            raise ImpossibleTestError(str(error)) from None

    def _complete(self, configuration: Configuration) -> Configuration:
        return self.declarations.with_topics(topics_of(configuration)).defaults() | {
            name: value for name, value in configuration.items() if value is not None
        }
