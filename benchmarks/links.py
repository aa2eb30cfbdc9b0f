"""Whether links do what was asked, as measured by traffic, on `local` and over SSH.

Run as root: `python -m benchmarks.links`. It boots a virtual machine with Debian's kernel, so that netem is
there, and with a clock that counts instructions, so that the load of this machine does not matter. On a kernel
that has netem, `python -m benchmarks.links --here` needs none. It fails if a figure is more than 10% out.
"""

import shlex
import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.timing import timed
from ddsq.spec.link import Shaping
from ddsq.testbed.links.local import loopback_link, split_link
from tests.links.endpoints import ssh_sides, taken_endpoints
from tests.links.guest import run_in_guest
from tests.links.traffic import local_sides, measure
from tests.support.lab import open_lab

LINKS = (
    "rate=2mbit",
    "rate=2mbit delay=1ms",
    "delay=20ms",
    "delay=20ms jitter=5ms",
    "loss=20%",
    "duplication=20%",
    "corruption=20%",
    "rate=20mbit delay=20ms jitter=5ms loss=20% duplication=20% corruption=20%",
)
SHARES = ("loss", "duplication", "corruption")
TOLERANCE = 0.1


def figures(sides, shaping):
    """Rate and shares are from a flood. Delay and jitter are from packets too far apart to meet in a queue."""
    flood = measure(*sides, count=8000 if any(getattr(shaping, key) for key in SHARES) else 2000)
    found = {key: getattr(flood, key) for key in (*SHARES, "reordered")}
    if shaping.rate:
        found["rate"], found["flood latency"] = flood.rate, flood.delay
    if shaping.delay:
        paced = measure(*sides, count=2000 if shaping.jitter else 100, size=16, gap_sec=0.011)
        found["delay"], found["jitter"] = paced.delay, paced.jitter
    return found


def misses(found, shaping):
    """What was not asked for may be 0.5 (ms or %), since a damaged Ethernet header is not counted as damage."""
    asked = {**dict(shaping), "reordered": 0}
    return [
        key
        for key in found.keys() & asked.keys()
        if abs(found[key] - asked[key]) > (TOLERANCE * asked[key] or 0.5)
    ]


def measure_links():
    columns = ["rate", "delay", "jitter", *SHARES, "reordered", "flood latency"]
    print("Mbit/s, ms and %", *(f"{column:>14}" for column in columns), sep="")
    faithful = True
    with (
        tempfile.TemporaryDirectory() as folder,
        open_lab(Path(folder, "lab")) as lab,
        taken_endpoints(lab, ssh_timeout_sec=300) as endpoints,
    ):
        for label in LINKS:
            print(label)
            for place, sides in {"local": local_sides, "SSH": partial(ssh_sides, lab, endpoints)}.items():
                shaping = Shaping.parse(label)
                with sides(label) as both:
                    found = figures(both, shaping)
                cells = [f"{found[key]:14.2f}" if key in found else " " * 14 for key in columns]
                missed = misses(found, shaping)
                print(f"  {place:14}", *cells, *(f"  MISSED: {key}" for key in missed), sep="", flush=True)
                faithful = faithful and not missed
    return faithful


def time_making():
    lossy = Shaping.parse("rate=100mbit loss=1%")
    for name, make in {"no link": loopback_link, lossy.label: partial(split_link, lossy)}.items():
        seconds = statistics.median(timed(lambda make=make: make().close()) for _ in range(11))
        print(f"Making and removing the network of a local test, {name}: {seconds * 1000:.0f} ms", flush=True)


if __name__ == "__main__":
    if "--here" in sys.argv:
        sys.exit(0 if measure_links() else 1)
    time_making()
    sys.exit(run_in_guest(shlex.join([sys.executable, "-m", "benchmarks.links", "--here"])))
