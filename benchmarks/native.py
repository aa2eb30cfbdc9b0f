"""How true and how light ddsq's participant is, on both vendors, and what an exported profile does for ddsperf.

Run as root, on an idle machine: `python -m benchmarks.native [PART...]`. It takes about four minutes.
Cyclone DDS is the system's here, since that is the one that ddsperf uses.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from statistics import median

from ddsq.spec.link import Shaping
from ddsq.testbed.file import read_testbed
from ddsq.testbed.links import open_link
from ddsq.workloads.base import Reading
from ddsq.workloads.registry import built_in_workloads
from tests.dds.measuring import VENDORS, measure, with_subscribers_clock_ahead

ROUNDS = 3
SMALL = {"datalen_bytes": 200, "rate_hz": 400}
LOSSY = {"datalen_bytes": 300_000, "rate_hz": 10, "link_rate_mbps": 100, "link_loss_percent": 5}
TUNED = {
    "cyclone": {"max_datagram_bytes": 1472, "nack_delay_ms": 1, "heartbeat_ms": 10},
    "fastdds": {"max_datagram_bytes": 1472, "receive_buffer_bytes": 2**22, "send_buffer_bytes": 2**22},
}
#: At its defaults, saturated Fast DDS overruns its own buffers and waits for a heartbeat, whoever drives it.
FLOODING = {"cyclone": {}, "fastdds": {"transport": "udp", "reliability": 0}}


def show(what, figure, target=""):
    print(f"{what:<62}{figure:<36}{target}", flush=True)


def in_turn(*measurements, rounds=ROUNDS):
    """The median of each, taken alternately so that all meet the same noise."""
    taken = [[measurement() for measurement in measurements] for _ in range(rounds)]
    return [median(column) for column in zip(*taken, strict=True)]


def ddsperf(sender, receiver, seconds, shaping=None, profile=""):
    """The median and the worst half round trip of each second, in microseconds, and how many were timed."""
    with open_link(read_testbed("local"), shaping or Shaping()) as link:

        def start(side, mode):
            command = (
                f"CYCLONEDDS_URI={shlex.quote(profile)} ddsperf -D{seconds} -Qminmatch:1 -Qinitwait:20 {mode}"
            )
            return subprocess.Popen(["sh", "-c", link.wrap(side, command)], stdout=subprocess.PIPE, text=True)

        printed = [process.communicate()[0] for process in [start("sub", receiver), start("pub", sender)]][1]
    rows = re.findall(r" 50% ([\d.]+)us .* max ([\d.]+)us cnt (\d+)", printed)
    return [(float(middle), float(worst), int(count)) for middle, worst, count in rows]


def small_messages():
    cyclone, fastdds, theirs = in_turn(
        lambda: measure("cyclone", 3, **SMALL)["latency_us_50"],
        lambda: measure("fastdds", 3, **SMALL)["latency_us_50"],
        lambda: median(row[0] for row in ddsperf("ping 400Hz size 200", "pong", 3)),
    )
    show(
        "200 B at 400 Hz on loopback, cyclone: median",
        f"{cyclone:.0f} µs; ddsperf {theirs:.0f} µs",
        "< 300, ± 40",
    )
    show("200 B at 400 Hz on loopback, fastdds: median", f"{fastdds:.0f} µs", "< 300")


def links():
    for vendor in VENDORS:
        slow = measure(vendor, 3, datalen_bytes=80_000, rate_hz=10, link_rate_mbps=20)["latency_us_50"]
        show(f"80 KB at 10 Hz on 20 Mbit/s, {vendor}: median", f"{slow / 1000:.1f} ms", "33 ± 15%")
        lossy = measure(vendor, 3, datalen_bytes=500, rate_hz=1000, reliability=0, link_loss_percent=10)
        show(
            f"Best effort, 500 B, 10% loss, {vendor}: delivered",
            f"{lossy['delivered_percentage']:.1f}%",
            "90 ± 3",
        )


def clocks():
    for vendor in VENDORS:
        shifted = with_subscribers_clock_ahead(vendor, 5000)
        one, two = in_turn(
            lambda vendor=vendor: measure(vendor, 2, **SMALL)["latency_us_50"],
            lambda vendor=vendor, shifted=shifted: measure(vendor, 2, workload=shifted, **SMALL)[
                "latency_us_50"
            ],
        )
        show(f"Clocks 5,000 s apart, {vendor}: median", f"{two:.0f} µs; on one clock {one:.0f} µs", "± 50")


def with_c_loop(vendor):
    class CLoop(type(built_in_workloads()[vendor])):
        def command(self, *arguments):
            program = shlex.quote(str(Path(__file__).with_name("native_loop.py")))
            return super().command(*arguments).replace("-m participant", program)

        def read(self, test, declarations, files):
            return Reading({"avg_samples_per_sec_mean": float(files["sub_0.out"].split()[-1])})

    return CLoop()


def saturation():
    for vendor in VENDORS:

        def rate(workload=None, vendor=vendor):
            flooded = measure(vendor, 2, workload=workload, datalen_bytes=64, **FLOODING[vendor])
            return flooded["avg_samples_per_sec_mean"]

        ours, theirs = in_turn(rate, lambda vendor=vendor, rate=rate: rate(with_c_loop(vendor)), rounds=7)
        show(
            f"Saturating at 64 B, {vendor}: of a C loop's rate",
            f"{ours / theirs:.2f} ({ours:,.0f} of {theirs:,.0f}/s)",
            ">= 0.8",
        )


def overhead():
    for vendor in VENDORS:
        seconds = median(measure(vendor, 1, link_rate_mbps=100, **SMALL).seconds - 1 for _ in range(5))
        show(f"Time around a local test with a link, {vendor}", f"{seconds:.2f} s", "<= 0.7")


def export():
    for vendor in VENDORS:
        for name, settings in (("defaults", {}), ("tuned", TUNED[vendor])):
            run = measure(vendor, 10, **LOSSY, **settings)
            figure = f"p50 {run['latency_us_50'] / 1000:.0f}, p99 {run['latency_us_99'] / 1000:.0f} ms"
            show(
                f"300 KB at 10 Hz, 100 Mbit/s, 5% loss, {vendor} {name}",
                f"{figure}; {run['delivered_percentage']:.0f}%",
            )
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "cyclonedds.xml")
        path.write_text(built_in_workloads()["cyclone"].profile(TUNED["cyclone"])[path.name])
        for name, profile in (("no profile", ""), ("the exported file", path.as_uri())):
            rows = ddsperf("pub 10Hz size 300000 100%", "sub", 10, Shaping.of(LOSSY), profile)
            middle, worst = median(row[0] for row in rows) / 1000, max(row[1] for row in rows) / 1000
            figure = f"p50 {middle:.0f}, max {worst:.0f} ms; {sum(row[2] for row in rows)} timed"
            show(f"The same in ddsperf (half round trip), {name}", figure)


def main(*names):
    os.environ["CYCLONEDDS_HOME"] = "/usr"
    for vendor in VENDORS:
        show(f"{vendor}", measure(vendor, **SMALL).version)  # and its binding is built
    for part in (small_messages, links, clocks, saturation, overhead, export):
        if not names or part.__name__ in names:
            part()


if __name__ == "__main__":
    main(*sys.argv[1:])
