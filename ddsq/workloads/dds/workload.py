"""The `cyclone` and `fastdds` workloads."""

import json
import re
import shlex
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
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
# A program of the user's own cannot be asked which Fast DDS it uses, so the likeliest is taken.
_FASTDDS_VERSION = """\
library=$(
  { IFS=:; for folder in $LD_LIBRARY_PATH /opt/ros/*/lib; do ls "$folder"; done; ldconfig -p; } 2>/dev/null |
    grep -Eo -m 1 'libfast(dds|rtps)[.]so'
)
case $library in libfastdds*) vendor_version='Fast DDS 3' ;; libfastrtps*) vendor_version='Fast DDS 2' ;; esac
echo "vendor_version=$vendor_version"
"""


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
        values = {**order.test.configuration, VERSION: site.found["version"]}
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
            lines = _log_lines(both_ends(ending.folder / f"{ending.crash.split()[0]}.log"))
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

    def vendor_inspection(self) -> str:
        return _FASTDDS_VERSION

    def profile_complaint(self, output: str) -> str | None:
        errors = [line.partition("[XMLPARSER Error] ")[2] for line in _log_lines(output)]
        if not any(error.startswith("Error parsing") for error in errors):
            return None
        return (
            f"Fast DDS rejected the profile and ran on its defaults: {next(filter(None, errors))[:300]}; if the "
            "profile is for another version, put the program's library in LD_LIBRARY_PATH in the endpoint's `env`"
        )

    def how_to_apply(self, folder: str) -> str:
        path = shlex.quote(str(Path(folder, self.profile_file).absolute()))
        return "export " + " ".join(f"{variable}={path}" for variable in self.profile_variable.split())


def _log_lines(log: str) -> list[str]:
    """Without the colours and function names that Fast DDS adds."""
    return re.sub(r"\x1b\[[\d;]*m| -> Function .*", "", log).strip().splitlines()


def _fastdds_major(version: object) -> int:
    """Of the version that was measured or, where that is not known, of the one on this machine.

    The version of a user's own program says nothing of it, unless it names Fast DDS.
    """
    if known := re.search(r"Fast DDS (\d+)|^(\d+)[\d.]*(?:\+ddsq|$)", str(version)):
        return int(known[1] or known[2])
    return next((fastdds_major(library) for _, library in installed_fastdds()), 3)
