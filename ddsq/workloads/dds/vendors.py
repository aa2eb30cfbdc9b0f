"""What sets the `cyclone` and `fastdds` workloads apart: their profiles."""

import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ddsq.workloads.dds import declarations, snippets
from ddsq.workloads.dds.addresses import Addresses
from ddsq.workloads.dds.cyclone_profile import cyclone_profile
from ddsq.workloads.dds.fastdds_profile import fastdds_profile
from ddsq.workloads.dds.output import log_lines
from ddsq.workloads.dds.participant.libraries import fastdds_major, installed_fastdds
from ddsq.workloads.dds.participant.plan import TopicPlan
from ddsq.workloads.dds.workload import VERSION, DdsWorkload

_BY_XML = ("multicast", "transport", "max_datagram_bytes", "receive_buffer_bytes", "send_buffer_bytes")
# A program of the user's own cannot be asked which Fast DDS it uses, so the likeliest is taken.
_FASTDDS_VERSION = """\
library=$(
  { IFS=:; for folder in $LD_LIBRARY_PATH /opt/ros/*/lib; do ls "$folder"; done; ldconfig -p; } 2>/dev/null |
    grep -Eo -m 1 'libfast(dds|rtps)[.]so'
)
case $library in libfastdds*) vendor_version='Fast DDS 3' ;; libfastrtps*) vendor_version='Fast DDS 2' ;; esac
echo "vendor_version=$vendor_version"
"""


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
        errors = [line.partition("[XMLPARSER Error] ")[2] for line in log_lines(output)]
        if not any(error.startswith("Error parsing") for error in errors):
            return None
        return (
            f"Fast DDS rejected the profile and ran on its defaults: {next(filter(None, errors))[:300]}; if the "
            "profile is for another version, put the program's library in LD_LIBRARY_PATH in the endpoint's `env`"
        )

    def how_to_apply(self, folder: str) -> str:
        path = shlex.quote(str(Path(folder, self.profile_file).absolute()))
        return "export " + " ".join(f"{variable}={path}" for variable in self.profile_variable.split())


def _fastdds_major(version: object) -> int:
    """Of the version that was measured or, where that is not known, of the one on this machine.

    The version of a user's own program says nothing of it, unless it names Fast DDS.
    """
    if known := re.search(r"Fast DDS (\d+)|^(\d+)[\d.]*(?:\+ddsq|$)", str(version)):
        return int(known[1] or known[2])
    return next((fastdds_major(library) for _, library in installed_fastdds()), 3)
