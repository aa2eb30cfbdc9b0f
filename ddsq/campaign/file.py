"""Reads a campaign file, and checks that its tests can run."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from ddsq.campaign.campaign import BaseProfile, Campaign, checked_values, misplaced
from ddsq.campaign.listed import listed_tests
from ddsq.errors import InputError
from ddsq.spec.declarations import Declarations, hint
from ddsq.spec.names import checked_name
from ddsq.spec.parameters import Role
from ddsq.spec.requirements import parse_columns
from ddsq.spec.settings import MisplacedError, Place, plain, read_text, read_toml, validate
from ddsq.spec.standard import BASE_PROFILE, WORKLOAD
from ddsq.workloads.registry import built_in_workloads

__all__ = ["MAX_TESTS", "Campaign", "parse_campaign", "read_campaign"]

MAX_TESTS = 1_000_000
#: Gives the workloads that the testbed of this name defines for itself.
Declared = Callable[[str], Mapping[str, Declarations]]
_OTHER_SPELLINGS = {"minimize": "minimise", "maximize": "maximise"}


def read_campaign(
    path: str | Path, name: str | None = None, declared: Declared | None = None, tuning: bool = False
) -> Campaign:
    """Raises InputError, naming the line of each mistake.

    `name` replaces the file's. With `tuning`, the sampling method is "tune" whatever the file says.
    """
    table, text = read_toml(path)
    return parse_campaign(table, name, declared, tuning, Path(path), text)


def parse_campaign(
    table: Mapping[str, Any],
    name: str | None = None,
    declared: Declared | None = None,
    tuning: bool = False,
    path: Path | None = None,
    text: str = "",
) -> Campaign:
    """From a table like a file's. `path` and `text` are those of the file, if there is one."""
    source = str(path or "the campaign")
    table = {_OTHER_SPELLINGS.get(str(plain(key)), key): value for key, value in table.items()}
    base_profile = _take(table, BASE_PROFILE.name)
    if isinstance(space := _take(table, "space"), Mapping):
        space = dict(space)
        if (workload := _take(space, WORKLOAD.name)) is not None:
            if _take(table, WORKLOAD.name) is not None:
                raise InputError(f"{source}: workload is given twice; keep the one above [space]")
            table[WORKLOAD.name] = workload
    if space is not None:
        table["space"] = space
    if name:
        _take(table, "name")
        table["name"] = checked_name(name)
    if tuning:
        _make_tuning(table, path)
    for key in ("declared", "base_profiles"):
        if _take(table, key) is not None:
            raise InputError(f"{source}: {key}: unknown key")

    typed = validate(table, Campaign, source, text)
    if set(typed.workloads) - set(built_in_workloads()) and declared:
        own = declared(typed.testbed)
        table["declared"] = {each: own[each] for each in typed.workloads if each in own}
    if base_profile is not None:
        table["base_profiles"] = _read_base_profiles(base_profile, typed, path.parent if path else Path())
    return validate(table, _Runnable, source, text)


def _take(table: dict[str, Any], key: str) -> Any:
    """Remove the key in whichever spelling, and return its value."""
    return table.pop(next((each for each in table if plain(each) == key), key), None)


def _make_tuning(table: dict[str, Any], path: Path | None) -> None:
    """Such a file needs no name, and its `duration_sec` is that of the screening tests."""
    if path and not any(plain(key) == "name" for key in table):
        table["name"] = path.stem
    sampling = _take(table, "sampling") or {}
    if isinstance(sampling, Mapping):
        sampling = dict(sampling)
        if plain(_take(sampling, "method") or "tune") != "tune":
            sampling = {key: value for key, value in sampling.items() if plain(key) == "seed"}
        sampling["method"] = "tune"
    table["sampling"] = sampling
    duration = next((value for key, value in table.items() if plain(key) == "duration_sec"), None)
    settings = _take(table, "tuning") or {}
    if duration is not None and isinstance(settings, Mapping) and "screen_sec" not in map(plain, settings):
        settings = {**settings, "screen_sec": duration}
    table["tuning"] = settings


def _read_base_profiles(typed: Any, campaign: Campaign, folder: Path) -> dict[str, BaseProfile]:
    if isinstance(typed, str) and len(campaign.workloads) == 1:
        typed = {campaign.workloads[0]: typed}
    if not isinstance(typed, Mapping) or not {plain(key) for key in typed} <= set(campaign.workloads):
        example = ", ".join(f'{workload} = "{workload}.xml"' for workload in campaign.workloads)
        raise InputError(f"base_profile names a file for each workload that has one, as in {{ {example} }}")
    paths = {str(plain(workload)): folder / Path(str(file)).expanduser() for workload, file in typed.items()}
    return {workload: _read_base_profile(path) for workload, path in paths.items()}


def _read_base_profile(path: Path) -> BaseProfile:
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path} is empty, so it cannot be a base profile")
    return BaseProfile(file=path.name, text=text)


class _Runnable(Campaign):
    """A stored campaign is not checked again, so that it still opens if a workload's limits have changed."""

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        self._check_workloads()
        if self.minimise and self.maximise:
            raise MisplacedError(["maximise"], "maximise or minimise one thing; require the other")
        for key in ("minimise", "maximise"):
            if objective := getattr(self, key):
                with misplaced([key]):
                    parse_columns(objective, self.declarations)
        if not self.requirements and self.sampling.method == "tune" and not (self.minimise or self.maximise):
            raise MisplacedError(["require"], 'say what to tune for, as in require = ["p99<=100ms"]')
        if self.sampling.method == "list":
            self._check_size(len(self.sampling.tests or ()), ["sampling", "tests"])
            listed_tests(self)
            return self
        if not self.typed_axes and self.sampling.method != "tune" and not self.declared:
            raise MisplacedError(["space"], "give a [space] table with the values to measure")
        for name, (place, _) in self.typed_axes.items():
            with misplaced(place):
                self._check_axis(name)
        count = None if self.sampling.method == "tune" else self.sampling.count
        size = self.space.size
        if count and count > size:
            raise MisplacedError(["sampling", "count"], f"the space holds only {size:,} configurations")
        if count:
            self._check_size(count, ["sampling", "count"])
        elif self.sampling.method == "grid":
            self._check_size(size, ["space"])
        last = {name: axis[-1] for name, axis in self.space.axes.items() if self._is_condition(name)}
        if refusal := self.refusal(last):
            raise MisplacedError(["space"], refusal)
        return self

    def _is_condition(self, name: str) -> bool:
        return self.declarations.parameter(name).role is Role.CONDITION

    def _check_workloads(self) -> None:
        built_in = built_in_workloads()
        for name in self.workloads:
            if name not in built_in and name not in self.declared:
                raise MisplacedError(
                    [WORKLOAD.name],
                    f"{name} is neither built in nor defined by testbed {self.testbed}{hint(name, list(built_in))}",
                )
            if name in self.declared:
                has_topics = any(each.per_topic for each in self.declared[name].parameters)
            else:
                has_topics = built_in[name].has_topics
            if self.topics and not has_topics:
                raise MisplacedError(["topics"], f"{name} measures one topic at a time; use [space] alone")
            if name in self.base_profiles:
                vendor = built_in.get(self.declared[name].vendor if name in self.declared else name)
                with misplaced([BASE_PROFILE.name]):
                    if not vendor or not vendor.profile_file:
                        raise InputError(f"{name} takes no base profile")
                    defaults = vendor.declarations.defaults()
                    vendor.profile(defaults, self.base_profile_of(name))  # refuses a bad one

    def _check_axis(self, name: str) -> None:
        """Each value must suit some workload, and each workload some value."""
        if name == BASE_PROFILE.name:
            raise InputError("give base_profile above [space]")
        values = checked_values(self.space.axes[name])
        if not values:
            raise InputError("no value lies in this range")
        refusals = {}
        for workload, own in self.declarations_by_workload.items():
            if parameter := own.find_parameter(name):
                reasons = [None if value is None else parameter.refusal(value) for value in values]
                refusals[workload] = [reason and f"with {workload}, {reason}" for reason in reasons]
            elif self.declarations.parameter(name).role is not Role.SETTING:
                raise InputError(f"{workload} has no {name}, so it would not be measured under the same load")
        for reasons_given in (*refusals.values(), *zip(*refusals.values(), strict=True)):
            if all(reasons_given):
                raise InputError(reasons_given[0])

    def _check_size(self, configurations: int, place: Place) -> None:
        if configurations * self.repeats > MAX_TESTS:
            raise MisplacedError(
                place,
                f"this makes {configurations * self.repeats:,} tests, over the limit of {MAX_TESTS:,}; "
                'measure a sample, as with method = "spread" and count = 200',
            )
