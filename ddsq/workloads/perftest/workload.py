"""The `perftest` workload: command lines for RTI Perftest 2.3 and later."""

import math
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ddsq.errors import TestbedError
from ddsq.spec.declarations import Configuration, Declarations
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
    shell_path,
)
from ddsq.workloads.perftest import wholeness
from ddsq.workloads.perftest.declarations import (
    LARGE_DATA_BYTES,
    PERFTEST,
    REPORTED,
    TRANSPORT_FLAGS,
    batch_bytes,
)
from ddsq.workloads.perftest.profile import PROFILE_FILE, connext_profile

# -numIter ends a test even with -executionTime, so it is set above what any publisher reaches ...
MOST_WRITES_PER_SEC = 3_000_000
# ... but the first publisher allocates a long for each ping that it allows.
MOST_PINGS = 20_000_000
#: A reliable test takes about a round trip to end. The longest seen in real results is 125 s.
LONGEST_ROUND_TRIP_SEC = 300
FIRST_TCP_PORT = 7400

# Before 3.0, -help ends with 255, and 2.3 prints no version. The flag -enableTCP went when -transport came.
_INSPECTION = """\
program=$(command -v {program}) && program=$(readlink -f "$program") && [ -x "$program" ] ||
  {{ echo {program} is not an executable program >&2; exit 1; }}
folder=${{program%/*}}
echo "program=$program"
help=$(LD_LIBRARY_PATH="$folder${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}" "$program" -help 2>&1)
status=$?
version=$(printf '%s\\n' "$help" | sed -n 's/^RTI Perftest:* //p' | head -n 1)
case $status:$version:$help in
  255::*-transport*) version=2.3 ;;
  255::*-enableTCP*) version="2.2 or earlier" ;;
  255::*) version=2.3 ;;
  0::*) echo "$program does not say that it is RTI Perftest" >&2; exit 1 ;;
  0:* | 255:*) ;;
  *) printf '%s\\n' "$help" >&2; exit 1 ;;
esac
case $version in [01].* | 2.[012] | 2.[012][!0-9]*) echo "it is $version; install 2.3 or later" >&2; exit 1 ;; esac
echo "version=$version"
for up in . .. ../.. ../../.. ../../../..; do
  if [ -f "$folder/$up/perftest_qos_profiles.xml" ]; then
    echo "qos_file=$folder/$up/perftest_qos_profiles.xml"; break
  fi
done
"""


class Perftest(Workload):
    name = "perftest"
    declarations = PERFTEST
    stdout_suffix = ".csv"
    started_pattern = r"^Interval|^\*+ New data length|^ *[0-9.]+(, *[0-9.]+){5,8}$|^Packets: "
    farewell = "Test ended."

    def inspection(self, settings: EndpointSettings) -> str:
        return _INSPECTION.format(program=shell_path(settings.perftest))

    def remedy(self, settings: EndpointSettings) -> str:
        return "set `perftest` in the testbed file to the program's path, and LD_LIBRARY_PATH under `env`"

    def command(self, order: Order, participant: Participant, site: Site, network: Network) -> str:
        # Results go to stdout: -outputFile is missing before 4.0, appends, and is not flushed until exit.
        # Publishers do not flush stdout either, hence stdbuf. CPU use is printed as a share of all cores.
        folder = shlex.quote(site.found["program"].rpartition("/")[0])
        libraries = f'LD_LIBRARY_PATH={folder}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"'
        words = [site.found["program"], *arguments(order.test, participant, site, network)]
        return (
            f"grep -c ^processor /proc/cpuinfo >{participant.name}.cores\n"
            f"{libraries} exec stdbuf -oL {shlex.join(words)}"
        )

    def timing(self, order: Order) -> Timing:
        usual = Timing()
        if not order.test.configuration["reliability"]:
            return usual
        return usual._replace(
            end_sec=max(usual.end_sec, min(order.test.duration_sec, LONGEST_ROUND_TRIP_SEC))
        )

    def judge(self, order: Order, ending: Ending) -> str | None:
        participants = self.participants(order)
        failure = wholeness.failure(order.test.duration_sec, participants, ending)
        if failure and (complaint := wholeness.licence_complaint(participants, ending.folder)):
            raise TestbedError(f"{complaint}; renew the licence on the endpoints")
        return failure

    def read(self, test: Test, declarations: Declarations, files: Mapping[str, bytes]) -> Reading:
        from ddsq.workloads.perftest.measurement import read_run

        return read_run(test, declarations, files)

    def profile(self, configuration: Configuration, base_profile: str = "") -> dict[str, str]:
        given = {name: value for name, value in configuration.items() if value is not None}
        return {PROFILE_FILE: connext_profile(REPORTED.complete(given))}

    def how_to_apply(self, folder: str) -> str:
        return f"export NDDS_QOS_PROFILES={shlex.quote(f'file://{Path(folder, PROFILE_FILE).absolute()}')}"


def arguments(test: Test, participant: Participant, site: Site, network: Network) -> list[str]:
    values: Mapping[str, Any] = test.configuration
    words = [f"-{participant.side}", "-dataLen", values["datalen_bytes"], "-durability", values["durability"]]
    words += [*_transport(values["transport"], participant, site, network), "-domain", network.domain, "-cpu"]
    words += ["-qosFile", site.found["qos_file"]] if "qos_file" in site.found else ["-noXmlQos"]
    if not values["reliability"]:
        words.append("-bestEffort")
    if values["multicast"]:
        words.append("-multicast")
    if values["reliability"] and values["datalen_bytes"] > LARGE_DATA_BYTES and _version(site) >= (4, 2):
        words.append("-asynchronous")  # earlier versions switch by themselves; echoes are as large
    if participant.side == "sub":
        words += ["-sidMultiSubTest", participant.number, "-numPublishers", values["pub_count"]]
    else:
        words += ["-pidMultiPubTest", participant.number, "-numSubscribers", values["sub_count"]]
        words += ["-batchSize", batch_bytes(values), "-executionTime", test.duration_sec, *_pace(test)]
    return [str(word) for word in words]


def _transport(transport: str, participant: Participant, site: Site, network: Network) -> list[str]:
    apart = len(network.addresses) > 1
    if apart and transport == "shared_memory":
        raise ImpossibleTestError("shared memory cannot carry a test between two endpoints, or across a link")
    flag = TRANSPORT_FLAGS[transport]
    words = [*(["-transport", flag] if flag else []), "-nic", site.address]
    # Without the prefix, only a host's first five processes are found.
    prefix = f"{len(network.address_of)}@"
    if transport == "tcp":  # each process listens on a port of its own, and there is no multicast
        ports = _tcp_ports(network)
        if ports[participant] != FIRST_TCP_PORT:
            words += ["-transportServerBindPort", str(ports[participant])]
        peers = [f"tcpv4_lan://{network.address_of[each]}:{port}" for each, port in ports.items()]
    elif not network.unicast_discovery:
        peers = []
    elif transport == "shared_memory":
        peers = ["shmem://"]
    else:
        peers = list(network.addresses)
    return words + [word for peer in peers for word in ("-peer", prefix + peer)]


def _tcp_ports(network: Network) -> dict[Participant, int]:
    taken = dict.fromkeys(network.addresses, 0)
    ports = {}
    for participant, address in network.address_of.items():
        ports[participant] = FIRST_TCP_PORT + taken[address]
        taken[address] += 1
    return ports


def _version(site: Site) -> tuple[int, int]:
    """A build that states no number, such as `Develop`, counts as the newest."""
    number = re.match(r"(\d+)\.(\d+)", site.found["version"])
    return (int(number[1]), int(number[2])) if number else (99, 0)


def _pace(test: Test) -> list[object]:
    """The rate, how often to ping, and a limit on the messages that is never reached."""
    values: Mapping[str, Any] = test.configuration
    if rate := int(values["rate_hz"]):
        # Every message is timed, as in any paced test. The default way to wait, spinning, takes a core.
        iterations = 2 * rate * (test.duration_sec + 1)
        every = math.ceil(iterations / MOST_PINGS)
        return ["-pubRate", f"{rate}:sleep", "-latencyCount", every, "-numIter", iterations]
    per_write = max(1, batch_bytes(values) // values["datalen_bytes"])
    iterations = per_write * min(MOST_WRITES_PER_SEC * test.duration_sec, MOST_PINGS * test.latency_count)
    return ["-latencyCount", test.latency_count, "-numIter", max(test.latency_count, iterations)]
