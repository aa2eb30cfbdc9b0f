"""What the kernel says of this process and its network."""

from __future__ import annotations

import os
import socket
from collections.abc import Container, Iterator
from contextlib import suppress

#: Through these a vendor takes settings that no test may have unrecorded.
VENDOR_VARIABLES = {
    "cyclone": ("CYCLONEDDS_URI",),
    "fastdds": (
        "FASTRTPS_DEFAULT_PROFILES_FILE",
        "FASTDDS_DEFAULT_PROFILES_FILE",
        "FASTDDS_BUILTIN_TRANSPORTS",
        "FASTDDS_ENVIRONMENT_FILE",
        "FASTDDS_STATISTICS",
        "ROS_DISCOVERY_SERVER",
        "ROS2_EASY_MODE",
    ),
}


def unset_vendor_variables(vendor: str) -> list[str]:
    """The names of those that were set."""
    return [name for name in VENDOR_VARIABLES[vendor] if os.environ.pop(name, "")]


def udp_sockets(but: Container[int]) -> Iterator[socket.socket]:
    """This process's, each open only until the next is asked for."""
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        with suppress(OSError):
            if descriptor not in but and os.readlink(f"/proc/self/fd/{descriptor}").startswith("socket:"):
                with socket.socket(fileno=os.dup(descriptor)) as found:
                    if (found.family, found.type) == (socket.AF_INET, socket.SOCK_DGRAM):
                        yield found


def keep_to_loopback(but: Container[int]) -> None:
    """Cyclone DDS listens on every address whatever its profile says. Linux allows this to any user from 5.7."""
    for found in udp_sockets(but):
        with suppress(PermissionError):
            found.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"lo")


def socket_buffers(but: Container[int]) -> dict[str, int]:
    """The sizes that the vendor's sockets have, in the terms of a request. The kernel reports twice that.

    A vendor may size only the sockets that it uses in that direction, so the others are passed over.
    """
    sizes = {}
    for direction, option in (("receive", socket.SO_RCVBUF), ("send", socket.SO_SNDBUF)):
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as fresh:
            default = fresh.getsockopt(socket.SOL_SOCKET, option)
        if found := {each.getsockopt(socket.SOL_SOCKET, option) for each in udp_sockets(but)}:
            sizes[direction] = max(found - {default} or found) // 2
    return sizes


def drop_counters() -> dict[str, int]:
    """What this network namespace has dropped so far, for every program in it."""
    with open("/proc/net/snmp") as file:
        lines = [line.split() for line in file]
    return {
        name: int(lines[row + 1][column])
        for row in range(0, len(lines), 2)
        for column, name in enumerate(lines[row])
        if lines[row][0] + name in ("Ip:ReasmReqds", "Ip:ReasmFails", "Udp:RcvbufErrors")
    }


def peak_memory_bytes() -> int:
    with open("/proc/self/status") as file:
        return next(int(line.split()[1]) * 1024 for line in file if line.startswith("VmHWM:"))
