from pathlib import Path

import pytest

from tests.dds.measuring import measure, wrapped
from tests.dds.wire import ACKNACK, losing_first, watched

pytestmark = pytest.mark.usefixtures("links")
LARGE = {"datalen_bytes": 20_000, "rate_hz": 20}


def with_messages(packets):
    found = [packet for packet in packets if packet.messages]
    assert found
    return found


def test_by_default_large_datagrams_go_by_unicast_and_a_capped_buffer_is_reported(vendor):
    cap = int(Path("/proc/sys/net/core/rmem_max").read_text())
    run, packets = watched(vendor, receive_buffer_bytes=cap + 100_000, **LARGE)
    assert not any(packet.is_multicast for packet in packets)
    assert any(packet.is_fragment for packet in packets)
    assert run["granted_receive_buffer_bytes"] == cap
    assert f"sysctl -w net.core.rmem_max={cap + 100_000}" in run.notes


def test_multicast_to_one_subscriber_the_datagram_size_and_the_buffers(vendor):
    buffers = {"receive_buffer_bytes": 200_000, "send_buffer_bytes": 150_000}
    run, packets = watched(vendor, multicast=1, max_datagram_bytes=1200, **buffers, **LARGE)
    assert sum(packet.is_multicast for packet in with_messages(packets)) >= 20 * 20_000 / 1200
    assert 1000 < max(packet.udp_bytes for packet in with_messages(packets)) <= 1200
    assert (run["granted_receive_buffer_bytes"], run["granted_send_buffer_bytes"]) == (200_000, 150_000)
    assert (run["delivered_percentage"], run.notes) == (100, "")


@pytest.mark.parametrize(("transport", "on_the_wire"), [("default", False), ("shm", False), ("udp", True)])
def test_the_transport_of_fast_dds(transport, on_the_wire):
    run, packets = watched("fastdds", "lo", transport=transport, rate_hz=20)
    assert run["delivered_percentage"] == 100
    assert any(packet.messages for packet in packets) == on_the_wire


def test_short_timers_repair_a_message_at_once(vendor):
    run = losing_first(vendor, 2, rate_hz=1, heartbeat_ms=5, nack_delay_ms=1)
    assert 2000 < run["latency_us_max"] < 300_000


@pytest.mark.parametrize(
    ("vendor", "timer", "losses"),
    [
        ("cyclone", "heartbeat_ms", 1),
        ("cyclone", "nack_delay_ms", 2),
        ("fastdds", "heartbeat_ms", 1),
        ("fastdds", "nack_delay_ms", 1),
        ("fastdds", "heartbeat_response_ms", 1),
    ],
)
def test_each_long_timer_delays_the_repair(vendor, timer, losses):
    timers = {"heartbeat_ms": 5, "nack_delay_ms": 1, timer: 700}
    # Now and then the last exchange of discovery repairs the message, before any timer.
    tries = (losing_first(vendor, losses, rate_hz=1, **timers)["latency_us_max"] for _ in range(4))
    assert any(300_000 < latency < 2_500_000 for latency in tries)


@pytest.mark.parametrize("depth", [0, 1])
def test_a_short_history_gives_up_what_keeping_all_repairs(vendor, depth):
    run = losing_first(vendor, 60, rate_hz=200, history_depth=depth, heartbeat_ms=50)
    assert (run["delivered_percentage"] == 100) == (depth == 0)


def test_asynchronous_cyclone_has_a_sending_thread():
    def threads(asynchronous):
        listing = "until grep -q started pub_0.out; do sleep 0.02; done; ps -L -o comm -s $! >pub_0.threads"
        workload = wrapped(
            "cyclone", lambda name, run: f"setsid {run} & {listing}; wait $!" if name == "pub_0" else run
        )
        return measure("cyclone", workload=workload, rate_hz=50, asynchronous=asynchronous).files[
            "pub_0.threads"
        ]

    assert b"sendq" in threads(1)
    assert b"sendq" not in threads(0)


@pytest.mark.parametrize(("vendor", "setting"), [("cyclone", "batching"), ("fastdds", "asynchronous")])
def test_small_messages_share_datagrams_only_when_asked(vendor, setting):
    def most_in_a_datagram(value):
        _, packets = watched(vendor, rate_hz=3000, reliability=0, link_rate_mbps=3, **{setting: value})
        return max(packet.messages for packet in packets)

    assert most_in_a_datagram(0) == 1 < most_in_a_datagram(1)


def test_the_send_window_of_cyclone_limits_what_is_unacknowledged():
    def longest_run(window):
        _, packets = watched("cyclone", datalen_bytes=1000, link_rate_mbps=10, send_window_bytes=window)
        between = "".join(
            "|" if ACKNACK in packet.submessages else "m" * packet.messages for packet in packets
        )
        return max(map(len, between.split("|")))

    assert longest_run(4096) < 10 < longest_run(400_000)
