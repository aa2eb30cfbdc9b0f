"""What the testbed needs to know of a benchmark program."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ddsq.spec.configuration import Test
from ddsq.testbed.file import EndpointSettings

#: A subscriber's row of one second, as CSV or as Perftest's legacy text. Both grep -E and `re` read this.
ROW_PATTERN = r"^ *[0-9.]+(, *[0-9.]+){7}$|^Packets: .*Packets/s:"


class Participant(NamedTuple):
    side: str  #: pub or sub
    number: int

    @property
    def name(self) -> str:
        return f"{self.side}_{self.number}"


@dataclass(frozen=True)
class Site:
    """An endpoint as a workload sees it."""

    settings: EndpointSettings
    address: str
    found: Mapping[str, str]  #: what the workload's `inspection` printed there


@dataclass(frozen=True)
class Network:
    """How the participants of one run find each other, and no others."""

    domain: int
    addresses: Sequence[str]
    unicast_discovery: bool
    tag: str


class Workload(ABC):
    name: str
    #: How many rows short of the duration a healthy subscriber may end.
    missing_rows = 0

    @abstractmethod
    def inspection(self, settings: EndpointSettings) -> str:
        """Shell that prints `key=value` lines, `version` among them, and fails if the program is missing."""

    @abstractmethod
    def remedy(self, settings: EndpointSettings) -> str:
        """What to do when the inspection fails."""

    def files(self, test: Test, site: Site, network: Network) -> dict[str, str]:
        """What to put in the run's folder on the endpoint, which commands know as `$run`."""
        return {}

    @abstractmethod
    def command(self, test: Test, participant: Participant, site: Site, network: Network) -> str:
        """Shell that runs one participant, with its results on stdout."""

    def start_up_sec(self, test: Test) -> float:
        """Time that starting this many processes may take in any case."""
        return 0

    def blames_testbed(self, log: str) -> bool:
        """Whether a participant's stderr shows trouble that every test would meet."""
        return False


def shell_path(path: str) -> str:
    """Quoted, except that a leading `~/` means the endpoint's home."""
    return '"$HOME"/' + shlex.quote(path[2:]) if path.startswith("~/") else shlex.quote(path)
