from pathlib import Path

import pytest

from ddsq import errors
from ddsq.spec.link import Shaping
from ddsq.testbed.file import read_testbed
from ddsq.testbed.links import LinkError, commands, open_link, remote
from tests.links.endpoints import AS_ORDINARY_USER, ssh_sides, taken_endpoints
from tests.links.traffic import chance_margin, mean_tcp_packet_bytes, measure
from tests.support import bench
from tests.support.lab import open_lab
from tests.support.waiting import until, working_in


def state(lab):
    return [host.run("tc qdisc show; ip -details link") for host in lab.machines]


def test_rate_and_loss_are_as_on_one_machine_and_are_removed_whole(lab):
    before = state(lab)
    with taken_endpoints(lab) as endpoints:
        with ssh_sides(lab, endpoints, "rate=4mbit loss=20%") as sides:
            for direction in (sides, sides[::-1]):
                traffic = measure(*direction, count=2000, size=100)
                assert traffic.loss == pytest.approx(20, abs=chance_margin(20, 2000))
                assert 3 < traffic.rate < 4.8
        assert state(lab) == before
        until(lambda: not working_in(lab.folder))


def test_offloads_are_off_while_packets_are_being_lost(lab):
    with taken_endpoints(lab) as endpoints, ssh_sides(lab, endpoints, "loss=1%") as sides:
        assert mean_tcp_packet_bytes(*sides) < 1600


def test_ssh_and_arp_outlive_a_dead_link(lab):
    with taken_endpoints(lab) as endpoints, ssh_sides(lab, endpoints, "rate=1kbit loss=100%") as sides:
        assert measure(*sides, count=10, size=16).distinct == 0
        lab.machines[0].run("ip neighbour flush all")
        endpoints[0].shell.close()
        assert len(endpoints[0].run("answer", "head -c 100000 /dev/zero")) == 100_000


def test_an_endpoint_removes_its_link_by_itself_if_the_worker_has_gone(lab, monkeypatch):
    monkeypatch.setattr(remote, "GRACE_SEC", 0)
    before = state(lab)
    with taken_endpoints(lab) as endpoints:
        remote.RemoteLink(Shaping(rate="5mbit", loss="1%")).apply(endpoints[0], lifetime_sec=3)
    until(lambda: state(lab) == before)


def test_the_queues_of_others_are_neither_replaced_nor_removed(lab):
    lab.machines[0].run("tc qdisc add dev eth0 root handle 1: tbf rate 1gbit burst 1mb limit 1mb")
    lab.machines[1].run("tc qdisc add dev eth0 root handle 1: pfifo")
    before = state(lab)
    with taken_endpoints(lab) as endpoints:
        refused = pytest.raises(errors.TestbedError, match=r"a queue that ddsq did not make \(tbf 1:\)")
        with refused, ssh_sides(lab, endpoints, "rate=5mbit"):
            pass
        with ssh_sides(lab, endpoints, "loss=1%"):  # which leaves that place alone
            assert state(lab) != before
    assert state(lab) == before


def test_a_link_whose_record_was_lost_is_gone_before_the_next_run_even_if_that_has_none(lab):
    before = state(lab)
    lab.machines[0].run("tc qdisc add dev eth0 root handle dd5: htb")
    with taken_endpoints(lab):
        assert state(lab) == before


def test_a_link_that_no_traffic_would_cross_is_refused(lab):
    lone = read_testbed(lab.testbed_file(machines=lab.machines[:1], endpoint={"role": "all"}))
    with pytest.raises(LinkError, match="one endpoint"), open_link(lone, Shaping(rate="5mbit")):
        pass
    first = lab.machines[0].address
    with pytest.raises(LinkError, match="all participants would run on the machine of pi"):
        bench.measure(lab.testbed_file(endpoint={"host": first, "reboot": False}), link_rate_mbps=5)


def test_no_subscriber_of_a_saturating_test_goes_round_the_link(lab):
    file = lab.testbed_file(endpoint={"role": "all", "reboot": False})
    assert not bench.measure(file, sub_count=2, link_rate_mbps=5).failure
    machines = {start["name"]: start["boot_id"] for start in lab.standin.events("start")}
    assert machines["sub_0"] == machines["sub_1"] != machines["pub_0"]


def test_the_machine_that_ddsq_runs_on_is_never_shaped(lab):
    before = state(lab)
    with taken_endpoints(lab) as endpoints:
        endpoints[0].facts["boot_id"] = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        with pytest.raises(LinkError, match="never shaped"), ssh_sides(lab, endpoints, "rate=5mbit"):
            pass
    assert state(lab) == before


def test_the_sudo_rule_allows_every_link_and_little_else(tmp_path):
    settings = {"user": "games", "workdir": None}
    with (
        open_lab(tmp_path / "lab", on_boot=AS_ORDINARY_USER) as lab,
        taken_endpoints(lab, settings) as endpoints,
    ):
        before = state(lab)
        # Sudo is only asked about these, so that the kernel need not have netem.
        interface = commands.Interface("eth0", 1500, {})
        steps = {"ip link del dev ddsq0"}
        for label in (
            "corruption=1%",
            "rate=1mbit delay=2ms jitter=1ms distribution=normal duplication=1% corruption=1%",
        ):
            steps.update(
                step for step in commands.make(Shaping.parse(label), interface, 22) if "link set" not in step
            )
        endpoints[0].run("ask sudo", " && ".join(f"sudo -n -l {step}" for step in steps))
        with ssh_sides(lab, endpoints[:1], "rate=5mbit loss=0.5%"):
            assert "rate 5Mbit" in state(lab)[0]
        assert state(lab) == before
        for command in (
            "id",
            "ip link set dev eth0 gso_max_segs 1 down",
            "tc qdisc add dev lo root handle dd5: htb",
            "tc filter add block 3541 protocol ip prio 2 bpf direct-action object-file program.o",
        ):
            with pytest.raises(errors.TestbedError):
                endpoints[0].run("ask sudo", f"sudo -n -l {command}")
        endpoints[0].facts["interface"] = "lo"
        with pytest.raises(errors.TestbedError, match="workers/endpoint/sudoers"):
            remote.RemoteLink(Shaping(rate="5mbit")).apply(endpoints[0], lifetime_sec=60)
        endpoints[0].clear()
