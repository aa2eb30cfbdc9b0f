"""Applies a campaign's network shaping to an endpoint with tc, and checks what the kernel made of it."""

import json
import math
import shlex
from typing import Any

from ddsq.errors import TestbedError
from ddsq.spec.link import Shaping
from ddsq.testbed.endpoint import Endpoint

SUDO_REMEDY = "it needs tc (iproute2) and the sudo rule in workers/endpoint/sudoers"
QUEUE_PACKETS = 1000  # as on an ordinary interface, so that a sender is held back before packets are dropped


def _only_rate(shaping: Shaping) -> bool:
    return shaping.model_dump(exclude_defaults=True).keys() == {"rate"}


def queue_words(shaping: Shaping) -> str:
    """The tc arguments of the queue that does the shaping. A rate alone needs no netem module."""
    bits = round(shaping.rate * 1e6)
    if _only_rate(shaping):
        return f"tbf rate {bits}bit burst {max(3200, bits // 3000)} limit {QUEUE_PACKETS * 1514}"
    # netem counts delayed packets against its limit, and would drop what a long delay holds.
    held = math.ceil((bits or 1e9) / 8 / 100 * (shaping.delay + shaping.jitter) / 1000)
    words = [f"netem limit {QUEUE_PACKETS + held}"]
    if shaping.delay:
        words.append(f"delay {shaping.delay:f}ms")
    if shaping.jitter:
        words.append(f"{shaping.jitter:f}ms {shaping.correlation:f}%")
    if shaping.distribution != "uniform":
        words.append(f"distribution {shaping.distribution}")
    percents = {"loss": shaping.loss, "duplicate": shaping.duplication, "corrupt": shaping.corruption}
    words += [f"{word} {percent:f}%" for word, percent in percents.items() if percent]
    return " ".join([*words, f"rate {bits}bit"] if bits else words)


def mismatch(shaping: Shaping, queues: list[dict[str, Any]]) -> str | None:
    """How the output of `tc -json qdisc show` departs from `shaping`, if it does."""
    options = next((queue["options"] for queue in queues if queue.get("parent") == "dd5:2"), None)
    if options is None:
        return "the queue is missing"

    def netem(group: str, key: str, factor: float) -> float:
        return float(options.get(group, {}).get(key, 0)) * factor

    found = (
        {"rate": options["rate"] * 8e-6}
        if _only_rate(shaping)
        else {
            "rate": netem("rate", "rate", 8e-6),
            "delay": netem("delay", "delay", 1000),
            "jitter": netem("delay", "jitter", 1000),
            "loss": netem("loss-random", "loss", 100),
            "duplication": netem("duplicate", "duplicate", 100),
            "corruption": netem("corrupt", "corrupt", 100),
        }
    )
    for key, value in found.items():
        if not math.isclose(value, getattr(shaping, key), rel_tol=0.01, abs_tol=1e-3):
            return f"{key} is {value:g}, not {getattr(shaping, key):g}"
    return None


def shape(endpoint: Endpoint, shaping: Shaping) -> None:
    """Shape all that the endpoint sends except SSH, which has to stay responsive. `unshape` undoes it."""
    if shaping.label == "none":
        return
    if endpoint.is_this_machine:
        raise TestbedError(f"{endpoint.name} is the machine that ddsq runs on, and is never shaped")
    interface, port = shlex.quote(endpoint.facts["interface"]), int(endpoint.facts["ssh_port"])
    add = f"add dev {interface} parent dd5:"
    steps = [
        f"qdisc replace dev {interface} root handle dd5: htb default 2",
        f"class {add} classid dd5:2 htb rate 100gbit burst 4mb cburst 4mb quantum 60000",
        f"filter {add} prio 1 protocol ip u32 match ip protocol 6 0xff match ip sport {port} 0xffff flowid dd5:0",
        f"filter {add} prio 2 protocol ipv6 u32 match ip6 sport {port} 0xffff flowid dd5:0",
        f"qdisc {add}2 {queue_words(shaping)}",
    ]
    script = " && ".join(
        [f'ln -sfn {interface} "$workdir/shaped"', *(f"as_root tc {step}" for step in steps)]
    )
    remedy = SUDO_REMEDY + ("" if _only_rate(shaping) else ", and a kernel with netem")
    shown = endpoint.run(
        f"apply {shaping.label}", f"{script} && tc -json qdisc show dev {interface}", remedy=remedy
    )
    if problem := mismatch(shaping, json.loads(shown)):
        raise TestbedError(f"{endpoint.name}: {shaping.label} did not take effect: {problem}")
