"""Which tests an AutoPerf campaign runs, in the terms of a campaign file."""

import itertools
import math
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ddsq.autoperf.config import Section, listed
from ddsq.errors import InputError
from ddsq.spec.declarations import Declarations
from ddsq.spec.settings import read_text
from ddsq.spec.standard import DURATION_SEC, LATENCY_COUNT, MULTICAST, PAPER_PARAMETERS
from ddsq.spec.tests import TestNamer, parse_autoperf_name
from ddsq.spec.units import whole
from ddsq.workloads.perftest.declarations import PERFTEST

MAX_LISTED = 200_000
_PARAMETERS = [parameter.name for parameter in PAPER_PARAMETERS]
_TIMING = [DURATION_SEC.name, LATENCY_COUNT.name]
#: What AutoPerf varies, with Perftest's limits.
_SETTINGS = {each.name: each for each in (*map(PERFTEST.parameter, _PARAMETERS), DURATION_SEC, LATENCY_COUNT)}
_NAMER = TestNamer(Declarations(parameters=PAPER_PARAMETERS))
#: The values of one test, in the order of _SETTINGS.
_Values = Sequence[int]
_LISTS = ("custom_test_list", "experiment_names", "exp_names", "test_names")
_COUNTS = (
    "rcg_target_test_count",
    "total_experiments",
    "total_tests",
    "generated_test_count",
    "random_combination_count",
)


def convert_sampling(campaign: Section, folder: Path, notes: list[str]) -> dict[str, Any]:
    """The campaign file's timing, `space`, `sampling` and perhaps `repeats`. Raises InputError."""
    refactor = "gen_type" in campaign.rest
    mode = str(campaign.take("combination_generation_type", "gen_type") or "pcg").lower()
    drawn = MULTICAST.parse(campaign.take("random_generation", "random_combination_generation") or 0)
    count = next(filter(None, [campaign.take(key) for key in _COUNTS]), 0)
    table = campaign.section("qos_settings", "settings")
    given = {name: listed(table.take(name, *setting.aliases)) for name, setting in _SETTINGS.items()}
    notes += [f"the setting {key} has no counterpart" for key in table.unused()]
    names = listed(campaign.take(*_LISTS))
    for file in listed(campaign.take("custom_tests_file", "custom_tests_files")):
        names += _read_list(Path(str(file)).expanduser(), folder)
    if names:
        # The settings may be mere placeholders, and only old names need their duration.
        duration = given["duration_sec"][0] if len(given["duration_sec"]) == 1 else None
        return _list(_parse_names(names, duration, notes))
    if missing := [setting for setting in _SETTINGS if not given[setting]]:
        raise InputError(f"it has neither a list of tests nor values for {', '.join(missing)}")
    axes = {setting: _values(setting, given[setting]) for setting in _SETTINGS}
    if mode == "rcg" or drawn:
        return _random(axes, whole(count), refactor, notes)
    if mode != "pcg":
        raise InputError(f"its generation type {mode!r} is neither pcg nor rcg")
    return _grid({setting: _runnable(setting, values, notes) for setting, values in axes.items()}, notes)


def _read_list(path: Path, folder: Path) -> list[str]:
    """AutoPerf looked from its own folder, which lies above the config's; a moved list lies beside it."""
    folder = folder.absolute()
    places = [above / path for above in (folder, *folder.parents[:3], Path())] + [folder / path.name]
    found = next((place for place in places if place.is_file()), None)
    if not found:
        raise InputError(f"its list of tests, {path}, is missing; put it beside the config")
    return [line for line in read_text(found).splitlines() if line.strip()]


def _values(setting: str, values: Sequence[object]) -> list[int]:
    try:
        return list(dict.fromkeys(int(_SETTINGS[setting].parse(value) or 0) for value in values))
    except InputError as error:
        raise InputError(f"{setting}: {error}") from None


def _runnable(setting: str, values: Sequence[int], notes: list[str]) -> Sequence[int]:
    if isinstance(values, range):
        low = max(values[0], int(_SETTINGS[setting].min or 0))
        if low > values[0]:
            notes.append(f"{setting} starts at {low}: with Perftest, {_SETTINGS[setting].refusal(values[0])}")
        return range(low, values.stop)
    refusals = {value: _SETTINGS[setting].refusal(value) for value in values}
    if all(refusals.values()):
        raise InputError(f"with Perftest, {refusals[values[0]]}")
    notes += [f"left out {setting} {value}: with Perftest, {why}" for value, why in refusals.items() if why]
    return [value for value in values if not refusals[value]]


def _refusal(test: _Values) -> str | None:
    refusals = (setting.refusal(value) for setting, value in zip(_SETTINGS.values(), test, strict=True))
    return next(filter(None, refusals), None)


def _parse_names(names: Sequence[object], duration: object, notes: list[str]) -> list[_Values]:
    tests: list[_Values] = []
    refused = []
    for name in names:
        try:
            test = parse_autoperf_name(str(name), 0)
            if not test.duration_sec:
                seconds = None if duration is None else _values(DURATION_SEC.name, [duration])[0]
                test = parse_autoperf_name(str(name), seconds)
            values = [
                *(int(value or 0) for value in test.configuration.values()),
                test.duration_sec,
                test.latency_count,
            ]
            if refusal := _refusal(values):
                raise InputError(f"with Perftest, {refusal}")
            tests.append(values)
        except InputError as error:
            refused.append(f"left out the test {str(name).strip()}: {error}")
    if not tests:
        raise InputError(f"none of its listed tests can be run; {refused[0]}")
    notes += refused
    return tests


def _list(tests: Sequence[_Values]) -> dict[str, Any]:
    columns = dict(zip(_SETTINGS, zip(*tests, strict=True), strict=True))
    timing = {setting: Counter(columns[setting]).most_common(1)[0][0] for setting in _TIMING}
    names = [
        _NAMER.name(dict(zip(_PARAMETERS, configuration, strict=True)), duration_sec, latency_count)
        for *configuration, duration_sec, latency_count in tests
    ]
    return {**timing, "sampling": {"method": "list", "tests": names}}


def _space(axes: dict[str, Sequence[int]], sampling: dict[str, Any]) -> dict[str, Any]:
    space = {parameter: axes[parameter] for parameter in _PARAMETERS}
    return {**{setting: axes[setting][0] for setting in _TIMING}, "space": space, "sampling": sampling}


def _needs_list(axes: dict[str, Sequence[int]], tests: int, notes: list[str]) -> bool:
    varied = " and ".join(setting for setting in _TIMING if len(axes[setting]) > 1)
    if varied and tests > MAX_LISTED:
        raise InputError(
            f"it varies {varied} over more than {MAX_LISTED:,} tests; give each value its own campaign"
        )
    if varied:
        notes.append(f"its tests are listed by name, since a space cannot vary {varied}")
    return bool(varied)


def _grid(axes: dict[str, Sequence[int]], notes: list[str]) -> dict[str, Any]:
    if _needs_list(axes, math.prod(map(len, axes.values())), notes):
        return _list(list(itertools.product(*axes.values())))
    return _space(axes, {"method": "grid"})


def _random(given: dict[str, list[int]], count: int, refactor: bool, notes: list[str]) -> dict[str, Any]:
    if count < 1:
        raise InputError(f"it draws tests at random but gives no count, such as {_COUNTS[0]}")
    axes: dict[str, Sequence[int]] = {}
    for setting, values in given.items():
        ranged = len(values) == 2 and len(_SETTINGS[setting].choices) != 2
        axes[setting] = _runnable(
            setting, range(min(values), max(values) + (not refactor)) if ranged else values, notes
        )
        if ranged and refactor:
            notes.append(f"{setting} ends at {max(values) - 1}, as this AutoPerf never drew the upper end")
        if not axes[setting]:
            raise InputError(f"Perftest can run no {setting} from {min(values)} to {max(values)}")
    notes.append("the draw is new, seeded and without duplicates; AutoPerf kept no seed")
    size = math.prod(map(len, axes.values()))
    if count > size:
        notes.append(
            f"{count:,} draws from {size:,} tests became all of them, {round(count / size):,} times each"
        )
        whole_grid = _grid(axes, notes)
        return {**whole_grid, "repeats": round(count / size)}
    if not _needs_list(axes, count, notes):
        return _space(axes, {"method": "random", "count": count, "seed": 1})
    draw = random.Random(1)
    draws = (tuple(draw.choice(axis) for axis in axes.values()) for _ in range(20 * count))
    tests = dict.fromkeys(test for test in draws if not _refusal(test))
    return _list(list(tests)[:count])
