"""Numbered, timed UDP datagrams, as a program to run on either side of a link."""

import json
import select
import socket
import struct
import sys
import time

PORT = 7999
HEADER = struct.Struct("qq")


def send(source, target, count, size, gap_sec, tos):
    """With no gap, as fast as the socket takes them. A send that fails ends the program."""
    sender = socket.socket(type=socket.SOCK_DGRAM)
    sender.setsockopt(socket.IPPROTO_IP, socket.IP_MULTICAST_IF, socket.inet_aton(source))
    sender.setsockopt(socket.IPPROTO_IP, socket.IP_TOS, tos)
    sender.setsockopt(socket.IPPROTO_IP, 11, 1)  # IP_RECVERR: a drop on this side is an error
    sender.sendto(HEADER.pack(-1, 0), (target, PORT))
    time.sleep(0.05)  # for ARP
    padding, started = bytes(size - HEADER.size), time.monotonic()
    for number in range(count):
        if gap_sec:
            time.sleep(max(0, started + number * gap_sec - time.monotonic()))
        sender.sendto(HEADER.pack(number, time.monotonic_ns()) + padding, (target, PORT))


def damaged():
    with open("/proc/net/snmp") as file:
        rows = [line.split() for line in file]
    tables = {names[0]: dict(zip(names, rows[2 * n + 1], strict=True)) for n, names in enumerate(rows[::2])}
    return int(tables["Udp:"]["InCsumErrors"]) + int(tables["Ip:"]["InHdrErrors"])


def receive(address, target):
    """Until stdin has ended and nothing more comes."""
    receiver = socket.socket(type=socket.SOCK_DGRAM)
    receiver.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**26)
    receiver.bind(("", PORT))
    receiver.setblocking(False)
    if target != address:
        group = socket.inet_aton(target) + socket.inet_aton(address)
        receiver.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, group)
    before, arrivals, watched, patience = damaged(), [], [receiver, sys.stdin], None
    print(flush=True)
    while ready := select.select(watched, [], [], patience)[0]:
        if sys.stdin in ready:
            watched, patience = [receiver], 0.25
        try:
            while True:
                arrivals.append((*HEADER.unpack(receiver.recv(HEADER.size)), time.monotonic_ns()))
        except BlockingIOError:
            pass
    json.dump(
        {"arrivals": [each for each in arrivals if each[0] >= 0], "damaged": damaged() - before}, sys.stdout
    )


if __name__ == "__main__":
    {"send": send, "receive": receive}[sys.argv[1]](*json.loads(sys.argv[2]))
