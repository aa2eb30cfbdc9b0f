"""A workload: a program to measure. It declares what it takes and gives, starts itself, and reads its output."""

import shlex
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ddsq.errors import TestbedError
from ddsq.spec.declarations import Configuration, Declarations, by_topic
from ddsq.spec.endpoint import EndpointSettings
from ddsq.spec.requirements import Requirement
from ddsq.spec.standard import PUB_COUNT, SUB_COUNT
from ddsq.spec.tests import Test


class ImpossibleTestError(TestbedError):
    """This testbed, as its file describes it, can never run the test. Waiting will not help."""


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
    """Where a participant runs. On one machine with a link, each side has an address of its own."""

    settings: EndpointSettings
    address: str
    found: Mapping[str, str]  #: what the workload's `inspection` printed there
    interface: str = "lo"  #: the one that has `address`


@dataclass(frozen=True)
class Network:
    """How the participants of one run find each other, and no others."""

    domain: int
    addresses: Sequence[str]
    unicast_discovery: bool
    tag: str  #: of this run alone; letters and digits
    #: Where each participant runs, in the order of `Workload.participants`.
    address_of: Mapping[Participant, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Order:
    """A test as a testbed is asked to run it. It holds typed values only, and no shell text."""

    test: Test  #: its configuration has a value for every parameter
    base_profile: str = ""  #: the user's own XML, which the settings are laid over
    #: A workload may end the test early once one of these can no longer be met.
    give_up_on: Sequence[Requirement] = ()


class Timing(NamedTuple):
    """How long the bench waits for each part of a run, besides the test's duration."""

    start_sec: float = 0  #: that starting may take in any case, whatever the testbed's usual limit
    end_sec: float = 15  #: for the publishers to leave, after the duration
    straggler_sec: float = 5  #: for the subscribers to follow them
    subscribers_keep_time: bool = False  #: they run for the duration even if the publishers leave sooner


@dataclass(frozen=True)
class Ending:
    """How a run ended. Whatever still ran then was sent SIGTERM, and SIGKILL if it stayed."""

    folder: Path  #: the participants' files, which may be larger than memory
    exits: Mapping[str, int]  #: by participant, the status of each that left by itself
    measured_sec: float | None  #: from the first sight of `started_pattern`; None if there was none
    crash: str | None = None  #: such as "sub_0 exited with status 1"
    timeout: str | None = None  #: such as "no data flowed within 30 s" or "pub_0 hung"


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


class Reader(ABC):
    """The part of a workload that stored runs need."""

    @abstractmethod
    def read(self, test: Test, declarations: Declarations, files: Mapping[str, bytes]) -> Reading:
        """The results in a run's files. Raises InputError if they hold none."""


class Workload(Reader):
    """Importing one needs neither numpy nor pandas, since the testbed worker has neither. `read` may use them."""

    name: str
    #: Its own, with its limits. Campaigns add the link's parameters, `workload` and the topics.
    declarations: Declarations
    #: Whether one test can have several topics.
    has_topics = False
    #: What the user's own base profile is called in messages; empty if it takes none.
    profile_file = ""
    #: The environment variable through which an application takes `profile_file`; several, between spaces.
    profile_variable = ""
    #: The names of the settings that the profile alone applies, with no change of code.
    profile_settings: Sequence[str] = ()
    #: A participant's stdout is kept as its name and this, and its stderr as its name and `.log`.
    stdout_suffix = ".out"
    #: For `grep -E`. The test's duration counts from when any participant prints such a line.
    #: With none, it counts from the start of the processes.
    started_pattern = ""
    #: A line that the program prints on stderr however it ends, and that so explains no crash.
    farewell = ""

    @abstractmethod
    def inspection(self, settings: EndpointSettings) -> str:
        """Shell that prints `key=value` lines, `version` among them, and fails if the program is missing."""

    def installation(self, settings: EndpointSettings) -> str:
        """Shell that is run when the inspection fails, before it is tried again. It may take minutes.

        All shell of a workload knows `$cache`: a folder on the endpoint that is ddsq's own and outlasts runs.
        """
        return ""

    @abstractmethod
    def remedy(self, settings: EndpointSettings) -> str:
        """What to do when the inspection or the installation fails. It follows their last line of stderr."""

    def participants(self, order: Order) -> list[Participant]:
        """For each topic, its subscribers and then its publishers."""
        return [
            Participant(side, number, topic)
            for topic, values in by_topic(order.test.configuration).items()
            for side, count in (("sub", SUB_COUNT), ("pub", PUB_COUNT))
            for number in range(int(values.get(count.name) or 1))
        ]

    def files(self, order: Order, participant: Participant, site: Site, network: Network) -> dict[str, str]:
        """What to put in the run's folder on the endpoint, where the commands start.

        Participants share the folder, so one name must mean one content.
        """
        return {}

    @abstractmethod
    def command(self, order: Order, participant: Participant, site: Site, network: Network) -> str:
        """Shell that runs one participant, with its results on stdout.

        Any file in the run's folder that is named like `sub_0.*` after a participant is collected too.
        """

    def timing(self, order: Order) -> Timing:
        return Timing()

    def judge(self, order: Order, ending: Ending) -> str | None:
        """Why the run is no result, if it is none. `ending.crash` gains the participant's last words.

        Raises TestbedError for trouble that every test would meet, such as an expired licence.
        """
        return ending.crash or ending.timeout

    def trial_failure(self, order: Order, ending: Ending) -> str | None:
        """For `doctor`: why an accepted run shows that no data came through, if it does."""
        return None

    def profile(self, configuration: Configuration, base_profile: str = "") -> dict[str, str]:
        """The files that give an application these settings, by name. Empty if the workload has none."""
        return {}

    def profile_name_at(self, site: Site) -> str:
        """In the run's folder. Both sides of a local link share that, and each has a profile of its own."""
        return f"{site.address}-{self.profile_file}"

    def settings_profile(self, configuration: Configuration, base_profile: str = "") -> dict[str, str]:
        """As `profile`, for a program of the user's own, which chose its own QoS: only `profile_settings` count."""
        raise NotImplementedError

    def profile_at(self, order: Order, site: Site, network: Network) -> str:
        """The text of `settings_profile`, kept to the testbed's addresses."""
        raise NotImplementedError

    def vendor_inspection(self) -> str:
        """Shell that sets and prints `vendor_version`, if the profile depends on it, for a user's own program."""
        return ""

    def profile_complaint(self, output: str) -> str | None:
        """What the vendor has against the profile, if a program's output shows that it carried on without it."""
        return None

    def how_to_apply(self, folder: str) -> str:
        """The line that makes an application use the files of `profile`, once they are in `folder`."""
        return ""


def shell_path(path: str) -> str:
    """Quoted, except that a leading `~/` means the endpoint's home."""
    return '"$HOME"/' + shlex.quote(path[2:]) if path.startswith("~/") else shlex.quote(path)


def shell_writing(files: Mapping[str, str]) -> str:
    """Shell that writes these texts into the current folder, and fails if it cannot."""
    writes = [f"printf %s {shlex.quote(text)} >{shlex.quote(name)}" for name, text in files.items()]
    return " && ".join(writes) or "true"
