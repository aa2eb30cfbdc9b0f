"""A workload: a program to measure. It declares what it takes and gives, starts itself, and reads its output."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ddsq.spec.declarations import Configuration, Declarations
from ddsq.spec.endpoint import EndpointSettings
from ddsq.spec.requirements import Requirement
from ddsq.spec.tests import Test


class Participant(NamedTuple):
    """One process of a test."""

    side: str  #: pub or sub
    number: int
    topic: str = ""

    @property
    def name(self) -> str:
        return f"{self.topic}.{self.side}_{self.number}" if self.topic else f"{self.side}_{self.number}"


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


@dataclass(frozen=True)
class Order:
    """A test as a testbed is asked to run it. It holds typed values only, and no shell text."""

    test: Test  #: its configuration has a value for every parameter
    base_profile: str = ""  #: the user's own XML, which the settings are laid over
    #: A workload may end the test early once one of these can no longer be met.
    give_up_on: Sequence[Requirement] = ()


class Series(NamedTuple):
    """One quantity over the course of a test."""

    label: str
    unit: str
    seconds: (
        Any  #: an array: when each value was taken, since the test began; None if only the order is known
    )
    values: Any


@dataclass
class Reading:
    """What a run's output says."""

    values: dict[str, float]  #: by result column; what was not measured is left out or NaN
    series: list[Series] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  #: for the user: a likely cause, or a setting not granted
    untrusted: Sequence[str] = ()  #: metrics that no model should learn from
    environment: dict[str, str] = field(default_factory=dict)  #: such as the buffers that were granted


class Workload(ABC):
    """Importing one needs neither numpy nor pandas, since the testbed worker has neither. `read` may use them."""

    name: str
    #: Its own, with its limits. Campaigns add the link's parameters, `workload` and the topics.
    declarations: Declarations
    #: Whether one test can have several topics.
    has_topics = False
    #: What the user's own base profile is called in messages; empty if it takes none.
    profile_file = ""

    @abstractmethod
    def inspection(self, settings: EndpointSettings) -> str:
        """Shell that prints `key=value` lines, `version` among them, and fails if the program is missing."""

    @abstractmethod
    def remedy(self, settings: EndpointSettings) -> str:
        """What to do when the inspection fails."""

    def files(self, order: Order, site: Site, network: Network) -> dict[str, str]:
        """What to put in the run's folder on the endpoint, where the commands start."""
        return {}

    @abstractmethod
    def command(self, order: Order, participant: Participant, site: Site, network: Network) -> str:
        """Shell that runs one participant, with its results on stdout."""

    @abstractmethod
    def read(self, test: Test, declarations: Declarations, files: Mapping[str, bytes]) -> Reading:
        """The results in a run's files. Raises InputError if they hold none."""

    def profile(self, configuration: Configuration, base_profile: str = "") -> dict[str, str]:
        """The files that give an application these settings, by name. Empty if the workload has none."""
        return {}

    def how_to_apply(self, folder: str) -> str:
        """The line that makes an application use the files of `profile`, once they are in `folder`."""
        return ""


def shell_path(path: str) -> str:
    """Quoted, except that a leading `~/` means the endpoint's home."""
    return '"$HOME"/' + shlex.quote(path[2:]) if path.startswith("~/") else shlex.quote(path)
