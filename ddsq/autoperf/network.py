"""AutoPerf's machines and noise, as a testbed's endpoints and a campaign's shaping."""

import re
from typing import Any

from ddsq.autoperf.config import Section, listed, safe_name
from ddsq.errors import InputError
from ddsq.spec.link import Shaping
from ddsq.spec.settings import validate

_ENDPOINT_KEYS = {
    "host": ("ip", "host"),
    "role": ("participant_allocation", "participant_type"),
    "user": ("username",),
    "key": ("ssh_key_path", "ssh_key"),
    "perftest": ("perftest_exec_path", "perftest_path", "perftest"),
}


def convert_machines(campaign: Section, notes: list[str]) -> list[dict[str, Any]]:
    endpoints: list[dict[str, Any]] = []
    for number, table in enumerate(listed(campaign.take("slave_machines", "machines")), 1):
        machine = Section(table, "a machine")
        called = machine.take("machine_name", "hostname", "name")
        name = safe_name(called or "") or f"endpoint{number}"
        if any(name == endpoint["name"] for endpoint in endpoints):
            name += f"-{number}"
        values = {key: machine.take(*spellings) for key, spellings in _ENDPOINT_KEYS.items()}
        endpoints.append(
            {"name": name, **{key: str(value).strip() for key, value in values.items() if value}}
        )
        if plug := machine.take("smart_plug_ip", "smart_plug_name"):
            notes.append(f"the smart plug of {name} ({plug}) needs a power_cycle command in the testbed file")
        machine.take("home_dir")  # paths start from the home folder that SSH gives
        notes += [f"{key} of the machine {name} has no counterpart" for key in machine.unused()]
    return endpoints


def convert_noise(campaign: Section, notes: list[str]) -> dict[str, str]:
    """The `[shaping]` table. Raises InputError: a campaign must not run on another network unnoticed."""
    noise = campaign.section("noise_generation", "noise_gen")
    delay, limit = noise.section("delay"), noise.section("bandwidth_limit")
    rates = [campaign.take("bw_rate"), noise.take("bandwidth_rate"), limit.take("rate")]
    given = {
        "rate": next(filter(None, rates), None),
        "delay": delay.take("value"),
        "jitter": delay.take("variation"),
        "correlation": delay.take("correlation"),
        "distribution": delay.take("distribution"),
        "loss": noise.take("packet_loss"),
        "duplication": noise.take("packet_duplication"),
        "corruption": noise.take("packet_corruption"),
    }
    shaping = {key: str(value) for key, value in given.items() if value and not _is_zero(str(value))}
    if not {"delay", "jitter"} <= shaping.keys():
        if "jitter" in shaping:
            notes.append("left out a delay variation that has no delay")
        shaping = {
            key: shaping[key] for key in shaping if key not in ("jitter", "correlation", "distribution")
        }
    if in_bytes := re.fullmatch(r"(\d+(?:\.\d+)?)\s*([kmg]?)bps", shaping.get("rate", "").lower()):
        shaping["rate"] = f"{float(in_bytes[1]) * 8:.9g}{in_bytes[2]}bit"
        notes.append(f"the rate {in_bytes[0]} became {shaping['rate']}, since tc reads bps as bytes a second")
    notes += [
        f"the noise setting {key} has no counterpart"
        for part in (noise, delay, limit)
        for key in part.unused()
    ]
    try:
        validate(shaping, Shaping, "its noise")
    except InputError as error:
        raise InputError(str(error).replace("\n", "; ")) from None
    if shaping:
        notes.append(
            "ddsq shapes the interface that SSH arrives on; if that is not eth0, set it in the testbed"
        )
    return shaping


def _is_zero(text: str) -> bool:
    return bool(re.fullmatch(r"0+(\.0*)?\s*[a-z%]*", text.strip().lower()))
