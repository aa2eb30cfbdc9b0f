import json

import pytest

from ddsq.spec.configuration import parse_test
from ddsq.spec.link import Shaping
from ddsq.testbed.bench import Bench
from ddsq.testbed.file import read_testbed
from ddsq.testbed.supervisor import Supervisor
from ddsq.workloads.registry import WORKLOADS
from tests.support.lab import private_network, shell


def measure(name):
    bench = Bench(read_testbed("local"))
    run = bench.measure(parse_test(name), WORKLOADS["cyclone"], Shaping(), name, Supervisor())
    assert run.failure is None
    return {
        name: [[float(field) for field in line.split(b",")] for line in content.splitlines()[3:]]
        for name, content in run.files.items()
        if name.endswith(".csv")
    }


def test_reliable_traffic_loses_nothing_and_every_nth_message_is_timed():
    rows = measure("2s_1000B_1P_2S_REL_UC_1DUR_50LC")
    for seconds in (rows["sub_0.csv"], rows["sub_1.csv"]):
        assert len(seconds) == 2
        length, total, rate, _, mbps, _, lost, _ = seconds[-1]
        assert (length, lost) == (1000, 0)
        assert mbps == pytest.approx(rate * 1000 * 8 / 1e6, rel=1e-3)
    assert len(rows["pub_0.csv"]) == pytest.approx(total / 50, rel=0.3)
    assert all(0 < row[1] < 2e6 for row in rows["pub_0.csv"])


def test_best_effort_losses_are_counted_from_sequence_gaps():
    with private_network():  # so that this is not the machine's own loopback
        shell("tc qdisc add dev lo root tbf rate 20mbit burst 64kb limit 64kb")
        *_, total, _, _, mbps, _, lost, percent = measure("2s_1000B_1P_1S_BE_UC_0DUR_50LC")["sub_0.csv"][-1]
    assert mbps < 21
    assert percent == pytest.approx(100 * lost / (total + lost), abs=0.01)
    assert percent > 10


@pytest.mark.parametrize("cast", ["UC", "MC"])
def test_no_packet_of_the_local_testbed_leaves_loopback(cast):
    with private_network():
        shell(
            "sysctl -qw net.ipv6.conf.default.disable_ipv6=1; ip link add name out type veth peer name far;"
            "ip addr add 10.78.0.1/24 dev out; ip link set out up; ip link set far up; ip route add default dev out"
        )
        assert measure(f"1s_28B_2P_2S_REL_{cast}_0DUR_100LC")["sub_1.csv"][0][1] > 0
        sent = json.loads(shell("ip -json -stats link show dev out"))[0]["stats64"]["tx"]["packets"]
    assert sent == 0
