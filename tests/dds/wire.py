"""Tests whose packets are watched or dropped. They need a link, so that each side has a network of its own."""

import struct
import sys
from pathlib import Path
from typing import NamedTuple

from tests.dds.measuring import measure, wrapped

ACKNACK, DATA, DATA_FRAG = 0x06, 0x15, 0x16
#: Where in each of these submessages the last byte of the writer's id lies. Below 0xC0, it is an application's.
WRITER_KIND_AT = {ACKNACK: 11, DATA: 15, DATA_FRAG: 15}


class Packet(NamedTuple):
    is_multicast: bool
    is_fragment: bool
    udp_bytes: int
    submessages: list  #: those that concern the test's topics

    @property
    def messages(self):
        return self.submessages.count(DATA) + self.submessages.count(DATA_FRAG)


def parse_packet(packet):
    length, _, fragment = struct.unpack_from("!HHH", packet, 2)
    submessages, at = [], 48 if packet[28:32] == b"RTPS" else len(packet)
    while at + 16 <= len(packet):
        kind, _, size = struct.unpack_from("<BBH", packet, at)
        if kind in WRITER_KIND_AT and packet[at + WRITER_KIND_AT[kind]] < 0xC0:
            submessages.append(kind)
        at += 4 + (size or len(packet))
    return Packet(packet[16] >= 224, bool(fragment & 0x3FFF), length - 28, submessages)


def watched(vendor, interface="eth0", **parameters):
    """The measurement, and the packets at the first publisher."""
    sniffer = f"{sys.executable} -S {Path(__file__).with_name('sniffer.py')} {interface} pub_0.packets"
    workload = wrapped(vendor, lambda name, command: f"{sniffer} {command}" if name == "pub_0" else command)
    link = {"link_rate_mbps": 100} if interface == "eth0" else {}
    run = measure(vendor, workload=workload, **{**link, **parameters})
    assert run.failure is None
    return run, [parse_packet(bytes.fromhex(line)) for line in run.files["pub_0.packets"].decode().split()]


def filtered(vendor, rule, **parameters):
    """With an nftables rule at the subscriber."""
    table = f"table ip test {{ chain in {{ type filter hook prerouting priority -450; {rule}; }}; }}"
    nft = f"PATH=$PATH:/usr/sbin; echo '{table}' | nft -f - &&"
    workload = wrapped(vendor, lambda name, command: f"{nft} {command}" if name == "sub_0" else command)
    return measure(vendor, workload=workload, **{"link_rate_mbps": 100, **parameters})


def losing_first(vendor, count, **parameters):
    """The first so many packets with a message in them are dropped. None of discovery's is as long."""
    rule = f"ip length > 1300 numgen inc mod 1000000 < {count} drop"
    return filtered(vendor, rule, datalen_bytes=1280, **parameters)
