"""`python sniffer.py INTERFACE FILE COMMAND...` runs the command, and keeps the first packets that pass meanwhile."""

import socket
import subprocess
import sys
from contextlib import suppress

MOST_PACKETS = 3000
EVERY_PROTOCOL, IPV4 = 3, 0x800

interface, path, *command = sys.argv[1:]
with socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM, socket.htons(EVERY_PROTOCOL)) as wire:
    wire.bind((interface, EVERY_PROTOCOL))
    wire.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2**22)
    wire.settimeout(0.05)
    process, packets = subprocess.Popen(command), []
    while process.poll() is None and len(packets) < MOST_PACKETS:
        with suppress(TimeoutError):
            packet, (_, protocol, *_) = wire.recvfrom(1600)
            if protocol == IPV4:
                packets.append(packet.hex())
with open(path, "w") as file:
    file.write("\n".join(packets))
sys.exit(process.wait())
