"""What must be true of the lab's results."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

import ddsq
from lab.journal import say
from lab.machine import ADJTIMEX_UNITS_PER_PPM, Machine

VENDORS = ["cyclone", "fastdds"]
#: What an emulated machine may add to the link's delay.
EMULATION_MS = 10


def check_doctor(said: str) -> None:
    assert not re.search(r"^(FAILED|warning)", said, re.MULTILINE)
    for vendor in VENDORS:
        assert f"{vendor} carried data between all endpoints" in said
    assert said.count("lose and delay packets") == 2


def check_campaign(name: str, endpoints: Sequence[Machine]) -> None:
    """Each vendor has one result, from a boot of its own, and the clocks have not shifted its latency."""
    first, second = (int(each.ssh("date +%s")) for each in endpoints)
    rates = [each.ssh("busybox adjtimex | grep freq").split()[2] for each in endpoints]
    ppm = (int(rates[1]) - int(rates[0])) / ADJTIMEX_UNITS_PER_PPM
    say(f"The endpoints' clocks are {(second - first) / 86400:.0f} days apart, and drift by {ppm:.0f} ppm")
    assert second - first > 86400 and ppm >= 100
    rows = ddsq.load(name)
    assert sorted(rows["workload"]) == VENDORS
    boots = []
    for row in rows.to_dict("records"):
        details = ddsq.show(name, row["result_id"])
        boots += [facts["boot_id"] for facts in details.environment.values()]
        by_second = next(each.values for each in details.series if each.label == "mean latency")
        early, late = (np.median(part) / 1000 for part in (by_second[:5], by_second[-5:]))
        median = row["latency_us_50"] / 1000
        say(
            f"{row['workload']} {row['workload_version']}: {row['delivered_percentage']:.0f}% delivered over a delay "
            f"of {row['link_delay_ms']:.0f} ms; least {row['latency_us_min'] / 1000:.1f} ms, median {median:.1f} ms; "
            f"{early:.1f} ms in the first 5 s and {late:.1f} ms in the last; "
            f"clock error at most {row['clock_error_us'] / 1000:.1f} ms"
        )
        assert row["delivered_percentage"] == 100 and not details.untrusted
        assert row["link_delay_ms"] <= median <= row["link_delay_ms"] + EMULATION_MS
        assert (row["latency_us_min"] + row["clock_error_us"]) / 1000 >= row["link_delay_ms"]
    assert len(set(boots)) == len(rows) * len(endpoints)


def check_tune(name: str, profiles: Path) -> None:
    status = ddsq.status(name)
    assert (status.failed, len(ddsq.load(name))) == (0, status.done)
    assert "<maxMessageSize>1472<" in (profiles / "fastdds.xml").read_text()


def check_all_worked(logs: Mapping[str, str]) -> None:
    jobs = {name: log.count(": done") for name, log in logs.items()}
    say(f"Jobs done by each CPU worker: {jobs}")
    assert all(jobs.values())
