"""Whole runs of real DDS, as a testbed worker makes them."""

import os

import pytest

from ddsq.testbed.errors import AbortedError
from ddsq.testbed.links.commands import SPARED_TOS
from ddsq.workloads.dds.participant.control import AROUND_THE_LINK
from tests.dds.measuring import VENDORS, measure
from tests.links.endpoints import AS_ORDINARY_USER
from tests.links.traffic import chance_margin
from tests.support import bench
from tests.support.lab import open_lab
from tests.support.needs import require

SYSTEMS_PYTHON = "/usr/bin/python3"


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_lossy_link_gives_the_same_result_on_local_and_over_ssh_without_root(vendor, tmp_path, monkeypatch):
    require(os.path.exists(SYSTEMS_PYTHON), "python3 is not installed")
    load = {"datalen_bytes": 500, "rate_hz": 1000, "reliability": "best_effort", "link_loss_percent": 10}
    load["receive_buffer_bytes"] = 2**22  # so that only the link loses messages, however busy the machine is
    runs = [measure(vendor, **load)]
    bindings = os.environ["DDSQ_BINDINGS"]
    lend_bindings = f'mkdir -p "{bindings}" /run/bindings; mount --bind "{bindings}" /run/bindings'
    monkeypatch.setenv("DDSQ_BINDINGS", "/run/bindings")
    endpoint = {"user": "games", "workdir": None, "reboot": False, "python": SYSTEMS_PYTHON}
    with open_lab(tmp_path / "lab", on_boot=AS_ORDINARY_USER + lend_bindings) as lab:
        runs.append(measure(vendor, testbed=lab.testbed_file(endpoint=endpoint, ssh_timeout_sec=30), **load))
    for run in runs:
        assert run["delivered_percentage"] == pytest.approx(90, abs=chance_margin(10, 1000))
        assert 0 < run["latency_us_min"] < 10_000
    assert runs[0]["clock_error_us"] == 0 < runs[1]["clock_error_us"]


def test_on_a_slow_link_multicast_gives_three_subscribers_far_more_than_unicast(lab):
    load = {"datalen_bytes": 1000, "sub_count": 3, "link_rate_mbps": 10}
    file = lab.testbed_file(endpoint={"reboot": False})
    unicast, multicast = (
        measure("cyclone", 2, testbed=file, multicast=cast, **load)["total_throughput_mbps_mean"]
        for cast in (0, 1)
    )
    assert unicast < 11 and multicast > 1.8 * unicast


def test_the_link_is_removed_when_a_run_is_aborted(lab):
    def abort():
        assert "rate 5Mbit" in lab.machines[0].run("tc qdisc show")
        raise AbortedError("cancelled")

    file = lab.testbed_file(endpoint={"reboot": False})
    with pytest.raises(AbortedError):
        bench.measure(file, supervisor=bench.When("starting", abort), link_rate_mbps=5)
    assert not any("htb" in machine.run("tc qdisc show") for machine in lab.machines)


def test_participants_mark_their_clock_packets_as_links_expect():
    assert AROUND_THE_LINK == SPARED_TOS
