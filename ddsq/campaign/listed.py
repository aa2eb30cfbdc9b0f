"""The tests that a campaign file lists one by one."""

import functools
from collections.abc import Mapping

from ddsq.campaign.campaign import Campaign, misplaced
from ddsq.errors import InputError
from ddsq.spec.parameters import Parameter, Value
from ddsq.spec.settings import plain
from ddsq.spec.standard import DURATION_SEC, LATENCY_COUNT
from ddsq.spec.tests import Test, parse_autoperf_name

_TIMING = {parameter.name: parameter for parameter in (DURATION_SEC, LATENCY_COUNT)}


def listed_tests(campaign: Campaign) -> list[Test]:
    """In the file's order. What an entry leaves out comes from the rest of the file."""
    fixed = {name: axis[0] for name, axis in campaign.space.axes.items() if len(axis) == 1}
    fixed |= {name: getattr(campaign, name) for name in _TIMING}
    tests = []
    for position, entry in enumerate(campaign.sampling.tests or ()):
        with misplaced(["sampling", "tests", position]):
            tests.append(_test(campaign, fixed | _values(campaign, entry)))
    return tests


def _values(campaign: Campaign, entry: object) -> dict[str, Value]:
    if not isinstance(entry, Mapping):
        test = parse_autoperf_name(str(entry), campaign.duration_sec)
        entry = {**test.configuration, **{name: getattr(test, name) for name in _TIMING}}
    flat: dict[str, object] = {}
    for key, typed in entry.items():
        if isinstance(typed, Mapping):  # TOML reads `lidar.rate_hz = 10` as a table
            flat |= {f"{key}.{inner}": value for inner, value in typed.items()}
        else:
            flat[key] = typed
    values = {}
    for key, typed in flat.items():
        parameter = _TIMING.get(str(plain(key))) or campaign.declarations.parameter(key)
        values[parameter.name] = _parsed(parameter, str(typed))
    return values


@functools.lru_cache(maxsize=4096)
def _parsed(parameter: Parameter, typed: str) -> Value:
    """Cached, because a long list repeats a few values."""
    try:
        return parameter.checked(typed) if parameter.name in _TIMING else parameter.parse(typed)
    except InputError as error:
        raise InputError(f"{parameter.name}: {error}") from None


def _test(campaign: Campaign, values: dict[str, Value]) -> Test:
    duration_sec, latency_count = (int(values.pop(name) or 0) for name in _TIMING)
    for name in campaign.space.axes:
        if name not in values:
            raise InputError(f"{name} is missing")
    if refusal := campaign.refusal(values):
        raise InputError(refusal)
    return campaign.namer.test(campaign.fitted(values), duration_sec, latency_count)
