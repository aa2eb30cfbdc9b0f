"""The `cyclone` and `fastdds` workloads."""

import json
import re
import shlex
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ddsq.errors import InputError
from ddsq.spec.declarations import Configuration, Declarations, topics_of
from ddsq.spec.endpoint import EndpointSettings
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
from ddsq.workloads.dds import declarations, installing, snippets
from ddsq.workloads.dds.addresses import Addresses
from ddsq.workloads.dds.cyclone_profile import cyclone_profile
from ddsq.workloads.dds.fastdds_profile import fastdds_profile
from ddsq.workloads.dds.output import parse_output
from ddsq.workloads.dds.participant.libraries import fastdds_major, installed_fastdds
from ddsq.workloads.dds.participant.plan import TopicPlan
from ddsq.workloads.dds.planning import plan_of, topic_plans
from ddsq.workloads.excerpts import both_ends

_BY_XML = ("multicast", "transport", "max_datagram_bytes", "receive_buffer_bytes", "send_buffer_bytes")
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
        return f"{self.name} needs its DDS library there, and {settings.python} to be Python 3.9 or later"

    def participants(self, order: Order) -> list[Participant]:
        topics = topic_plans(self.name, order.test.configuration)
        counts = {"sub": max(topic.subs for topic in topics), "pub": max(topic.pubs for topic in topics)}
        return [Participant(side, number) for side, count in counts.items() for number in range(count)]

    def files(self, order: Order, participant: Participant, site: Site, network: Network) -> dict[str, str]:
        plan = plan_of(self.name, order, network)
        return {
            "plan.json": json.dumps(plan),
            self._profile_of(site): self._xml_at(order, plan.topics, site, network),
        }

    def command(self, order: Order, participant: Participant, site: Site, network: Network) -> str:
        place = [site.address, self._profile_of(site), site.found["library"]]
        arguments = shlex.join(["plan.json", participant.side, str(participant.number), *place])
        return installing.python_shell(site.settings, f"-S -m participant {arguments}")

    def timing(self, order: Order) -> Timing:
        plan = plan_of(self.name, order)
        return Timing(start_sec=2 * plan.discovery_sec + 10, end_sec=plan.repair_sec + 15)

    def judge(self, order: Order, ending: Ending) -> str | None:
        """Where the vendor rejects a profile, its first complaint says what is wrong."""
        if ending.crash:
            log = both_ends(ending.folder / f"{ending.crash.split()[0]}.log")
            lines = re.sub(r"\x1b\[[\d;]*m| -> Function .*", "", log).strip().splitlines()
            if len(lines) > 1 and " DDS rejected " in lines[-1]:
                complaint = next((line for line in lines if "deprecated" not in line), "")
                return f"{lines[-1]}: {complaint[:300]}"
        return super().judge(order, ending)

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

    def profile_at(self, order: Order, site: Site, network: Network) -> str:
        vendors_own = replace(site, found={"version": site.found.get("vendor_version", "")})
        return self._xml_at(order, (), vendors_own, network)

    def _xml_at(self, order: Order, topics: Sequence[TopicPlan], site: Site, network: Network) -> str:
        values = {**self._complete(order.test.configuration), VERSION: site.found.get("version")}
        try:
            return self.xml(values, topics, order.base_profile, Addresses.of(site, network))
        except InputError as error:
            raise ImpossibleTestError(str(error)) from None

    def _complete(self, configuration: Configuration) -> Configuration:
        return self.declarations.with_topics(topics_of(configuration)).defaults() | {
            name: value for name, value in configuration.items() if value is not None
        }

    def _profile_of(self, site: Site) -> str:
        return f"{site.address}-{self.profile_file}"


class Cyclone(DdsWorkload):
    name = "cyclone"
    declarations = declarations.CYCLONE
    profile_file = "cyclonedds.xml"
    profile_variable = "CYCLONEDDS_URI"
    profile_settings = (*_BY_XML, "heartbeat_ms", "nack_delay_ms", "batching", "send_window_bytes")

    def xml(
        self, values: Mapping[str, Any], topics: Sequence[TopicPlan], base: str, addresses: Addresses | None
    ) -> str:
        return cyclone_profile(values, base, addresses)

    def code(self, topics: Sequence[TopicPlan]) -> dict[str, str]:
        own = {
            "cyclonedds_qos.py": snippets.cyclone_python(topics),
            "cyclonedds_qos.h": snippets.cyclone_c(topics),
        }
        return own | super().code(topics)

    def how_to_apply(self, folder: str) -> str:
        return f"export CYCLONEDDS_URI={shlex.quote(f'file://{Path(folder, self.profile_file).absolute()}')}"


class FastDds(DdsWorkload):
    name = "fastdds"
    declarations = declarations.FASTDDS
    profile_file = "fastdds.xml"
    profile_variable = "FASTDDS_DEFAULT_PROFILES_FILE FASTRTPS_DEFAULT_PROFILES_FILE"
    profile_settings = (
        *_BY_XML,
        "heartbeat_ms",
        "nack_delay_ms",
        "asynchronous",
        "heartbeat_response_ms",
    )

    def xml(
        self, values: Mapping[str, Any], topics: Sequence[TopicPlan], base: str, addresses: Addresses | None
    ) -> str:
        return fastdds_profile(values, topics, base, _fastdds_major(values.get(VERSION)), addresses)

    def how_to_apply(self, folder: str) -> str:
        path = shlex.quote(str(Path(folder, self.profile_file).absolute()))
        return "export " + " ".join(f"{variable}={path}" for variable in self.profile_variable.split())


def _fastdds_major(version: object) -> int:
    """Of the version that was measured or, where that is not known, of the one on this machine."""
    if known := re.match(r"\d+", str(version)):
        return int(known[0])
    return next((fastdds_major(library) for _, library in installed_fastdds()), 3)
