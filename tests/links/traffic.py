"""What a link does, as measured by traffic across it."""

import json
import math
import shlex
import statistics
import subprocess
import sys
from collections.abc import Callable
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from ddsq.spec.link import Shaping
from ddsq.testbed.links.local import ADDRESSES, split_link

PROBE = Path(__file__).with_name("probe.py").read_text()
HEADER_BYTES = 42  # Ethernet, IP and UDP


class Side(NamedTuple):
    address: str
    wrap: Callable[[str], str]


@contextmanager
def local_sides(label):
    with closing(split_link(Shaping.parse(label))) as link:
        yield [Side(ADDRESSES[side], lambda text, side=side: link.wrap(side, text)) for side in ADDRESSES]


@dataclass
class Traffic:
    sent: int
    size: int
    arrivals: list  #: of (number, sent at, arrived at), in nanoseconds
    damaged: int

    @property
    def distinct(self):
        return len({number for number, _, _ in self.arrivals})

    @property
    def corruption(self):
        return 100 * self.damaged / max(1, self.damaged + len(self.arrivals))

    @property
    def loss(self):
        return 100 - 100 * self.distinct / self.sent / (1 - self.corruption / 100)

    @property
    def duplication(self):
        return 100 * (len(self.arrivals) / self.distinct - 1)

    @property
    def rate(self):
        """Mbit/s of Ethernet frames that the sender got onto the link, whatever became of them."""
        (first, _, start), (last, _, end) = self.arrivals[0], self.arrivals[-1]
        return (last - first) * (self.size + HEADER_BYTES) * 8000 / (end - start)

    @property
    def latencies_ms(self):
        return [(arrived - sent) / 1e6 for _, sent, arrived in self.arrivals]

    @property
    def delay(self):
        return statistics.median(self.latencies_ms)

    @property
    def jitter(self):
        """Half the width of a uniform spread with the same interquartile range."""
        low, _, high = statistics.quantiles(self.latencies_ms)
        return high - low

    @property
    def reordered(self):
        return sum(later[0] < earlier[0] for earlier, later in pairwise(self.arrivals))


def measure(sender, receiver, count, size=1000, gap_sec=0.0, target=None, tos=0):
    def probe(side, role, *arguments):
        return side.wrap(shlex.join([sys.executable, "-ISc", PROBE, role, json.dumps(arguments)]))

    target, pipe = target or receiver.address, subprocess.PIPE
    receive = probe(receiver, "receive", receiver.address, target)
    with subprocess.Popen(receive, shell=True, stdin=pipe, stdout=pipe, bufsize=0) as receiving:
        assert receiving.stdout.readline()
        send = probe(sender, "send", sender.address, target, count, size, gap_sec, tos)
        subprocess.run(send, shell=True, check=True)
        return Traffic(count, size, **json.loads(receiving.communicate()[0]))


def chance_margin(percent, count):
    """Five standard errors of a share, in percentage points."""
    return 5 * math.sqrt(percent * (100 - percent) / count)


def mean_tcp_packet_bytes(sender, receiver):
    """Of a transfer, as the receiver's interface counted it. Offloads make this many times the MTU."""
    take = (
        "import socket; server = socket.create_server(('', 7999)); print(flush=True)\n"
        "server.accept()[0].makefile('rb').read()"
    )
    give = f"import socket; socket.create_connection(('{receiver.address}', 7999)).sendall(bytes(2_000_000))"
    python = f"{shlex.quote(sys.executable)} -ISc"
    with subprocess.Popen(
        receiver.wrap(f"{python} {shlex.quote(take)}"), shell=True, stdout=subprocess.PIPE
    ) as server:
        assert server.stdout.readline()
        subprocess.run(sender.wrap(f"{python} {shlex.quote(give)}"), shell=True, check=True)
    shown = subprocess.check_output(receiver.wrap("ip -json -stats link show dev eth0"), shell=True)
    received = json.loads(shown)[0]["stats64"]["rx"]
    return received["bytes"] / received["packets"]
