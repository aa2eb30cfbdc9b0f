"""A configuration, a test of one, and the names that both go by."""

import re
from typing import NamedTuple

from ddsq.errors import InputError


class Configuration(NamedTuple):
    """The six parameters. Booleans are 0 or 1, as in the dataset."""

    datalen_bytes: int
    pub_count: int
    sub_count: int
    reliability: int
    multicast: int
    durability: int


PARAMETERS = Configuration._fields

_TEST_NAME = re.compile(
    r"(?:(\d+)s(?:ecs?)?_)?(\d+)b_(\d+)p(?:ubs?)?_(\d+)s(?:ubs?)?_(rel|be)_(mc|uc)_([0-3])dur_(\d+)lc"
    r"(?:\.(\d+))?",
    re.IGNORECASE,
)
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,99}")


class Test(NamedTuple):
    """One configuration to measure. Repeats of it count from 1."""

    configuration: Configuration
    duration_sec: int
    latency_count: int
    repeat: int = 1

    @property
    def name(self) -> str:
        """AutoPerf's spelling, which repeats share."""
        c = self.configuration
        return (
            f"{self.duration_sec}SEC_{c.datalen_bytes}B_{c.pub_count}PUB_{c.sub_count}SUB_"
            f"{'REL' if c.reliability else 'BE'}_{'MC' if c.multicast else 'UC'}_"
            f"{c.durability}DUR_{self.latency_count}LC"
        )

    @property
    def id(self) -> str:
        """Unique within a campaign; `parse_test` reads it back."""
        return f"{self.name}.{self.repeat}"


def parse_test(text: str, duration_sec: int | None = None) -> Test:
    """Read a test's id, or its name in any of AutoPerf's spellings.

    `duration_sec` serves the old names that have none. Raises InputError.
    """
    match = _TEST_NAME.fullmatch(text.strip())
    if not match:
        raise InputError(f"{text!r} is not a test name like 600SEC_512B_5PUB_10SUB_REL_MC_0DUR_100LC")
    seconds, length, pubs, subs, reliability, cast, durability, latency_count, repeat = match.groups()
    duration = int(seconds) if seconds else duration_sec
    if duration is None:
        raise InputError(f"the test name {text!r} gives no duration")
    flags = int(reliability.lower() == "rel"), int(cast.lower() == "mc")
    configuration = Configuration(int(length), int(pubs), int(subs), *flags, int(durability))
    return Test(configuration, duration, int(latency_count), int(repeat or 1))


def checked_name(name: str) -> str:
    """The name of a campaign, dataset, testbed or endpoint: safe in a path, a key, a command or a page."""
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name!r} cannot be a name: use up to 100 letters, digits, '.', '_' or '-', "
            "starting with a letter or digit"
        )
    return name
