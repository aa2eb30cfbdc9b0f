"""Reads what the kernel has on an interface, from the JSON of `ip` and `tc`."""

import json
import math
from typing import Any, NamedTuple

from ddsq.spec.link import Shaping
from ddsq.testbed.links.commands import BLOCK, DELAY_DEVICE, RANDOM_RANGE, Interface


class NetworkState(NamedTuple):
    interface: Interface
    queues: list[dict[str, Any]]  #: of the interface and of the delay device
    filters: list[dict[str, Any]]  #: of incoming packets


def state_script(interface: str) -> str:
    """Shell that prints one line of JSON for each field of a NetworkState. It needs no root."""
    return (
        f"ip -json -details link show dev {interface} && tc -json qdisc show && "
        f"{{ tc -json filter show block {BLOCK} 2>/dev/null || echo []; }}"
    )


def parse_state(output: bytes) -> NetworkState:
    [link], queues, filters = (json.loads(line) for line in output.splitlines()[-3:])
    offloads = {name: link[name] for name in ("gso_max_segs", "gro_max_size") if name in link}
    relevant = [queue for queue in queues if queue["dev"] in (link["ifname"], DELAY_DEVICE)]
    return NetworkState(Interface(link["ifname"], link["mtu"], offloads), relevant, filters)


def obstacle(state: NetworkState, commands: list[str]) -> str | None:
    """A queue that somebody set up, in a place that `commands` need. The kernel's own have the handle 0."""
    name = state.interface.name
    wanted = {"root": f"dev {name} root", "ffff:fff1": f"dev {name} ingress_block"}
    for queue in state.queues:
        place = wanted.get(queue.get("parent", "root"))
        if place and queue["handle"] != "0:" and any(place in command for command in commands):
            return f"{queue['kind']} {queue['handle']}"
    return None


def mismatch(shaping: Shaping, state: NetworkState) -> str | None:
    """How the kernel's link departs from `shaping`, if it does."""
    options = {queue["handle"]: queue.get("options", {}) for queue in state.queues}

    def netem(handle: str, group: str, key: str) -> float:
        return float(options.get(handle, {}).get(group, {}).get(key, 0))

    programs = [
        each["options"]["bytecode"] for each in state.filters if "bytecode" in each.get("options", {})
    ]
    found = {
        "rate": options.get("dd6:", {}).get("rate", 0) * 8e-6,
        "corruption": netem("dd7:", "corrupt", "corrupt") * 100,
        "loss": sum(program["insns"][1]["k"] for program in programs) / RANDOM_RANGE * 100,
        "delay": netem("dd8:", "delay", "delay") * 1000,
        "jitter": netem("dd8:", "delay", "jitter") * 1000,
        "duplication": netem("dd8:", "duplicate", "duplicate") * 100,
    }
    for key, value in found.items():
        asked = getattr(shaping, key)
        resolution = 2e-3 if key in ("delay", "jitter") else 1e-5  # tc counts in whole microseconds
        if not math.isclose(value, asked, rel_tol=0.01, abs_tol=resolution):
            return f"{key} is {value:g}, not {asked:g}"
    return None
