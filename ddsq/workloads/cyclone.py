"""The `cyclone` workload: our own participant on Eclipse Cyclone DDS, which needs no licence."""

import shlex
from importlib import resources

from ddsq.spec.configuration import Test
from ddsq.testbed.file import EndpointSettings
from ddsq.workloads.base import Network, Participant, Site, Workload, shell_path

LAST_PARTICIPANT_INDEX = 119  # beyond it, the ports belong to the next domain
_VERSION = (
    "import cyclonedds.core, importlib.metadata as packages; "
    "print('version=' + packages.version('cyclonedds'))"
)


class Cyclone(Workload):
    name = "cyclone"

    def inspection(self, settings: EndpointSettings) -> str:
        return f"{shell_path(settings.python)} -c {shlex.quote(_VERSION)}"

    def remedy(self, settings: EndpointSettings) -> str:
        return (
            f"install the cyclonedds package for {settings.python} there (scripts/install-cyclonedds builds it "
            "where there is no wheel), or set `python` in the testbed file"
        )

    def files(self, test: Test, site: Site, network: Network) -> dict[str, str]:
        program = resources.files("ddsq.workloads").joinpath("cyclone_participant.py").read_text("utf-8")
        return {"participant.py": program, "cyclone.xml": _settings(test, site, network)}

    def command(self, test: Test, participant: Participant, site: Site, network: Network) -> str:
        c = test.configuration
        return (
            f'CYCLONEDDS_URI="$(cat cyclone.xml)" {shell_path(site.settings.python)} participant.py '
            f"{participant.side} --id {participant.number} --length {c.datalen_bytes} --pubs {c.pub_count} "
            f"--subs {c.sub_count} --reliability {c.reliability} --durability {c.durability} "
            f"--duration {test.duration_sec} --latency-count {test.latency_count} --domain {network.domain}"
        )

    def start_up_sec(self, test: Test) -> float:
        return 1.5 * (test.configuration.pub_count + test.configuration.sub_count)


def _settings(test: Test, site: Site, network: Network) -> str:
    """Traffic keeps to the endpoint's one interface. Discovery needs no multicast, and only meets this run."""
    c = test.configuration
    peers = "".join(f'<Peer Address="{address}"/>' for address in network.addresses)
    multicast = "true" if c.multicast else "false"
    return f"""<CycloneDDS><Domain Id="any">
<General>
  <Interfaces><NetworkInterface address="{site.address}" multicast="{multicast}"/></Interfaces>
  <AllowMulticast>{multicast}</AllowMulticast>
</General>
<Discovery>
  <Tag>{network.tag}</Tag>
  <ParticipantIndex>auto</ParticipantIndex>
  <MaxAutoParticipantIndex>{min(LAST_PARTICIPANT_INDEX, c.pub_count + c.sub_count + 16)}</MaxAutoParticipantIndex>
  <Peers>{peers}</Peers>
</Discovery>
<Internal><WriterLingerDuration>100ms</WriterLingerDuration></Internal>
</Domain></CycloneDDS>"""
