"""The `perftest` workload: command lines for RTI Perftest 2.3 and later."""

import re
import shlex

from ddsq.errors import TestbedError
from ddsq.spec.configuration import Test
from ddsq.testbed.file import EndpointSettings
from ddsq.workloads.base import Network, Participant, Site, Workload, shell_path

LARGE_DATA_BYTES = 64_900  # about the most that one UDP message carries
# -numIter ends a test even with -executionTime, so it is set above what any publisher reaches ...
MOST_SAMPLES_PER_SEC, MOST_BYTES_PER_SEC = 3_000_000, 5_000_000_000
# ... but the first publisher allocates a long for each ping that it allows.
MOST_PINGS = 20_000_000

_INSPECTION = """\
program=$(command -v {program}) && program=$(readlink -f "$program") && [ -x "$program" ] ||
  {{ echo {program} is not an executable program >&2; exit 1; }}
folder=${{program%/*}}
echo "program=$program"
banner=$(LD_LIBRARY_PATH="$folder${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}" "$program" -help 2>&1) ||
  {{ echo "$banner" >&2; exit 1; }}
echo "version=$(echo "$banner" | sed -n 's/^RTI Perftest //p' | head -n 1)"
for up in . .. ../.. ../../.. ../../../..; do
  if [ -f "$folder/$up/perftest_qos_profiles.xml" ]; then
    echo "qos_file=$folder/$up/perftest_qos_profiles.xml"; break
  fi
done
"""


class Perftest(Workload):
    name = "perftest"
    missing_rows = 3  # the first seconds print none

    def inspection(self, settings: EndpointSettings) -> str:
        return _INSPECTION.format(program=shell_path(settings.perftest))

    def remedy(self, settings: EndpointSettings) -> str:
        return "set `perftest` in the testbed file to the program's path, and LD_LIBRARY_PATH under `env`"

    def command(self, test: Test, participant: Participant, site: Site, network: Network) -> str:
        # Results go to stdout: -outputFile is missing before 4.0, appends, and is not flushed until exit.
        # Publishers do not flush stdout either, hence stdbuf.
        folder = shlex.quote(site.found["program"].rpartition("/")[0])
        libraries = f'LD_LIBRARY_PATH={folder}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"'
        words = [site.found["program"], *arguments(test, participant, site, network)]
        return f"{libraries} stdbuf -oL {shlex.join(words)}"

    def blames_testbed(self, log: str) -> bool:
        return bool(
            re.search(r"(?im)^.*licen[cs]e.*\b(expired|invalid|not found|error)|No source for Licen", log)
        )


def arguments(test: Test, participant: Participant, site: Site, network: Network) -> list[str]:
    c, version = test.configuration, _version(site)
    words: list[object] = [f"-{participant.side}", "-dataLen", c.datalen_bytes, "-durability", c.durability]
    words += ["-transport", "UDPv4", "-nic", site.address, "-domain", network.domain]  # no shared memory
    words += ["-qosFile", site.found["qos_file"]] if "qos_file" in site.found else ["-noXmlQos"]
    if not c.reliability:
        words.append("-bestEffort")
    if c.multicast:
        words.append("-multicast")
    if network.unicast_discovery:
        for address in network.addresses:  # without the prefix, only a host's first five processes are found
            words += ["-peer", f"{c.pub_count + c.sub_count}@{address}"]
    if c.reliability and c.datalen_bytes > LARGE_DATA_BYTES and version >= (4, 2):
        words.append("-asynchronous")  # earlier versions switch by themselves; echoes are as large
    if participant.side == "sub":
        words += ["-sidMultiSubTest", participant.number, "-numPublishers", c.pub_count]
    else:
        words += ["-pidMultiPubTest", participant.number, "-numSubscribers", c.sub_count, "-batchSize", 0]
        words += ["-executionTime", test.duration_sec, "-latencyCount", test.latency_count]
        words += ["-numIter", _iterations(test)]
    return [str(word) for word in words]


def _version(site: Site) -> tuple[int, int]:
    """A build that states no number, such as `Develop`, counts as the newest."""
    number = re.match(r"(\d+)\.(\d+)", site.found["version"])
    version = (int(number[1]), int(number[2])) if number else (99, 0)
    if version < (2, 3):
        raise TestbedError(f"{site.settings.name} has Perftest {site.found['version']}; install 2.3 or later")
    return version


def _iterations(test: Test) -> int:
    rate = min(MOST_SAMPLES_PER_SEC, MOST_BYTES_PER_SEC // test.configuration.datalen_bytes)
    return max(test.latency_count, min(rate * test.duration_sec, MOST_PINGS * test.latency_count))
