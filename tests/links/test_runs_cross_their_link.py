"""Whole runs of real DDS, as a testbed worker makes them."""

import secrets
from contextlib import closing

import pytest

from ddsq.campaign.declaring import for_tests
from ddsq.spec import tests
from ddsq.testbed.bench import Bench
from ddsq.testbed.errors import AbortedError
from ddsq.testbed.file import read_testbed
from ddsq.testbed.links.commands import SPARED_TOS
from ddsq.testbed.supervisor import Supervisor
from ddsq.workloads.base import Order
from ddsq.workloads.dds.participant.control import AROUND_THE_LINK
from ddsq.workloads.registry import built_in_workloads
from tests.links.traffic import chance_margin
from tests.support.lab import open_lab


def run(testbed, folder, supervisor=None, duration_sec=1, **typed):
    workload = built_in_workloads()["cyclone"]
    declarations = for_tests("cyclone", workload.declarations, ())
    configuration = {name: declarations.parameter(name).checked(value) for name, value in typed.items()}
    test = tests.Test("test", declarations.complete(configuration), duration_sec, 100)
    output = folder / secrets.token_hex(8)
    output.mkdir()
    with closing(Bench(read_testbed(testbed))) as bench:
        attempt = bench.measure(Order(test), workload, output.name, supervisor or Supervisor(), output)
    assert attempt.failure is None
    return workload.read(
        test, declarations, {path.name: path.read_bytes() for path in output.iterdir()}
    ).values


def test_a_lossy_link_gives_the_same_result_on_local_and_over_ssh(lab, tmp_path):
    load = {"datalen_bytes": 500, "rate_hz": 1000, "reliability": "best_effort", "link_loss_percent": 10}
    for testbed in ("local", lab.testbed_file(endpoint={"reboot": False})):
        delivered = run(testbed, tmp_path, **load)["delivered_percentage"]
        assert delivered == pytest.approx(90, abs=chance_margin(10, 1000))


def test_on_a_slow_link_multicast_gives_three_subscribers_far_more_than_unicast(tmp_path):
    load = {"datalen_bytes": 1000, "sub_count": 3, "link_rate_mbps": 10}
    with open_lab(tmp_path / "lab", ["pub", "sub"]) as lab:
        file = lab.testbed_file(endpoint={"reboot": False})
        unicast, multicast = (
            run(file, tmp_path, duration_sec=2, multicast=cast, **load)["total_throughput_mbps_mean"]
            for cast in (0, 1)
        )
    assert unicast < 11 and multicast > 1.8 * unicast


def test_the_link_is_removed_when_a_run_is_aborted(lab, tmp_path):
    class Aborts(Supervisor):
        def phase(self, name):
            if name == "starting":
                assert "rate 5Mbit" in lab.machines[0].run("tc qdisc show")
                raise AbortedError("cancelled")

    with pytest.raises(AbortedError):
        run(lab.testbed_file(endpoint={"reboot": False}), tmp_path, Aborts(), link_rate_mbps=5)
    assert not any("htb" in machine.run("tc qdisc show") for machine in lab.machines)


def test_participants_mark_their_clock_packets_as_links_expect():
    assert AROUND_THE_LINK == SPARED_TOS
