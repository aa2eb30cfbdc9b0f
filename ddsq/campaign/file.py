"""The campaign file. It holds only typed values, so submitting one runs no shell text."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from ddsq.campaign.limits import LIMITS
from ddsq.errors import InputError
from ddsq.spec.configuration import PARAMETERS, Configuration, Test, parse_test
from ddsq.spec.link import Shaping
from ddsq.spec.settings import MisplacedError, Name, Settings, plain, read_settings
from ddsq.spec.space import Space
from ddsq.spec.units import PARSERS, SECONDS, quantity, whole

MAX_TESTS = 1_000_000
Whole = Annotated[int, BeforeValidator(lambda value: whole(value))]
Hours = Annotated[float, BeforeValidator(lambda value: quantity(value, SECONDS, 3600) / 3600)]

_KEYS_OF_METHOD = {
    "grid": set(),
    "random": {"count"},
    "spread": {"count"},
    "adaptive": {"count", "hours", "goal", "batch"},
    "list": {"tests"},
}


class Sampling(Settings):
    """How tests are chosen from the space."""

    method: Annotated[Literal["grid", "random", "spread", "adaptive", "list"], BeforeValidator(plain)] = (
        "grid"
    )
    seed: Whole = 1
    count: Annotated[Whole, Field(ge=1)] | None = None  # configurations; for adaptive, the budget
    hours: Annotated[Hours, Field(gt=0)] | None = None  # adaptive: the budget in testbed time
    goal: Annotated[float, Field(gt=0)] | None = None  # adaptive: the latency log error to stop at
    batch: Annotated[Whole, Field(ge=1, le=1000)] | None = None  # adaptive: tests planned at a time
    tests: list[Any] | None = None  # list: test names, or tables of settings

    @model_validator(mode="after")
    def _keys_suit_method(self) -> Self:
        allowed = _KEYS_OF_METHOD[self.method]
        given = {key for key, value in self if value is not None} - {"method", "seed"}
        for key in sorted(given - allowed):
            suited = " or ".join(f'"{method}"' for method, keys in _KEYS_OF_METHOD.items() if key in keys)
            raise MisplacedError([key], f'method "{self.method}" has no {key}; set method = {suited}')
        needed = allowed - {"goal", "batch"}
        if needed and not any(getattr(self, key) for key in needed):
            raise MisplacedError(["method"], f'method "{self.method}" needs {" or ".join(sorted(needed))}')
        return self


class Campaign(Settings):
    """A named set of tests. Its results are the dataset of the same name."""

    version: Literal[1] = 1
    name: Name
    testbed: Name = "local"
    workload: Annotated[Literal["cyclone", "perftest"], BeforeValidator(plain)] = "cyclone"
    duration_sec: Annotated[int, BeforeValidator(PARSERS["duration_sec"])] = 600
    latency_count: Annotated[int, BeforeValidator(PARSERS["latency_count"])] = 100
    repeats: Annotated[Whole, Field(ge=1, le=1000)] = 1
    retries: Annotated[Whole, Field(ge=0, le=100)] = 2
    priority: Annotated[Whole, Field(ge=-100, le=100)] = 0
    space: Space = Space()
    sampling: Sampling = Sampling()
    shaping: Shaping = Shaping()

    def test_of(self, configuration: Configuration) -> Test:
        return Test(configuration, self.duration_sec, self.latency_count)

    def measurable(self, configuration: Configuration) -> bool:
        """A range may span lengths that the workload reserves; sampling steps over those."""
        return configuration.datalen_bytes not in LIMITS[self.workload].reserved_lengths

    def meets_goal(self, error: float | None) -> bool:
        return error is not None and error <= (self.sampling.goal or -1)

    def listed_tests(self) -> list[Test]:
        """The tests under `sampling.tests`, in the file's order."""
        tests = []
        for position, entry in enumerate(self.sampling.tests or ()):
            try:
                tests.append(self._listed(entry))
            except InputError as error:
                raise MisplacedError(["sampling", "tests", position], str(error)) from None
        return tests

    def _listed(self, entry: object) -> Test:
        timing = {"duration_sec": self.duration_sec, "latency_count": self.latency_count}
        if isinstance(entry, Mapping):
            fixed = {key: axis[0] for key, axis in self.space if len(axis) == 1}
            values = {**timing, **fixed, **{str(plain(key)): value for key, value in entry.items()}}
            for key in sorted(values.keys() ^ PARSERS.keys()):
                raise InputError(f"{key} is missing" if key in PARSERS else f"unknown key {key}")
            values = {key: _parsed(key, str(value)) for key, value in values.items()}
            test = Test(Configuration(*(values[key] for key in PARAMETERS)), *(values[key] for key in timing))
        else:
            test = parse_test(str(entry), self.duration_sec)._replace(repeat=1)
        for key, value in zip((*PARAMETERS, *timing), (*test.configuration, *test[1:3]), strict=True):
            if refusal := LIMITS[self.workload].refusal(key, _parsed(key, str(value))):
                raise InputError(refusal)
        return test

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.testbed == "local" and self.shaping.label != "none":
            raise MisplacedError(
                ["shaping"], "the local testbed is never shaped; name a testbed of SSH hosts"
            )
        if self.sampling.method == "list":
            self._check_size(len(self.sampling.tests or ()), ["sampling", "tests"])
            self.listed_tests()
            return self
        if not self.space.model_fields_set:
            raise MisplacedError(["space"], "give a [space] table with the values to measure")
        for parameter, axis in self.space:
            for value in (axis[0], axis[-1]) if isinstance(axis, range) else axis:
                if refusal := LIMITS[self.workload].refusal(parameter, value):
                    raise MisplacedError(["space", parameter], refusal)
        count, size = self.sampling.count, self.space.size
        if count and count > size:
            raise MisplacedError(["sampling", "count"], f"the space holds only {size:,} configurations")
        if count or self.sampling.method == "grid":
            self._check_size(count or size, ["sampling", "count"] if count else ["space"])
        return self

    def _check_size(self, configurations: int, place: list[str]) -> None:
        if configurations * self.repeats > MAX_TESTS:
            raise MisplacedError(
                place,
                f"this makes {configurations * self.repeats:,} tests, over the limit of {MAX_TESTS:,}; "
                'measure a sample, as with method = "spread" and count = 200',
            )


@functools.lru_cache(maxsize=4096)
def _parsed(key: str, value: str) -> int:
    """Cached, because a long list repeats a few values."""
    try:
        return PARSERS[key](value)
    except InputError as error:
        raise InputError(f"{key}: {error}") from None


def read_campaign(path: str | Path) -> Campaign:
    """Raises InputError, naming the line of each mistake."""
    return read_settings(path, Campaign)
