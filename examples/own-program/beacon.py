"""A program of one's own for ddsq to measure: it sends each UDP message several times, in case some are lost.

Values come from the environment, and results go to stdout as JSON lines. Latency is taken from the wall
clock, so on two machines it is only as good as their synchronisation.
"""

import json
import os
import socket
import struct
import sys
import time

LENGTH = int(os.environ["DDSQ_DATALEN_BYTES"])
RATE_HZ = float(os.environ["DDSQ_RATE_HZ"])
COPIES = int(os.environ["DDSQ_COPIES"])
DURATION_SEC = int(os.environ["DDSQ_DURATION_SEC"])
RECEIVER = os.environ["DDSQ_SUBSCRIBERS"], 47000 + int(os.environ["DDSQ_DOMAIN"])
MESSAGES = max(1, round(RATE_HZ * DURATION_SEC))
HEADER = struct.Struct("!Qd")  # the message's number, and when it was due


def wait_for_receiver(udp: socket.socket) -> None:
    udp.settimeout(0.05)
    while True:
        udp.sendto(b"?", RECEIVER)
        try:
            udp.recv(1)
            return
        except socket.timeout:  # noqa: UP041 - not a TimeoutError before Python 3.10
            continue


def send(udp: socket.socket) -> None:
    wait_for_receiver(udp)
    udp.settimeout(None)
    start = time.time()
    for number in range(MESSAGES):
        due = start + number / RATE_HZ
        time.sleep(max(0, due - time.time()))
        for _ in range(COPIES):
            udp.sendto(HEADER.pack(number, due).ljust(LENGTH), RECEIVER)
    print(json.dumps({"sent_kbit_per_sec": LENGTH * COPIES * RATE_HZ * 8 / 1000}))


def receive(udp: socket.socket) -> None:
    udp.bind(RECEIVER)
    latencies: dict[int, float] = {}
    end = time.time() + DURATION_SEC + 10
    while len(latencies) < MESSAGES and (left := end - time.time()) > 0:
        udp.settimeout(left)
        try:
            message, sender = udp.recvfrom(LENGTH)
        except socket.timeout:  # noqa: UP041
            break
        if message == b"?":
            udp.sendto(b"!", sender)
            continue
        number, due = HEADER.unpack_from(message)
        latencies.setdefault(number, (time.time() - due) * 1e6)
        end = time.time() + (MESSAGES - number) / RATE_HZ + 0.5
    print(json.dumps({"latency_us": list(latencies.values())}))
    print(json.dumps({"delivered_percentage": 100 * len(latencies) / MESSAGES}))


with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as udp:
    {"send": send, "receive": receive}[sys.argv[1]](udp)
