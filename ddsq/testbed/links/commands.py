"""The `tc` and `ip` commands that make one end of a link. workers/endpoint/sudoers allows exactly these.

Each impairment is placed where it does nothing else:

- Rate, as packets leave. A packet in that queue still counts against its socket, which holds the sender back.
- Corruption, as packets leave, since a receiving network card vouches for checksums before tc sees them.
- Loss, as packets arrive: they have used the link by then, the sender hears nothing of it, and IP
  fragments are not yet joined.
- Delay and duplication, as packets arrive. netem frees a packet from its socket when it delays it, so in
  the sender's queue it would let the sender flood the link.
"""

import math
from typing import NamedTuple

from ddsq.spec.link import Shaping

HANDLE = "dd5:"  # marks the outgoing queue as ours
BLOCK = 3541  # the same number, which marks the incoming one
DELAY_DEVICE = "ddsq0"  # only outgoing packets can be queued, so incoming ones make a detour through this
SPARED_TOS = 0xFC  # packets with this type of service go round the link, as those that compare clocks must
QUEUE_PACKETS = 1000  # as on an ordinary interface, so that a sender is held back before packets are dropped
ETHERNET_HEADER_BYTES = 14
BURST_SEC = 0.001  # how late the kernel's timer may be before the rate suffers
MOST_PACKETS_PER_SEC = 2_000_000
RANDOM_RANGE = 2**32 - 1


class Interface(NamedTuple):
    name: str
    mtu: int
    #: The limits within which the kernel joins packets, by their names in `ip link`.
    offloads: dict[str, int]


def rate_bits(shaping: Shaping) -> int:
    return round(shaping.rate * 1e6)


def acts_on_single_packets(shaping: Shaping) -> bool:
    """If so, offloads must be off, or dozens of TCP segments would share one fate."""
    return bool(shaping.loss or shaping.duplication or shaping.corruption)


def make(shaping: Shaping, interface: Interface, ssh_port: int | None) -> list[str]:
    """Only IPv4 is shaped, so ARP is spared, as is SSH on `ssh_port`."""
    spared = [f"match ip tos {SPARED_TOS:#x} 0xff"]
    if ssh_port:
        spared += [f"match ip protocol 6 0xff match ip {end} {ssh_port} 0xffff" for end in ("sport", "dport")]
    commands = _incoming(shaping, interface, spared) + _outgoing(shaping, interface, spared)
    if acts_on_single_packets(shaping):
        off = {"gso_max_segs": 1, "gro_max_size": 0}
        commands.append(f"ip link set dev {interface.name} {offload_words(interface, off)}")
    return commands


def offload_words(interface: Interface, limits: dict[str, int]) -> str:
    """Those of `limits` that this kernel has, as arguments of `ip link set`."""
    return " ".join(f"{name} {limits[name]}" for name in interface.offloads)


def _outgoing(shaping: Shaping, interface: Interface, spared: list[str]) -> list[str]:
    if not (shaping.rate or shaping.corruption):
        return []
    device, parent = f"dev {interface.name}", f"{HANDLE}2"
    commands = [
        f"tc qdisc add {device} root handle {HANDLE} htb",
        f"tc class add {device} parent {HANDLE} classid {parent} htb rate 1tbit burst 4mb cburst 4mb quantum 60000",
    ]
    if shaping.rate:
        frame, bits = interface.mtu + ETHERNET_HEADER_BYTES, rate_bits(shaping)
        bucket = (
            f"rate {bits}bit burst {frame + math.ceil(bits / 8 * BURST_SEC)} limit {QUEUE_PACKETS * frame}"
        )
        commands.append(f"tc qdisc add {device} parent {parent} handle dd6: tbf {bucket}")
        parent = "dd6:1"
    if shaping.corruption:
        netem = f"netem limit {QUEUE_PACKETS} corrupt {shaping.corruption:f}%"
        commands.append(f"tc qdisc add {device} parent {parent} handle dd7: {netem}")
    add = f"tc filter add {device} parent {HANDLE} protocol ip"
    commands += [f"{add} prio 1 u32 {match} flowid {HANDLE}0" for match in spared]
    return [*commands, f"{add} prio 2 u32 match u32 0 0 flowid {HANDLE}2"]


def _incoming(shaping: Shaping, interface: Interface, spared: list[str]) -> list[str]:
    if not (shaping.loss or shaping.delay or shaping.duplication):
        return []
    add = f"tc filter add block {BLOCK} protocol ip"
    commands = [f"tc qdisc add dev {interface.name} ingress_block {BLOCK} ingress"]
    commands += [f"{add} prio 1 u32 {match} flowid {HANDLE}0" for match in spared]
    if shaping.loss:
        commands.append(f"{add} prio 2 bpf direct-action bytecode '{_random_drop(shaping.loss)}'")
    if shaping.delay or shaping.duplication:
        commands += [
            f"ip link add name {DELAY_DEVICE} up type ifb",
            f"tc qdisc add dev {DELAY_DEVICE} root handle dd8: netem {_delay_line(shaping)}",
            f"{add} prio 3 u32 match u32 0 0 action mirred egress redirect dev {DELAY_DEVICE}",
        ]
    return commands


def _random_drop(percent: float) -> str:
    """A classic BPF program. It needs no netem, no firewall and no right to load eBPF."""
    instructions = [
        "32 0 0 4294963256",  # load a random number
        f"37 1 0 {round(percent / 100 * RANDOM_RANGE)}",  # if it is above this, skip one instruction
        "6 0 0 2",  # drop the packet
        "6 0 0 4294967295",  # pass it on to the next filter
    ]
    return ",".join([str(len(instructions)), *instructions])


def _delay_line(shaping: Shaping) -> str:
    # Delayed packets count against the limit. It is only a ceiling, and takes no memory by itself.
    longest_sec = (shaping.delay + 10 * shaping.jitter) / 1000
    words = [f"limit {QUEUE_PACKETS + math.ceil(MOST_PACKETS_PER_SEC * longest_sec)}"]
    if shaping.delay:
        words.append(f"delay {shaping.delay:f}ms")
    if shaping.jitter:
        words.append(f"{shaping.jitter:f}ms {shaping.correlation:f}%")
        if shaping.distribution != "uniform":
            words.append(f"distribution {shaping.distribution}")
        words.append("rate 1tbit")  # with any rate at all, netem lets no packet overtake another
    if shaping.duplication:
        words.append(f"duplicate {shaping.duplication:f}%")
    return " ".join(words)
