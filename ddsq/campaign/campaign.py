"""A campaign. It holds only typed values, so submitting one runs no shell text."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from ddsq.campaign.declaring import for_tests
from ddsq.campaign.method import Sampling, Whole
from ddsq.campaign.tuning import Tuning
from ddsq.errors import InputError
from ddsq.spec.declarations import Configuration, Declarations, across_workloads, in_topic
from ddsq.spec.link import LINK_PARAMETERS, Shaping
from ddsq.spec.parameters import Parameter, Value
from ddsq.spec.requirements import Requirement, parse_requirements
from ddsq.spec.settings import MisplacedError, Name, Place, Settings, plain
from ddsq.spec.space import Axis, Space, parse_axis
from ddsq.spec.standard import BASE_PROFILE, DURATION_SEC, LATENCY_COUNT, WORKLOAD
from ddsq.spec.tests import Test, TestNamer
from ddsq.workloads.registry import built_in_workloads

LOCAL = "local"
_JITTER, _DELAY = LINK_PARAMETERS["jitter"].name, LINK_PARAMETERS["delay"].name


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def _plain_keys(table: Any) -> Any:
    if not isinstance(table, Mapping):
        return table
    if len({plain(key) for key in table}) < len(table):
        raise InputError("a key is given twice, in different spellings")
    return {plain(key): value for key, value in table.items()}


def _distinct_workloads(names: tuple[str, ...]) -> tuple[str, ...]:
    if not names:
        raise InputError("name at least one workload")
    return tuple(dict.fromkeys(names))


Table = Annotated[dict[str, Any], BeforeValidator(_plain_keys)]
Topic = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")]
Workloads = Annotated[
    tuple[Name, ...],
    BeforeValidator(lambda value: [plain(name) for name in as_list(value)]),
    AfterValidator(_distinct_workloads),
]
TestbedName = Annotated[Name, AfterValidator(lambda name: LOCAL if name.lower() == LOCAL else name)]


class BaseProfile(Settings):
    """A user's own XML, which settings are laid over."""

    file: str
    text: str

    @property
    def label(self) -> str:
        """The value of the parameter `base_profile`. Results with another text are not repeats."""
        return f"{self.file}@{hashlib.sha256(self.text.encode()).hexdigest()[:8]}"


class Campaign(Settings):
    """A named set of tests. Its results are the dataset of the same name. `campaign.file` reads and checks one."""

    model_config = ConfigDict(serialize_by_alias=True)

    version: Literal[1] = 1
    name: Name
    testbed: TestbedName = LOCAL
    workloads: Workloads = Field(("cyclone",), alias="workload")
    duration_sec: Annotated[int, BeforeValidator(DURATION_SEC.checked)] = 600
    latency_count: Annotated[int, BeforeValidator(LATENCY_COUNT.checked)] = 100
    repeats: Annotated[Whole, Field(ge=1, le=1000)] = 1
    retries: Annotated[Whole, Field(ge=0, le=100)] = 2
    priority: Annotated[Whole, Field(ge=-100, le=100)] = 0
    require: Annotated[list[str], BeforeValidator(as_list)] = Field(default_factory=list)
    minimise: str | None = None
    maximise: str | None = None
    space_table: Table = Field(default_factory=dict, alias="space")  #: as typed; see `space`
    topics: Annotated[dict[Topic, Table], Field(max_length=16), BeforeValidator(_plain_keys)] = Field(
        default_factory=dict
    )
    sampling: Sampling = Sampling()
    shaping: Shaping = Shaping()
    tuning: Tuning = Tuning()
    #: By workload. Reading a file fills in these two, so that a campaign needs nothing beside it.
    base_profiles: dict[str, BaseProfile] = Field(default_factory=dict)
    declared: dict[str, Declarations] = Field(default_factory=dict)  #: of the workloads that are not built in

    @cached_property
    def declarations_by_workload(self) -> dict[str, Declarations]:
        return {
            name: for_tests(
                name, self.declared.get(name) or built_in_workloads()[name].declarations, list(self.topics)
            )
            for name in self.workloads
        }

    @cached_property
    def declarations(self) -> Declarations:
        return across_workloads(self.declarations_by_workload)

    @cached_property
    def namer(self) -> TestNamer:
        return TestNamer(self.declarations)

    @cached_property
    def typed_axes(self) -> dict[str, tuple[Place, Any]]:
        """What the file says of each parameter, and where. A topic takes from `[space]` what it does not say."""
        typed: dict[str, tuple[Place, Any]] = {}
        for key, value in self.space_table.items():
            with misplaced(["space", key]):
                for parameter in self._parameters_named(key):
                    if parameter.name in typed:
                        raise InputError(f"{parameter.name} is given twice")
                    typed[parameter.name] = ["space", key], value
        for topic, table in self.topics.items():
            for key, value in table.items():
                with misplaced(["topics", topic, key]):
                    if self.declarations.find_parameter(key):
                        raise InputError("the topics share this one; set it under [space]")
                    if key != "require":
                        name = self.declarations.parameter(in_topic(topic, key)).name
                        typed[name] = ["topics", topic, key], value
        for name, value in self.shaping.configuration.items():
            if name in typed:
                raise MisplacedError(typed[name][0], "[shaping] sets this too; keep one of them")
            typed[name] = ["shaping"], value
        return typed

    def _parameters_named(self, key: str) -> list[Parameter]:
        own = [self.declarations.find_parameter(in_topic(topic, key)) for topic in self.topics]
        return [parameter for parameter in own if parameter] or [self.declarations.parameter(key)]

    @cached_property
    def space(self) -> Space:
        """It has an axis for each parameter that the file names, for `workload`, and for every topic."""
        axes: dict[str, Axis] = {WORKLOAD.name: self.workloads}
        for topic in self.topics:  # a test's configuration is all that tells the testbed of its topics
            first = next(each for each in self.declarations.parameters if each.name.startswith(f"{topic}."))
            axes[first.name] = (first.default,)
        for name, (place, typed) in self.typed_axes.items():
            with misplaced(place):
                coarse = self.sampling.method in ("grid", "tune")
                axes[name] = parse_axis(self.declarations.parameter(name), typed, coarse)
        return Space.of(self.declarations, axes)

    @cached_property
    def requirements(self) -> list[Requirement]:
        """Those of the file, which hold for each topic, and then each topic's own."""
        texts: list[tuple[Place, str]] = [(["require"], text) for text in self.require]
        for topic, table in self.topics.items():
            for text in as_list(table.get("require", [])):
                bare = str(text).strip().removeprefix(f"{topic}.")
                texts.append((["topics", topic, "require"], in_topic(topic, bare)))
        found = []
        for place, text in texts:
            with misplaced(place):
                on_results, on_parameters = parse_requirements(text, self.declarations)
                if on_parameters:
                    raise InputError(f"{text} limits a parameter; give its values under [space]")
                found += on_results
        return list(dict.fromkeys(found))

    def base_profile_of(self, workload: str) -> str:
        """The XML, or nothing."""
        return self.base_profiles[workload].text if workload in self.base_profiles else ""

    def test_of(self, configuration: Configuration, duration_sec: int | None = None, repeat: int = 1) -> Test:
        """Its configuration names its workload and any base profile, and nothing that the workload lacks."""
        return self.namer.test(
            self.fitted(configuration), duration_sec or self.duration_sec, self.latency_count, repeat
        )

    def fitted(self, configuration: Configuration) -> Configuration:
        """The configuration of `test_of`."""
        workload = str(configuration.get(WORKLOAD.name) or self.workloads[0])
        if len(self.workloads) == 1 and WORKLOAD.name in configuration and not self.base_profiles:
            return configuration
        own = self.declarations_by_workload[workload]
        fitted: dict[str, Value] = {
            name: value
            for name, value in configuration.items()
            if value is not None and own.find_parameter(name)
        }
        fitted[WORKLOAD.name] = workload
        if workload in self.base_profiles:
            fitted[BASE_PROFILE.name] = self.base_profiles[workload].label
        return fitted

    def refusal(self, configuration: Configuration) -> str | None:
        """Why its workload cannot measure this, if it cannot."""
        workload = str(configuration.get(WORKLOAD.name) or self.workloads[0])
        if workload not in self.workloads:
            return f"{self.name} measures {' and '.join(self.workloads)}, not {workload}"
        own = self.declarations_by_workload[workload]
        for name, value in configuration.items():
            parameter = own.find_parameter(name)
            if parameter and value is not None and (refusal := parameter.refusal(value)):
                return f"with {workload}, {refusal}"
        if configuration.get(_JITTER) and not configuration.get(_DELAY):
            return "jitter needs a delay to vary"
        return None

    def measurable(self, configuration: Configuration) -> bool:
        """Of a configuration of `space`, which may span values that a workload reserves or lacks."""
        if not self._doubtful_axes:
            return True
        doubtful = {name: configuration[name] for name in self._doubtful_axes if name in configuration}
        return self.refusal(doubtful) is None

    @cached_property
    def _doubtful_axes(self) -> list[str]:
        """Those that `measurable` has to look at."""
        doubtful = [_JITTER, _DELAY] if _JITTER in self.space.axes else []
        for own in self.declarations_by_workload.values():
            for name, axis in self.space.axes.items():
                parameter = own.find_parameter(name)
                if name == WORKLOAD.name or not parameter:
                    continue
                if parameter.reserved or any(map(parameter.refusal, checked_values(axis))):
                    doubtful.append(name)
        return [WORKLOAD.name, *doubtful] if doubtful else []

    def meets_goal(self, error: float | None) -> bool:
        """Whether an adaptive campaign has reached the error that it was to stop at."""
        return error is not None and error <= (self.sampling.goal or -1)


def checked_values(axis: Axis) -> Axis:
    """The values of an axis that must be within a workload's limits: of a range, only its ends."""
    return (axis[0], axis[-1]) if isinstance(axis, range) and axis else axis


@contextmanager
def misplaced(place: Place) -> Iterator[None]:
    """Blames an InputError on this place in the file, unless it has a place already."""
    try:
        yield
    except MisplacedError:
        raise
    except InputError as error:
        raise MisplacedError(place, str(error)) from None
