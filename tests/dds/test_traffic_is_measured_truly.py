import json
import math

import pytest

from ddsq.workloads.dds import planning
from tests.dds.measuring import measure, with_subscribers_clock_ahead, wrapped
from tests.dds.wire import filtered

pytestmark = pytest.mark.usefixtures("links")


def test_every_message_of_every_topic_is_timed_at_every_subscriber(vendor):
    imu = {"imu.datalen_bytes": 200, "imu.rate_hz": 400, "imu.pub_count": 2, "imu.sub_count": 2}
    scan = {"scan.datalen_bytes": 29, "scan.rate_hz": 10, "scan.durability": 1, "scan.history_depth": 10}
    run = measure(vendor, **imu, **scan)
    assert (run["imu.latency_samples"], run["scan.latency_samples"]) == (1600, 10)
    assert run["imu.delivered_percentage"] == run["scan.delivered_percentage"] == 100
    assert 0 < run["imu.latency_us_min"] < 1000
    assert run["imu.total_throughput_mbps_mean"] == pytest.approx(1600 * 200 * 8e-6, rel=0.2)
    assert 0 < run["pub_cpu_percent"] < 100 and 0 < run["sub_cpu_percent"] < 100
    assert run["memory_mb"] > 5 and run["discovery_ms"] > 0
    assert (run["clock_error_us"], run["measured_sec"], run.notes) == (0, 1, "")
    assert "+ddsq" in run.version  # released results have the library's version alone


def test_a_camera_delays_an_imu_and_takes_the_time_that_the_link_dictates(vendor):
    topics = {"imu.rate_hz": 200, "camera.rate_hz": 10, "camera.datalen_bytes": 80_000}
    run = measure(vendor, link_rate_mbps=20, **topics)
    assert 28_000 < run["camera.latency_us_min"] < 45_000
    assert run["imu.latency_us_min"] < 2000 < 8000 < run["imu.latency_us_90"]


def test_a_clock_that_is_5000_s_ahead_changes_nothing(vendor):
    run = measure(vendor, workload=with_subscribers_clock_ahead(vendor, 5000), rate_hz=400)
    assert 0 < run["clock_error_us"] < 5000
    assert 1 < run["latency_us_10"] < 5000
    assert run["delivered_percentage"] == 100


def test_a_stalled_publisher_cannot_hide():
    stall = "until grep -q started pub_0.out; do sleep 0.02; done; sleep 0.2; kill -STOP -$!; sleep 0.5; kill -CONT -$!"
    workload = wrapped(
        "cyclone", lambda name, run: f"setsid {run} & {stall}; wait $!" if name == "pub_0" else run
    )
    run = measure("cyclone", 2, workload=workload, rate_hz=100)
    assert run["latency_us_90"] > 200_000
    assert run["delivered_percentage"] == 100


def test_a_message_that_is_lost_is_late(vendor):
    run = filtered(
        vendor, "ip length > 1300 numgen inc mod 10 == 3 drop", datalen_bytes=1280, rate_hz=100, reliability=0
    )
    assert (run["delivered_percentage"], run["latency_samples"]) == (90, 90)
    assert run["latency_us_90"] < math.inf == run["latency_us_95"]


def test_a_publisher_that_falls_behind_lowers_the_delivered_share_and_the_test_ends():
    run = measure("cyclone", datalen_bytes=50_000, rate_hz=100, link_rate_mbps=4)
    assert 5 < run["delivered_percentage"] < 40
    assert "publishing fell behind" in run.notes


def test_a_hopeless_test_ends_early_and_nothing_arriving_is_a_result():
    load = {"datalen_bytes": 300_000, "rate_hz": 10, "reliability": 0, "transport": "udp"}
    run = measure("fastdds", 60, ["p99<=50ms"], link_loss_percent=10, **load)
    assert run["delivered_percentage"] == run["latency_samples"] == 0
    assert math.isnan(run["latency_us_50"]) and run["avg_lost_samples_percentage_mean"] == 100
    assert run["measured_sec"] < 10
    assert "could no longer be met" in run.notes and "max_datagram_bytes=1472" in run.notes


def test_ending_early_counts_no_message_as_lost_that_was_only_on_its_way():
    run = measure("cyclone", 60, ["p99<=1ms"], datalen_bytes=100_000, rate_hz=20, link_rate_mbps=20)
    assert run["measured_sec"] < 10
    assert run["delivered_percentage"] == 100
    assert run["latency_samples"] == pytest.approx(20 * run["measured_sec"], abs=2)


def test_never_matching_is_a_result_with_its_cause(monkeypatch):
    monkeypatch.setattr(planning, "DISCOVERY_SEC", 0)
    run = measure("fastdds", 60, rate_hz=10, transport="shared_memory", link_rate_mbps=100)
    assert run["delivered_percentage"] == 0
    assert "shared memory does not cross a link" in run.notes


def test_a_blocked_control_port_is_a_failure_and_no_result(monkeypatch):
    monkeypatch.setattr(planning, "DISCOVERY_SEC", 2)
    assert "firewall" in filtered("cyclone", "ip dscp 63 drop", rate_hz=10).failure


def test_saturating_times_every_nth_message_and_loses_none_that_is_reliable(vendor):
    run = measure(vendor, datalen_bytes=1000, sub_count=2, durability=1, link_rate_mbps=20, latency_count=10)
    assert (run["total_lost_samples_max"], run["delivered_percentage"]) == (0, 100)
    assert 2 < run["avg_throughput_mbps_mean"] < 10  # two copies share the link
    assert run["avg_throughput_mbps_mean"] == pytest.approx(run["avg_samples_per_sec_mean"] * 8e-3)
    sent = json.loads(run.files["pub_0.out"].splitlines()[-1])["topics"][""]["sent"]
    assert 0.5 * sent / 10 < run["latency_samples"] <= math.ceil(sent / 10)


def test_saturating_counts_the_losses_of_a_subscriber_that_stops_receiving():
    rule = "ip length > 1300 numgen inc mod 100000000 >= 100 drop"
    run = filtered("cyclone", rule, datalen_bytes=1280, reliability=0, link_rate_mbps=20)
    sent = json.loads(run.files["pub_0.out"].splitlines()[-1])["topics"][""]["sent"]
    assert run["avg_received_samples_max"] == 100
    assert run["avg_lost_samples_max"] == pytest.approx(sent - 100, rel=0.1)
    assert run["avg_lost_samples_percentage_max"] > 70


def test_participants_on_loopback_listen_nowhere_else(vendor):
    listing = "until grep -q started sub_0.out; do sleep 0.02; done; ss -Huln >sub_0.sockets"
    workload = wrapped(vendor, lambda name, run: f"{run} & {listing}; wait $!" if name == "sub_0" else run)
    sockets = measure(vendor, workload=workload, rate_hz=10).files["sub_0.sockets"].decode().splitlines()
    assert len(sockets) > 4
    assert [line for line in sockets if "127.0.0.1" not in line and "%lo:" not in line] == []


def test_participants_find_each_other_though_their_first_announcements_are_lost():
    block = "table ip test { chain in { type filter hook input priority 0; ip dscp != 63 drop; }; }"
    outage = f"PATH=$PATH:/usr/sbin; echo '{block}' | nft -f -; (sleep 2.5; nft delete table ip test) &"
    workload = wrapped("cyclone", lambda _, command: f"{outage} {command}")
    run = measure("cyclone", workload=workload, rate_hz=10, link_rate_mbps=100)
    assert run["delivered_percentage"] == 100
    assert run["discovery_ms"] < 7000
