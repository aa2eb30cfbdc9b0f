"""A test: one configuration to measure, and the name that it goes by."""

import hashlib
import json
import re
from typing import NamedTuple

from ddsq.errors import InputError
from ddsq.spec.declarations import Configuration, Declarations
from ddsq.spec.parameters import Value
from ddsq.spec.standard import PAPER_PARAMETERS, WORKLOAD

_SPELT_OUT = tuple(parameter.name for parameter in PAPER_PARAMETERS)
_AUTOPERF_NAME = re.compile(
    r"(?:(\d+)s(?:ecs?)?_)?(\d+)b_(\d+)p(?:ubs?)?_(\d+)s(?:ubs?)?_(rel|be)_(mc|uc)_([0-3])dur_(\d+)lc"
    r"(?:\.(\d+))?",
    re.IGNORECASE,
)


class Test(NamedTuple):
    """Its id is opaque: the configuration travels beside it. Repeats share a name, and count from 1."""

    name: str
    configuration: Configuration
    duration_sec: int
    latency_count: int
    repeat: int = 1

    @property
    def id(self) -> str:
        """Unique within a campaign, and safe in a path."""
        return f"{self.name}.{self.repeat}"


class TestNamer:
    """Gives equal configurations the same name, and different ones different names.

    The name is AutoPerf's where the declarations have its six parameters. Any other value that is not the
    default adds a digest.
    """

    __test__ = False  # pytest would collect it for its name

    def __init__(self, declarations: Declarations) -> None:
        self._declarations = declarations
        self._defaults: dict[Value, dict[str, Value]] = {}
        self._spelt_out = set(_SPELT_OUT) if set(_SPELT_OUT) <= set(declarations.names) else set()

    def test(
        self, configuration: Configuration, duration_sec: int, latency_count: int, repeat: int = 1
    ) -> Test:
        name = self.name(configuration, duration_sec, latency_count)
        return Test(name, configuration, duration_sec, latency_count, repeat)

    def name(self, configuration: Configuration, duration_sec: int, latency_count: int) -> str:
        workload = configuration.get(WORKLOAD.name)
        if workload not in self._defaults:
            self._defaults[workload] = self._declarations.defaults(workload)
        defaults = self._defaults[workload]
        changes = {
            name: value
            for name, value in configuration.items()
            if name not in self._spelt_out and value != defaults.get(name)
        }
        if not self._spelt_out:
            return f"{duration_sec}SEC_{_digest({**changes, 'latency_count': latency_count})}"
        length, pubs, subs, reliable, multicast, durability = [
            configuration.get(name, defaults[name]) for name in _SPELT_OUT
        ]
        name = (
            f"{duration_sec}SEC_{length}B_{pubs}PUB_{subs}SUB_{'REL' if reliable else 'BE'}_"
            f"{'MC' if multicast else 'UC'}_{durability}DUR_{latency_count}LC"
        )
        return f"{name}_{_digest(changes)}" if changes else name


def _digest(values: Configuration) -> str:
    """The same for 10 and 10.0, since a frame's column may hold either."""
    pairs = [
        (name, float(value) if isinstance(value, int) else value) for name, value in sorted(values.items())
    ]
    return hashlib.sha256(json.dumps(pairs).encode()).hexdigest()[:12]


def parse_autoperf_name(text: str, duration_sec: int | None = None) -> Test:
    """The test that a name in any of AutoPerf's spellings stands for, perhaps with `.<repeat>` after it.

    This is for names that people type or import. `duration_sec` serves the old ones that have none.
    Raises InputError.
    """
    match = _AUTOPERF_NAME.fullmatch(text.strip())
    if not match:
        raise InputError(f"{text!r} is not a test name like 600SEC_512B_5PUB_10SUB_REL_MC_0DUR_100LC")
    seconds, *values, latency_count, repeat = match.groups()
    duration = int(seconds) if seconds else duration_sec
    if duration is None:
        raise InputError(f"the test name {text!r} gives no duration")
    configuration = {
        parameter.name: parameter.parse(value)
        for parameter, value in zip(PAPER_PARAMETERS, values, strict=True)
    }
    return _PAPER_NAMER.test(configuration, duration, int(latency_count), int(repeat or 1))


_PAPER_NAMER = TestNamer(Declarations(parameters=PAPER_PARAMETERS))
