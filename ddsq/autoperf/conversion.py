"""Writes the campaign and testbed files for an AutoPerf config, and says what it could not carry over."""

import textwrap
import tomllib
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import tomlkit

from ddsq.autoperf.config import Section, read_config, safe_name
from ddsq.autoperf.network import convert_machines, convert_noise
from ddsq.autoperf.sampling import convert_sampling
from ddsq.campaign.file import parse_campaign
from ddsq.errors import InputError
from ddsq.files import write_whole
from ddsq.spec.settings import validate
from ddsq.spec.units import whole
from ddsq.testbed.file import Testbed

_PAUSES = "ddsq records a test that keeps failing and goes on, and waits while the testbed is at fault"
_PROBES = "ddsq waits boot_timeout_sec, from the testbed file, for an endpoint"
#: Why a key is not needed.
_REASONS = {
    **dict.fromkeys(("quit_after_n_failed_tests", "quit_after_n_tests", "max_failures"), _PAUSES),
    **dict.fromkeys(("ping_attempts", "ssh_attempts"), _PROBES),
    "retry_failed_tests_n_times": "AutoPerf ignored it and made three attempts, as ddsq does by default",
    "restart_after_retries": "ddsq reboots the endpoints before every run",
    "resuming_test_name": "import the results so far under the campaign's name, and they count as done",
}


class Converted(NamedTuple):
    campaigns: list[Path]
    testbeds: list[Path]
    notes: list[str]  #: what was changed or not carried over
    problems: list[str]  #: why a campaign was not converted at all


def convert_config(config: Path, folder: Path, force: bool = False) -> Converted:
    """One bad campaign does not stop the others. Raises InputError if none can be converted."""
    campaigns: dict[str, str] = {}
    testbeds: dict[str, list[dict[str, Any]]] = {}
    all_notes, problems = [], []
    for section in read_config(config):
        title = section.take("campaign_name", "experiment_name", "name") or config.stem
        name, notes = _unused(safe_name(title) or "campaign", campaigns), list[str]()
        if name != title:
            notes.append(f"it was called {title!r}; import its results with --name {name}")
        try:
            table = _campaign(section, config.parent, notes)
            endpoints = convert_machines(section, notes)
            testbed = _testbed_name(endpoints, testbeds, notes)
            notes += [f"{key}: {_REASONS.get(key, 'ddsq has no counterpart')}" for key in section.unused()]
            text = _campaign_text({"name": name, "testbed": testbed, "workload": "perftest", **table}, notes)
            parse_campaign(tomllib.loads(text))
        except InputError as error:
            problems.append(f"{config}: {title} was not converted: {error}")
            continue
        campaigns[name] = text
        testbeds.update({testbed: endpoints} if endpoints else {})
        all_notes += [f"{name}: {note}" for note in notes]
    if not campaigns:
        raise InputError("\n".join(problems))
    files = {folder / "campaigns" / f"{name}.toml": text for name, text in campaigns.items()}
    files |= {
        folder / "testbeds" / f"{name}.toml": _testbed_text(name, each) for name, each in testbeds.items()
    }
    for path, text in files.items():
        if not force and path.exists() and path.read_bytes() != text.encode():
            raise InputError(
                f"{path} exists and differs; write to another folder, or pass --force to replace it"
            )
    for path, text in files.items():
        write_whole(path, text.encode())
    return Converted(list(files)[: len(campaigns)], list(files)[len(campaigns) :], all_notes, problems)


def _unused(name: str, taken: Collection[str]) -> str:
    lowered = {each.lower() for each in taken}
    candidates = (name, *(f"{name}-{number}" for number in range(2, len(taken) + 2)))
    return next(candidate for candidate in candidates if candidate.lower() not in lowered)


def _campaign(section: Section, folder: Path, notes: list[str]) -> dict[str, Any]:
    table = convert_sampling(section, folder, notes)
    table["repeats"] = table.get("repeats", 1) * whole(section.take("repetitions") or 1)
    if (retries := section.take("max_retries")) is not None:
        table["retries"] = whole(retries)
    shaping = convert_noise(section, notes)
    return {**table, "shaping": shaping} if shaping else table


def _testbed_name(
    endpoints: list[dict[str, Any]], testbeds: dict[str, list[dict[str, Any]]], notes: list[str]
) -> str:
    """Campaigns on the same machines share one testbed, which is named after them."""
    if not endpoints:
        notes.append("it names no machines; write a testbed file named lab")
        return "lab"
    if same := [name for name, others in testbeds.items() if others == endpoints]:
        return same[0]
    names = [endpoint["name"] for endpoint in endpoints]
    name = _unused(
        "-".join(names if len(names) <= 4 else (names[0], "to", names[-1]))[:90], ["local", *testbeds]
    )
    validate({"name": name, "endpoints": endpoints}, Testbed, "its machines")
    hosts = {endpoint["host"] for endpoint in endpoints}
    for other, theirs in testbeds.items():
        if hosts.intersection(endpoint["host"] for endpoint in theirs):
            notes.append(f"the testbeds {name} and {other} share hosts; never run both workers at once")
    return name


def _comments(lines: Sequence[str]) -> str:
    printable = ("".join(each if each.isprintable() else " " for each in line) for line in lines)
    wrapped = (textwrap.fill(line, 108, initial_indent="# ", subsequent_indent="#   ") for line in printable)
    return "\n".join(wrapped) + "\n\n"


def _axis(parameter: str, values: Sequence[int]) -> Any:
    if isinstance(values, range) and len(values) > 1:
        bounds = tomlkit.inline_table()
        bounds.update({"min": values[0], "max": values[-1]})
        return bounds
    shown = list(map(bool if parameter in ("reliability", "multicast") else int, values))
    return shown[0] if len(shown) == 1 else shown


def _campaign_text(table: dict[str, Any], notes: Sequence[str]) -> str:
    if "space" in table:
        table["space"] = {parameter: _axis(parameter, values) for parameter, values in table["space"].items()}
    names = table["sampling"].get("tests")
    if names:
        table["sampling"]["tests"] = []
    text = tomlkit.dumps(table)
    if names:  # tomlkit takes quadratic time over a long array
        text = text.replace("tests = []", "tests = [\n" + "".join(f'    "{name}",\n' for name in names) + "]")
    return _comments(["Converted from an AutoPerf config.", *(f"- {note}" for note in notes)]) + text


def _testbed_text(name: str, endpoints: list[dict[str, Any]]) -> str:
    header = ["Converted from an AutoPerf config. Check it with `ddsq doctor`."]
    return _comments(header) + tomlkit.dumps({"name": name, "endpoints": endpoints})
