import os
import subprocess
import tarfile
from xml.etree import ElementTree

import pytest
import tomlkit

from ddsq import errors
from ddsq.spec.tests import parse_autoperf_name
from ddsq.workloads.base import Ending, ImpossibleTestError, Order, Timing
from ddsq.workloads.perftest.wholeness import fewest_rows, read_subscriber
from ddsq.workloads.perftest.workload import Perftest
from tests.support import bench
from tests.support.standin import Standin
from tests.support.waiting import working_in


@pytest.fixture
def measure(tmp_path):
    def measure(fault=None, version="4.3.0", second=0.05, patience_sec=30, **values):
        standin = Standin(tmp_path / "a folder", second, version)
        standin.go_wrong({values.get("datalen_bytes", 100): fault})
        here = {"name": "here", "perftest": str(standin.program), "env": standin.env}
        file = tmp_path / "testbed.toml"
        file.write_text(
            tomlkit.dumps({"name": "t", "discovery_timeout_sec": patience_sec, "endpoints": [here]})
        )
        run = bench.measure(file, **values)
        assert not working_in(tmp_path)
        run.commands = {entry["name"]: " ".join(entry["arguments"]) for entry in standin.events("start")}
        return run

    return measure


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(Perftest, "timing", lambda *_: Timing(end_sec=1, straggler_sec=1))


@pytest.mark.parametrize("version", ["2.3.0", "2.4.0", "3.3.0", "4.1.0", "4.3.0"])
def test_large_reliable_data_is_measured_and_read_on_every_generation(measure, version):
    run = measure(version=version, seconds=8, datalen_bytes=128_000, pub_count=2, sub_count=2, multicast=1)
    assert run.failure is None and run.workload_version.startswith(version[:3])
    reading = run.read()
    assert reading.values["total_samples_per_sec_50"] == 1_600_000 and not reading.untrusted
    assert reading.values["sub_cpu_percent"] == reading.values["pub_cpu_percent"] == 12.5 * os.cpu_count()
    assert "pub_1.csv" in run.files
    assert ("-asynchronous" in run.commands["pub_1"]) == (version == "4.3.0")
    assert "-batchSize 0" in run.commands["pub_1"]
    assert all("-transport UDPv4 -nic 127.0.0.1" in command for command in run.commands.values())


def test_rate_transport_and_batching_reach_the_program(measure):
    run = measure(seconds=10, rate_hz=400, transport="shared_memory", batching=1, batch_bytes=1000)
    assert run.read().values["delivered_percentage"] == 100
    for words in ("-pubRate 400:sleep -latencyCount 1 ", "-transport SHMEM", "-batchSize 1000"):
        assert words in run.commands["pub_0"]


def test_messages_too_large_to_batch_are_sent_singly_and_tcp_ports_do_not_clash(measure):
    run = measure(datalen_bytes=5000, batching=1, transport="tcp")
    assert run.failure is None
    assert (
        "-batchSize 0" in run.commands["pub_0"] and "-transportServerBindPort 7401" in run.commands["pub_0"]
    )
    assert "tcpv4_lan://127.0.0.1:7401" in run.commands["sub_0"]


def test_shared_memory_across_a_link_fails_at_once(measure):
    with pytest.raises(ImpossibleTestError, match="shared memory"):
        measure(transport="shared_memory", link_rate_mbps=10)


def test_the_iteration_cap_does_not_end_a_long_test(measure):
    run = measure(seconds=300, second=0.001, reliability=0)
    assert run.failure is None and run.files["pub_0.csv"].count(b"\n") > 300 * 10


def test_timing_every_message_does_not_exhaust_memory(measure):
    assert measure(seconds=30, second=0.01, datalen_bytes=28, latency_count=1).failure is None


@pytest.mark.parametrize(
    ("fault", "seconds", "reason"),
    [
        ("no_discovery", 1, "no data flowed within 1 s"),
        ("hang", 1, "pub_0 hung"),
        ("crash", 1, "pub_0 exited with status 255: Segmentation fault in the writer"),
        ("truncate", 30, "of 30 seconds"),
    ],
)
def test_a_run_that_did_not_measure_is_refused_with_the_reason(measure, impatient, fault, seconds, reason):
    patience_sec = 1 if fault == "no_discovery" else 30
    assert reason in measure(fault, seconds=seconds, patience_sec=patience_sec).failure


@pytest.mark.parametrize(
    ("fault", "version"),
    [("hang_at_exit", "4.3.0"), ("slow_end", "4.3.0"), ("no_marker", "4.3.0"), ("no_echo", "4.1.0")],
)
def test_a_whole_measurement_is_kept_however_badly_it_ends(measure, impatient, fault, version):
    run = measure(fault, version, second=0.1)
    assert run.failure is None
    assert run.read().values["avg_samples_per_sec_50"] == 400_000


def test_a_long_reliable_test_has_time_for_a_slow_round_trip():
    assert (
        Perftest().timing(Order(parse_autoperf_name("600s_100B_1P_1S_REL_UC_0DUR_100LC"))).end_sec > 2 * 125
    )


def test_an_expired_licence_is_the_testbeds_fault(measure):
    with pytest.raises(errors.TestbedError, match=r"RTI LICENSE ERROR.*renew the licence"):
        measure("licence")


def test_a_version_that_cannot_avoid_shared_memory_is_refused(measure):
    with pytest.raises(errors.TestbedError, match=r"install 2\.3 or later"):
        measure(version="2.2.0")


def test_every_test_of_a_real_campaign_is_accepted_with_room_to_spare(reference, tmp_path):
    with tarfile.open(reference / "samples/campaign.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    folders = sorted((tmp_path / "campaign").iterdir())
    assert len(folders) == 39
    for folder in folders:
        order = Order(parse_autoperf_name(folder.name))
        for timeout in (None, "pub_0 hung"):
            assert Perftest().judge(order, Ending(folder, {}, None, timeout=timeout)) is None, folder.name
        rows = min(read_subscriber(path).rows for path in folder.glob("sub_*.csv"))
        assert rows > fewest_rows(order.test.duration_sec) + 20


def test_a_subscriber_is_judged_by_its_summary_and_the_time_that_passed(tmp_path):
    order = Order(parse_autoperf_name("600s_100B_1P_1S_BE_UC_0DUR_100LC"))

    def verdict(rows, rate, summary, measured_sec):
        lines = [f"100, {rate * n}, {rate}, 0, 0.0, 0.0, 0, 0.00\n" for n in range(1, rows + 1)]
        (tmp_path / "sub_0.csv").write_text("".join(lines) + summary)
        return Perftest().judge(order, Ending(tmp_path, {}, measured_sec))

    summary = "100, 2000, 5, 0.0, 0, 0.00\n"
    assert verdict(400, 5, summary, 600) is None
    assert verdict(400, 5, summary, 400) == verdict(400, 5, "", 600) == "sub_0 covered 400 of 600 seconds"
    assert verdict(600, 0, "", 600) == "sub_0 received nothing"


def test_the_profile_holds_perftests_own_settings():
    def profile(**values):
        [text] = Perftest().profile(values).values()
        return ElementTree.fromstring(text).find("qos_library/qos_profile")

    usual, protocol = profile(), "datawriter_qos/protocol/rtps_reliable_writer"
    assert usual.findtext(f"{protocol}/heartbeat_period/nanosec") == "10000000"
    assert usual.findtext(f"{protocol}/fast_heartbeat_period/nanosec") == "1000000"
    assert usual.findtext(f"{protocol}/max_send_window_size") == "50"
    assert usual.findtext("participant_qos/transport_builtin/mask") == "UDPv4"
    assert [each.text for each in usual.iterfind(".//element/value")] == ["1048576", "2097152"]
    assert usual.find(".//batch") is usual.find(".//multicast") is usual.find(".//publish_mode") is None
    other = profile(batching=1, multicast=1, durability=1, reliability=0)
    assert other.findtext("datawriter_qos/batch/max_data_bytes") == "8192"
    assert other.findtext("datawriter_qos/writer_resource_limits/max_batches") == "50"
    assert other.findtext("datareader_qos/durability/kind") == "TRANSIENT_LOCAL_DURABILITY_QOS"
    assert other.findtext("datareader_qos/reliability/kind") == "BEST_EFFORT_RELIABILITY_QOS"
    assert other.findtext(".//receive_address")
    with pytest.raises(errors.InputError, match="certificates"):
        profile(transport="tls")


@pytest.mark.parametrize(
    "words",
    ["-sub -executionTime 5", "-sub -pubRate 5", "-pub -dataLen 70000 -batchSize 10", "-pub -nonsense"],
)
def test_the_standin_is_strict(tmp_path, words):
    program = Standin(tmp_path / "standin").program
    assert subprocess.run([program, "-noXmlQos", *words.split()], capture_output=True).returncode == 255
